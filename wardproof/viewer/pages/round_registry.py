"""Each task's part of the pages on which rounds are set up, read and frozen."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from wardproof.reports.blocks import Block
from wardproof.schemas.reads import ConsensusRules, Round, RoundRequest
from wardproof.schemas.task_names import TaskName
from wardproof.tasks.nodules.report import reference as scan_reference
from wardproof.tasks.risk.report import reference as stay_reference
from wardproof.viewer.pages.nodules import rounds
from wardproof.viewer.pages.risk import rounds as stay_rounds
from wardproof.viewer.services.auth import UserContext


@dataclass(frozen=True)
class RoundPages:
    screen: str  # the component on which a case is read
    answer_columns: tuple[str, ...]
    cells: Callable[[Any], list[str]]
    request: Callable[[UserContext, str, str], RoundRequest]
    described: Callable[[Round], str]
    rules: Callable[[Round], ConsensusRules]
    outcomes: Callable[[Any, dict[str, str]], Iterable[Block]]


ROUND_PAGES: dict[TaskName, RoundPages] = {
    "sepsis": RoundPages(
        screen="reading",
        answer_columns=stay_rounds.ANSWER_COLUMNS,
        cells=stay_rounds.cells,
        request=stay_rounds.request,
        described=stay_rounds.described,
        rules=stay_rounds.rules,
        outcomes=stay_reference.outcomes,
    ),
    "nodules": RoundPages(
        screen="marking",
        answer_columns=rounds.ANSWER_COLUMNS,
        cells=rounds.cells,
        request=rounds.request,
        described=rounds.described,
        rules=rounds.rules,
        outcomes=scan_reference.outcomes,
    ),
}
