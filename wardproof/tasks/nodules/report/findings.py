"""The sections on how the vendors did. The viewer shows their tables too."""

from collections.abc import Iterator, Mapping

from wardproof.reports import blocks as b
from wardproof.reports import formatting
from wardproof.reports.blocks import Block, Cell
from wardproof.reports.formatting import count, percent
from wardproof.reports.sections.differences import PAIRED, difference_table
from wardproof.reports.sections.rows import (
    estimate_cells,
    metric_labels,
    model_table,
    name_cell,
    verdict_cell,
)
from wardproof.schemas.ct.labels import NO_MAJORITY, NOT_GIVEN
from wardproof.tasks.nodules.report import summary
from wardproof.tasks.nodules.schemas.evaluation import DetectorEvaluation, NoduleEvaluation
from wardproof.tasks.nodules.schemas.metrics import FROC_RATES, Performance

ABOUT_GROUPS = (
    "A nodule is in the group that readers put it in. A false mark is in the group of its scan, or "
    "of the size, composition or lobe that the vendor gave it. If the vendor did not say, the "
    f'groups have no precision. "{NO_MAJORITY.capitalize()}" '
    "holds nodules on which readers tied. Intervals are not widened for the number of groups."
)
_HEADLINE = ("recall", "precision", "false_positives_per_scan", "cpm")
_COUNTS = ("TP", "FP", "FN")
_NOT_COUNTED = {
    "below_the_threshold": "under its threshold",
    "on_set_aside_findings": "on findings that count neither way",
    "on_a_detected_nodule": "on a nodule already detected",
    "over_the_mark_limit": "over a scan's limit",
    "by_a_reviewer": "set aside by a reviewer",
}
_GLOSSARY = (
    ("TP, FP, FN", "Nodules that it detected, its false marks, and nodules that it missed."),
    ("Recall", "The share of nodules that it detected."),
    ("Precision", "The share of its marks that were nodules, less those that count neither way."),
    (
        "CPM",
        "Its mean recall when allowed from one false mark in eight scans to eight in each. It does "
        "not depend on the vendor's threshold. 1 is perfect.",
    ),
)


def side_by_side(evaluation: NoduleEvaluation) -> Iterator[Block]:
    """Yield the first page's table of every vendor's headline metrics, and its glossary."""
    yield b.table(
        ["Model", "Verdict", *_COUNTS, *metric_labels(_HEADLINE), "Scans failed"],
        [
            [
                name_cell(key, model),
                verdict_cell(model),
                *_headline_cells(model),
                count(model.unscored_scans),
            ]
            for key, model in formatting.ranked_models(evaluation).items()
        ],
        widths=(1.7, 1, 0.62, 0.62, 0.62, 1.1, 1.1, 1, 1.1, 0.62),
    )
    yield b.note(
        "Vendors are in order of F1. Small figures are 95% intervals. A scan that a vendor failed "
        "on has all its nodules missed. This report is no regulatory approval or clearance."
    )
    yield b.together(b.terms(_GLOSSARY))


def froc_table(evaluation: NoduleEvaluation) -> Iterator[Block]:
    """Yield the table of each vendor's recall at seven rates of false marks."""
    if evaluation.audience != "hospital":
        yield b.paragraph("A copy has no FROC curve, for a point of it could rest on one patient.")
        return
    yield b.table(
        ["Recall at false marks a scan", *(f"{rate:g}" for rate in FROC_RATES), "CPM"],
        [
            [
                name_cell(key, model),
                *(b.estimate_cell(point.sensitivity, percent) for point in model.froc),
                b.estimate_cell(model.cpm),
            ]
            for key, model in formatting.models_with_metrics(evaluation).items()
        ],
        widths=(1.5,),
    )
    yield b.note(
        "A curve needs a score on every mark. It keeps its last value beyond its end, so a vendor "
        "that gives only its surest marks loses CPM."
    )


def matching_tables(evaluation: NoduleEvaluation) -> Iterator[Block]:
    """Yield each vendor's headline metrics with and without overrides, and its doubtful marks."""
    models = formatting.models_with_metrics(evaluation)
    yield b.heading("Matching, with and without overrides")
    rows: list[list[Cell]] = []
    for key, model in models.items():
        rows.append([name_cell(key, model), "by the rule", *_headline_cells(model)])
        if model.with_overrides:
            overrides = formatting.count_of(model.with_overrides.overrides, "override")
            rows.append(["", f"with {overrides}", *_headline_cells(model.with_overrides)])
    header = ["Model", "Matched", *_COUNTS, *metric_labels(_HEADLINE)]
    yield b.table(header, rows, text_columns=2, widths=(1.6, 1.3, 0.6, 0.6, 0.6))
    if evaluation.audience != "hospital":
        yield b.note("A copy leaves out any overrides, for they concern a few patients.")
        return
    if any(model.with_overrides for model in models.values()):
        yield b.note(
            "Reviewers overrode the rule in the viewer, where they could see each vendor's name. "
            "The audit log says who, and when. Every other figure in this report is by the rule "
            "alone, unless it says otherwise."
        )
    else:
        yield b.note("No match had been overridden when this report was written.")
    yield from _doubtful_marks(models)


