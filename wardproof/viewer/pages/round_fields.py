"""The fields that a new round has, whatever is read in it."""

from collections.abc import Sequence

import streamlit as st

from wardproof.schemas.accounts import Account, Role
from wardproof.schemas.reads import MAX_INSTRUCTION
from wardproof.schemas.task_names import TaskName
from wardproof.tasks.registry import review_for

_HEADERS = ("", "stay_id", "case_id")


def seats(label: str, role: Role, people: Sequence[Account]) -> list[str]:
    able = {x.name: x.display_name for x in people if role in x.roles}
    return st.multiselect(
        label, able, wrap=True, format_func=lambda x: x if able[x] == x else f"{able[x]} ({x})"
    )


def instruction(task: TaskName) -> str:
    with st.expander("What readers are told"):
        return st.text_area("Instruction", review_for(task).instruction, max_chars=MAX_INSTRUCTION)


def listed(case: str) -> dict[str, str]:
    typed = st.text_area(f"{case} ids, one on each line", max_chars=10**6)
    lines = enumerate(map(str.strip, typed.splitlines()), 1)
    return {f"Line {n}": x for n, x in lines if x not in _HEADERS}
