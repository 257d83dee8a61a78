"""Assemble the PDF and the workbook of a lung-nodule report."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from wardproof.reports import blocks as b
from wardproof.reports import formatting
from wardproof.reports.blocks import Block
from wardproof.reports.charts import estimates as estimate_charts
from wardproof.reports.charts.canvas import series
from wardproof.reports.first_page import describe_attempts, first_page
from wardproof.reports.sections import criteria, signature
from wardproof.reports.typesetting import PageFrame, typeset
from wardproof.reports.workbook import Row, as_flat_row, estimate_rows, note_rows, workbook
from wardproof.schemas.ct.annotations import COMPOSITION, LOBE, SIZE
from wardproof.schemas.evidence import Evidence
from wardproof.tasks.nodules.report import background, charts, findings, summary
from wardproof.tasks.nodules.schemas.evaluation import (
    DetectorEvaluation,
    NoduleEvaluation,
    Overridden,
)
from wardproof.tasks.nodules.schemas.metrics import DetectionMetrics, Performance

_SUBJECT = "Lung-nodule model validation"
_CHARTED = (SIZE, COMPOSITION, LOBE, "scanner")
_MOST_CHARTED = 24  # groups in the chart, and rows in a table that is kept on one page


def render_pdf(evaluation: NoduleEvaluation, evidence: Evidence) -> bytes:
    """Return the report as a PDF."""
    blocks = [
        *_first_page(evaluation, evidence),
        *criteria.blocks(evaluation),
        *background.scans_section(evaluation),
        *background.reference_section(evaluation),
        *background.vendors_section(evaluation),
        *(_findings(evaluation) if formatting.models_with_metrics(evaluation) else ()),
        *background.methods_section(evaluation),
        *signature.blocks(evidence),
    ]
    return typeset(_SUBJECT, blocks, PageFrame.of(evaluation), evidence)


def render_workbook(evaluation: NoduleEvaluation) -> bytes:
    """Return the report's tables as an Excel workbook."""
    return workbook(_sheets(evaluation))


def _first_page(evaluation: NoduleEvaluation, evidence: Evidence) -> Iterator[Block]:
    answers = [
        *summary.key_questions(evaluation),
        ("What else was tried?", describe_attempts(evidence)),
    ]
    yield from first_page(
        _SUBJECT, summary.tested(evaluation), summary.warnings(evaluation), answers
    )
    yield from findings.side_by_side(evaluation)


def _findings(evaluation: NoduleEvaluation) -> Iterator[Block]:
    """Yield the sections on how the vendors did."""
    lines = series(evaluation)
    yield b.section("performance", "Detection")
    if evaluation.cohort.nodules and evaluation.audience == "hospital":
        yield b.picture(charts.froc(lines), "Each vendor's recall against its false marks a scan")
        yield b.note("Shading is the 95% interval, and a dot is the vendor's own threshold.")
    yield from findings.froc_table(evaluation)
    yield from findings.matching_tables(evaluation)
    title = b.section("compositions", "ROC for each composition", new_page=False)
    pictures = []
    if any(curve for line in lines for curve in line.model.roc_curves.values()):
        pictures.append(b.picture(charts.roc(lines), "An ROC curve for each composition"))
    yield b.together(title, *pictures, *findings.auroc_table(evaluation))
    yield b.together(
        b.section("size", "Size error", new_page=False), *findings.size_error_table(evaluation)
    )
    if evaluation.comparisons:
        yield b.section("comparisons", "Between models", new_page=False)
        yield from findings.difference_tables(evaluation)
    yield from _groups_section(evaluation, lines)


def _groups_section(evaluation: NoduleEvaluation, lines: charts.Lines) -> Iterator[Block]:
    """Yield the chart and tables of the groups in which some vendor has a recall."""
    groups = [
        (attribute, value)
        for attribute, values in evaluation.cohort.groups.items()
        for value in values
        if _has_recall(evaluation, attribute, value)
    ]
    if groups:
        yield b.section("groups", "By group")
        yield b.paragraph(findings.ABOUT_GROUPS)
    charted = [(attribute, value) for attribute, value in groups if attribute in _CHARTED]
    if 0 < len(charted) <= _MOST_CHARTED:
        chart = estimate_charts.by_group(lines, charted, ("recall", "precision"))
        yield b.picture(chart, "Recall and precision in each group, with intervals")
    for attribute, n_groups in Counter(attribute for attribute, _ in groups).items():
        if attribute in _CHARTED or n_groups > 1:  # or it would only repeat the first page
            table = findings.group_table(evaluation, attribute)
            yield b.together(table) if len(table["rows"]) <= _MOST_CHARTED else table
    if evaluation.audience != "hospital":
        note = formatting.GROUPS_WITHHELD
        if not groups:
            note += " No group's figures are left to show."
        yield b.note(note)


def _has_recall(evaluation: NoduleEvaluation, attribute: str, value: str) -> bool:
    models = formatting.models_with_metrics(evaluation).values()
    return any(model.groups[attribute][value].recall.value is not None for model in models)


def _sheets(evaluation: NoduleEvaluation) -> Iterator[tuple[str, Iterable[Row]]]:
    """Yield the name and rows of each sheet of the workbook."""
    yield "About", note_rows(evaluation, summary.tested(evaluation), *summary.warnings(evaluation))
    yield from _model_sheets(evaluation).items()
    yield "Comparisons", map(as_flat_row, evaluation.comparisons)
    yield "Comparisons with overrides", map(as_flat_row, evaluation.comparisons_with_overrides)
    group_sizes = [
        {"attribute": attribute, "group": value} | as_flat_row(counts)
        for attribute, groups in evaluation.cohort.groups.items()
        for value, counts in groups.items()
    ]
    yield "Cohort", group_sizes
    agreement = evaluation.labels.reading.agreement
    if agreement:
        kappas = [
            {"metric": f"kappa.{question}"} | kappa.model_dump()
            for question, kappa in agreement.kappas.items()
        ]
        yield "Readers", [*estimate_rows({}, agreement, type(agreement)), *kappas]
        yield "Pairs of readers", map(as_flat_row, agreement.pairs)


def _model_sheets(evaluation: NoduleEvaluation) -> dict[str, list[Row]]:
    """Return the sheets that have rows for each model, by the rule and with any overrides."""
    sheets: dict[str, list[Row]] = {
        name: [] for name in ("Models", "Criteria", "Figures", "Groups", "FROC")
    }
    for key, model in formatting.ranked_models(evaluation).items():
        about = model.model_dump(include={"display_name", "rank", "status", "unscored_scans"})
        variants: list[DetectorEvaluation | Overridden] = [model]
        if model.with_overrides:
            variants.append(model.with_overrides)
        for variant in variants:
            start = {"model": key, "with_overrides": variant is not model}
            acceptance = variant.acceptance
            verdict = {"verdict": acceptance.verdict if acceptance else None}
            sheets["Models"].append(start | about | verdict | _counts(variant))
            if acceptance:
                sheets["Criteria"] += (
                    start | as_flat_row(criterion) for criterion in acceptance.criteria
                )
            sheets["Figures"] += estimate_rows(start, variant, Performance)
            sheets["FROC"] += (start | as_flat_row(point) for point in variant.froc)
            for attribute, groups in variant.groups.items():
                for value, metrics in groups.items():
                    group = start | {"attribute": attribute, "group": value} | _counts(metrics)
                    sheets["Groups"] += estimate_rows(group, metrics, DetectionMetrics)
    return sheets


def _counts(metrics: DetectionMetrics) -> dict[str, Any]:
    return metrics.model_dump(include={"true_positives", "false_positives", "false_negatives"})
