"""Who was tested on, and against which labels."""

from collections.abc import Iterator

from wardproof.reports import blocks as b
from wardproof.reports.blocks import Block, Cell
from wardproof.reports.wording import counted, decimal, percent
from wardproof.schemas.evaluation import Counts, Evaluation


def blocks(evaluation: Evaluation) -> Iterator[Block]:
    cohort, labels = evaluation.cohort, evaluation.labels
    yield b.section("The cohort")
    header = ["Site", "Stays", "Septic stays", "Hours scored", "Hours labelled 1"]
    yield b.table(
        [*header, "Median stay, hours", "Median onset, ICU hour"],
        [*(_row(site, x) for site, x in cohort.groups["site"].items()), _row("All sites", cohort)],
    )
    yield b.note(
        "An hour is labelled 1 from six hours before onset. Figures by stay leave out "
        f"{counted(cohort.septic_stays_left_out, 'septic stay')} with an unknown onset or no hour "
        f"before it. Scoring ends three hours after onset, which left out "
        f"{counted(cohort.hours_after_scoring_ends, 'hour')}."
    )
    yield b.terms(
        [
            ("Cohort", cohort.name + (" (synthetic patients)" if cohort.synthetic else "")),
            ("Cohort SHA-256", b.code(cohort.hash)),
            ("Label set", f"{labels.name}: {labels.description}"),
            ("Label set SHA-256", b.code(labels.hash)),
        ]
    )


def _row(name: str, counts: Counts) -> list[Cell]:
    return [
        name,
        f"{counts.stays:,}",
        f"{counts.septic_stays:,}",
        f"{counts.hours:,}",
        b.two_lines(f"{counts.positive_hours:,}", percent(counts.prevalence)),
        decimal(counts.median_hours, 1),
        decimal(counts.median_onset_hour, 1),
    ]
