"""The script that Streamlit runs for every click: who is there, and which page they asked for."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from wardproof.schemas.errors import SignedOut
from wardproof.viewer import widgets
from wardproof.viewer.guard import ServerConfig
from wardproof.viewer.pages import answers, audit, cases, read, results, rounds, runs
from wardproof.viewer.pages.nodules import studies
from wardproof.viewer.services.auth import UserContext


def draw(site: ServerConfig) -> None:
    st.set_page_config(page_title="wardproof", layout="wide")
    try:
        visit = site.gate.visit(st.context.cookies.get(site.cookie, ""))
    except SignedOut:
        st.session_state.clear()
        widgets.component("frame", {"account": None})
        return
    account, analyst = visit.account, visit.is_analyst
    reads, sees = "analyst" not in account.roles, analyst or bool(visit.cohorts())
    # A page that is not listed still runs, and is refused by what it calls.
    views: list[tuple[str, str, Callable[[UserContext], None], bool]] = [
        ("read", "Read", read.draw, reads),
        ("answers", "Your answers", answers.draw, reads),
        ("results", "Results", results.draw, sees),
        ("cases", "Cases", cases.draw, sees),
        ("studies", "Studies", studies.draw, analyst),
        ("rounds", "Rounds", rounds.draw, analyst),
        ("runs", "Runs", runs.draw, analyst),
        ("audit", "Audit log", audit.draw, analyst),
    ]
    home = "read" if reads else "results"
    pages = {
        path: st.Page(
            partial(view, visit),
            title=title,
            url_path=path,
            visibility="visible" if listed else "hidden",
        )
        for path, title, view, listed in views
    }
    start = st.Page(
        lambda: st.switch_page(pages[home]), title="wardproof", default=True, visibility="hidden"
    )
    page = st.navigation([start, *pages.values()], position="top")
    if st.session_state.get("page") != (account.name, page.url_path):
        st.session_state.pop(widgets.OPENED, None)
    st.session_state.update(page=(account.name, page.url_path), pages=pages)
    facts = {"account": account.name, "name": account.display_name, "password": not account.sso}
    widgets.component("frame", facts | {"idle_seconds": site.gate.idle_seconds})
    with widgets.faults_shown("refusal"):
        page.run()
