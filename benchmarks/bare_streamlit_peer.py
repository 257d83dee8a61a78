"""Serve a bare Streamlit page, as a baseline for the viewer's speed. The argument is the port."""

import sys

import numpy as np
import streamlit as st
import uvicorn
from streamlit import net_util
from streamlit.web import bootstrap


def page() -> None:
    """Show one chart, and a button that draws it anew."""
    st.button("Next", shortcut="Enter")
    st.line_chart(np.random.default_rng().normal(size=48))


if __name__ == "__main__":
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None
    quiet = {"browser.gatherUsageStats": False, "server.fileWatcherType": "none"}
    bootstrap.load_config_options(
        quiet | {"server.address": "127.0.0.1", "runner.postScriptGC": False}
    )
    uvicorn.run(st.App(page), host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
