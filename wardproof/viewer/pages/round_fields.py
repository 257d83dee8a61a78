"""The fields that a new round has, whatever is read in it."""

from collections.abc import Sequence

import streamlit as st

from wardproof.schemas.accounts import Account, Role
from wardproof.schemas.reads import MAX_INSTRUCTION
from wardproof.schemas.task_names import TaskName
from wardproof.tasks.registry import review_for

_NOT_IDS = ("", "stay_id", "case_id")  # a blank line, or the header of a pasted column


def choose_people(label: str, role: Role, accounts: Sequence[Account]) -> list[str]:
    """Draw a menu of the accounts that have a role, and return the names that are chosen."""
    display_names = {
        account.name: account.display_name for account in accounts if role in account.roles
    }

    def title(name: str) -> str:
        return name if display_names[name] == name else f"{display_names[name]} ({name})"

    return st.multiselect(label, display_names, wrap=True, format_func=title)


def ask_for_instruction(task: TaskName) -> str:
    """Draw a field for what readers are told, which starts as the task's usual text."""
    with st.expander("What readers are told"):
        return st.text_area("Instruction", review_for(task).instruction, max_chars=MAX_INSTRUCTION)


def ask_for_case_ids(noun: str) -> dict[str, str]:
    """Draw a field for a list of cases. Return each id by its line, for errors to point at."""
    typed = st.text_area(f"{noun} ids, one on each line", max_chars=10**6)
    lines = enumerate(map(str.strip, typed.splitlines()), 1)
    return {f"Line {number}": line for number, line in lines if line not in _NOT_IDS}
