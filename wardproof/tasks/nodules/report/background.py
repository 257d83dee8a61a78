"""The sections on what was tested, on which scans, against what, and by which methods."""

from collections.abc import Iterator

from wardproof.reports import blocks as b
from wardproof.reports.blocks import Block, Cell, FlowStep
from wardproof.reports.first_page import describe_intervals
from wardproof.reports.formatting import count, count_of, percent
from wardproof.reports.sections.vendors import identity_facts, outcome_facts, vendor_blocks
from wardproof.schemas.ct.series import SHORT_MM
from wardproof.schemas.evaluation import Provenance
from wardproof.tasks.nodules.report import reference, selection, summary
from wardproof.tasks.nodules.schemas.evaluation import (
    DetectorEvaluation,
    NoduleEvaluation,
    ScanIntake,
)

_RULES = {
    "overlap": "A mark detects a nodule if their centres are within 10 mm and, as spheres, they "
    "overlap. Each mark detects one nodule at most, and a second mark on a nodule is false. As "
    "many are paired as can be, whatever their order.",
    "luna16": "A mark detects a nodule if its centre lies inside it, and further marks on it count "
    "neither way. Past 100 marks on a scan, only the highest are kept. These are the rules of the "
    "LUNA16 challenge (Setio et al., arXiv:1612.08012).",
}
_LIMITS = (
    "The reference is radiologists' opinion, not pathology or follow-up. A nodule that most "
    "readers overlooked counts against a vendor that finds it.",
    "Each model ran alone on past scans. This cannot show what a radiologist would do with its "
    "marks, or that it was not trained on these patients.",
    "The figures hold for scans like these. Precision depends on how many nodules they have, and "
    "whatever was excluded was not tested.",
)
_DEIDENTIFIED = (
    (
        "Kept",
        "The pixels and their geometry; tube voltage and current; whether there was contrast; "
        "and the scanner's maker, model and kernel.",
    ),
    (
        "Dropped",
        "Every other attribute, at every depth: names, numbers, dates, age, sex, UIDs, "
        "private tags and overlays. No source file was kept, nor its name.",
    ),
    (
        "Replaced",
        "Patients and scans have random codes. A vendor gets other random ids and UIDs in "
        "each run.",
    ),
    ("The way back", "The link to patients is encrypted, and kept with the keys."),
    (
        "For you to judge",
        "Before a vendor runs, every slice is searched for burned-in text. The search can miss "
        "faint text, or under four letters, and versions without it may have made older runs. "
        "Someone who holds the original scan can recognise it.",
    ),
)


def scans_section(evaluation: NoduleEvaluation) -> Iterator[Block]:
    """Yield the section on the scans: how they were chosen, and how many are in each group."""
    cohort = evaluation.cohort
    yield b.section("cohort", "The scans", new_page=bool(cohort.intake))
    if cohort.intake:
        yield from _flow(evaluation, cohort.intake)
    size = f"{count(cohort.scans)} of {count_of(cohort.patients, 'patient')}"
    facts: list[tuple[str, Cell]] = [("Scans", size)]
    if cohort.median_size_mm is not None:
        facts.append(("Scans with a nodule", count(cohort.scans_with_nodules)))
        facts.append(("Median nodule", f"{cohort.median_size_mm:.1f} mm"))
    yield b.terms(facts)
    rows = list(_group_rows(evaluation))
    if rows:
        header = ["By", "Group", "Scans", "Patients", "Nodules", "Of all nodules"]
        yield b.table(header, rows, text_columns=2, widths=(1.3, 2.6))


def _group_rows(evaluation: NoduleEvaluation) -> Iterator[list[str]]:
    """Yield a row for each group that has scans, and whose counts are not withheld."""
    cohort = evaluation.cohort
    for attribute, groups in cohort.groups.items():
        with_scans = {value: counts for value, counts in groups.items() if counts.scans}
        for index, (value, counts) in enumerate(with_scans.items()):
            if counts.nodules is None:
                continue
            title, label = summary.group_name(evaluation, attribute, value)
            yield [
                title if index == 0 else "",
                label,
                count(counts.scans),
                count(counts.patients),
                count(counts.nodules),
                percent(counts.nodules / cohort.nodules) if cohort.nodules else "",
            ]


