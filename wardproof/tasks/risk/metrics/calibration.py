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

    def __init__(self, reference: ReferenceStandard, levels: SortedScores) -> None:
        timeline = reference.timeline
        scored = reference.scored
        level = levels.level_of_row
        # The fits are to counts, with one entry for each distinct risk.
        risk = np.append(levels.values, 0).clip(0, 1)
        clipped = risk.clip(CLIP, 1 - CLIP)
        logit = np.log(clipped / (1 - clipped))
        hours = levels.total(reference.row_weights * scored)
        positives = levels.total(reference.row_weights * reference.positive)
        (self._intercept,) = _fit(np.ones((1, len(logit))), logit, positives, hours)
        line = np.full(2, np.nan)
        if _overlap(logit[positives > 0], logit[hours > positives]):
            design = np.array([np.ones(len(logit)), logit])
            line = _fit(design, np.zeros(len(logit)), positives, hours)
        self._slope = line[1]
        shifted = _expit(logit + self._intercept)
        sloped = _expit(line[0] + line[1] * logit)
        spread = sloped * (1 - sloped)

        def total(per_level: Floats) -> Floats:
            return timeline.total(np.nan_to_num(per_level)[level] * scored)

        def over_positives(per_level: Floats) -> Floats:
            stays = timeline.stay_of_row[reference.positive]
            values = per_level[level[reference.positive]]
            return np.bincount(stays, values, minlength=len(timeline)).astype(np.float64)

        # Each stay's part of the Brier score, and of both fits' gradients and information.
        self._sums = Tally.of_cases(
            [
                reference.scored_hours,
                total(risk**2) + over_positives(1 - 2 * risk),
                reference.positive_hours - total(shifted),
                total(shifted * (1 - shifted)),
                reference.positive_hours - total(sloped),
                over_positives(logit) - total(sloped * logit),
                *(total(spread * logit**power) for power in range(3)),
            ]
        )
        middle = (np.cumsum(hours) - hours / 2) / max(hours.sum(), 1)
        tenth = _BINS - 1 - np.minimum(middle * _BINS, _BINS - 1).astype(int)
        cells = (2 * tenth[level] + reference.positive)[scored]
        self._by_bin = Tally.of(cells, timeline.stay_of_row[scored], (2 * _BINS, len(timeline)))
        in_bin = np.bincount(tenth, hours, minlength=_BINS)
        risk_in_bin = np.bincount(tenth, hours * risk, minlength=_BINS)
        self._bins = np.flatnonzero(in_bin)
        self._predicted = (risk_in_bin[self._bins] / in_bin[self._bins]).tolist()
        self._reference = reference

    def __call__(self, weights: Weights) -> dict[str, Floats]:
        # For the fit with a slope, u is the gradient and h the information matrix's entries.
        hours, squares, score, information, u0, u1, h0, h1, h2 = self._sums(weights)
        counts = self._by_bin(weights)
        observed = ratio(counts[1::2], counts[0::2] + counts[1::2])[self._bins]
        metrics = {
            "calibration.brier": ratio(squares, hours),
            "calibration.intercept": self._intercept + ratio(score, information),
            "calibration.slope": self._slope + ratio(h0 * u1 - h1 * u0, h0 * h2 - h1 * h1),
        }
        for point, rate in enumerate(observed):
            metrics[f"calibration.curve.{point}.observed"] = rate
        return metrics

    def facts(self) -> dict[str, Any]:
        """Return each bin's mean risk, and its counts of patients."""
        facts: dict[str, Any] = {"calibration.curve": []} if not len(self._bins) else {}
        cells = self._reference.cell_patients(*self._by_bin.members())
        for point, tenth in enumerate(self._bins):
            facts[f"calibration.curve.{point}.predicted"] = self._predicted[point]
            facts[f"calibration.curve.{point}.cell_patients"] = cells[2 * tenth : 2 * tenth + 2]
        return facts


def _overlap(positives: Floats, negatives: Floats) -> bool:
    """Return whether neither class lies wholly to one side of the other.

    A logistic slope is finite only then.
    """
    return bool(
        len(positives)
        and len(negatives)
        and positives.min() < negatives.max()
        and negatives.min() < positives.max()
    )


def _expit(logit: Floats) -> Floats:
    chance: Floats = 1 / (1 + np.exp(-logit.clip(-700, 700)))
    return chance


def _fit(design: Floats, offset: Floats, positives: Floats, hours: Floats) -> Floats:
    """Fit a logistic regression to counts by Newton's method, moving logits by 2 at most.

    The coefficients are NaN if there is only one class, or the fit does not converge.
    """
    no_fit = np.full(len(design), np.nan)
    if not 0 < positives.sum() < hours.sum():
        return no_fit
    fitted = np.zeros(len(design))
    fitted[0] = np.log(positives.sum() / (hours - positives).sum()) - offset @ hours / hours.sum()
    for _ in range(_MAX_STEPS):
        chance = _expit(offset + fitted @ design)
        information = (design * (hours * chance * (1 - chance))) @ design.T
        step = np.linalg.pinv(information) @ (design @ (positives - hours * chance))
        typical_move = np.sqrt((step @ design) ** 2 @ hours / hours.sum())
        fitted += step / max(1, typical_move / 2)
        if typical_move < 1e-7:
            return fitted
    return no_fit
