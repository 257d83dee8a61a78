"""Each task's part of the pages Results and Cases."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from wardproof.schemas.task_names import TaskName
from wardproof.tasks.agent.report import summary as agent_summary
from wardproof.tasks.nodules.report import summary as nodule_summary
from wardproof.tasks.risk.report import summary
from wardproof.viewer.pages.agent import cases as agent_lists
from wardproof.viewer.pages.agent import results
from wardproof.viewer.pages.listing import Listing
from wardproof.viewer.pages.nodules import cases as match_lists
from wardproof.viewer.pages.nodules import results as nodule_results
from wardproof.viewer.pages.risk import cases as stay_lists
from wardproof.viewer.pages.risk import results as sepsis_results
from wardproof.viewer.services.agent import cases
from wardproof.viewer.services.nodules import cases as matches
from wardproof.viewer.services.risk import cases as review


@dataclass(frozen=True)
class ResultPages:
    """`listing` takes a visit, a report, one of `lists` and a vendor."""

    views: Callable[..., dict[str, Callable[[], None]]]
    warnings: Callable[..., list[str]]
    lists: Mapping[str, str]
    listing: Callable[..., Listing]
    open_item: Callable[..., dict[str, Any]]  # given a visit, a report, a vendor and an item
    screen: str


PAGES: dict[TaskName, ResultPages] = {
    "sepsis": ResultPages(
        sepsis_results.views,
        summary.warnings,
        stay_lists.LISTS,
        stay_lists.listing,
        lambda visit, report, _, case: review.open_case(visit, report, case),
        "review",
    ),
    "nodules": ResultPages(
        nodule_results.views,
        nodule_summary.warnings,
        match_lists.LISTS,
        match_lists.listing,
        matches.open_item,
        "matches",
    ),
    "agent": ResultPages(
        results.views,
        agent_summary.warnings,
        agent_lists.LISTS,
        agent_lists.listing,
        cases.open_case,
        "decisions",
    ),
}
