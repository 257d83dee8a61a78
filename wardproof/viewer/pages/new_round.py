"""Set up a round, and see what it will give before anyone reads."""

import streamlit as st

from wardproof.reports import blocks as b
from wardproof.reports.blocks import Block
from wardproof.reports.rounds import ABOUT_WIDTHS, describe_round, strata_table, widths_table
from wardproof.schemas.ct.annotations import Question
from wardproof.schemas.reads import RoundRequest
from wardproof.schemas.task_names import TaskName
from wardproof.viewer import widgets
from wardproof.viewer.pages.registry import round_pages_for
from wardproof.viewer.services import admin
from wardproof.viewer.services.auth import UserContext


def draw(user: UserContext) -> None:
    """Draw the form for a new round. It can be opened only as it was last previewed."""
    cohorts = admin.cohort_tasks(user)
    if not cohorts:
        widgets.notice("There is no cohort yet. Run `wardproof cohort import`.")
        return
    left, right = st.columns(2, gap="large")
    with left:
        widgets.show("title", b.heading("Set up a round"))
        request = _ask_for_round(user, cohorts)
        with st.container(horizontal=True):
            preview = st.button("Preview")
            if st.button("Cancel", type="tertiary"):
                widgets.go("rounds")
    with right, widgets.faults_shown():
        if preview:
            with st.spinner("Planning this round"):
                st.session_state["preview"] = request, _preview(user, request)
        previewed, blocks = st.session_state.get("preview", (None, []))
        if previewed != request:
            widgets.show(
                "hint", b.note("Preview shows what the round will give. You can then open it.")
            )
            return
        widgets.show("preview_of_round", *blocks)
        if st.button("Open the round", type="primary"):
            admin.open_round(user, request)
            widgets.go("rounds", cohort=request.cohort, round=request.name)


def _ask_for_round(user: UserContext, cohorts: dict[str, TaskName]) -> RoundRequest:
    with st.container(horizontal=True):
        cohort = st.selectbox("Cohort", list(cohorts))
        name = st.text_input("Name of the round", placeholder="such as spring-audit")
    return round_pages_for(cohorts[cohort]).ask_for_round(user, cohort, name.strip())


def _preview(user: UserContext, request: RoundRequest) -> list[Block]:
    proposal = admin.propose(user, request)
    plan = proposal.round
    blocks = [
        b.paragraph(
            " ".join(describe_round(plan, len(proposal.case_indices), proposal.cohort_size))
        )
    ]
    if plan.form:
        questions = [(question.label, _list_options(question)) for question in plan.form.questions]
        blocks.append(b.terms(questions))
    if plan.sample:
        blocks += [
            b.table(*strata_table(plan.sample), text_columns=2),
            b.paragraph(ABOUT_WIDTHS),
            b.table(*widths_table(proposal.expected_widths())),
        ]
    return blocks


def _list_options(question: Question) -> str:
    options = ", ".join(question.options.values())
    return options if question.required else f"{options} (optional)"
