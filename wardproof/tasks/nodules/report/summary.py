"""The few lines that the first page, the viewer and the terminal all give."""

from collections.abc import Iterator, Mapping

from wardproof.reports import formatting
from wardproof.reports.first_page import about_runs, passed
from wardproof.reports.formatting import count, counted, hundredths, in_line, percent
from wardproof.schemas.ct.labels import NO_MAJORITY, NOT_GIVEN
from wardproof.schemas.ehr.import_summary import MIN_CELL_PATIENTS
from wardproof.tasks.nodules.report import reference
from wardproof.tasks.nodules.schemas.evaluation import (
    FEW_PATIENTS,
    DetectorEvaluation,
    NoduleEvaluation,
)
from wardproof.tasks.nodules.schemas.metrics import DetectionMetrics

_MOST_NAMED = 4
_BETTER = {"recall": "found more nodules", "precision": "was more often right in its marks"}


def tested(evaluation: NoduleEvaluation) -> str:
    cohort, models = evaluation.cohort, counted(len(evaluation.vendors), "vendor model")
    scans = counted(cohort.scans, "synthetic CT scan" if cohort.synthetic else "chest CT scan")
    return (
        f"{'the model that this copy covers' if evaluation.audience == 'vendor' else models} on "
        f"{scans} of {counted(cohort.patients, 'patient')}. The reference has "
        f"{counted(cohort.nodules, 'nodule')} of {reference.rule(evaluation.labels.reading)}."
    )


def warnings(evaluation: NoduleEvaluation) -> list[str]:
    """Return what a reader must know before trusting any figure."""
    said, cohort = [], evaluation.cohort
    if cohort.synthetic:
        said.append("Synthetic patients. These figures say nothing about any real model or scan.")
    said += [*reference.warnings(evaluation.labels.reading), *about_runs(evaluation)]
    if not cohort.nodules:
        said.append("The reference has no nodule, so most figures are undefined.")
    elif cohort.few_patients:
        said.append(f"Under {FEW_PATIENTS} patients had a nodule, so the intervals are wide.")
    if cohort.every_scan_has_a_nodule:
        said.append("Every scan has a nodule. Where many have none, precision will be lower.")
    names = formatting.names(evaluation)
    for key, model in formatting.shown(evaluation).items():
        if not model.marked:
            said.append(f"{names[key]} made no mark at all. Check that its output is read rightly.")
        if model.over_the_mark_limit:
            said.append(
                f"{names[key]} made over 100 marks on a scan. The rule luna16 drops the others, "
                "false ones too."
            )
    return said


def terminal_table(evaluation: NoduleEvaluation) -> tuple[list[str], list[list[str]]]:
    header, rows = ["Model", "Verdict", "TP", "FP", "FN", "Recall", "Precision", "CPM"], []
    for key, x in formatting.models(evaluation).items():
        figures = [*counts(x), in_line(x.recall, percent), in_line(x.precision, percent)]
        figures.append(formatting.value_of(x.cpm))
        verdict = formatting.VERDICTS[x.acceptance.verdict] if x.acceptance else ""
        rows.append([key, verdict, *figures, counted(x.unscored_scans, "scan")])
    return [*header, "Failed on"], rows


def counts(figures: DetectionMetrics) -> list[str]:
    cells = figures.true_positives, figures.false_positives, figures.false_negatives
    return list(map(count, cells))


def to_the_committee(evaluation: NoduleEvaluation) -> Iterator[tuple[str, str]]:
    """Yield each question that a committee asks, and its answer."""
    names, shown = formatting.names(evaluation), formatting.shown(evaluation)
    yield "Did any pass?", passed(evaluation)
    named = list(shown.items())[:_MOST_NAMED]
    if found := [_found(names[key], x) for key, x in named if x.recall.value is not None]:
        yield "How much do they find?", " ".join(found)
    if len(shown) > 1:
        yield "Is one better?", _better(evaluation, names)
    if weak := [x for key, own in named if (x := _weakest(evaluation, names[key], own))]:
        chance = "The lowest of many groups is low partly by chance."
        yield "What do they miss most?", " ".join([*weak, chance])
    if changed := [_changed(names[key], x) for key, x in shown.items() if x.with_overrides]:
        yield "Did reviewers change anything?", " ".join(changed)


def group_name(evaluation: NoduleEvaluation, attribute: str, value: str) -> tuple[str, str]:
    """Return them as readers saw them on the form."""
    for question in evaluation.labels.reading.form.questions:
        if question.name == attribute:
            return question.label, question.options.get(value, value.replace("_", " "))
    return attribute.capitalize(), value


def _found(name: str, model: DetectorEvaluation) -> str:
    rate = formatting.value_of(model.false_positives_per_scan, hundredths)
    return (
        f"{name} found {in_line(model.recall, percent)} of nodules, with {rate} false marks a scan."
    )


def _better(evaluation: NoduleEvaluation, names: Mapping[str, str]) -> str:
    said = [
        f"{names[a]} {_BETTER[x.metric]} than {names[b]}."
        for x in evaluation.comparisons
        if x.metric in _BETTER and x.verdict != "not_shown"
        for a, b in [(x.a, x.b) if x.verdict == "a_better" else (x.b, x.a)]
    ]
    if len(said) > 2 * _MOST_NAMED:
        return f"{len(said)} differences in recall or precision are shown, under Between models."
    return (
        " ".join(said) or "No difference in recall or precision is shown, though there may be one."
    )


def _weakest(evaluation: NoduleEvaluation, name: str, model: DetectorEvaluation) -> str:
    recalls = [
        (x.recall.value, attribute, value)
        for attribute, own in model.groups.items()
        for value, x in own.items()
        if x.recall.value is not None and value not in (NOT_GIVEN, NO_MAJORITY)
        if min(evaluation.cohort.groups[attribute][value].cell_patients, default=0)
        >= MIN_CELL_PATIENTS
    ]
    if not recalls or min(recalls)[0] >= (model.recall.value or 0):
        return ""
    _, attribute, value = min(recalls)
    title, words = group_name(evaluation, attribute, value)
    found = in_line(model.groups[attribute][value].recall, percent)
    return f"{name} found {found} in the group {title}: {words}."


def _changed(name: str, model: DetectorEvaluation) -> str:
    own = model.with_overrides
    assert own
    verdict = own.acceptance.verdict
    differs = model.acceptance and verdict != model.acceptance.verdict
    return (
        f"With {counted(own.overrides, 'override')}, {name} has recall "
        f"{formatting.value_of(own.recall, percent)} and precision "
        f"{formatting.value_of(own.precision, percent)}"
        + (
            f", and its verdict would be: {formatting.VERDICTS[verdict].lower()}."
            if differs
            else "."
        )
    )
