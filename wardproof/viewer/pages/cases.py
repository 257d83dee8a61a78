"""Lists of what a report's vendors got wrong, and each entry on its chart or scan."""

import streamlit as st

from wardproof.viewer import widgets
from wardproof.viewer.pages.registry import PAGES, ResultPages
from wardproof.viewer.pages.result_parts import choose_vendor
from wardproof.viewer.pages.results import caveats, choose_report
from wardproof.viewer.services import results
from wardproof.viewer.services.auth import UserContext


def draw(visit: UserContext) -> None:
    if item := st.query_params.get("case"):
        _item(visit, item)
        return
    st.session_state.pop(widgets.OPENED, None)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if not (chosen := choose_report(visit)) or not (vendor := choose_vendor(chosen[1])):
            return
    report, evaluation = chosen
    kind = _kind(pages := PAGES[evaluation.task])
    st.segmented_control(
        "List",
        list(pages.lists),
        default=kind,
        required=True,
        format_func=pages.lists.__getitem__,
        label_visibility="collapsed",
        **widgets.in_address("list", f"{evaluation.task}_{kind}"),
    )
    caveats(evaluation)
    if item := pages.listing(visit, report, kind, vendor).draw(f"page_{report}_{kind}_{vendor}"):
        widgets.go("cases", report=report, list=kind, vendor=vendor, case=item)


def _kind(pages: ResultPages) -> str:
    return next(
        (x for x in pages.lists if x == st.query_params.get("list")), next(iter(pages.lists))
    )


def _item(visit: UserContext, item: str) -> None:
    report, vendor = st.query_params.get("report", ""), st.query_params.get("vendor", "")
    kind = _kind(pages := PAGES[results.open_report(visit, report, again=True).task])

    def load() -> dict[str, object]:
        ids = list(pages.listing(visit, report, kind, vendor).entries)
        place = ids.index(item) if item in ids else None
        around = [None, *ids, None][place : place + 3] if place is not None else [None] * 3
        return pages.open_item(visit, report, vendor, item) | {
            "list": pages.lists[kind],
            "number": None if place is None else place + 1,
            "cases": len(ids),
            "previous": around[0],
            "following": around[2],
        }

    widgets.screen(pages.screen, widgets.opened((report, kind, vendor, item), load))
