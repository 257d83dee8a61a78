"""The viewer's charts of nodule detectors."""

from collections.abc import Mapping, Sequence
from typing import Any

from wardproof.reports import formatting
from wardproof.tasks.nodules.schemas.evaluation import NoduleEvaluation
from wardproof.viewer.pages.charts import (
    DIAGONAL,
    FALSE_POSITIVE_RATE,
    RECALL,
    Axis,
    model_colours,
    model_curves,
)

_Curve = Sequence[tuple[float, float]]
# A detector is used at a few false marks a scan, and a square-root scale spreads those out.
_FALSE_MARKS = Axis("false_marks_a_scan", "False marks a scan", format="~g", scale="sqrt")


def curves(evaluation: NoduleEvaluation) -> dict[str, Any]:
    """Return the FROC chart and each composition's ROC chart, of those that any vendor has."""
    models = formatting.models_with_metrics(evaluation)
    froc = {key: model.froc_curve for key, model in models.items()}
    charts = {"FROC": _recall_chart(evaluation, froc, _FALSE_MARKS, guide=())}
    for composition, title in formatting.COMPOSITIONS.items():
        roc = {key: model.roc_curves[composition] for key, model in models.items()}
        charts[f"ROC, {title}"] = _recall_chart(evaluation, roc, FALSE_POSITIVE_RATE, DIAGONAL)
    return {title: chart for title, chart in charts.items() if chart is not None}


def _recall_chart(
    evaluation: NoduleEvaluation, by_model: Mapping[str, _Curve], axis: Axis, guide: _Curve
) -> Any:
    """Return a chart of recall against `axis`, or None if no model has any points."""
    names = formatting.model_names(evaluation)
    rows = [
        {"model": names[key], "baseline": False, "place": index, axis.field: x, "recall": y}
        for key, curve in by_model.items()
        for index, (x, y) in enumerate(curve)
    ]
    return model_curves(rows, axis, RECALL, model_colours(evaluation), guide) if rows else None
