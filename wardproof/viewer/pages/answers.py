"""A reader's rounds and own answers, each of which opens its case."""

from wardproof.reports import blocks as b
from wardproof.reports.blocks import Cell
from wardproof.schemas.base import CASE_NOUNS
from wardproof.viewer import widgets
from wardproof.viewer.pages.read import current
from wardproof.viewer.pages.round_registry import ROUND_PAGES
from wardproof.viewer.services import reading
from wardproof.viewer.services.auth import UserContext


def draw(visit: UserContext) -> None:
    queues = reading.queues(visit)
    if not (queue := current(queues)):
        widgets.show("none", b.heading("No answers"), b.paragraph("You are in no round yet."))
        return
    rounds = widgets.choosable(
        ["Round", "Cohort", "Your seat", "State", "Answered"],
        [
            [
                *(x.round.name, x.round.cohort, x.seat, "closed" if x.closed else "open"),
                f"{len(x.answers):,} of {len(x.cases):,}",
            ]
            for x in queues
        ],
        [{"cohort": x.round.cohort, "round": x.round.name} for x in queues],
        left=4,
    )
    title = b.heading(f"Your cases in round {queue.round.name}")
    if chosen := widgets.show("rounds", b.heading("Your rounds"), rounds, title):
        widgets.go("answers", **chosen)
    cases = widgets.paged("page_of_answers", list(enumerate(queue.cases, 1)), 100)
    task = queue.round.task
    header = ["Case", CASE_NOUNS[task].capitalize(), *ROUND_PAGES[task].answer_columns, "Saved"]
    table = widgets.choosable(
        header,
        [[f"Case {number:,}", case, *_cells(queue, case)] for number, case in cases],
        [case for _, case in cases],
        left=len(header),
    )
    if case := widgets.show("answers", table):
        widgets.go("read", cohort=queue.round.cohort, round=queue.round.name, case=case)


def _cells(queue: reading.Queue, case: str) -> list[Cell]:
    parts = ROUND_PAGES[queue.round.task]
    warning = b.alarm("changed, not saved") if case in queue.unsaved else ""
    if not (read := queue.answers.get(case)):
        return ["not answered", *[""] * (len(parts.answer_columns) - 1), warning]
    return [*parts.cells(read.answer), warning or widgets.when(read.time)]
