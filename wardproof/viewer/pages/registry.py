"""Find a task's pages by the task's name."""

from typing import Any

from wardproof.schemas.errors import InputError
from wardproof.schemas.task_names import TaskName
from wardproof.viewer.pages.agent.task import AgentPages
from wardproof.viewer.pages.base import CasePages, RoundPages, TaskPages
from wardproof.viewer.pages.default import DefaultPages
from wardproof.viewer.pages.nodules.task import NodulePages
from wardproof.viewer.pages.risk.task import RiskPages

TASK_PAGES: dict[TaskName, TaskPages[Any]] = {
    "sepsis": RiskPages(),
    "nodules": NodulePages(),
    "agent": AgentPages(),
}


def pages_for(task: TaskName) -> TaskPages[Any]:
    """Return a task's pages, or the defaults if it has none."""
    return TASK_PAGES.get(task, DefaultPages())


def case_pages_for(task: TaskName) -> CasePages[Any]:
    """Return a task's lists of cases, or raise InputError, which the page shows as a notice."""
    pages = pages_for(task).cases
    if pages is None:
        raise InputError("This kind of report has no lists of cases. See Results, or its PDF.")
    return pages


def round_pages_for(task: TaskName) -> RoundPages[Any, Any]:
    """Return a task's pages for rounds, or raise InputError, which the page shows as a notice."""
    pages = pages_for(task).rounds
    if pages is None:
        raise InputError("The cases of this kind of cohort cannot be read in the viewer.")
    return pages
