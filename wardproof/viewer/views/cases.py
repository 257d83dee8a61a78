"""A report's missed cases, false alerts and disagreements, and each case with its risks."""

import streamlit as st

from wardproof.pipeline.visits import review
from wardproof.pipeline.visits.gate import Visit
from wardproof.reports import blocks as b
from wardproof.reports.wording import counted
from wardproof.schemas.adjudication import WHY_WRONG
from wardproof.viewer import widgets
from wardproof.viewer.views.results import caveats, choose_report
from wardproof.viewer.views.threshold import choose_vendor

_LISTS: dict[review.Kind, tuple[str, str]] = {
    "missed": ("Missed cases", "septic, with no alert by this vendor before onset"),
    "false_alerts": ("False alerts", "never septic, with an alert by this vendor"),
    "disagreements": ("Vendors disagree", "alerted before onset by some vendors and not by others"),
}


def draw(visit: Visit) -> None:
    kind = next((x for x in _LISTS if x == st.query_params.get("list")), next(iter(_LISTS)))
    if case := st.query_params.get("case"):
        _case(visit, kind, case)
        return
    st.session_state.pop(widgets.OPENED, None)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if not (chosen := choose_report(visit)) or not (vendor := choose_vendor(chosen[1])):
            return
    report, evaluation = chosen
    st.segmented_control(
        "List",
        list(_LISTS),
        default=kind,
        required=True,
        format_func=lambda x: _LISTS[x][0],
        label_visibility="collapsed",
        **widgets.in_address("list", kind),
    )
    caveats(evaluation)
    found = review.cases(visit, report, kind, vendor)
    tagged = f" {sum(bool(x.tag) for x in found):,} tagged." * (kind == "false_alerts")
    with st.container(horizontal=True, vertical_alignment="center"):
        widgets.show(
            "size", b.paragraph(f"{counted(len(found), 'stay')}: {_LISTS[kind][1]}.{tagged}")
        )
        rows = widgets.paged(f"page_{report}_{kind}_{vendor}", found, 100)
    header = ["Stay", "Reference", "Alerted by", "Tag", "Hours", "This vendor's highest risk"]
    table = widgets.choosable(header, map(_cells, rows), [x.case_id for x in rows], left=4)
    if rows and (case := widgets.show("cases", table)):
        widgets.go("cases", report=report, list=kind, vendor=vendor, case=case)


def _cells(case: review.Listed) -> list[str]:
    return [
        case.case_id,
        "never septic" if case.onset_hour is None else f"onset at hour {case.onset_hour}",
        ", ".join(case.alerted) or "none",
        WHY_WRONG.get(case.tag or "", ""),
        f"{case.hours:,}",
        "unscored" if case.peak is None else f"{case.peak:.3g}",
    ]


def _case(visit: Visit, kind: review.Kind, case: str) -> None:
    report, vendor = st.query_params.get("report", ""), st.query_params.get("vendor", "")

    def load() -> dict[str, object]:
        ids = [x.case_id for x in review.cases(visit, report, kind, vendor)]
        place = ids.index(case) if case in ids else None
        around = [None, *ids, None][place : place + 3] if place is not None else [None] * 3
        return review.open_case(visit, report, case) | {
            "list": _LISTS[kind][0],
            "number": None if place is None else place + 1,
            "cases": len(ids),
            "previous": around[0],
            "following": around[2],
        }

    widgets.screen("review", widgets.opened((report, kind, vendor, case), load))
