"""ROC, precision-recall and utility at each of a few hundred thresholds."""

import numpy as np

from wardproof.metrics.resampling import ratio
from wardproof.metrics.truth import Truth
from wardproof.schemas.base import Floats
from wardproof.schemas.evaluation import Curve
from wardproof.schemas.stays import Answers

_POINTS = 80


def threshold_curve(truth: Truth, answers: Answers, weights: Floats | None = None) -> Curve:
    """Return exact figures at thresholds spread over recall, alert rate and the risk scale.

    `weights` are sampling weights, one per stay. Unscored hours alert at no threshold, so a curve
    that has them stops short of a recall of 1.
    """
    weight = np.ones(len(truth.timeline)) if weights is None else weights
    answered = ~np.isnan(answers.risk)
    thresholds = _thresholds(answers.risk[answered], answers.risk[answered & truth.positive])
    first_alert = np.searchsorted(-thresholds, -answers.risk)  # NaN sorts past the end
    row_weight = weight[truth.timeline.stay_of_row]

    def alerted(per_row: Floats) -> tuple[Floats, Floats]:
        joining = np.bincount(first_alert, per_row, minlength=len(thresholds) + 1)
        running = np.cumsum(joining, dtype=np.float64)
        return running[:-1], running[-1:]

    hits, positives = alerted(row_weight * truth.positive)
    false, negatives = alerted(row_weight * (truth.scored & ~truth.positive))
    gain, _ = alerted(row_weight * truth.gain)
    return Curve(
        threshold=thresholds.tolist(),
        alert_rate=_listed(ratio(hits + false, positives + negatives)),
        recall=_listed(ratio(hits, positives)),
        false_positive_rate=_listed(ratio(false, negatives)),
        precision=_listed(ratio(hits, hits + false)),
        utility=_listed(ratio(gain, (weight * truth.best_gain).sum(keepdims=True))),
    )


def _thresholds(risks: Floats, positive_risks: Floats) -> Floats:
    risks = np.sort(risks)
    levels: Floats = risks[np.append(True, risks[1:] != risks[:-1])[: len(risks)]]
    if len(levels) <= 3 * _POINTS:
        return levels[::-1]
    on_scale = np.searchsorted(levels, np.linspace(levels[0], levels[-1], _POINTS))
    by_alert_rate = risks[-np.geomspace(1, len(risks), _POINTS).round().astype(int)]
    by_recall = np.sort(positive_risks)[:: max(1, len(positive_risks) // _POINTS)]
    return np.unique(np.concatenate([levels[on_scale], by_alert_rate, by_recall]))[::-1]


def _listed(values: Floats) -> list[float | None]:
    return [None if np.isnan(value) else value for value in values.tolist()]
