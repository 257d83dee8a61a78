"""What the pages on rounds ask and show for a cohort of stays."""

from dataclasses import replace

import streamlit as st

from wardproof.reports.rounds import RULES
from wardproof.schemas.ehr.adjudication import Adjudication
from wardproof.schemas.reads import DEFAULT_SAMPLE, Round, RoundRequest, StayAnnotation
from wardproof.tasks.risk.report import readers, reference
from wardproof.viewer.pages import round_fields
from wardproof.viewer.pages.base import RoundPages
from wardproof.viewer.services import admin
from wardproof.viewer.services.auth import UserContext
from wardproof.viewer.services.risk.sampling import SampleChoices, sample_choices

_SAMPLE = "A random sample"
_LIST = "A list"
_ALL = "Every stay"


class StayRoundPages(RoundPages[StayAnnotation, Adjudication]):
    """Rounds in which stays are read for sepsis. Each sets all its rules when it is opened."""

    screen = "reading"
    answer_columns = ("Answer", "Onset", "Confidence")
    outcomes = staticmethod(reference.round_outcomes)

    def answer_cells(self, answer: StayAnnotation) -> list[str]:
        onset = "" if answer.onset_hour is None else f"hour {answer.onset_hour}"
        return [readers.CALLS[answer.call], onset, answer.confidence or ""]

    def ask_for_round(self, user: UserContext, cohort: str, name: str) -> RoundRequest:
        choices = sample_choices(user, cohort)
        accounts = admin.eligible_accounts(user, cohort)
        with st.container(horizontal=True):
            rule = st.selectbox("Rule", list(RULES), format_func=RULES.__getitem__)
            onset_within = st.number_input(
                "Onsets may differ by, h", 0, 10_000, RoundRequest.onset_within, width=170
            )
        with st.container(horizontal=True):
            reader_names = round_fields.choose_people("Readers", "reader", accounts)
            arbiter_names = round_fields.choose_people("Arbiter", "arbiter", accounts)
        request = RoundRequest(
            cohort=cohort,
            name=name,
            rule=rule,
            onset_within=onset_within,
            readers=reader_names,
            arbiters=arbiter_names,
            instruction=round_fields.ask_for_instruction("sepsis"),
        )
        return _ask_for_stays(request, choices)

    def describe(self, plan: Round) -> str:
        arbiters = "There is no arbiter."
        if plan.arbiters:
            arbiters = f"Arbiter: {', '.join(plan.arbiters)}."
        return f"{RULES[plan.rule]}. Onsets may be {plan.onset_within} hours apart. {arbiters}"


def _ask_for_stays(request: RoundRequest, choices: SampleChoices) -> RoundRequest:
    """Draw the fields that say which stays are read, and add what they hold to a request."""
    options = [_SAMPLE, _LIST, _ALL] if choices.rule_labels else [_LIST, _ALL]
    chosen = st.radio("Stays", options, horizontal=True)
    if chosen == _ALL:
        return replace(request, stays=None)
    if chosen == _LIST:
        return replace(request, stays=round_fields.ask_for_case_ids("Stay"))
    with st.container(horizontal=True):
        return replace(
            request,
            stays=st.number_input("How many", 1, 10**6, DEFAULT_SAMPLE, 50),
            rule_labels=st.selectbox("Rule's labels", choices.rule_labels),
            flag=st.selectbox(
                "Alerts by",
                choices.flags,
                choices.flags.index(RoundRequest.flag),
                help="They split each label's stays in two. Any choice is fair to every vendor.",
            ),
        )
