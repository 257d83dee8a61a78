"""Set up a round, and see what it will give before anyone reads."""

import streamlit as st

from wardproof.reports import blocks as b
from wardproof.reports.blocks import Block
from wardproof.reports.rounds import ABOUT_WIDTHS, planned, strata, widths
from wardproof.schemas.ct.annotations import Question
from wardproof.schemas.reads import RoundRequest
from wardproof.schemas.task_names import TaskName
from wardproof.viewer import widgets
from wardproof.viewer.pages.round_registry import ROUND_PAGES
from wardproof.viewer.services import admin
from wardproof.viewer.services.auth import UserContext


def draw(visit: UserContext) -> None:
    if not (cohorts := admin.cohort_tasks(visit)):
        widgets.notice("There is no cohort yet. Run `wardproof cohort import`.")
        return
    left, right = st.columns(2, gap="large")
    with left:
        widgets.show("title", b.heading("Set up a round"))
        request = _form(visit, cohorts)
        with st.container(horizontal=True):
            preview = st.button("Preview")
            if st.button("Cancel", type="tertiary"):
                widgets.go("rounds")
    with right, widgets.faults_shown():
        if preview:
            with st.spinner("Planning this round"):
                st.session_state["preview"] = request, _preview(visit, request)
        previewed, blocks = st.session_state.get("preview", (None, []))
        if previewed != request:
            widgets.show(
                "hint", b.note("Preview shows what the round will give. You can then open it.")
            )
            return
        widgets.show("preview_of_round", *blocks)
        if st.button("Open the round", type="primary"):
            admin.open_round(visit, request)
            widgets.go("rounds", cohort=request.cohort, round=request.name)


def _form(visit: UserContext, cohorts: dict[str, TaskName]) -> RoundRequest:
    with st.container(horizontal=True):
        cohort = st.selectbox("Cohort", list(cohorts))
        name = st.text_input("Name of the round", placeholder="such as spring-audit")
    return ROUND_PAGES[cohorts[cohort]].request(visit, cohort, name.strip())


def _preview(visit: UserContext, request: RoundRequest) -> list[Block]:
    proposal = admin.propose(visit, request)
    blocks = [
        b.paragraph(" ".join(planned(proposal.round, len(proposal.stays), proposal.cohort_stays)))
    ]
    if proposal.round.form:
        blocks.append(b.terms([(x.label, _offered(x)) for x in proposal.round.form.questions]))
    if sample := proposal.round.sample:
        blocks += [
            b.table(*strata(sample), text_columns=2),
            b.paragraph(ABOUT_WIDTHS),
            b.table(*widths(proposal.expected_widths())),
        ]
    return blocks


def _offered(question: Question) -> str:
    return ", ".join(question.options.values()) + " (optional)" * (not question.required)
