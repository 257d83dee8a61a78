"""The report's tables as an Excel workbook, with numbers as numbers and text as text."""

import io
from collections.abc import Iterator, Mapping
from typing import Any

import xlsxwriter
from pydantic import BaseModel

from wardproof.reports import summary, wording
from wardproof.schemas.adjudication import Agreement
from wardproof.schemas.evaluation import ENSEMBLE, EarlyFigures, Evaluation
from wardproof.schemas.figures import AlertFigures, Details, Figures, estimate_at, metric_names

Row = Mapping[str, Any]


def render_workbook(evaluation: Evaluation) -> bytes:
    buffer = io.BytesIO()
    as_text = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
    with xlsxwriter.Workbook(buffer, as_text) as book:
        bold = book.add_format({"bold": True})
        for title, table in _tables(evaluation):
            if not (rows := list(table)):
                continue
            sheet, header = book.add_worksheet(title), list({x: None for row in rows for x in row})
            sheet.write_row(0, 0, header, bold)
            for number, row in enumerate(rows, 1):
                for column, value in enumerate(map(row.get, header)):
                    write = sheet.write_string if isinstance(value, str) else sheet.write
                    write(number, column, value)
            sheet.freeze_panes(1, 0)
            sheet.autofit()
    return buffer.getvalue()


def _tables(evaluation: Evaluation) -> Iterator[tuple[str, Iterator[Row]]]:
    cohort, shown = evaluation.cohort, wording.shown(evaluation)
    notes = [summary.tested(evaluation), *summary.warnings(evaluation)]
    yield "About", ({"note": x} for x in [*notes, "An empty cell is undefined or withheld."])
    yield "Models", _models(evaluation)
    yield (
        "Criteria",
        (
            {"model": key} | _flat(judged)
            for key, model in shown.items()
            for judged in (model.acceptance.criteria if model.acceptance else ())
        ),
    )
    yield (
        "Figures",
        (
            row
            for key, model in shown.items()
            for row in _estimates({"model": key}, model, Figures, Details)
        ),
    )
    yield (
        "By group",
        (
            row
            for key, model in shown.items()
            for attribute, groups in model.groups.items()
            for group, figures in groups.items()
            for row in _estimates(
                {"model": key, "attribute": attribute, "group": group}, figures, Figures
            )
        ),
    )
    yield (
        "Thresholds",
        (
            row
            for key, model in shown.items()
            for at in model.thresholds
            for row in _estimates({"model": key, "threshold": at.threshold}, at, AlertFigures)
        ),
    )
    yield from _from_export(evaluation)
    yield from _from_readers(evaluation)
    yield "Comparisons", map(_flat, evaluation.comparisons)
    yield "Similarity", map(_flat, evaluation.similarities)
    if evaluation.ensemble:
        yield "Ensemble", _estimates({"model": ENSEMBLE}, evaluation.ensemble, AlertFigures)
    yield "Rank agreement", map(_flat, evaluation.rank_agreement)
    for title, field in (
        ("Recall by hour", "recall_by_hour"),
        ("Curves", "curve"),
        ("Decision curves", "decision_curve"),
    ):
        yield (
            title,
            ({"model": key} | _flat(x) for key, own in shown.items() for x in getattr(own, field)),
        )
    yield (
        "Calibration",
        (
            {"model": key} | _flat(point)
            for key, model in shown.items()
            for point in (model.calibration.curve if model.calibration else ())
        ),
    )
    yield (
        "Cohort",
        (
            {"attribute": attribute, "group": group} | _flat(counts)
            for attribute, groups in cohort.groups.items()
            for group, counts in groups.items()
        ),
    )
    yield (
        "Density",
        (
            {"variable": name, "site": site, "density": density}
            for name, profile in cohort.variables.items()
            for site, density in profile.density_by_site.items()
        ),
    )
    yield (
        "Divergence",
        (
            {"variable": name} | _flat(x)
            for name, own in cohort.variables.items()
            for x in own.divergences
        ),
    )


def _from_export(evaluation: Evaluation) -> Iterator[tuple[str, Iterator[Row]]]:
    yield (
        "By definition",
        (
            row
            for name, under in evaluation.definitions.items()
            for key, x in under.models.items()
            for row in _estimates({"definition": name, "model": key, "rank": x.rank}, x, Figures)
        ),
    )
    if early := evaluation.before_action:
        rows = (_estimates({"model": key}, x, EarlyFigures) for key, x in early.models.items())
        yield "Before clinicians acted", (row for own in rows for row in own)
    if intake := evaluation.cohort.intake:
        yield (
            "Export's rows",
            (
                {"table": table.name, "fate": fate, "rows": count}
                for table in intake.tables
                for fate, count in ({"kept": table.kept} | table.dropped).items()
            ),
        )
        yield "Export's values", ({"variable": x} | _flat(y) for x, y in intake.variables.items())


def _from_readers(evaluation: Evaluation) -> Iterator[tuple[str, Iterator[Row]]]:
    if read := evaluation.labels.adjudication:
        yield "Readers", _estimates({"stays": read.agreement.stays}, read.agreement, Agreement)
        yield "Pairs of readers", map(_flat, read.agreement.pairs)
        yield "Strata", map(_flat, read.sample.strata if read.sample else ())
    yield (
        "Tags",
        (
            {"model": key, "tag": tag, "stays": stays}
            for key, model in wording.shown(evaluation).items()
            for tag, stays in (model.alert_review.tags.items() if model.alert_review else ())
        ),
    )


def _models(evaluation: Evaluation) -> Iterator[Row]:
    fields = (
        "display_name",
        "rank",
        "status",
        "valid",
        "look_ahead",
        "unscored_stays",
        "unscored_hours",
    )
    for key, model in wording.models(evaluation).items():
        row = {"model": key} | {name: getattr(model, name) for name in fields}
        if model.acceptance and (run := model.provenance):
            row |= {
                "verdict": model.acceptance.verdict,
                "version": run.version,
                "image_id": run.image_id,
            }
        yield row


def _estimates(start: Row, figures: BaseModel, *kinds: type[BaseModel]) -> Iterator[Row]:
    for metric in (name for kind in kinds for name in metric_names(kind)):
        if estimate := estimate_at(figures, metric):
            yield {**start, "metric": metric, **estimate.model_dump()}


def _flat(model: BaseModel) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for name, value in model.model_dump(exclude={"cell_patients"}).items():
        if isinstance(value, dict):
            row |= {name if inner == "value" else inner: x for inner, x in value.items()}
        else:
            row[name] = value
    return row
