"""How early a model warns. Stays whose onset is unknown are left out."""

from typing import Any

import numpy as np

from wardproof.metrics.bootstrap import TRIALS, ratio
from wardproof.metrics.sorted_scores import SortedScores
from wardproof.metrics.weighted_sums import Tally, Weights
from wardproof.schemas.base import Bools, Floats
from wardproof.tasks.risk.metrics.reference import ReferenceStandard
from wardproof.tasks.risk.schemas.metrics import HORIZONS

HOURS_BEFORE = 24
_QUARTILES = {"lower_quartile": 0.25, "median": 0.5, "upper_quartile": 0.75}
_BINS = 200
_ROUNDING = 1e-12


class WarningStatistic:
    """Lead time from the first alert, and recall at each hour before onset.

    Lead time is over the septic stays that alerted before onset. Recall at h hours before is the
    share, of septic stays then in the ICU, that alert in that very hour.
    """

    def __init__(self, truth: ReferenceStandard, alert: Bools) -> None:
        stay_of_row, n = truth.timeline.stay_of_row, len(truth.timeline)
        rows = np.flatnonzero(truth.since_onset < 0)
        rows = rows[truth.in_stay_figures[stay_of_row[rows]]]
        before, stays, alerted = (
            -truth.since_onset[rows].astype(int),
            stay_of_row[rows],
            alert[rows],
        )
        warned, first = np.unique(stays[alerted], return_index=True)
        self._leads, lead = np.unique(before[alerted][first], return_inverse=True)
        self._by_lead = Tally.of(lead, warned, (len(self._leads), n))
        near = before <= HOURS_BEFORE
        cell, stays = (2 * (before - 1) + alerted)[near], stays[near]
        self._by_hour = Tally.of(cell, stays, (2 * HOURS_BEFORE, n))
        patient = truth.timeline.patient_of_stay
        self._patients = [
            len(np.unique(patient[stays[cell == x]])) for x in range(2 * HOURS_BEFORE)
        ]

    def __call__(self, weights: Weights) -> dict[str, Floats]:
        at_most = np.cumsum(self._by_lead(weights), axis=0)
        warned = at_most[-1:].sum(axis=0)
        leads = np.append(self._leads, np.nan)
        figures = {
            f"lead_hours.{name}": np.where(
                warned > 0, leads[(at_most < q * warned).sum(axis=0)], np.nan
            )
            for name, q in _QUARTILES.items()
        }
        counts = self._by_hour(weights)
        recall = ratio(counts[1::2], counts[0::2] + counts[1::2])
        for n, (share, present) in enumerate(zip(recall, counts[0::2] + counts[1::2], strict=True)):
            figures |= {
                f"recall_by_hour.{n}.recall": share,
                f"recall_by_hour.{n}.recall{TRIALS}": present,
            }
        return figures

    def facts(self) -> dict[str, Any]:
        return {
            f"recall_by_hour.{n}.{name}": value
            for n in range(HOURS_BEFORE)
            for name, value in (
                ("hours_before", n + 1),
                ("cell_patients", self._patients[2 * n : 2 * n + 2]),
            )
        }


class HorizonStatistic:
    """AUROC over the hours before onset, for onset within the next 4, 8, 12 or 24 hours.

    Values are exact. Resamples vary around them as the risks tied into 200 bins do.
    """

    def __init__(self, truth: ReferenceStandard, levels: SortedScores) -> None:
        stay_of_row, kinds = truth.timeline.stay_of_row, len(HORIZONS) + 1
        rows = truth.before_onset & truth.in_stay_figures[stay_of_row]
        # An hour's kind is the first horizon that reaches its onset, or one more if none does.
        kind = np.full(len(rows), len(HORIZONS), np.int8)
        near = np.flatnonzero(truth.since_onset >= -max(HORIZONS))
        kind[near] = np.searchsorted(HORIZONS, -truth.since_onset[near])
        hours = levels.total(truth.row_weights * rows)
        above = np.cumsum(hours)
        near = near[rows[near]]
        level, weights = levels.of_row[near], truth.row_weights[near]
        below = above[-1] - above[level] + hours[level] / 2
        self._exact = np.array(
            [_auroc(weights * (kind[near] <= n), below, above[-1]) for n in range(len(HORIZONS))]
        )
        bins = np.arange(levels.count, dtype=np.int32)
        if levels.count > _BINS:
            steps = np.diff(above * _BINS // max(above[-1], 1)) > 0
            np.cumsum(steps, out=bins[1:])
        shape = ((int(bins[-1]) + 1) * kinds, len(truth.timeline))
        self._tally = Tally.of((bins[levels.of_row] * kinds + kind)[rows], stay_of_row[rows], shape)
        self._septic = Tally.of_cases([truth.septic & truth.in_stay_figures])
        self._centre = self._binned(Weights(truth.weights[:, None]))

    def __call__(self, weights: Weights) -> dict[str, Floats]:
        aurocs = self._binned(weights) - self._centre + self._exact
        figures = {f"horizon_auroc.h{hours}": x for hours, x in zip(HORIZONS, aurocs, strict=True)}
        septic = self._septic(weights)[0]
        return figures | {name + TRIALS: septic for name in figures}

    def facts(self) -> dict[str, Any]:
        return {}

    def _binned(self, weights: Weights) -> Floats:
        counts = self._tally(weights)
        return _aurocs(counts.reshape(-1, len(HORIZONS) + 1, counts.shape[1]))


def _auroc(positives: Floats, below: Floats, total: float) -> Floats:
    """Mann and Whitney's form. `below` is the weight that each positive outranks, ties as half."""
    n = positives.sum(keepdims=True)
    negatives = total - n
    return ratio(positives @ below - n * n / 2, n * negatives * (negatives > _ROUNDING * total))


def _aurocs(counts: Floats) -> Floats:
    """`counts` is by level, kind and resample. The result is by horizon and resample."""
    positives = np.cumsum(counts, axis=1)
    negatives = positives[:, -1:] - positives
    won = (negatives * (np.cumsum(positives, axis=0) - positives / 2)).sum(axis=0)
    return ratio(won, positives.sum(axis=0) * negatives.sum(axis=0))[:-1]
