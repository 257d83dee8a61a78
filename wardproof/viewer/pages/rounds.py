"""An analyst's rounds: how far each has come, and freezing its consensus."""

import streamlit as st

from wardproof.reports import blocks as b
from wardproof.reports.rounds import progress_table
from wardproof.schemas.base import CASE_NOUNS
from wardproof.schemas.reads import ConsensusRules, RoundProgress
from wardproof.viewer import widgets
from wardproof.viewer.pages import new_round
from wardproof.viewer.pages.registry import round_pages_for
from wardproof.viewer.services import admin
from wardproof.viewer.services.auth import UserContext


def draw(user: UserContext) -> None:
    """Draw the page Rounds: all of them, and then the one in the address or else the newest."""
    if "new" in st.query_params:
        new_round.draw(user)
        return
    rounds = admin.progress_of_rounds(user)
    with st.container(horizontal=True, vertical_alignment="center"):
        widgets.show("title", b.heading("Rounds"))
        if st.button("Set up a round", type="primary"):
            widgets.go("rounds", new="round")
    if not rounds:
        widgets.show("none", b.paragraph("There is no round yet."))
        return
    addresses = [
        {"cohort": progress.round.cohort, "round": progress.round.name} for progress in rounds
    ]
    header, rows = progress_table(rounds)
    table = widgets.clickable_table(header, rows, addresses, text_columns=3)
    if clicked := widgets.show("rounds", table):
        widgets.go("rounds", **clicked)
    address = {key: st.query_params.get(key, "") for key in ("cohort", "round")}
    index = addresses.index(address) if address in addresses else 0
    _draw_round(user, rounds[index])


def _draw_round(user: UserContext, progress: RoundProgress) -> None:
    plan = progress.round
    pages = round_pages_for(plan.task)
    left, right = st.columns(2, gap="large")
    with left:
        rows = [
            [reader, f"{answered:,} of {asked:,}"]
            for reader, (answered, asked) in progress.readers.items()
        ]
        widgets.show(
            "progress",
            b.heading(f"Round {plan.name}"),
            b.paragraph(pages.describe(plan)),
            b.table(["Reader", "Answered"], rows),
        )
        rules = pages.ask_for_rules(plan)
        _offer_to_freeze(user, progress, rules)
    with right, widgets.faults_shown("no_consensus"):
        consensus = admin.preview_consensus(user, plan.cohort, plan.name, rules)
        names = {letter: name for name, letter in consensus.letters.items()}
        widgets.show("agreement", b.heading("So far"), *pages.outcomes(consensus.summary, names))


def _offer_to_freeze(user: UserContext, progress: RoundProgress, rules: ConsensusRules) -> None:
    plan = progress.round
    if frozen := st.session_state.pop("frozen", None):
        widgets.notice(frozen, "frozen_notice", good=True)
    with st.form(f"freeze_{plan.cohort}_{plan.name}", enter_to_submit=False):
        st.text(
            f"Settled {CASE_NOUNS[plan.task]}s become labels: {progress.settled:,}. "
            f"Unsettled ones are excluded: {progress.stays - progress.settled:,}. "
            f"Answers awaited: {progress.awaited:,}."
        )
        name = st.text_input("Name of the label set", plan.name)
        close = not progress.closed and st.checkbox(
            "Close the round for good, and let its readers see results",
            value=not progress.awaited,
            key=f"close_{plan.cohort}_{plan.name}",
        )
        if st.form_submit_button("Freeze the consensus"):
            with widgets.faults_shown():
                admin.freeze(user, plan.cohort, plan.name, name.strip(), rules, close=close)
                state = "closed" if close or progress.closed else "still open"
                st.session_state["frozen"] = (
                    f"The label set {name} is frozen, and the round is {state}. To score against "
                    "it, choose New report under Results."
                )
                st.rerun()
