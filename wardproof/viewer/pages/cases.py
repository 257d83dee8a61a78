"""Lists of what a report's vendors got wrong, and each entry on its chart or scan."""

from typing import Any

import streamlit as st

from wardproof.viewer import widgets
from wardproof.viewer.pages.base import CasePages
from wardproof.viewer.pages.registry import case_pages_for
from wardproof.viewer.pages.result_parts import choose_vendor
from wardproof.viewer.pages.results import choose_report, draw_caveats
from wardproof.viewer.services import results
from wardproof.viewer.services.auth import UserContext


def draw(user: UserContext) -> None:
    """Draw the page Cases: the entry that is in the address, or else a list."""
    if entry := st.query_params.get("case"):
        _draw_entry(user, entry)
    else:
        _draw_list(user)


def _draw_list(user: UserContext) -> None:
    st.session_state.pop(widgets.OPENED, None)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        chosen = choose_report(user)
        if not chosen:
            return
        report, evaluation = chosen
        pages = case_pages_for(evaluation.task)
        vendor = choose_vendor(evaluation)
        if not vendor:
            return
    kind = _current_list(pages)
    st.segmented_control(
        "List",
        list(pages.lists),
        default=kind,
        required=True,
        format_func=pages.lists.__getitem__,
        label_visibility="collapsed",
        **widgets.in_address("list", f"{evaluation.task}_{kind}"),
    )
    draw_caveats(evaluation)
    listing = pages.listing(user, report, kind, vendor)
    if clicked := listing.draw(f"page_{report}_{kind}_{vendor}"):
        widgets.go("cases", report=report, list=kind, vendor=vendor, case=clicked)


def _draw_entry(user: UserContext, entry: str) -> None:
    report = st.query_params.get("report", "")
    vendor = st.query_params.get("vendor", "")
    pages = case_pages_for(results.open_report(user, report, again=True).task)
    kind = _current_list(pages)

    def load() -> dict[str, object]:
        entries = list(pages.listing(user, report, kind, vendor).entries)
        screen = pages.open_entry(user, report, vendor, entry)
        return screen | {"list": pages.lists[kind]} | _position(entry, entries)

    widgets.screen(pages.screen, widgets.load_once((report, kind, vendor, entry), load))


def _current_list(pages: CasePages[Any]) -> str:
    """Return the key of the list that is in the address, or else of the first."""
    return widgets.choice_in_address("list", list(pages.lists))


def _position(entry: str, entries: list[str]) -> dict[str, object]:
    """Return an entry's number in a list, and its neighbours. It need not be in the list."""
    if entry not in entries:
        return {"number": None, "cases": len(entries), "previous": None, "following": None}
    index = entries.index(entry)
    return {
        "number": index + 1,
        "cases": len(entries),
        "previous": entries[index - 1] if index else None,
        "following": entries[index + 1] if index + 1 < len(entries) else None,
    }
