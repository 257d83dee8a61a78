"""What the pages on rounds ask and show for a cohort of scans."""

import streamlit as st

from wardproof.reports.formatting import count_of
from wardproof.schemas.ct.annotations import ScanAnnotation
from wardproof.schemas.ct.labels import SIZES, ScanReading
from wardproof.schemas.reads import READERS_PER_STAY, ConsensusRules, Round, RoundRequest
from wardproof.tasks.nodules.report import reference
from wardproof.viewer import widgets
from wardproof.viewer.pages import round_fields
from wardproof.viewer.pages.base import RoundPages
from wardproof.viewer.services import admin
from wardproof.viewer.services.auth import UserContext

_ALL = "Every scan"
_LIST = "A list"
_STANDARD = "The standard form"
_FILE = "An XML file"
_PASTED = "Pasted XML"


class ScanRoundPages(RoundPages[ScanAnnotation, ScanReading]):
    """Rounds in which scans are read for nodules. Votes and sizes are chosen when one is frozen."""

    screen = "marking"
    answer_columns = ("Answer", "Largest")
    outcomes = staticmethod(reference.outcome_tables)

    def answer_cells(self, answer: ScanAnnotation) -> list[str]:
        if answer.unusable:
            return [f"excluded for {answer.unusable}", ""]
        if not answer.marks:
            return ["no nodule", ""]
        largest = max(mark.size for mark in answer.marks)
        return [count_of(len(answer.marks), "nodule"), f"{largest:.1f} mm"]

    def ask_for_round(self, user: UserContext, cohort: str, name: str) -> RoundRequest:
        accounts = admin.eligible_accounts(user, cohort)
        with st.container(horizontal=True):
            readers = round_fields.choose_people("Readers", "reader", accounts)
            readers_per_scan = st.number_input(
                "Readers for each scan", 1, 20, READERS_PER_STAY["majority"], width=170
            )
        instruction = round_fields.ask_for_instruction("nodules")
        form = _ask_for_form()
        from_list = st.radio("Scans", [_ALL, _LIST], horizontal=True) == _LIST
        return RoundRequest(
            cohort=cohort,
            name=name,
            readers=readers,
            each=readers_per_scan,
            form=form,
            instruction=instruction,
            stays=round_fields.ask_for_case_ids("Scan") if from_list else None,
        )

    def describe(self, plan: Round) -> str:
        questions = plan.form.questions if plan.form else ()
        asked = ", ".join(question.label for question in questions) or "its size only"
        readers = count_of(plan.readers_per_case, "reader")
        return f"{readers} for each scan. Asked of each mark: {asked}."

    def ask_for_rules(self, plan: Round) -> ConsensusRules:
        readers = plan.readers_per_case
        majority = readers // 2 + 1
        key = f"{plan.cohort}/{plan.name}"
        with st.container(horizontal=True):
            votes = st.number_input("Votes for a nodule", 1, readers, majority, key=f"votes/{key}")
            smallest, largest = (
                st.number_input(label, 0.0, 999.0, size, 1.0, "%g", key=f"{label}/{key}")
                for label, size in zip(("Smallest, mm", "Largest, mm"), SIZES, strict=True)
            )
        return ConsensusRules(votes=votes, sizes=(smallest, largest))


def _ask_for_form() -> bytes | None:
    """Return the XML of what is asked about each mark, or None for the standard form."""
    source = st.radio("Questions on each mark", [_STANDARD, _FILE, _PASTED], horizontal=True)
    if source == _FILE:
        return widgets.ask_for_file("form_file", "Choose a file", ".xml")
    if source == _PASTED:
        return st.text_area("The form's XML").strip().encode()
    return None
