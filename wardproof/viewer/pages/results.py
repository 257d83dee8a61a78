"""One report: its vendors side by side."""

import streamlit as st

from wardproof.reports import blocks as b
from wardproof.schemas.evaluation import AnyEvaluation
from wardproof.viewer import widgets
from wardproof.viewer.pages.registry import PAGES
from wardproof.viewer.services import results
from wardproof.viewer.services.auth import UserContext


def draw(visit: UserContext) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        if not (chosen := choose_report(visit)):
            return
        name, evaluation = chosen
        st.link_button("Download the PDF", f"/api/reports/{name}.pdf")
        if visit.is_analyst:
            _score_again(visit, name, evaluation)
    if written := st.session_state.pop("written", None):
        widgets.notice(written, "written_notice", good=True)
    views = PAGES[evaluation.task].views(visit, name, evaluation)
    view = st.segmented_control(
        "View",
        list(views),
        default="Summary",
        required=True,
        label_visibility="collapsed",
        key="view",
        bind="query-params",
    )
    if view != "Summary":
        caveats(evaluation)
    views[str(view)]()


def choose_report(visit: UserContext) -> tuple[str, AnyEvaluation] | None:
    """The choice is kept in the address, and from page to page."""
    listed = {x.name: x for x in results.reports(visit)}
    if not listed:
        widgets.notice("There is no report yet. An analyst makes one with `wardproof validate`.")
        return None
    wanted = st.query_params.get("report") or st.session_state.get("report")
    name = st.selectbox(
        "Report",
        list(listed),
        index=list(listed).index(wanted) if wanted in listed else 0,
        format_func=lambda x: (
            f"Report {x}: {listed[x].cohort} against {listed[x].labels}, "
            f"{widgets.when(listed[x].issued)}"
        ),
        label_visibility="collapsed",
        **widgets.in_address("report", str(wanted)),
    )
    again = st.session_state.get("logged_report") == (visit.account.name, name)
    evaluation = results.open_report(visit, name, again=again)
    st.session_state.update(report=name, logged_report=(visit.account.name, name))
    return name, evaluation


def caveats(evaluation: AnyEvaluation) -> None:
    if warnings := PAGES[evaluation.task].warnings(evaluation):
        widgets.show("caveats", b.note(" ".join(warnings)))


def _score_again(visit: UserContext, name: str, evaluation: AnyEvaluation) -> None:
    with st.popover("New report", key=f"new_report_{name}"):
        st.text(
            "Score the same runs under the same plan, and count today's tags and overrides. "
            "No container runs."
        )
        label_set = st.selectbox(
            "Against the label set", results.label_sets(visit, evaluation.cohort.name)
        )
        if st.button("Write the report", type="primary"):
            with st.spinner("Scoring. A large cohort takes a minute."):
                new, folder = results.score_again(visit, name, label_set)
            st.session_state["written"] = (
                f"Report {new} is signed. Its folder is {folder}, in the workspace."
            )
            st.query_params.from_dict({"report": new})
            st.rerun()
