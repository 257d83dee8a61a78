"""Turn a figure's value and its resamples into an interval that is right in each tail.

With few septic patients, resamples are too alike: they lack the kinds of patient that the cohort
happened not to have. So they give only a variance. The figure is then treated as a share of so
many effective patients (Korn and Graubard, Surv Methodol 1998;24:193-201), and each end allows
for one more patient who would pull the figure that way (Fay and Feuer, Stat Med 1997;16:791-801).
docs/figures.md gives the coverage, which `benchmarks/coverage.py` measures.
"""

import re
from collections.abc import Callable
from functools import cache
from math import inf, isfinite
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from wardproof.schemas.base import Floats

ROUNDING = 1e-12
Ends = tuple[float, float]


class Kind(NamedTuple):
    """A kind of figure. Its one more patient weighs the greater of `effective` and `real` ones."""

    names: str  # a pattern
    effective: float = 1
    real: float = 0
    real_below: float = 0  # for the lower end alone
    all_or_nothing: bool = False  # each case counts for it, or does not
    biased_up: bool = False  # it is too high when positives are few, as its resamples show


_KINDS = (
    # Septic stays differ in how many of their hours are caught.
    Kind("utility$", effective=1.75),
    Kind(r"(f1|to_evaluate|hourly\.(recall|precision)|burden\.recall)$", effective=1.25),
    # A rare long stay has the hours of six.
    Kind(r"(accuracy|false_positive_rate|alert_rate|patient_days)$", real=6),
    # A good model's few misses decide its area.
    Kind("auroc", real=0.75),
    # One stay at the top of the ranking moves the precision of all beneath it.
    Kind("auprc", effective=2.5, real_below=3, biased_up=True),
    Kind(r"^scores\.|brier|kappa"),
    Kind("", all_or_nothing=True),
)
_QUANTILES = ("quartile", "median")
_MOST_PER_CASE = 1e6  # a rate is a share of this many, which makes its beta interval a gamma one


class Scale(NamedTuple):
    """A figure as a share between 0 and 1, and back."""

    share: Callable[[Floats], Floats]
    figure: Callable[[Floats], Floats]
    per_case: float = 1  # how many trials of the share one case is


def interval(
    metric: str, value: float, resampled: Floats, trials: float | None, limits: Ends, level: float
) -> Ends:
    """`trials` are the cases that it rests on, if known. `limits` are the figure's range."""
    scale = None if metric.endswith(_QUANTILES) else _scale(*limits)
    if scale is None:
        low, high = _unbounded(value, resampled, trials, level)
        return max(low, limits[0]), min(high, limits[1])
    share = float(np.clip(scale.share(np.array(value)), 0, 1))
    ends = _of_share(share, scale.share(resampled), trials, scale.per_case, _kind(metric), level)
    with np.errstate(divide="ignore"):
        low, high = np.sort(scale.figure(np.array(ends)))
    return min(float(low), value), max(float(high), value)


def counts_cases(metric: str, limits: Ends) -> bool:
    """Say if the figure is a plain share, to which each case adds all or nothing."""
    return limits == (0, 1) and _kind(metric).all_or_nothing


def multiplier(trials: float | None, level: float) -> float:
    """Return how many standard errors an interval reaches: Student's t, on `trials` if known."""
    tail = (1 + level) / 2
    return float(ndtri(tail) if trials is None else stdtrit(max(trials - 1, 1), tail))


def of_difference(a: Ends, b: Ends, values: Ends, correlation: float) -> Ends:
    """Return the interval of a difference from those of its two sides, which keeps their skew.

    Source: Zou and Donner, Stat Med 2008;27:1693-1702.
    """

    def reach(own: float, other: float) -> float:
        return float(np.sqrt(max(own**2 + other**2 - 2 * correlation * own * other, 0)))

    difference = values[0] - values[1]
    down = reach(values[0] - a[0], b[1] - values[1])
    up = reach(a[1] - values[0], values[1] - b[0])
    return difference - down, difference + up


@cache
def _kind(metric: str) -> Kind:
    return next(kind for kind in _KINDS if re.search(kind.names, metric))


def _scale(lowest: float, highest: float) -> Scale | None:
    if isfinite(lowest) and isfinite(highest):
        width = highest - lowest
        return Scale(lambda x: (x - lowest) / width, lambda x: lowest + x * width)
    if (lowest, highest) == (-inf, 1):
        # Utility is 1 - loss / best. This is best / (best + loss), so it never divides by few.
        return Scale(lambda x: 1 / (2 - x), lambda x: 2 - 1 / x)
    if (lowest, highest) == (1, inf):
        return Scale(lambda x: 1 / x, lambda x: 1 / x)
    if (lowest, highest) == (0, inf):
        return Scale(lambda x: x / _MOST_PER_CASE, lambda x: x * _MOST_PER_CASE, _MOST_PER_CASE)
    return None


def _of_share(
    share: float,
    resampled: Floats,
    trials: float | None,
    per_case: float,
    kind: Kind,
    level: float,
) -> Ends:
    tail, spread = (1 - level) / 2, share * (1 - share)
    at_an_end = min(share * per_case, 1 - share) < ROUNDING
    if at_an_end or np.std(resampled) * per_case < ROUNDING:
        # No resample differs. Between the ends that is by design, as for the clock's 0.5.
        if trials and (at_an_end or kind.all_or_nothing):
            return _exact_binomial(share * trials * per_case, trials * per_case, tail)
        return share, share
    effective = spread / float(np.var(resampled))
    if trials:  # the variance is itself uncertain, but is at most that of all-or-nothing cases
        doubted = effective * (multiplier(None, level) / multiplier(trials, level)) ** 2
        effective = max(doubted, min(effective, trials * per_case))
    weight = max(kind.effective / effective, kind.real / trials if trials else 0)
    lower_weight = max(weight, kind.real_below / trials if trials else 0)
    lower_share = share
    if kind.biased_up:
        lower_share *= share / max(float(np.mean(resampled)), share)
    return (
        _with_one_more(lower_share, effective, 0, lower_weight, tail),
        _with_one_more(share, effective, 1, weight, 1 - tail),
    )


def _with_one_more(share: float, effective: float, at: int, weight: float, tail: float) -> float:
    """Return a quantile of the beta distribution of a share that gains a case worth `at`."""
    mean = (share + weight * at) / (1 + weight)
    variance = (share * (1 - share) / effective + (weight * (at - mean)) ** 2) / (1 + weight) ** 2
    size = mean * (1 - mean) / variance
    return float(betaincinv(mean * size, (1 - mean) * size, tail))


def _exact_binomial(hits: float, trials: float, tail: float) -> Ends:
    """Source: Clopper and Pearson, Biometrika 1934;26:404-413."""
    misses = trials - hits
    low = betaincinv(hits, misses + 1, tail) if hits > ROUNDING * trials else 0
    high = betaincinv(hits + 1, misses, 1 - tail) if misses > ROUNDING * trials else 1
    return float(low), float(high)


def _unbounded(value: float, resampled: Floats, trials: float | None, level: float) -> Ends:
    """Return an interval that holds both Student's and the resamples' own percentiles."""
    reach = multiplier(trials, level) * float(np.std(resampled))
    low, high = np.quantile(resampled, [(1 - level) / 2, (1 + level) / 2])
    return min(value - reach, float(low)), max(value + reach, float(high))
