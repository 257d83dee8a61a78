"""An analyst's rounds: how far each has come, and freezing its consensus."""

import streamlit as st

from wardproof.reports import blocks as b
from wardproof.reports.rounds import progress_table
from wardproof.schemas.base import CASE_NOUNS
from wardproof.schemas.reads import ConsensusRules, RoundProgress
from wardproof.viewer import widgets
from wardproof.viewer.pages import new_round
from wardproof.viewer.pages.round_registry import ROUND_PAGES
from wardproof.viewer.services import admin
from wardproof.viewer.services.auth import UserContext


def draw(visit: UserContext) -> None:
    if "new" in st.query_params:
        new_round.draw(visit)
        return
    standings = admin.standings(visit)
    with st.container(horizontal=True, vertical_alignment="center"):
        widgets.show("title", b.heading("Rounds"))
        if st.button("Set up a round", type="primary"):
            widgets.go("rounds", new="round")
    if not standings:
        widgets.show("none", b.paragraph("There is no round yet."))
        return
    addresses = [{"cohort": x.round.cohort, "round": x.round.name} for x in standings]
    header, rows = progress_table(standings)
    if chosen := widgets.show("rounds", widgets.choosable(header, rows, addresses, left=3)):
        widgets.go("rounds", **chosen)
    asked = {x: st.query_params.get(x) for x in ("cohort", "round")}
    _round(
        visit,
        next((x for x, y in zip(standings, addresses, strict=True) if y == asked), standings[0]),
    )


def _round(visit: UserContext, standing: RoundProgress) -> None:
    plan, parts = standing.round, ROUND_PAGES[standing.round.task]
    left, right = st.columns(2, gap="large")
    with left:
        progress = [
            [x, f"{given:,} of {asked:,}"] for x, (given, asked) in standing.readers.items()
        ]
        widgets.show(
            "progress",
            b.heading(f"Round {plan.name}"),
            b.paragraph(parts.described(plan)),
            b.table(["Reader", "Answered"], progress),
        )
        _freeze(visit, standing, rules := parts.rules(plan))
    with right, widgets.faults_shown("no_consensus"):
        found = admin.so_far(visit, plan.cohort, plan.name, rules)
        names = {letter: name for name, letter in found.letters.items()}
        widgets.show("agreement", b.heading("So far"), *parts.outcomes(found.summary, names))


def _freeze(visit: UserContext, standing: RoundProgress, rules: ConsensusRules) -> None:
    plan = standing.round
    if frozen := st.session_state.pop("frozen", None):
        widgets.notice(frozen, "frozen_notice", good=True)
    with st.form(f"freeze_{plan.cohort}_{plan.name}", enter_to_submit=False):
        st.text(
            f"Settled {CASE_NOUNS[plan.task]}s become labels: {standing.settled:,}. "
            "Unsettled ones are "
            f"excluded: {standing.stays - standing.settled:,}. "
            f"Answers awaited: {standing.awaited:,}."
        )
        name = st.text_input("Name of the label set", plan.name)
        close = not standing.closed and st.checkbox(
            "Close the round for good, and let its readers see results",
            value=not standing.awaited,
            key=f"close_{plan.cohort}_{plan.name}",
        )
        if st.form_submit_button("Freeze the consensus"):
            with widgets.faults_shown():
                admin.freeze(visit, plan.cohort, plan.name, name.strip(), rules, close=close)
                state = "closed" if close or standing.closed else "still open"
                st.session_state["frozen"] = (
                    f"The label set {name} is frozen, and the round is {state}. To score against "
                    "it, choose New report under Results."
                )
                st.rerun()
