"""A reader's rounds and own answers, each of which opens its case."""

from wardproof.reports import blocks as b
from wardproof.reports.blocks import Cell
from wardproof.schemas.base import CASE_NOUNS
from wardproof.viewer import widgets
from wardproof.viewer.pages.read import current_queue
from wardproof.viewer.pages.registry import round_pages_for
from wardproof.viewer.services import reading
from wardproof.viewer.services.auth import UserContext

_ROWS_PER_PAGE = 100


def draw(user: UserContext) -> None:
    """Draw the page Your answers."""
    queues = reading.queues(user)
    current = current_queue(queues)
    if not current:
        widgets.show("none", b.heading("No answers"), b.paragraph("You are in no round yet."))
        return
    rounds = widgets.clickable_table(
        ["Round", "Cohort", "Your seat", "State", "Answered"],
        [_round_cells(queue) for queue in queues],
        [{"cohort": queue.round.cohort, "round": queue.round.name} for queue in queues],
        text_columns=4,
    )
    title = b.heading(f"Your cases in round {current.round.name}")
    if address := widgets.show("rounds", b.heading("Your rounds"), rounds, title):
        widgets.go("answers", **address)
    _draw_cases(current)


def _draw_cases(queue: reading.Queue) -> None:
    cases = widgets.paged("page_of_answers", list(enumerate(queue.cases, 1)), _ROWS_PER_PAGE)
    task = queue.round.task
    answer_columns = round_pages_for(task).answer_columns
    header = ["Case", CASE_NOUNS[task].capitalize(), *answer_columns, "Saved"]
    table = widgets.clickable_table(
        header,
        [[f"Case {number:,}", case, *_answer_cells(queue, case)] for number, case in cases],
        [case for _, case in cases],
        text_columns=len(header),
    )
    if clicked := widgets.show("answers", table):
        widgets.go("read", cohort=queue.round.cohort, round=queue.round.name, case=clicked)


def _round_cells(queue: reading.Queue) -> list[str]:
    return [
        queue.round.name,
        queue.round.cohort,
        queue.role,
        "closed" if queue.closed else "open",
        f"{len(queue.answers):,} of {len(queue.cases):,}",
    ]


def _answer_cells(queue: reading.Queue, case: str) -> list[Cell]:
    pages = round_pages_for(queue.round.task)
    warning = b.alarm("changed, not saved") if case in queue.unsaved else ""
    read = queue.answers.get(case)
    if not read:
        blanks = [""] * (len(pages.answer_columns) - 1)
        return ["not answered", *blanks, warning]
    return [*pages.answer_cells(read.answer), warning or widgets.format_time(read.time)]
