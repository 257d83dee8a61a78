"""The few lines that the first page, the viewer and the terminal all give."""

from collections.abc import Iterator, Mapping

from wardproof.reports import formatting
from wardproof.reports.first_page import describe_verdicts, run_warnings
from wardproof.reports.formatting import count, count_of, hundredths, percent, with_interval
from wardproof.schemas.ct.labels import NO_MAJORITY, NOT_GIVEN
from wardproof.schemas.privacy import MIN_CELL_PATIENTS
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
    """Finish the sentence "We tested ...", and describe the reference."""
    cohort = evaluation.cohort
    if evaluation.audience == "vendor":
        models = "the model that this copy covers"
    else:
        models = count_of(len(evaluation.vendors), "vendor model")
    scans = count_of(cohort.scans, "synthetic CT scan" if cohort.synthetic else "chest CT scan")
    rule = reference.describe_rule(evaluation.labels.reading)
    return (
        f"{models} on {scans} of {count_of(cohort.patients, 'patient')}. The reference has "
        f"{count_of(cohort.nodules, 'nodule')} of {rule}."
    )


def warnings(evaluation: NoduleEvaluation) -> list[str]:
    """Return what a reader must know before trusting any number."""
    cohort = evaluation.cohort
    lines = []
    if cohort.synthetic:
        lines.append("Synthetic patients. These figures say nothing about any real model or scan.")
    lines += [*reference.warnings(evaluation.labels.reading), *run_warnings(evaluation)]
    if not cohort.nodules:
        lines.append("The reference has no nodule, so most figures are undefined.")
    elif cohort.few_patients:
        lines.append(f"Under {FEW_PATIENTS} patients had a nodule, so the intervals are wide.")
    if cohort.every_scan_has_a_nodule:
        lines.append("Every scan has a nodule. Where many have none, precision will be lower.")
    names = formatting.model_names(evaluation)
    for key, model in formatting.models_with_metrics(evaluation).items():
        if not model.marked:
            lines.append(
                f"{names[key]} made no mark at all. Check that its output is read rightly."
            )
        if model.over_the_mark_limit:
            lines.append(
                f"{names[key]} made over 100 marks on a scan. The rule luna16 drops the others, "
                "false ones too."
            )
    return lines


def terminal_table(evaluation: NoduleEvaluation) -> tuple[list[str], list[list[str]]]:
    """Return the header and rows of the headline metrics that `validate` prints."""
    header = ["Model", "Verdict", "TP", "FP", "FN", "Recall", "Precision", "CPM", "Failed on"]
    rows = [
        [
            key,
            formatting.VERDICTS[model.acceptance.verdict] if model.acceptance else "",
            *count_cells(model),
            with_interval(model.recall, percent),
            with_interval(model.precision, percent),
            formatting.value_of(model.cpm),
            count_of(model.unscored_scans, "scan"),
        ]
        for key, model in formatting.ranked_models(evaluation).items()
    ]
    return header, rows


def count_cells(metrics: DetectionMetrics) -> list[str]:
    """Return the true positives, false positives and false negatives as text."""
    return [
        count(metrics.true_positives),
        count(metrics.false_positives),
        count(metrics.false_negatives),
    ]


def key_questions(evaluation: NoduleEvaluation) -> Iterator[tuple[str, str]]:
    """Yield each question that a committee asks, and its answer."""
    names = formatting.model_names(evaluation)
    models = formatting.models_with_metrics(evaluation)
    leading = list(models.items())[:_MOST_NAMED]
    yield "Did any pass?", describe_verdicts(evaluation)

    recalls = [
        _describe_recall(names[key], model)
        for key, model in leading
        if model.recall.value is not None
    ]
    if recalls:
        yield "How much do they find?", " ".join(recalls)
    if len(models) > 1:
        yield "Is one better?", _describe_differences(evaluation, names)

    weakest = [_describe_weakest_group(evaluation, names[key], model) for key, model in leading]
    if any(weakest):
        chance = "The lowest of many groups is low partly by chance."
        yield "What do they miss most?", " ".join([*filter(None, weakest), chance])

    changes = [
        _describe_overrides(names[key], model)
        for key, model in models.items()
        if model.with_overrides
    ]
    if changes:
        yield "Did reviewers change anything?", " ".join(changes)


def group_name(evaluation: NoduleEvaluation, attribute: str, value: str) -> tuple[str, str]:
    """Return the labels of an attribute and of its value, as readers saw them on the form."""
    for question in evaluation.labels.reading.form.questions:
        if question.name == attribute:
            return question.label, question.options.get(value, value.replace("_", " "))
    return attribute.capitalize(), value


def _describe_recall(name: str, model: DetectorEvaluation) -> str:
    rate = formatting.value_of(model.false_positives_per_scan, hundredths)
    return (
        f"{name} found {with_interval(model.recall, percent)} of nodules, with {rate} false marks "
        "a scan."
    )


def _describe_differences(evaluation: NoduleEvaluation, names: Mapping[str, str]) -> str:
    """Say which vendors are shown to have better recall or precision than which."""
    sentences = []
    for comparison in evaluation.comparisons:
        if comparison.metric not in _BETTER or comparison.verdict == "not_shown":
            continue
        if comparison.verdict == "a_better":
            better, worse = comparison.a, comparison.b
        else:
            better, worse = comparison.b, comparison.a
        sentences.append(f"{names[better]} {_BETTER[comparison.metric]} than {names[worse]}.")
    if not sentences:
        return "No difference in recall or precision is shown, though there may be one."
    if len(sentences) > 2 * _MOST_NAMED:
        return (
            f"{len(sentences)} differences in recall or precision are shown, under Between models."
        )
    return " ".join(sentences)


def _describe_weakest_group(
    evaluation: NoduleEvaluation, name: str, model: DetectorEvaluation
) -> str:
    """Name the group with the lowest recall, or return "" if none is below the overall recall.

    Groups of few patients are passed over.
    """
    recalls = []
    for attribute, groups in model.groups.items():
        for value, metrics in groups.items():
            if metrics.recall.value is None or value in (NOT_GIVEN, NO_MAJORITY):
                continue
            cell_patients = evaluation.cohort.groups[attribute][value].cell_patients
            if min(cell_patients, default=0) >= MIN_CELL_PATIENTS:
                recalls.append((metrics.recall.value, attribute, value))
    if not recalls:
        return ""
    lowest, attribute, value = min(recalls)
    if lowest >= (model.recall.value or 0):
        return ""
    title, label = group_name(evaluation, attribute, value)
    recall = with_interval(model.groups[attribute][value].recall, percent)
    return f"{name} found {recall} in the group {title}: {label}."


def _describe_overrides(name: str, model: DetectorEvaluation) -> str:
    """Give a vendor's recall and precision with overrides, and its verdict if that changes."""
    overridden = model.with_overrides
    assert overridden
    text = (
        f"With {count_of(overridden.overrides, 'override')}, {name} has recall "
        f"{formatting.value_of(overridden.recall, percent)} and precision "
        f"{formatting.value_of(overridden.precision, percent)}"
    )
    verdict = overridden.acceptance.verdict
    if model.acceptance and verdict != model.acceptance.verdict:
        text += f", and its verdict would be: {formatting.VERDICTS[verdict].lower()}"
    return text + "."
