"""Whether a risk means what it says: the chance that its hour is labelled 1."""

from typing import Any

import numpy as np

from wardproof.metrics.bootstrap import ratio
from wardproof.metrics.sorted_scores import SortedScores
from wardproof.metrics.weighted_sums import Tally, Weights
from wardproof.schemas.base import Floats
from wardproof.tasks.risk.metrics.reference import ReferenceStandard

CLIP = 1e-6  # a risk of exactly 0 or 1 has no logit
_BINS = 10
_MAX_STEPS = 60


class CalibrationStatistic:
    """Slope, intercept, Brier score, and the observed rate in each tenth of hours by risk.

    Definition: the slope is b in logit P(1) = a + b logit(risk); the intercept is a with b fixed
    at 1. Each resample takes one Newton step from the cohort's own fit.
    Edge cases: an unscored hour has risk 0. A fit with no finite solution is NaN, as is the slope
    of a constant risk.
    """

    def __init__(self, truth: ReferenceStandard, levels: SortedScores) -> None:
        timeline, scored, level = truth.timeline, truth.scored, levels.of_row
        risk = np.append(levels.values, 0).clip(0, 1)
        x = np.log(risk.clip(CLIP, 1 - CLIP) / (1 - risk.clip(CLIP, 1 - CLIP)))
        hours, ones = (levels.total(truth.row_weights * rows) for rows in (scored, truth.positive))
        (self._intercept,) = _fit(np.ones((1, len(x))), x, ones, hours)
        line = np.full(2, np.nan)
        if _overlap(x[ones > 0], x[hours > ones]):
            line = _fit(np.array([np.ones(len(x)), x]), np.zeros(len(x)), ones, hours)
        self._slope = line[1]
        shifted, sloped = _expit(x + self._intercept), _expit(line[0] + line[1] * x)
        spread = sloped * (1 - sloped)

        def total(per_level: Floats) -> Floats:
            return timeline.total(np.nan_to_num(per_level)[level] * scored)

        def over_positives(per_level: Floats) -> Floats:
            stays, own = timeline.stay_of_row[truth.positive], per_level[level[truth.positive]]
            return np.bincount(stays, own, minlength=len(timeline)).astype(np.float64)

        self._sums = Tally.of_cases(
            [
                truth.scored_hours,
                total(risk**2) + over_positives(1 - 2 * risk),
                truth.positive_hours - total(shifted),
                total(shifted * (1 - shifted)),
                truth.positive_hours - total(sloped),
                over_positives(x) - total(sloped * x),
                *(total(spread * x**power) for power in range(3)),
            ]
        )
        middle = (np.cumsum(hours) - hours / 2) / max(hours.sum(), 1)
        tenth = _BINS - 1 - np.minimum(middle * _BINS, _BINS - 1).astype(int)
        cells = (2 * tenth[level] + truth.positive)[scored]
        self._by_bin = Tally.of(cells, timeline.stay_of_row[scored], (2 * _BINS, len(timeline)))
        in_bin, risk_in_bin = (
            np.bincount(tenth, x, minlength=_BINS) for x in (hours, hours * risk)
        )
        self._bins = np.flatnonzero(in_bin)
        self._predicted = (risk_in_bin[self._bins] / in_bin[self._bins]).tolist()
        self._truth = truth

    def __call__(self, weights: Weights) -> dict[str, Floats]:
        hours, squares, score, information, u0, u1, h0, h1, h2 = self._sums(weights)
        counts = self._by_bin(weights)
        observed = ratio(counts[1::2], counts[0::2] + counts[1::2])[self._bins]
        return {
            "calibration.brier": ratio(squares, hours),
            "calibration.intercept": self._intercept + ratio(score, information),
            "calibration.slope": self._slope + ratio(h0 * u1 - h1 * u0, h0 * h2 - h1 * h1),
        } | {f"calibration.curve.{n}.observed": x for n, x in enumerate(observed)}

    def facts(self) -> dict[str, Any]:
        facts: dict[str, Any] = {"calibration.curve": []} if not len(self._bins) else {}
        cells = self._truth.cell_patients(*self._by_bin.members())
        for n, tenth in enumerate(self._bins):
            facts[f"calibration.curve.{n}.predicted"] = self._predicted[n]
            facts[f"calibration.curve.{n}.cell_patients"] = cells[2 * tenth : 2 * tenth + 2]
        return facts


def _overlap(ones: Floats, zeros: Floats) -> bool:
    """A logistic slope is finite only if neither class lies wholly to one side of the other."""
    return bool(len(ones) and len(zeros) and ones.min() < zeros.max() and zeros.min() < ones.max())


def _expit(logit: Floats) -> Floats:
    chance: Floats = 1 / (1 + np.exp(-logit.clip(-700, 700)))
    return chance


def _fit(design: Floats, offset: Floats, ones: Floats, hours: Floats) -> Floats:
    """Fit a logistic regression to counts by Newton's method, moving logits by 2 at most."""
    if 0 < ones.sum() < hours.sum():
        fitted = np.zeros(len(design))
        fitted[0] = np.log(ones.sum() / (hours - ones).sum()) - offset @ hours / hours.sum()
        for _ in range(_MAX_STEPS):
            chance = _expit(offset + fitted @ design)
            information = (design * (hours * chance * (1 - chance))) @ design.T
            step = np.linalg.pinv(information) @ (design @ (ones - hours * chance))
            typical = np.sqrt((step @ design) ** 2 @ hours / hours.sum())
            fitted += step / max(1, typical / 2)
            if typical < 1e-7:
                return fitted
    return np.full(len(design), np.nan)
