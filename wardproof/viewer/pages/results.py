"""One report: its vendors side by side."""

import streamlit as st

from wardproof.reports import blocks as b
from wardproof.schemas.evaluation import AnyEvaluation
from wardproof.tasks.registry import task_named
from wardproof.viewer import widgets
from wardproof.viewer.pages.base import SUMMARY
from wardproof.viewer.pages.registry import pages_for
from wardproof.viewer.services import results
from wardproof.viewer.services.auth import UserContext


def draw(user: UserContext) -> None:
    """Draw the page Results."""
    with st.container(horizontal=True, vertical_alignment="center"):
        chosen = choose_report(user)
        if not chosen:
            return
        name, evaluation = chosen
        st.link_button("Download the PDF", f"/api/reports/{name}.pdf")
        if user.is_analyst:
            _offer_new_report(user, name, evaluation)
    if written := st.session_state.pop("written", None):
        widgets.notice(written, "written_notice", good=True)
    views = pages_for(evaluation.task).views(user, name, evaluation)
    view = st.segmented_control(
        "View",
        list(views),
        default=SUMMARY,
        required=True,
        label_visibility="collapsed",
        key="view",
        bind="query-params",
    )
    if view != SUMMARY:
        draw_caveats(evaluation)
    views[str(view)]()


def choose_report(user: UserContext) -> tuple[str, AnyEvaluation] | None:
    """Draw a menu of reports, and return the chosen one's name and evaluation.

    The choice is kept in the address, and from page to page.
    """
    titles = {
        report.name: (
            f"Report {report.name}: {report.cohort} against {report.labels}, "
            f"{widgets.format_time(report.issued)}"
        )
        for report in results.reports(user)
    }
    if not titles:
        widgets.notice("There is no report yet. An analyst makes one with `wardproof validate`.")
        return None
    wanted = st.query_params.get("report") or st.session_state.get("report")
    name = st.selectbox(
        "Report",
        list(titles),
        index=list(titles).index(wanted) if wanted in titles else 0,
        format_func=titles.__getitem__,
        label_visibility="collapsed",
        **widgets.in_address("report", str(wanted)),
    )
    already_logged = st.session_state.get("logged_report") == (user.account.name, name)
    evaluation = results.open_report(user, name, again=already_logged)
    st.session_state.update(report=name, logged_report=(user.account.name, name))
    return name, evaluation


def draw_caveats(evaluation: AnyEvaluation) -> None:
    """Draw a report's warnings in small print, for a view that does not open with them."""
    if warnings := task_named(evaluation.task).warnings(evaluation):
        widgets.show("caveats", b.note(" ".join(warnings)))


def _offer_new_report(user: UserContext, name: str, evaluation: AnyEvaluation) -> None:
    with st.popover("New report", key=f"new_report_{name}"):
        st.text(
            "Score the same runs under the same plan, and count today's tags and overrides. "
            "No container runs."
        )
        label_set = st.selectbox(
            "Against the label set", results.label_sets(user, evaluation.cohort.name)
        )
        if st.button("Write the report", type="primary"):
            with st.spinner("Scoring. A large cohort takes a minute."):
                new_name, folder = results.score_again(user, name, label_set)
            st.session_state["written"] = (
                f"Report {new_name} is signed. Its folder is {folder}, in the workspace."
            )
            st.query_params.from_dict({"report": new_name})
            st.rerun()
