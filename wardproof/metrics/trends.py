"""Changes between reports' figures, worked out from their own intervals, and which matter."""

from collections.abc import Mapping, Sequence
from math import hypot
from statistics import NormalDist

import numpy as np

from wardproof.schemas.metrics import Estimate

_Z = NormalDist().inv_cdf(0.975)
_A_FIFTH, _ROUNDING = 0.2, 1e-9
_UNDEFINED = Estimate(value=None, low=None, high=None)


def unpaired_changes(
    ends: Mapping[str, tuple[Estimate | None, Estimate | None]],
) -> dict[str, Estimate]:
    """Return each figure's last less its first, with intervals that hold together."""
    both = {name: (x or _UNDEFINED, y or _UNDEFINED) for name, (x, y) in ends.items()}
    among = max(1, sum(unpaired_change(*x).low is not None for x in both.values()))
    return {name: unpaired_change(*x, among=among) for name, x in both.items()}


def unpaired_change(first: Estimate, last: Estimate, *, among: int = 1) -> Estimate:
    """Return the last less the first, with an interval that holds `among` so many at once.

    Source: Zou and Donner, Stat Med 2008;27:1693-1702, with Bonferroni's correction.
    """
    if first.value is None or last.value is None:
        return _UNDEFINED
    change, wider = last.value - first.value, NormalDist().inv_cdf(1 - 0.025 / among) / _Z
    if first.low is None or first.high is None or last.low is None or last.high is None:
        return Estimate(value=change, low=None, high=None)
    return Estimate(
        value=change,
        low=change - wider * hypot(last.value - last.low, first.high - first.value),
        high=change + wider * hypot(last.high - last.value, first.value - first.low),
    )


def slope(values: Sequence[Estimate | None]) -> Estimate | None:
    """Return the change from one report to the next, fitted with inverse variances as weights.

    It needs three figures with intervals of some width.
    """
    points = [
        (n, x.value, (x.high - x.low) / (2 * _Z))
        for n, x in enumerate(values)
        if x and x.low is not None and x.high is not None and x.high > x.low
    ]
    if len(points) < 3:
        return None
    places, figures, errors = np.array(points).T
    (rise, _), spread = np.polyfit(places, figures, 1, w=1 / errors, cov="unscaled")
    margin = _Z * np.sqrt(spread[0, 0])
    return Estimate(value=rise, low=rise - margin, high=rise + margin)


def has_fallen(change: Estimate, margin: float) -> bool:
    """Say whether a figure fell by the margin or more, and by more than chance."""
    return (change.high or 0) < -_ROUNDING and (change.value or 0) <= _ROUNDING - margin


def has_moved(change: Estimate, first: Estimate | None) -> bool:
    """Say whether a rate rose or fell by a fifth of the first or more, and by more than chance."""
    large = abs(change.value or 0) + _ROUNDING >= _A_FIFTH * ((first and first.value) or 0)
    return large and ((change.low or 0) > _ROUNDING or (change.high or 0) < -_ROUNDING)
