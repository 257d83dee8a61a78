"""How the hourly figures move with the threshold."""

from collections.abc import Iterator

from wardproof.reports import blocks as b
from wardproof.reports import charts
from wardproof.reports.blocks import Block
from wardproof.reports.wording import percent
from wardproof.schemas.evaluation import Evaluation


def blocks(evaluation: Evaluation) -> Iterator[Block]:
    prevalence = evaluation.cohort.prevalence
    drawable = prevalence is not None and 0 < prevalence < 1
    yield b.section("At other thresholds", new_page=drawable)
    if not prevalence or not drawable:
        yield b.paragraph(
            "The curves are undefined: they need hours labelled 1 and hours labelled 0."
        )
        return
    lines = charts.series(evaluation)
    yield b.picture(charts.ranking_curves(lines, prevalence), "ROC and precision-recall curves.")
    yield b.note(
        "By hour. A marker shows each model's own alerts, and the pale line a guess, whose "
        f"precision is {percent(prevalence)}. The precision axis is cut to fit the curves from "
        "2% recall on. Identical models hide each other."
    )
    yield b.picture(charts.utility_curves(lines), "Utility by threshold and by alert rate.")
    yield b.note(
        "Risk scales differ between models, so compare them on the right, at the same share of "
        "hours alerted. Both axes are cut below zero. A curve's peak was found on these same "
        "patients, so it overstates what that threshold would give on others."
    )
