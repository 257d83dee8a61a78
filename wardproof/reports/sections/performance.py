"""The comparison tables and the confusion matrices."""

from collections.abc import Iterator

from wardproof.reports import blocks as b
from wardproof.reports import wording
from wardproof.reports.blocks import Block
from wardproof.reports.sections.rows import model_table, name_cell
from wardproof.reports.summary import BY_STAY, HOURLY
from wardproof.reports.wording import counted, percent
from wardproof.schemas.evaluation import Confusion, Evaluation


def blocks(evaluation: Evaluation) -> Iterator[Block]:
    cohort = evaluation.cohort
    yield b.section("The models compared")
    yield b.heading("By hour")
    yield model_table(
        evaluation,
        ["Utility", *(label for label, _ in HOURLY.values())],
        lambda model: [
            b.figure(model.utility),
            *(b.figure(getattr(model.hourly, x), style) for x, (_, style) in HOURLY.items()),
        ],
    )
    yield b.note(
        f"{percent(cohort.prevalence)} of hours are labelled 1. That is the precision and the "
        "AUPRC of a guess. A model that never alerts is right in all the rest, so accuracy "
        "says little."
    )
    yield b.heading("By stay, before onset")
    yield model_table(
        evaluation,
        [label for label, _ in BY_STAY.values()],
        lambda model: [
            b.figure(getattr(model.stay, x), style) for x, (_, style) in BY_STAY.items()
        ],
    )
    yield b.note(
        "A longer stay has more chances to alert, and septic stays differ in length from others. "
        "That moves the AUROC, recall and precision here, but not the time-matched AUROC, which "
        f"rests on {counted(cohort.septic_stays_time_matched, 'septic stay')}."
    )
    if len(cohort.groups["site"]) > 1:
        yield b.heading("By site")
        yield b.table(
            ["Model", "Site", "Utility", *(label for label, _ in HOURLY.values())][:7],
            [
                [
                    name_cell(key, model) if not row else "",
                    site,
                    b.figure(figures.utility),
                    *(
                        b.figure(getattr(figures.hourly, x), style)
                        for x, (_, style) in HOURLY.items()
                    ),
                ][:7]
                for key, model in wording.shown(evaluation).items()
                for row, (site, figures) in enumerate(model.groups["site"].items())
            ],
            text_columns=2,
        )
    yield b.section("Confusion matrices")
    yield b.paragraph("Each is at the model's own alerts. Unscored hours count as no alert.")
    for model in wording.shown(evaluation).values():
        matrices = [
            _matrix(model.hourly.confusion, "Hours", "Labelled 1", "Labelled 0"),
            _matrix(model.stay.confusion, "Stays, before onset", "Septic", "Never septic"),
        ]
        yield b.together(b.heading(model.display_name), b.side_by_side(matrices, 2))


def _matrix(cells: Confusion, unit: str, positive: str, negative: str) -> Block:
    return b.table(
        [unit, "Alert", "No alert"],
        [
            [positive, f"{cells.true_positives:,}", f"{cells.false_negatives:,}"],
            [negative, f"{cells.false_positives:,}", f"{cells.true_negatives:,}"],
        ],
    )
