"""A reader's rounds and own answers, each of which opens its case."""

from wardproof.pipeline.visits import reading
from wardproof.pipeline.visits.gate import Visit
from wardproof.reports import blocks as b
from wardproof.reports.blocks import Cell
from wardproof.reports.readers import CALLS
from wardproof.schemas.reads import Read
from wardproof.viewer import widgets
from wardproof.viewer.views.read import current


def draw(visit: Visit) -> None:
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
    table = widgets.choosable(
        ["Case", "Stay", "Answer", "Onset", "Confidence", "Saved"],
        [
            [f"Case {number:,}", case, *_cells(queue.answers.get(case), case in queue.unsaved)]
            for number, case in cases
        ],
        [case for _, case in cases],
        left=6,
    )
    if case := widgets.show("answers", table):
        widgets.go("read", cohort=queue.round.cohort, round=queue.round.name, case=case)


def _cells(read: Read | None, unsaved: bool) -> list[Cell]:
    warning = b.alarm("changed, not saved") if unsaved else ""
    if not read:
        return ["not answered", "", "", warning]
    answer = read.answer
    onset = "" if answer.onset_hour is None else f"hour {answer.onset_hour}"
    return [CALLS[answer.call], onset, answer.confidence or "", warning or widgets.when(read.time)]
