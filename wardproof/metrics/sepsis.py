"""One model's hourly, stay and utility figures, as a statistic that can be resampled."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from wardproof.metrics.ranking import MatchedRanking, Ranking
from wardproof.metrics.resampling import Draws, ratio
from wardproof.metrics.truth import Truth
from wardproof.schemas.base import Bools, Floats, Ints
from wardproof.schemas.evaluation import Confusion, Figures
from wardproof.schemas.stays import Answers, Timeline


class SepsisStatistic:
    """Every headline figure of one model, for any weighting of the stays.

    Unscored hours rank below every risk and do not alert. Stay figures use the hours before onset.
    """

    def __init__(self, truth: Truth, answers: Answers) -> None:
        timeline, n = truth.timeline, len(truth.timeline)
        risk = np.where(np.isnan(answers.risk), -np.inf, answers.risk)
        scored, counted = truth.scored, truth.in_stay_figures
        self._by_hour = Ranking(
            risk[scored], truth.positive[scored], timeline.stay_of_row[scored], n
        )
        peak = np.maximum.reduceat(np.where(truth.before_onset, risk, -np.inf), timeline.starts)
        self._by_stay = Ranking(peak[counted], truth.septic[counted], np.flatnonzero(counted), n)
        self._matched = MatchedRanking(_matched_peaks(truth, risk), n)
        alerted = timeline.total(answers.alert & truth.before_onset) > 0
        self._sums = np.array(
            [
                *map(timeline.total, _cells(truth.positive, answers.alert, scored)),
                *_cells(truth.septic, alerted, counted),
                timeline.total(truth.gain * answers.alert),
                truth.best_gain,
            ]
        )

    def __call__(self, weights: Floats) -> dict[str, Floats]:
        sums = self._sums @ weights
        tp, fp, fn, tn, stay_tp, stay_fp, stay_fn, stay_tn, gain, best_gain = sums
        auroc, auprc = self._by_hour.areas(weights)
        return {
            "hourly.auroc": auroc,
            "hourly.auprc": auprc,
            "hourly.recall": ratio(tp, tp + fn),
            "hourly.precision": ratio(tp, tp + fp),
            "hourly.f1": ratio(2 * tp, 2 * tp + fp + fn),
            "hourly.accuracy": ratio(tp + tn, tp + fp + fn + tn),
            "hourly.false_positive_rate": ratio(fp, fp + tn),
            "hourly.alert_rate": ratio(tp + fp, tp + fp + fn + tn),
            "stay.auroc": self._by_stay.areas(weights)[0],
            "stay.time_matched_auroc": self._matched.auroc(weights),
            "stay.recall": ratio(stay_tp, stay_tp + stay_fn),
            "stay.precision": ratio(stay_tp, stay_tp + stay_fp),
            "stay.never_septic_alerted": ratio(stay_fp, stay_fp + stay_tn),
            "utility": ratio(gain, best_gain),
        }

    def figures(self, draws: Mapping[str, Draws]) -> Figures:
        """Put this statistic's resampled figures into the evaluation's shape."""
        totals = self._sums.sum(axis=1).round().astype(int).tolist()
        sections: dict[str, dict[str, object]] = {
            section: {"confusion": dict(zip(Confusion.model_fields, cells, strict=True))}
            for section, cells in (("hourly", totals[:4]), ("stay", totals[4:8]))
        }
        for name, drawn in draws.items():
            section, _, figure = name.partition(".")
            if figure:
                sections[section][figure] = drawn.estimate()
        return Figures.model_validate({**sections, "utility": draws["utility"].estimate(-np.inf)})


def coverage(timeline: Timeline, answers: Answers) -> dict[str, Any]:
    """Count what a model left unscored, over all hours that it was given."""
    unscored = np.isnan(answers.risk)
    return {
        "status": "failed" if unscored.all() else "incomplete" if unscored.any() else "complete",
        "unscored_stays": int(np.count_nonzero(timeline.total(unscored))),
        "unscored_hours": int(unscored.sum()),
    }


def _cells(truth: Bools, said: Bools, counted: Bools) -> list[Bools]:
    """Return the true positives, false positives, false negatives and true negatives."""
    return [counted & a & b for a in (said, ~said) for b in (truth, ~truth)]


def _matched_peaks(truth: Truth, risk: Floats) -> Iterator[tuple[Floats, Bools, Ints]]:
    hour_zero = truth.timeline.starts - truth.timeline.first_hours
    for start, end, stays in truth.windows:
        rows = hour_zero[stays]
        peak = risk[rows + start]
        for hour in range(start + 1, end + 1):
            np.maximum(peak, risk[rows + hour], out=peak)
        yield peak, truth.septic[stays], stays
