"""One model's headline figures, as a statistic that can be resampled."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from wardproof.metrics.auc import MatchedRanking, Ranking, Stratum
from wardproof.metrics.bootstrap import TRIALS
from wardproof.metrics.weighted_sums import Weights
from wardproof.schemas.base import Bools, Floats
from wardproof.schemas.ehr.stays import Predictions, Timeline
from wardproof.tasks.risk.metrics.alerts import AlertStatistic
from wardproof.tasks.risk.metrics.reference import ReferenceStandard


@dataclass(frozen=True)
class SepsisStatistic:
    """Unscored hours rank below every risk and do not alert."""

    alerts: AlertStatistic
    by_hour: Ranking
    by_stay: Ranking
    matched: MatchedRanking

    @classmethod
    def of(cls, truth: ReferenceStandard, answers: Predictions) -> Self:
        timeline, n = truth.timeline, len(truth.timeline)
        risk = np.where(np.isnan(answers.risk), -np.inf, answers.risk)
        scored, counted = truth.scored, truth.in_stay_figures
        peak = np.maximum.reduceat(np.where(truth.before_onset, risk, -np.inf), timeline.starts)
        return cls(
            AlertStatistic(truth, answers.alert),
            Ranking.of(risk[scored], truth.positive[scored], timeline.stay_of_row[scored], n),
            Ranking.of(peak[counted], truth.septic[counted], np.flatnonzero(counted), n),
            MatchedRanking.of(_matched_peaks(truth, risk), n),
        )

    def __call__(self, weights: Weights) -> dict[str, Floats]:
        auroc, auprc = self.by_hour.areas(weights)
        figures = self.alerts(weights)
        septic, others = (figures[f"stay.{x}{TRIALS}"] for x in ("recall", "never_septic_alerted"))
        areas = {
            "hourly.auroc": auroc,
            "hourly.auprc": auprc,
            "stay.auroc": self.by_stay.areas(weights)[0],
            "stay.time_matched_auroc": self.matched.auroc(weights),
        }
        return figures | areas | {name + TRIALS: np.minimum(septic, others) for name in areas}

    def facts(self) -> dict[str, Any]:
        return self.alerts.facts()

    def coarse(self) -> Self:
        return replace(self, by_hour=self.by_hour.coarse(), by_stay=self.by_stay.coarse())

    def within(self, members: Bools) -> Self:
        return type(self)(*(part.within(members) for part in vars(self).values()))


def coverage(timeline: Timeline, answers: Predictions) -> dict[str, Any]:
    """Count what a model left unscored, over all hours that it was given."""
    unscored = np.isnan(answers.risk)
    stays = timeline.total(unscored) > 0
    return {
        "status": "failed" if unscored.all() else "incomplete" if unscored.any() else "complete",
        "unscored_stays": int(stays.sum()),
        "unscored_hours": int(unscored.sum()),
        "unscored_patients": timeline.count_patients(stays),
    }


def _matched_peaks(truth: ReferenceStandard, risk: Floats) -> Iterator[Stratum]:
    hour_zero = truth.timeline.starts - truth.timeline.first_hours
    peak, further = risk.copy(), 0  # the highest of each row and the `further` rows after it
    for start, end, stays in sorted(truth.windows, key=lambda window: window[1] - window[0]):
        while further < end - start:
            further += 1
            np.maximum(peak[:-further], risk[further:], out=peak[:-further])
        yield peak[hour_zero[stays] + start], truth.septic[stays], stays
