"""How much the figures owe to the definition of sepsis, and to noticing the clinician."""

from collections.abc import Iterator, Mapping, Sequence

from pydantic import BaseModel

from wardproof.reports import blocks as b
from wardproof.reports import formatting
from wardproof.reports.blocks import Block, Cell
from wardproof.reports.formatting import count, counted, percent
from wardproof.reports.sections.rows import figures, name_cell
from wardproof.tasks.risk.report import funnel
from wardproof.tasks.risk.report.labels import steps_of
from wardproof.tasks.risk.schemas.evaluation import BeforeAction, RiskEvaluation

_BY_DEFINITION = {
    "utility": "Utility",
    "hourly.auroc": "AUROC by hour",
    "stay.time_matched_auroc": "Time-matched AUROC",
}
_EARLY = {
    "flagged.septic": "Septic stays flagged first",
    "flagged.never_septic": "Never-septic stays flagged",
    "utility": "Utility",
    "hourly.auroc": "AUROC by hour",
    "hourly.recall": "Recall by hour",
    "hourly.precision": "Precision by hour",
}


def blocks(evaluation: RiskEvaluation) -> Iterator[Block]:
    if evaluation.definitions:
        yield from _definitions(evaluation)
    if evaluation.before_action:
        yield from _before_action(evaluation, evaluation.before_action)


def _definitions(evaluation: RiskEvaluation) -> Iterator[Block]:
    yield b.section("definitions", "Under other definitions of sepsis")
    version = max(x.rules_version for x in evaluation.definitions.values())
    yield b.paragraph(
        "The same answers are scored against each definition, with its own exclusions, by version "
        f"{version} of the rules. Only the label set {evaluation.labels.name} decides the "
        f"verdicts. {_order(evaluation)}"
        + " These figures are on every stay, read or not, and have no weights."
        * bool(evaluation.labels.adjudication)
    )
    for name, under in evaluation.definitions.items():
        reference = name == evaluation.labels.definition and under.same_as_reference is not False
        heading = b.heading(name + " (the reference)" * reference)
        # The reference's own steps have a section to themselves.
        steps = list(steps_of(under.funnel)) if under.funnel and not reference else []
        doubts = [b.notice([funnel.doubted(under.doubts)])] if under.doubts else []
        if not under.models:
            why = f"It cannot be applied: {under.cannot_apply}." if under.cannot_apply else ""
            yield b.together(heading, *doubts, b.paragraph(why or formatting.WHY_WITHHELD), *steps)
            continue
        sizes = f"Septic stays: {count(under.septic_stays)} of {count(under.stays)}"
        if not reference and under.septic_in_both is not None:
            sizes += f", of which septic by the reference too: {count(under.septic_in_both)}"
        rows = _rows(evaluation, under.models, list(_BY_DEFINITION))
        yield b.together(
            heading,
            *doubts,
            b.paragraph(f"{under.summary}. " + f"{sizes}." * (under.stays is not None)),
            *steps,
            b.table(
                ["Model", "Rank", *_BY_DEFINITION.values()],
                [[x[0], str(under.models[key].rank or ""), *x[1:]] for key, x in rows.items()],
                widths=(2, 0.5),
            ),
        )


def _order(evaluation: RiskEvaluation) -> str:
    ranks = [
        {key: x.rank for key, x in under.models.items() if x.rank}
        for under in evaluation.definitions.values()
    ]
    if len(ranks := [x for x in ranks if len(x) > 1]) < 2:
        return ""
    if all(x == ranks[0] for x in ranks):
        return "The vendors' order by utility is the same under each."
    return "The vendors' order by utility changes with the definition."


def _before_action(evaluation: RiskEvaluation, early: BeforeAction) -> Iterator[Block]:
    yield b.section("early", "Before clinicians acted")
    yield b.paragraph(
        "A model can seem to predict sepsis by noticing the tests and treatment of a clinician who "
        "already suspects it. These figures count only the hours that ended before the first "
        "antimicrobial or culture. Screening swabs, serology and drugs for the eye, ear or skin do "
        "not count, nor does anything that ended over a day before ICU admission. Surgical "
        "prophylaxis does count, for an export cannot tell it from treatment."
    )
    if early.stays is not None:
        late = (
            f" In {counted(early.septic_stays_left_out, 'other septic stay')}, clinicians had "
            "acted by the end of the first ICU hour, or sepsis had begun before it."
        )
        yield b.paragraph(
            f"That leaves {counted(early.hours, 'hour')} in {counted(early.stays, 'stay')}, of "
            f"which {count(early.septic_stays)} became septic."
            + late
            * bool(early.septic_stays_left_out)
        )
    if not early.models:
        yield b.paragraph("No hour is left." if early.stays == 0 else formatting.WHY_WITHHELD)
        return
    rows = _rows(evaluation, early.models, list(_EARLY))
    for key, row in rows.items():
        flagged = early.models[key].flagged
        if (
            flagged.septic_stays is not None
            and early.septic_stays
            and not evaluation.labels.weighted
        ):
            share = f"{count(flagged.septic_stays)}: {formatting.value_of(flagged.septic, percent)}"
            cell = b.two_lines(share, formatting.interval(flagged.septic, percent))
            row[1] = b.with_reason(cell, flagged.septic)
    yield b.table(["Model", *_EARLY.values()], rows.values())
    yield b.note(
        "A stay is flagged if any of these hours alerted. A model that alerts on everyone flags "
        "every case, so read the first two columns together. Stays that were never treated "
        "count with all their hours."
    )


def _rows(
    evaluation: RiskEvaluation, own: Mapping[str, BaseModel], metrics: Sequence[str]
) -> dict[str, list[Cell]]:
    shown = formatting.shown(evaluation).items()
    return {key: [name_cell(key, x), *figures(own[key], metrics)] for key, x in shown if key in own}
