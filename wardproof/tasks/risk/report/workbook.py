"""The sepsis report's tables, for its workbook."""

from collections.abc import Iterator

from wardproof.reports import formatting
from wardproof.reports.workbook import Row, estimates, flat, notes, workbook
from wardproof.schemas.ehr.adjudication import Agreement
from wardproof.schemas.evaluation import ENSEMBLE
from wardproof.tasks.risk.report import summary
from wardproof.tasks.risk.schemas.evaluation import EarlyMetrics, RiskEvaluation
from wardproof.tasks.risk.schemas.metrics import AlertMetrics, DetailedMetrics, HeadlineMetrics


def render_workbook(evaluation: RiskEvaluation) -> bytes:
    return workbook(_tables(evaluation))


def _tables(evaluation: RiskEvaluation) -> Iterator[tuple[str, Iterator[Row]]]:
    cohort, shown = evaluation.cohort, formatting.shown(evaluation)
    yield "About", notes(evaluation, summary.tested(evaluation), *summary.warnings(evaluation))
    yield "Models", _models(evaluation)
    yield (
        "Criteria",
        (
            {"model": key} | flat(judged)
            for key, model in shown.items()
            for judged in (model.acceptance.criteria if model.acceptance else ())
        ),
    )
    yield (
        "Figures",
        (
            row
            for key, model in shown.items()
            for row in estimates({"model": key}, model, HeadlineMetrics, DetailedMetrics)
        ),
    )
    yield (
        "By group",
        (
            row
            for key, model in shown.items()
            for attribute, groups in model.groups.items()
            for group, figures in groups.items()
            for row in estimates(
                {"model": key, "attribute": attribute, "group": group}, figures, HeadlineMetrics
            )
        ),
    )
    yield (
        "Thresholds",
        (
            row
            for key, model in shown.items()
            for at in model.thresholds
            for row in estimates({"model": key, "threshold": at.threshold}, at, AlertMetrics)
        ),
    )
    yield from _from_export(evaluation)
    yield from _from_readers(evaluation)
    yield "Comparisons", map(flat, evaluation.comparisons)
    yield "Similarity", map(flat, evaluation.similarities)
    if evaluation.ensemble:
        yield "Ensemble", estimates({"model": ENSEMBLE}, evaluation.ensemble, AlertMetrics)
    yield "Rank agreement", map(flat, evaluation.rank_agreement)
    for title, field in (
        ("Recall by hour", "recall_by_hour"),
        ("Curves", "curve"),
        ("Decision curves", "decision_curve"),
    ):
        yield (
            title,
            ({"model": key} | flat(x) for key, own in shown.items() for x in getattr(own, field)),
        )
    yield (
        "Calibration",
        (
            {"model": key} | flat(point)
            for key, model in shown.items()
            for point in (model.calibration.curve if model.calibration else ())
        ),
    )
    yield (
        "Cohort",
        (
            {"attribute": attribute, "group": group} | flat(counts)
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
            {"variable": name} | flat(x)
            for name, own in cohort.variables.items()
            for x in own.divergences
        ),
    )


def _from_export(evaluation: RiskEvaluation) -> Iterator[tuple[str, Iterator[Row]]]:
    yield (
        "By definition",
        (
            row
            for name, under in evaluation.definitions.items()
            for key, x in under.models.items()
            for row in estimates(
                {"definition": name, "model": key, "rank": x.rank}, x, HeadlineMetrics
            )
        ),
    )
    yield (
        "Funnels",
        (
            {"definition": name} | under.funnel.model_dump(exclude={"meanings"})
            for name, under in evaluation.definitions.items()
            if under.funnel
        ),
    )
    if early := evaluation.before_action:
        rows = (estimates({"model": key}, x, EarlyMetrics) for key, x in early.models.items())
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
        yield "Export's values", ({"variable": x} | flat(y) for x, y in intake.variables.items())


def _from_readers(evaluation: RiskEvaluation) -> Iterator[tuple[str, Iterator[Row]]]:
    if read := evaluation.labels.adjudication:
        yield "Readers", estimates({"stays": read.agreement.stays}, read.agreement, Agreement)
        yield "Pairs of readers", map(flat, read.agreement.pairs)
        yield "Strata", map(flat, read.sample.strata if read.sample else ())
    yield (
        "Tags",
        (
            {"model": key, "tag": tag, "stays": stays}
            for key, model in formatting.shown(evaluation).items()
            for tag, stays in (model.alert_review.tags.items() if model.alert_review else ())
        ),
    )


def _models(evaluation: RiskEvaluation) -> Iterator[Row]:
    fields = (
        "display_name",
        "rank",
        "status",
        "valid",
        "look_ahead",
        "unscored_stays",
        "unscored_hours",
    )
    for key, model in formatting.models(evaluation).items():
        row = {"model": key} | {name: getattr(model, name) for name in fields}
        if model.acceptance and (run := model.provenance):
            row |= {
                "verdict": model.acceptance.verdict,
                "version": run.version,
                "image_id": run.image_id,
            }
        yield row
