"""Changes in metrics between reports, worked out from their intervals, and which ones matter."""

from collections.abc import Mapping, Sequence
from math import hypot
from statistics import NormalDist

import numpy as np

from wardproof.schemas.metrics import Estimate

_Z = NormalDist().inv_cdf(0.975)
_NOTABLE_CHANGE = 0.2  # in a rate, as a share of its first value
_ROUNDING = 1e-9
_UNDEFINED = Estimate(value=None, low=None, high=None)


def unpaired_changes(
    ends: Mapping[str, tuple[Estimate | None, Estimate | None]],
) -> dict[str, Estimate]:
    """Return each metric's last value less its first, with intervals that hold together."""
    pairs = {
        metric: (first or _UNDEFINED, last or _UNDEFINED) for metric, (first, last) in ends.items()
    }
    with_interval = sum(unpaired_change(*pair).low is not None for pair in pairs.values())
    among = max(1, with_interval)
    return {metric: unpaired_change(*pair, among=among) for metric, pair in pairs.items()}


def unpaired_change(first: Estimate, last: Estimate, *, among: int = 1) -> Estimate:
    """Return the last less the first, with an interval that holds `among` so many at once.

    Source: Zou and Donner, Stat Med 2008;27:1693-1702, with Bonferroni's correction.
    """
    if first.value is None or last.value is None:
        return _UNDEFINED
    change = last.value - first.value
    widening = NormalDist().inv_cdf(1 - 0.025 / among) / _Z
    if first.low is None or first.high is None or last.low is None or last.high is None:
        return Estimate(value=change, low=None, high=None)
    return Estimate(
        value=change,
        low=change - widening * hypot(last.value - last.low, first.high - first.value),
        high=change + widening * hypot(last.high - last.value, first.value - first.low),
    )


def slope(estimates: Sequence[Estimate | None]) -> Estimate | None:
    """Return the change from one report to the next, fitted with inverse variances as weights.

    It needs three estimates with intervals of some width.
    """
    points = [
        (index, estimate.value, (estimate.high - estimate.low) / (2 * _Z))
        for index, estimate in enumerate(estimates)
        if estimate
        and estimate.low is not None
        and estimate.high is not None
        and estimate.high > estimate.low
    ]
    if len(points) < 3:
        return None
    indices, values, errors = np.array(points).T
    (rise, _), covariance = np.polyfit(indices, values, 1, w=1 / errors, cov="unscaled")
    margin = _Z * np.sqrt(covariance[0, 0])
    return Estimate(value=rise, low=rise - margin, high=rise + margin)


def has_fallen(change: Estimate, margin: float) -> bool:
    """Say whether a metric fell by the margin or more, and by more than chance."""
    return (change.high or 0) < -_ROUNDING and (change.value or 0) <= _ROUNDING - margin


def has_moved(change: Estimate, first: Estimate | None) -> bool:
    """Say whether a rate rose or fell by a fifth of the first or more, and by more than chance."""
    first_value = (first.value or 0) if first else 0
    is_large = abs(change.value or 0) + _ROUNDING >= _NOTABLE_CHANGE * first_value
    excludes_zero = (change.low or 0) > _ROUNDING or (change.high or 0) < -_ROUNDING
    return is_large and excludes_zero