def _flow(evaluation: NoduleEvaluation, intake: ScanIntake) -> Iterator[Block]:
    """Yield the flow diagram from the studies that were seen to the scans that were scored."""
    cohort = evaluation.cohort
    steps: list[FlowStep] = []
    if intake.selection:
        steps = selection.flow_steps(intake.selection)[:-1]
    at_import = [
        f"Series excluded, {reason}: {number:,}"
        for reason, number in intake.series_excluded.items()
    ]
    by_readers = [
        f"Excluded, {reason}: {number:,}"
        for reason, number in evaluation.labels.reading.excluded.items()
    ]
    imported = f"Imported: {count_of(intake.scans, 'scan')}, one of each study"
    scored = f"Scored: {count_of(cohort.scans, 'scan')}, with {count_of(cohort.nodules, 'nodule')}"
    steps += [
        ([f"Studies with images: {intake.studies_seen:,}"], at_import or ["None excluded"]),
        ([imported], by_readers or ["None excluded"]),
        ([scored], []),
    ]
    yield b.flow(steps)
    if intake.short_scans:
        yield b.note(
            f"Scans under {SHORT_MM} mm long, so perhaps cut short: {intake.short_scans:,}."
        )


def reference_section(evaluation: NoduleEvaluation) -> Iterator[Block]:
    """Yield the section on who made the reference, how, and how well they agreed."""
    reading = evaluation.labels.reading
    yield b.section("reference", "The reference", new_page=False)
    if reading.lidc:
        who = (
            "The marks came as XML in the form of the Lung Image Database Consortium (Armato et "
            "al., Med Phys 2011;38:915-931), which does not say who read which scan. In its own "
            "data, radiologists revised their marks after seeing each other's, so they agree more "
            "than blind readers would. Ratings of texture 1 and 2 count as ground glass, 3 as "
            "part-solid, and 4 and 5 as solid."
        )
    elif reading.simulated_readers == reading.readers:
        who = f"The marks are those of {count_of(reading.readers, 'simulated reader')}."
    else:
        who = (
            f"{count_of(reading.readers, 'reader')} marked the scans in the viewer, which showed "
            "them no report, no vendor's marks and no other reader's."
        )
    yield b.paragraph(
        f"{who} Marks that overlap are one finding, with one mark at most from each reader. Its "
        "size is the mean of its readers' long and short axes, and each of its attributes is the "
        "commonest answer. It is calcified if at least half of them called it diffusely so."
    )
    if reading.instruction:
        yield b.paragraph(reading.instruction, lead="Readers were told:")
    yield from reference.outcome_tables(reading, {})
    if reading.agreement:
        yield b.note(
            "Agreement is over every finding in the size range that is not calcified, however few "
            "marked it. The first share is the F1 of one reader against another. A vendor is "
            "scored against their consensus, which is easier to match than one reader."
        )


def vendors_section(evaluation: NoduleEvaluation) -> Iterator[Block]:
    """Yield the section that identifies each vendor, and says how its run went."""
    yield b.section("vendors", "The vendors", new_page=False)
    yield from vendor_blocks(evaluation, _vendor_facts)


def _vendor_facts(
    key: str, model: DetectorEvaluation, run: Provenance
) -> Iterator[tuple[str, Cell]]:
    yield from identity_facts(key, model, run)
    lowest, highest = run.scale or (0, 1)
    marks = "Every mark counts."
    if run.threshold > lowest:
        marks = f"Only scores of {run.threshold:g} or more count, of {lowest:g} to {highest:g}."
    if not model.scored:
        marks += " Not all have a score, so it has no FROC curve."
    yield "Marks", marks
    gaps = f"no valid answer for {count_of(model.unscored_scans, 'scan')}"
    yield from outcome_facts(model, gaps, lambda lost: f"This cost {count_of(lost, 'scan')}.")


def methods_section(evaluation: NoduleEvaluation) -> Iterator[Block]:
    """Yield the section on methods and limits, and for the hospital, on de-identification."""
    plan = evaluation.plan
    ignored = " or ".join(reference.SET_ASIDE[kind] for kind in plan.ignored)
    neutral = ""
    if ignored:
        neutral = f", unless it is on a finding that is {ignored}, and so counts neither way"
    yield b.section("methods", "Methods and limits", new_page=False)
    yield b.paragraph(
        f"{_RULES[plan.rule]} Any other mark is false{neutral}.", lead=f"Rule {plan.rule}."
    )
    yield b.paragraph(
        f"{describe_intervals(evaluation)} Nodules of one patient are not taken as independent. "
        "Sizes and differences have no interval from under 10 patients. "
        "Intervals do not allow for other readers making another reference.",
        lead="Intervals.",
    )
    for index, limit in enumerate(_LIMITS):
        yield b.paragraph(limit, lead="Limits." if index == 0 else "")
    if evaluation.audience == "hospital":
        yield b.together(
            b.section("privacy", "De-identification", new_page=False),
            b.paragraph(
                "Vendors were given new DICOM files, written from a short list of values, to meet "
                "the Basic Application Level Confidentiality Profile of DICOM PS3.15."
            ),
            b.terms([*_DEIDENTIFIED, ("Cohort", b.code(evaluation.cohort.hash))]),
            b.signatures(["Privacy officer"]),
        )