def _doubtful_marks(models: Mapping[str, DetectorEvaluation]) -> Iterator[Block]:
    """Yield the table of the marks that were not counted, or whose match is doubtful."""
    header = [
        "Model",
        "Marks not counted",
        "Doubtful marks",
        "Of them reviewed",
        "FP on a set-aside finding",
    ]
    rows: list[list[Cell]] = []
    for key, model in models.items():
        not_counted = "; ".join(
            f"{marks:,} {_NOT_COUNTED[reason]}" for reason, marks in model.not_counted.items()
        )
        rows.append(
            [
                name_cell(key, model),
                not_counted or "none",
                count(model.doubtful_marks),
                count(model.doubtful_reviewed),
                count(model.false_on_set_aside),
            ]
        )
    yield b.table(header, rows, text_columns=2, widths=(1.7, 3.2))
    yield b.note(
        "A mark is doubtful if it is near two nodules, is a second mark on one, overlaps one only "
        "slightly, or just misses one. A set-aside finding was marked by some reader, but is too "
        "small, too large or accepted by too few."
    )


def auroc_table(evaluation: NoduleEvaluation) -> Iterator[Block]:
    """Yield the table of each composition's ROC AUC, and the notes that explain it."""
    metrics = [f"auroc.{composition}" for composition in formatting.COMPOSITIONS]
    table = model_table(evaluation, [*metrics, "right_composition"])
    sizes = [evaluation.cohort.compositions[name] for name in formatting.COMPOSITIONS]
    table["rows"] += [
        ["Positives: nodules", *(count(size.nodules) for size in sizes), ""],
        ["Negatives: scans", *(count(size.negative_scans) for size in sizes), ""],
    ]
    yield table
    names = formatting.model_names(evaluation)
    for key, model in formatting.models_with_metrics(evaluation).items():
        if model.unnamed:
            yield b.note(
                f"{names[key]} gave no composition for {model.unnamed:,} that it detected."
            )
    yield b.note(
        "The positives are the nodules of one composition, each at the score of the mark that "
        "detects it. The negatives are the scans with no nodule of that composition, nor one on "
        "whose composition readers did not settle, each at the score of its highest false mark of "
        "any kind. So the area is the chance that such a nodule is marked more surely than "
        "anything false in such a scan. Ties count half, so marking nothing scores 0.5, and "
        "missing most such nodules while marking falsely scores less. The last column is the share "
        "of detected nodules that the vendor named as readers did."
    )


def size_error_table(evaluation: NoduleEvaluation) -> Iterator[Block]:
    """Yield the table of how far each vendor's sizes are from the readers'."""
    fields = ("bias_mm", "absolute_mm", "deviation_mm", "within_2_mm")
    metrics = [f"size_error.{field}" for field in fields]
    yield b.table(
        ["Model", "Nodules sized", *metric_labels(metrics)],
        [
            [name_cell(key, model), _sized_cell(model), *estimate_cells(model, metrics)]
            for key, model in formatting.models_with_metrics(evaluation).items()
        ],
    )
    note = "An error is the vendor's diameter less the readers' mean, on a nodule that it detected."
    agreement = evaluation.labels.reading.agreement
    if agreement and agreement.size_difference.value is not None:
        difference = formatting.hundredths(agreement.size_difference.value)
        note += f" Two readers differed by {difference} mm on average."
    yield b.note(note)


def group_table(evaluation: NoduleEvaluation, attribute: str, *, overrides: bool = False) -> Block:
    """Return the table of each vendor's metrics in each group of one attribute.

    With `overrides`, a vendor that has any is shown with them.
    """
    models = formatting.models_with_metrics(evaluation)
    groups = {}
    for key, model in models.items():
        performance = model.with_overrides if overrides and model.with_overrides else model
        groups[key] = performance.groups[attribute]

    # If no vendor said which group its false marks are in, only recall can be given.
    rates = [
        group.false_positives_per_scan for values in groups.values() for group in values.values()
    ]
    marks_placed = any(rate.value is not None or rate.withheld for rate in rates)
    metrics = _HEADLINE[:3] if marks_placed else _HEADLINE[:1]
    count_columns: tuple[str, ...] = ()
    if evaluation.audience == "hospital":
        count_columns = _COUNTS if marks_placed else ("TP", "FN")

    rows = []
    for value, size in evaluation.cohort.groups[attribute].items():
        if value == NOT_GIVEN and not size.nodules and not marks_placed:
            continue
        _, label = summary.group_name(evaluation, attribute, value)
        nodules = "" if size.nodules is None else formatting.count_of(size.nodules, "nodule")
        title = b.two_lines(label, nodules, strong=True)
        for index, (key, model) in enumerate(models.items()):
            group = groups[key][value]
            counts = dict(zip(_COUNTS, summary.count_cells(group), strict=True))
            cells = [*(counts[column] for column in count_columns), *estimate_cells(group, metrics)]
            rows.append([title if index == 0 else "", formatting.short_name(key, model), *cells])
    heading, _ = summary.group_name(evaluation, attribute, "")
    header = [heading, "Model", *count_columns, *metric_labels(metrics)]
    widths = (1.5, 1.7, *[0.62] * len(count_columns))
    return b.table(header, rows, text_columns=2, widths=widths)


def difference_tables(evaluation: NoduleEvaluation) -> Iterator[Block]:
    """Yield the tables of paired differences between vendors."""
    names = formatting.model_names(evaluation)
    if not evaluation.comparisons:
        yield b.paragraph("There are no two vendors with answers to compare.")
        return
    yield b.heading("Paired differences: A less B")
    yield difference_table(evaluation.comparisons, names)
    if evaluation.comparisons_with_overrides:
        yield b.heading("The same, with overrides")
        yield difference_table(evaluation.comparisons_with_overrides, names)
    yield b.note(f"All but CPM are at each vendor's own threshold. {PAIRED}")


def _headline_cells(performance: Performance) -> list[Cell]:
    return [*summary.count_cells(performance), *estimate_cells(performance, _HEADLINE)]


def _sized_cell(performance: Performance) -> Cell:
    unsized = performance.size_error.unsized
    note = f"{unsized:,} had no size" if unsized else ""
    return b.two_lines(count(performance.size_error.nodules), note)
