"""What the pages on rounds ask and show for a cohort of stays."""

from dataclasses import replace

import streamlit as st

from wardproof.reports.rounds import RULES
from wardproof.schemas.reads import (
    DEFAULT_SAMPLE,
    ConsensusRules,
    Round,
    RoundRequest,
    StayAnnotation,
)
from wardproof.tasks.risk.report import readers
from wardproof.viewer.pages import round_fields as fields
from wardproof.viewer.services import admin
from wardproof.viewer.services.auth import UserContext

ANSWER_COLUMNS = ("Answer", "Onset", "Confidence")
_SAMPLE, _LIST, _ALL = "A random sample", "A list", "Every stay"


def request(visit: UserContext, cohort: str, name: str) -> RoundRequest:
    choices, people = admin.choices(visit, cohort), admin.people(visit, cohort)
    with st.container(horizontal=True):
        rule = st.selectbox("Rule", list(RULES), format_func=RULES.__getitem__)
        within = st.number_input(
            "Onsets may differ by, h", 0, 10_000, RoundRequest.onset_within, width=170
        )
    with st.container(horizontal=True):
        seats = (
            fields.seats("Readers", "reader", people),
            fields.seats("Arbiter", "arbiter", people),
        )
    asked = RoundRequest(
        cohort=cohort,
        name=name,
        rule=rule,
        onset_within=within,
        readers=seats[0],
        arbiters=seats[1],
        instruction=fields.instruction("sepsis"),
    )
    ways = [_SAMPLE, _LIST, _ALL] if choices.rule_labels else [_LIST, _ALL]
    if (way := st.radio("Stays", ways, horizontal=True)) != _SAMPLE:
        return replace(asked, stays=fields.listed("Stay") if way == _LIST else None)
    with st.container(horizontal=True):
        return replace(
            asked,
            stays=st.number_input("How many", 1, 10**6, DEFAULT_SAMPLE, 50),
            rule_labels=st.selectbox("Rule's labels", choices.rule_labels),
            flag=st.selectbox(
                "Alerts by",
                choices.flags,
                choices.flags.index(RoundRequest.flag),
                help="They split each label's stays in two. Any choice is fair to every vendor.",
            ),
        )


def described(plan: Round) -> str:
    arbiters = f"Arbiter: {', '.join(plan.arbiters)}." if plan.arbiters else "There is no arbiter."
    return f"{RULES[plan.rule]}. Onsets may be {plan.onset_within} hours apart. {arbiters}"


def rules(plan: Round) -> ConsensusRules:
    """A round of stays has set all of its own."""
    return ConsensusRules()


def cells(answer: StayAnnotation) -> list[str]:
    onset = "" if answer.onset_hour is None else f"hour {answer.onset_hour}"
    return [readers.CALLS[answer.call], onset, answer.confidence or ""]
