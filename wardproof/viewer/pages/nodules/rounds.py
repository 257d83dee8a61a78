"""What the pages on rounds ask and show for a cohort of scans."""

import streamlit as st

from wardproof.reports.formatting import counted
from wardproof.schemas.ct.annotations import ScanAnnotation
from wardproof.schemas.ct.labels import SIZES
from wardproof.schemas.reads import READERS_PER_STAY, ConsensusRules, Round, RoundRequest
from wardproof.viewer import widgets
from wardproof.viewer.pages import round_fields as fields
from wardproof.viewer.services import admin
from wardproof.viewer.services.auth import UserContext

ANSWER_COLUMNS = ("Answer", "Largest")
_ALL, _LIST = "Every scan", "A list"
_STANDARD, _FILE, _PASTED = "The standard form", "An XML file", "Pasted XML"


def request(visit: UserContext, cohort: str, name: str) -> RoundRequest:
    with st.container(horizontal=True):
        readers = fields.seats("Readers", "reader", admin.people(visit, cohort))
        each = st.number_input(
            "Readers for each scan", 1, 20, READERS_PER_STAY["majority"], width=170
        )
    instruction, form = fields.instruction("nodules"), _form()
    listed = st.radio("Scans", [_ALL, _LIST], horizontal=True) == _LIST
    return RoundRequest(
        cohort=cohort,
        name=name,
        readers=readers,
        each=each,
        form=form,
        instruction=instruction,
        stays=fields.listed("Scan") if listed else None,
    )


def described(plan: Round) -> str:
    questions = ", ".join(x.label for x in plan.form.questions) if plan.form else ""
    readers = counted(plan.readers_of_each, "reader")
    return f"{readers} for each scan. Asked of each mark: {questions or 'its size only'}."


def rules(plan: Round) -> ConsensusRules:
    each, key = plan.readers_of_each, f"{plan.cohort}/{plan.name}"
    with st.container(horizontal=True):
        votes = st.number_input("Votes for a nodule", 1, each, each // 2 + 1, key=f"votes/{key}")
        smallest, largest = (
            st.number_input(label, 0.0, 999.0, size, 1.0, "%g", key=f"{label}/{key}")
            for label, size in zip(("Smallest, mm", "Largest, mm"), SIZES, strict=True)
        )
    return ConsensusRules(votes=votes, sizes=(smallest, largest))


def cells(answer: ScanAnnotation) -> list[str]:
    if answer.unusable or not answer.marks:
        return [f"excluded for {answer.unusable}" if answer.unusable else "no nodule", ""]
    return [counted(len(answer.marks), "nodule"), f"{max(x.size for x in answer.marks):.1f} mm"]


def _form() -> bytes | None:
    way = st.radio("Questions on each mark", [_STANDARD, _FILE, _PASTED], horizontal=True)
    if way == _FILE:
        return widgets.uploaded("form_file", "Choose a file", ".xml")
    return st.text_area("The form's XML").strip().encode() if way == _PASTED else None
