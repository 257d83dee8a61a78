"""The viewer's charts of nodule detectors."""

from typing import Any

from wardproof.reports import formatting
from wardproof.tasks.nodules.schemas.evaluation import NoduleEvaluation
from wardproof.viewer.pages.charts import _colour, _lines


def of_detectors(evaluation: NoduleEvaluation) -> dict[str, Any]:
    """The FROC curve and each composition's ROC curve, of those that any vendor has."""
    names, shown, charts = formatting.names(evaluation), formatting.shown(evaluation).items(), {}
    kinds = {"FROC": ("false_marks_a_scan", {key: x.froc_curve for key, x in shown})} | {
        f"ROC, {words}": ("false_positive_rate", {key: x.roc_curves[name] for key, x in shown})
        for name, words in formatting.COMPOSITIONS.items()
    }
    for title, (across, by_model) in kinds.items():
        rows = [
            {"model": names[key], "baseline": False, "place": n, across: x, "recall": y}
            for key, curve in by_model.items()
            for n, (x, y) in enumerate(curve)
        ]
        if rows:
            chance = [] if title == "FROC" else [(0, 0), (1, 1)]
            charts[title] = _lines(rows, across, "recall", _colour(evaluation), chance)
    return charts
