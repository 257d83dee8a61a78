"""Each task's part of the pages Results and Cases."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from wardproof.pipeline.visits import decisions, matches, review
from wardproof.reports import summary
from wardproof.reports.agents import summary as agent_summary
from wardproof.reports.nodules import summary as nodule_summary
from wardproof.schemas.base import Task
from wardproof.viewer.views import (
    agent_lists,
    agent_results,
    match_lists,
    nodule_results,
    sepsis_results,
    stay_lists,
)
from wardproof.viewer.views.listing import Listing


@dataclass(frozen=True)
class Pages:
    """`listing` takes a visit, a report, one of `lists` and a vendor."""

    views: Callable[..., dict[str, Callable[[], None]]]
    warnings: Callable[..., list[str]]
    lists: Mapping[str, str]
    listing: Callable[..., Listing]
    open_item: Callable[..., dict[str, Any]]  # given a visit, a report, a vendor and an item
    screen: str


PAGES: dict[Task, Pages] = {
    "sepsis": Pages(
        sepsis_results.views,
        summary.warnings,
        stay_lists.LISTS,
        stay_lists.listing,
        lambda visit, report, _, case: review.open_case(visit, report, case),
        "review",
    ),
    "nodules": Pages(
        nodule_results.views,
        nodule_summary.warnings,
        match_lists.LISTS,
        match_lists.listing,
        matches.open_item,
        "matches",
    ),
    "agent": Pages(
        agent_results.views,
        agent_summary.warnings,
        agent_lists.LISTS,
        agent_lists.listing,
        decisions.open_case,
        "decisions",
    ),
}
