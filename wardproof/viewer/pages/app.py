"""The script that Streamlit runs for every click: who is there, and which page they asked for."""

from collections.abc import Iterator
from functools import partial

import streamlit as st

from wardproof.schemas.errors import SignedOut
from wardproof.viewer import widgets
from wardproof.viewer.guard import ServerConfig
from wardproof.viewer.pages import answers, audit, cases, read, results, rounds, runs
from wardproof.viewer.pages.base import Page
from wardproof.viewer.pages.registry import TASK_PAGES
from wardproof.viewer.services.auth import UserContext


def draw(config: ServerConfig) -> None:
    """Draw the menu, the frame and the page that is in the address."""
    st.set_page_config(page_title="wardproof", layout="wide")
    try:
        user = config.authenticator.authenticate(st.context.cookies.get(config.cookie_name, ""))
    except SignedOut:
        st.session_state.clear()
        widgets.component("frame", {"account": None})
        return
    account = user.account
    pages = {
        page.path: st.Page(
            partial(page.draw, user),
            title=page.title,
            url_path=page.path,
            visibility="visible" if listed else "hidden",
        )
        for page, listed in _menu(user)
    }
    home = "results" if "analyst" in account.roles else "read"
    start = st.Page(
        lambda: st.switch_page(pages[home]), title="wardproof", default=True, visibility="hidden"
    )
    current = st.navigation([start, *pages.values()], position="top")
    if st.session_state.get("page") != (account.name, current.url_path):
        st.session_state.pop(widgets.OPENED, None)
    st.session_state.update(page=(account.name, current.url_path), pages=pages)
    frame = {
        "account": account.name,
        "name": account.display_name,
        "password": not account.sso,
        "idle_seconds": config.authenticator.idle_seconds,
    }
    widgets.component("frame", frame)
    with widgets.faults_shown("refusal"):
        current.run()


def _menu(user: UserContext) -> Iterator[tuple[Page, bool]]:
    """Yield every page, and whether this user's menu lists it.

    A page that is not listed still runs, and is refused by the services that it calls.
    """
    is_reader = "analyst" not in user.account.roles
    is_analyst = user.is_analyst
    sees_results = is_analyst or bool(user.cohorts())
    yield Page("read", "Read", read.draw), is_reader
    yield Page("answers", "Your answers", answers.draw), is_reader
    yield Page("results", "Results", results.draw), sees_results
    yield Page("cases", "Cases", cases.draw), sees_results
    for task_pages in TASK_PAGES.values():
        for page in task_pages.analyst_pages:
            yield page, is_analyst
    yield Page("rounds", "Rounds", rounds.draw), is_analyst
    yield Page("runs", "Runs", runs.draw), is_analyst
    yield Page("audit", "Audit log", audit.draw), is_analyst
