"""Paired differences between models, corrected for how many are looked at."""

from collections.abc import Sequence

import numpy as np

from wardproof.metrics.resampling import Draws
from wardproof.schemas.evaluation import Estimate


def simultaneous(differences: Sequence[Draws]) -> list[Estimate]:
    """Return intervals that hold for all the differences at once, 95% of the time.

    Definition: each is its value plus or minus c standard errors, where c is the 95th percentile
    of the largest standardised deviation in a resample (the single-step max-t method). None is
    narrower than the difference's own basic interval.
    Edge cases: a difference with no interval of its own has none here, and does not count.
    """
    own = [difference.estimate(-np.inf, np.inf) for difference in differences]
    errors = [
        0.0 if estimate.low is None else float(np.nanstd(difference.resampled))
        for difference, estimate in zip(differences, own, strict=True)
    ]
    deviations = [
        np.nan_to_num(np.abs(difference.resampled - difference.value)) / error
        for difference, error in zip(differences, errors, strict=True)
        if error > 1e-12  # twins differ by rounding alone
    ]
    c = float(np.quantile(np.max(deviations, axis=0), 0.95)) if deviations else 0.0
    return [_widened(estimate, c * error) for estimate, error in zip(own, errors, strict=True)]


def _widened(estimate: Estimate, margin: float) -> Estimate:
    value, low, high = estimate.value, estimate.low, estimate.high
    if value is None or low is None or high is None:
        return estimate
    return Estimate(value=value, low=min(low, value - margin), high=max(high, value + margin))
