"""Who was tested on: the patient flow and the cohort table."""

from collections.abc import Iterator, Sequence

from wardproof.reports import blocks as b
from wardproof.reports.blocks import Block, Cell, FlowStep
from wardproof.reports.formatting import (
    GROUPS_WITHHELD,
    WITHHELD,
    count,
    count_of,
    decimal,
    percent,
)
from wardproof.schemas.ehr.import_summary import ImportSummary
from wardproof.schemas.ehr.summary import Counts, StayEvaluation


def blocks(evaluation: StayEvaluation, last_steps: Sequence[FlowStep] = ()) -> Iterator[Block]:
    """Yield the section on the cohort: the patient flow and the cohort table.

    `last_steps`, if given, replace the flow's steps from the stays that are scored.
    """
    cohort = evaluation.cohort
    labels = evaluation.labels
    yield b.section("cohort", "The cohort")
    kind = "Synthetic ICU stays" if cohort.synthetic else "ICU stays"
    yield b.paragraph(
        f"{kind} from {count_of(cohort.sites, 'site')}, imported as {cohort.name}. The reference "
        f"is the label set {labels.name}"
        + (f". {labels.description}." if labels.definition else f" ({labels.description}).")
    )
    yield b.heading("Patient flow")
    if cohort.flow.imported_stays is None:
        yield b.paragraph("It is withheld from this copy, for a step could be a few patients.")
    else:
        yield _flow(evaluation, last_steps)
    yield b.heading("Cohort table")
    header = ["Attribute", "Group", "Stays", "Septic stays", "Hours scored", "Of them labelled 1"]
    rows: list[list[Cell]] = [["all", "", *_cells(cohort)]]
    for attribute, groups in cohort.groups.items():
        for index, (name, counts) in enumerate(groups.items()):
            rows.append(["" if index else attribute.replace("_", " "), name, *_cells(counts)])
    yield b.table(
        [*header, "Median age", "Median stay, h", "Median onset, h"],
        rows,
        text_columns=2,
        widths=(0.9, 1.4, 0.8, 1.4),
    )
    if labels.weighted:
        yield b.note(
            "Counts are of the stays that were read. Percentages and medians are weighted to all "
            "the stays sampled from, so they are not the shares of those counts."
        )
    if evaluation.audience != "hospital" and cohort.groups:
        yield b.note(f"{GROUPS_WITHHELD} The other groups of its attribute then have no counts.")


def _flow(evaluation: StayEvaluation, last_steps: Sequence[FlowStep]) -> Block:
    cohort = evaluation.cohort
    flow = cohort.flow
    labels = evaluation.labels
    excluded = [f"Excluded, {reason}: {count(stays)}" for reason, stays in flow.excluded.items()]
    scored = [
        f"Figures by hour: {count_of(cohort.stays, 'stay')} of "
        f"{count_of(cohort.patients, 'patient')}",
        f"Septic stays: {count(cohort.septic_stays)}",
        f"Hours: {count(cohort.hours)}, of which labelled 1: {count(cohort.positive_hours)}",
    ]
    by_stay = [
        "Figures by stay: every never-septic stay",
        f"Septic stays: {count(flow.septic_stays_in_stay_figures)}",
        f"Of those, matched on time: {count(flow.septic_stays_time_matched)}",
    ]
    imported = [f"Stays imported and given to each model: {count(flow.imported_stays)}"]
    dropped = excluded or ["Stays excluded by the label set: 0"]
    if labels.last_hour:
        dropped.append(
            f"Hours past hour {labels.last_hour} of a stay: {count(flow.hours_after_last_hour)}"
        )
    if flow.hours_after_death:
        dropped.append(f"Hours after death: {count(flow.hours_after_death)}")
    dropped.append(f"Hours later than 3 after onset: {count(flow.hours_after_scoring_ends)}")
    left_out = count(flow.septic_stays_left_out)
    untimely = [f"Septic stays with an unknown onset, or no hour before it: {left_out}"]
    rest = last_steps or [(scored, untimely), (by_stay, [])]
    return b.flow([*_before_import(cohort.intake), (imported, dropped), *rest])


def _before_import(intake: ImportSummary | None) -> list[FlowStep]:
    """Return the step from the export's rows of stays to the cohort, if any could be lost there."""
    if not intake or not intake.tables:
        return []
    stays = intake.tables[0]
    if not stays.dropped:
        return []
    lost = [
        f"{reason[0].upper()}{reason[1:]}: {count(rows)}" for reason, rows in stays.dropped.items()
    ]
    return [([f"Rows in the export's table of stays: {count(stays.rows)}"], lost)]


def _cells(counts: Counts) -> list[Cell]:
    if counts.stays is None:
        return [WITHHELD] * 7
    return [
        count(counts.stays),
        f"{count(counts.septic_stays)} ({percent(counts.septic_share)})",
        count(counts.hours),
        percent(counts.prevalence),
        decimal(counts.median_age, 0),
        decimal(counts.median_hours, 0),
        decimal(counts.median_onset_hour, 0),
    ]
