"""How the metrics move with the threshold, and whether any is shown to be best here."""

from collections.abc import Iterator

from wardproof.reports import blocks as b
from wardproof.reports import formatting
from wardproof.reports.blocks import Block, Cell
from wardproof.reports.charts import canvas
from wardproof.reports.formatting import percent
from wardproof.reports.sections.rows import estimate_cells
from wardproof.tasks.risk.report import advice, charts
from wardproof.tasks.risk.report.charts import drawable_prevalence
from wardproof.tasks.risk.report.summary import ALERT_BURDEN
from wardproof.tasks.risk.schemas.evaluation import ModelEvaluation, RiskEvaluation

_COLUMNS = {
    "hourly.alert_rate": "Hours alerted",
    ALERT_BURDEN: "Alerts per 100 patient-days",
    "hourly.recall": "Recall by hour",
    "hourly.precision": "Precision by hour",
    "stay.recall": "Septic stays alerted before onset",
    "stay.never_septic_alerted": "Never-septic stays alerted",
    "utility": "Utility",
}


def blocks(evaluation: RiskEvaluation) -> Iterator[Block]:
    """Yield the section on thresholds: the curves, and a table for each vendor."""
    yield b.section("thresholds", "Thresholds")
    if prevalence := drawable_prevalence(evaluation):
        lines = canvas.series(evaluation)
        yield b.picture(
            charts.roc_and_precision_recall(lines, prevalence), "ROC and precision-recall curves."
        )
        yield b.note(
            "By hour. A marker shows each model's own alerts, and the pale line a guess, whose "
            f"precision is {percent(prevalence)}. The precision axis is cut to fit the curves from "
            "2% recall on. Identical models hide each other."
        )
        yield b.picture(
            charts.utility_and_recall(lines),
            "Utility by threshold; utility and recall by alert rate.",
        )
        yield b.note(
            "Risk scales differ, so compare models at the same share of hours alerted. Points are "
            "drawn as a share of their scale. A curve's peak was found on these same patients and "
            "flatters its threshold; the tuned rows below do not."
        )
    else:
        yield b.paragraph(
            "The curves are undefined: they need hours labelled 1 and hours labelled 0."
        )
    names = formatting.model_names(evaluation)
    for key, model in formatting.models_with_metrics(evaluation).items():
        if model.provenance:
            table = b.table(
                ["Alert at or above", *_COLUMNS.values()],
                _rows(evaluation, model),
                widths=(1.1, 1, 1, 1, 1, 1, 1, 1.2),
            )
            heading = b.heading(f"Threshold table: {names[key]}")
            yield b.together(heading, b.paragraph(_advice(evaluation, model)), table)
    yield b.note(
        "Alerts are counted with silencing. The plain rows are chosen by alert rate, with no "
        "look at the labels. The tuned row comes from picking the threshold with the highest "
        "utility on four fifths of the patients and judging it on the other fifth, five times "
        "over. It names a threshold, picked on all patients, only if its 95% intervals show it to "
        "beat both alerting always and never alerting."
    )


def _advice(evaluation: RiskEvaluation, model: ModelEvaluation) -> str:
    text = advice.threshold_advice(evaluation, model)
    if model.tuned and model.tuned.over_always.value is not None:
        gain = formatting.with_interval(model.tuned.over_always)
        text += f" The tuned utility less that of alerting always is {gain}."
    return text


def _rows(evaluation: RiskEvaluation, model: ModelEvaluation) -> Iterator[list[Cell]]:
    """Yield a row each for the model's own alerts, other thresholds, and alerting always."""
    metrics = list(_COLUMNS)
    yield [b.two_lines("as delivered", "", strong=True), *estimate_cells(model, metrics)]
    if tuned := model.tuned:
        name = b.two_lines("tuned", "not advised")
        best = advice.best_threshold(model)
        if best is not None:
            name = b.two_lines(formatting.threshold(best), "tuned", strong=True)
        yield [name, *estimate_cells(tuned, metrics)]
    for row in model.thresholds:
        yield [formatting.threshold(row.threshold), *estimate_cells(row, metrics)]
    if always := evaluation.baselines.get("always"):
        yield [b.two_lines("alerting always", "baseline"), *estimate_cells(always, metrics)]
