"""Assemble the PDF and the workbook of a lung-nodule report."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from wardproof.reports import blocks as b
from wardproof.reports import formatting
from wardproof.reports.blocks import Block
from wardproof.reports.charts import estimates as charted
from wardproof.reports.charts.canvas import series
from wardproof.reports.first_page import first_page, tried
from wardproof.reports.sections import criteria, signature
from wardproof.reports.typesetting import PageFrame, typeset
from wardproof.reports.workbook import Row, estimates, flat, notes, workbook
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
_CHARTED, _MOST_CHARTED = (SIZE, COMPOSITION, LOBE, "scanner"), 24


def render_pdf(evaluation: NoduleEvaluation, evidence: Evidence) -> bytes:
    blocks = [
        *_first_page(evaluation, evidence),
        *criteria.blocks(evaluation),
        *background.scans(evaluation),
        *background.readers(evaluation),
        *background.vendors(evaluation),
        *(_findings(evaluation) if formatting.shown(evaluation) else ()),
        *background.methods(evaluation),
        *signature.blocks(evidence),
    ]
    return typeset(_SUBJECT, blocks, PageFrame.of(evaluation), evidence)


def render_workbook(evaluation: NoduleEvaluation) -> bytes:
    return workbook(_tables(evaluation))


def _first_page(evaluation: NoduleEvaluation, evidence: Evidence) -> Iterator[Block]:
    answers = [*summary.to_the_committee(evaluation), ("What else was tried?", tried(evidence))]
    yield from first_page(
        _SUBJECT, summary.tested(evaluation), summary.warnings(evaluation), answers
    )
    yield from findings.side_by_side(evaluation)


def _findings(evaluation: NoduleEvaluation) -> Iterator[Block]:
    lines, groups = series(evaluation), evaluation.cohort.groups
    yield b.section("performance", "Detection")
    if evaluation.cohort.nodules and evaluation.audience == "hospital":
        yield b.picture(charts.froc(lines), "Each vendor's recall against its false marks a scan")
        yield b.note("Shading is the 95% interval, and a dot is the vendor's own threshold.")
    yield from findings.froc_table(evaluation)
    yield from findings.matching(evaluation)
    title = b.section("compositions", "ROC for each composition", new_page=False)
    drawn = any(curve for x in lines for curve in x.model.roc_curves.values())
    pictures = [b.picture(charts.roc(lines), "An ROC curve for each composition")] if drawn else []
    yield b.together(title, *pictures, *findings.auroc_table(evaluation))
    yield b.together(
        b.section("size", "Size error", new_page=False), *findings.size_error(evaluation)
    )
    if evaluation.comparisons:
        yield b.section("comparisons", "Between models", new_page=False)
        yield from findings.differences(evaluation)
    shown = [(x, y) for x in groups for y in groups[x] if _has_recall(evaluation, x, y)]
    if shown:
        yield b.section("groups", "By group")
        yield b.paragraph(findings.ABOUT_GROUPS)
    if 0 < len(rows := [x for x in shown if x[0] in _CHARTED]) <= _MOST_CHARTED:
        chart = charted.by_group(lines, rows, ("recall", "precision"))
        yield b.picture(chart, "Recall and precision in each group, with intervals")
    for attribute, filled in Counter(x for x, _ in shown).items():
        if attribute in _CHARTED or filled > 1:  # or it would only repeat the first page
            table = findings.by_group(evaluation, attribute)
            yield b.together(table) if len(table["rows"]) <= _MOST_CHARTED else table
    if evaluation.audience != "hospital":
        none = "" if shown else " No group's figures are left to show."
        yield b.note(formatting.GROUPS_WITHHELD + none)


def _has_recall(evaluation: NoduleEvaluation, attribute: str, value: str) -> bool:
    models = formatting.shown(evaluation).values()
    return any(x.groups[attribute][value].recall.value is not None for x in models)


def _tables(evaluation: NoduleEvaluation) -> Iterator[tuple[str, Iterable[Row]]]:
    yield "About", notes(evaluation, summary.tested(evaluation), *summary.warnings(evaluation))
    sheets: dict[str, list[Row]] = {
        x: [] for x in ("Models", "Criteria", "Figures", "Groups", "FROC")
    }
    for key, model in formatting.models(evaluation).items():
        about = model.model_dump(include={"display_name", "rank", "status", "unscored_scans"})
        both: list[DetectorEvaluation | Overridden | None] = [model, model.with_overrides]
        for own in filter(None, both):
            start = {"model": key, "with_overrides": own is not model}
            verdict = {"verdict": own.acceptance and own.acceptance.verdict}
            sheets["Models"].append(start | about | verdict | _counts(own))
            judged = own.acceptance.criteria if own.acceptance else ()
            sheets["Criteria"] += (start | flat(x) for x in judged)
            sheets["Figures"] += estimates(start, own, Performance)
            sheets["FROC"] += (start | flat(x) for x in own.froc)
            for attribute, groups in own.groups.items():
                for value, x in groups.items():
                    group = start | {"attribute": attribute, "group": value} | _counts(x)
                    sheets["Groups"] += estimates(group, x, DetectionMetrics)
    yield from sheets.items()
    yield "Comparisons", map(flat, evaluation.comparisons)
    yield "Comparisons with overrides", map(flat, evaluation.comparisons_with_overrides)
    sizes = evaluation.cohort.groups.items()
    yield (
        "Cohort",
        [{"attribute": x, "group": y} | flat(z) for x, own in sizes for y, z in own.items()],
    )
    if agreed := evaluation.labels.reading.agreement:
        kappas = ({"metric": f"kappa.{x}"} | y.model_dump() for x, y in agreed.kappas.items())
        yield "Readers", [*estimates({}, agreed, type(agreed)), *kappas]
        yield "Pairs of readers", map(flat, agreed.pairs)


def _counts(own: DetectionMetrics) -> dict[str, Any]:
    return own.model_dump(include={"true_positives", "false_positives", "false_negatives"})
