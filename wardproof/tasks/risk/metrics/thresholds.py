"""A model at thresholds other than its own: by alert rate, and tuned for utility."""

from typing import Any

import numpy as np

from wardproof.metrics.bootstrap import TRIALS, ratio
from wardproof.metrics.sorted_scores import running
from wardproof.metrics.weighted_sums import Tally, Weights
from wardproof.schemas.base import Bools, Floats
from wardproof.tasks.risk.metrics.alerts import AlertStatistic
from wardproof.tasks.risk.metrics.curves import Sweep
from wardproof.tasks.risk.metrics.reference import FOLDS

TABLE_RATES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4)
_NEARBY = np.array([0.25, 0.5, 0.7, 0.85, 0.95, 1, 1.05, 1.15, 1.4, 2, 4])


class AtThresholdStatistic:
    """The figures of some alerts, under a path such as `tuned`."""

    def __init__(self, path: str, sweep: Sweep, alerting: int, alert: Bools) -> None:
        self._path, self._alerts = path, AlertStatistic(sweep.truth, alert)
        self._threshold = float(sweep.levels.values[alerting - 1]) if alerting else None

    def __call__(self, weights: Weights) -> dict[str, Floats]:
        return {f"{self._path}.{name}": x for name, x in self._alerts(weights).items()}

    def facts(self) -> dict[str, Any]:
        facts = self._alerts.facts() | {"threshold": self._threshold}
        return {f"{self._path}.{name}": x for name, x in facts.items()}


def threshold_table(sweep: Sweep) -> list[AtThresholdStatistic]:
    """Take the lowest threshold within each alert rate, or else the highest. No label decides."""
    if not (levels := len(sweep.levels.values)):
        return []
    within = np.searchsorted(sweep.alert_rate, TABLE_RATES, side="right") - 1
    return [
        AtThresholdStatistic(f"thresholds.{n}", sweep, alerting, sweep.levels.of_row < alerting)
        for n, alerting in enumerate(np.unique(within.clip(1, levels)).tolist())
    ]


def tuned_threshold(sweep: Sweep) -> AtThresholdStatistic:
    """Give each fold of patients the threshold with the best utility on the other folds.

    The threshold that is reported is the best on all patients. The figures estimate what tuning
    gives on new ones.
    """
    truth, levels = sweep.truth, sweep.levels
    folds, gain = truth.folds, truth.row_weights * truth.gain
    others = (levels.total(gain * (folds != fold))[:-1] for fold in range(FOLDS))
    alerting = np.array([running(x).argmax() for x in others])
    best = int(sweep.gain[:-1].argmax())
    return AtThresholdStatistic("tuned", sweep, best, levels.of_row < alerting[folds])


class EqualBurdenStatistic:
    """A model that alerts on exactly the plan's share of hours, in every resample.

    Hours that tie at the threshold alert in part, as if drawn by lot. A resample's threshold is
    interpolated between nearby ones. A model that scored too few hours alerts on all of those.
    """

    def __init__(self, sweep: Sweep) -> None:
        truth, self._rate = sweep.truth, sweep.truth.plan.equal_alert_rate
        n_levels = len(sweep.levels.values)
        reached = np.searchsorted(sweep.alert_rate, self._rate * _NEARBY)
        own = min(int(np.searchsorted(sweep.alert_rate, self._rate)), n_levels)
        edges = np.unique(np.concatenate([reached, [own - 1, n_levels]]).clip(1, max(n_levels, 1)))
        edges = edges[edges <= n_levels]
        part = np.searchsorted(edges, np.arange(sweep.levels.count), side="right")[
            sweep.levels.of_row
        ]
        stay, shape = truth.timeline.stay_of_row, (len(edges) + 1, len(truth.timeline))
        septic = truth.septic[stay]
        self._hours, self._hits, self._never_septic = (
            Tally.of(part[rows], stay[rows], shape)
            for rows in (truth.scored, truth.positive, ~septic)
        )
        self._gain = Tally.of(part[septic], stay[septic], shape, truth.gain[septic])
        self._false_gain, self._best = truth.false_gain, Tally.of_cases([truth.best_gain])
        self._catchable = Tally.of_cases([truth.positive_hours > 0])
        self._patients = sweep.cell_patients(np.array([own]))[0]

    def __call__(self, weights: Weights) -> dict[str, Floats]:
        hours, hits = self._hours(weights), self._hits(weights)
        gain = self._gain(weights) + self._false_gain * self._never_septic(weights)
        room = self._rate * hours.sum(axis=0) - (np.cumsum(hours, axis=0) - hours)
        share = np.where(hours > 0, ratio(room, hours), room > 0).clip(0, 1)
        share[-1] = 0  # the unscored hours
        catchable = self._catchable(weights)[0]
        return {
            "equal_burden.alert_rate": ratio((share * hours).sum(axis=0), hours.sum(axis=0)),
            "equal_burden.recall": ratio((share * hits).sum(axis=0), hits.sum(axis=0)),
            "equal_burden.utility": ratio((share * gain).sum(axis=0), self._best(weights)[0]),
            **{f"equal_burden.{x}{TRIALS}": catchable for x in ("recall", "utility")},
        }

    def facts(self) -> dict[str, Any]:
        return {"equal_burden.cell_patients": self._patients}
