"""The five numbers of the PhysioNet 2019 scorer, with its quirks.

Use these only to compare with published challenge scores. Sums are taken in the scorer's order,
so that the printed digits are the same too.
"""

import numpy as np

from wardproof.schemas.base import Bools, Floats
from wardproof.schemas.ehr.labels import LABEL_LEAD
from wardproof.schemas.ehr.stays import Predictions, Timeline
from wardproof.tasks.risk.metrics.utility import hourly_utility
from wardproof.tasks.risk.schemas.plan import UtilityParameters


def official_scores(
    timeline: Timeline, labels: Bools, predictions: Predictions
) -> dict[str, float]:
    """Return the scorer's metrics under its own headings. Time is row position."""
    right = int(np.sum(labels == predictions.alert))
    hits = int(np.sum(labels & predictions.alert))
    wrong = len(labels) - right
    auroc, auprc = _areas(labels, predictions.risk)
    return {
        "AUROC": auroc,
        "AUPRC": auprc,
        "Accuracy": right / len(labels),
        "F-measure": 2 * hits / (2 * hits + wrong) if hits + wrong else 1.0,
        "Utility": _utility(timeline, labels, predictions.alert),
    }


def _areas(labels: Bools, risk: Floats) -> tuple[float, float]:
    """Return AUROC and AUPRC as the scorer computes them.

    The curve starts at threshold 1, not at the origin, and a last threshold of 0 is dropped.
    """
    if np.isnan(risk).any():
        return 0.0, 0.0  # the scorer's sweep never gets past a NaN
    thresholds = np.unique(risk)[::-1]
    if thresholds[0] != 1:
        thresholds = np.append(1.0, thresholds)
    if thresholds[-1] == 0:
        thresholds = thresholds[:-1]
    if len(thresholds) < 2:
        return 0, 0  # printed without a decimal point
    reached = np.minimum.accumulate(thresholds)
    positives = np.sort(risk[labels])
    negatives = np.sort(risk[~labels])
    hits = len(positives) - np.searchsorted(positives, reached)
    quiet = np.searchsorted(negatives, reached)
    alerts = hits + len(negatives) - quiet
    ones = np.ones(len(reached))
    recall_steps = np.diff(hits / len(positives) if len(positives) else ones)
    specificity = quiet / len(negatives) if len(negatives) else ones
    precision = np.divide(hits, alerts, out=ones.copy(), where=alerts > 0)
    auroc = np.cumsum(0.5 * recall_steps * (specificity[1:] + specificity[:-1]))
    return float(auroc[-1]), float(np.cumsum(recall_steps * precision[1:])[-1])


def _utility(timeline: Timeline, labels: Bools, alert: Bools) -> float:
    """Return the normalised utility, taking each stay's onset from its first positive label."""
    rows = np.arange(len(labels), dtype=float)
    first_label = np.fmin.reduceat(np.where(labels, rows, np.nan), timeline.starts)
    since_onset = rows - (first_label + LABEL_LEAD)[timeline.stay_of_row]
    with_alert, silent = hourly_utility(since_onset, UtilityParameters())
    stays = [timeline.slice(stay) for stay in range(len(timeline))]

    def total(utility: Floats) -> np.float64:
        # A NumPy float, so that dividing by 0 below gives NaN and not an error.
        return np.float64(np.sum([utility[stay].sum() for stay in stays]))

    observed = total(np.where(alert, with_alert, silent))
    best = total(np.maximum(with_alert, silent))
    inaction = total(silent)
    with np.errstate(divide="ignore", invalid="ignore"):
        return float((observed - inaction) / (best - inaction))
