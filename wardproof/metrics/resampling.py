"""Intervals from resamples of patients.

A statistic is a function of case weights. It is called with a matrix that has a row per case and
a column per resample, so its sorting and counting are done once, and all statistics of one call
see the same resamples, which pairs them.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from wardproof.schemas.base import Floats, Ints, Texts
from wardproof.schemas.evaluation import Estimate

Statistic = Callable[[Floats], Mapping[str, Floats]]
K = TypeVar("K", bound=Hashable)

_AT_ONCE = 32  # columns that keep the sparse products in cache
_MAX_UNDEFINED = 0.05


@dataclass(frozen=True)
class Draws:
    """A figure on the real cases, and on each resample."""

    value: float
    resampled: Floats

    def __sub__(self, other: "Draws") -> "Draws":
        return Draws(self.value - other.value, self.resampled - other.resampled)

    def estimate(self, lowest: float = 0, highest: float = 1, *, level: float = 0.95) -> Estimate:
        """Return the basic (reflected) bootstrap interval, clipped to the figure's range.

        Source: Davison and Hinkley, Bootstrap Methods and their Application, 1997.
        Edge cases: there is no interval if over 5% of resamples leave the figure undefined.
        """
        if np.isnan(self.value):
            return Estimate(value=None, low=None, high=None)
        defined = self.resampled[~np.isnan(self.resampled)]
        if len(defined) < max(2, (1 - _MAX_UNDEFINED) * len(self.resampled)):
            return Estimate(value=self.value, low=None, high=None)
        tails = np.quantile(defined, [(1 + level) / 2, (1 - level) / 2])
        low, high = np.clip(2 * self.value - tails, lowest, highest)
        return Estimate(value=self.value, low=low, high=high)


def resample(
    statistics: Mapping[K, Statistic],
    patient_ids: Texts,
    weights: Floats | None = None,
    *,
    resamples: int,
    seed: int,
) -> dict[K, dict[str, Draws]]:
    """Evaluate each statistic on the cases, then on seeded resamples of their patients.

    `weights` are sampling weights, one per case. A lone patient is not resampled.
    """
    base = np.ones((len(patient_ids), 1)) if weights is None else weights[:, None]
    drawn: dict[tuple[K, str], list[Floats]] = defaultdict(list)
    with threadpool_limits(1):  # threads would change the last digits, and only spin
        values = {key: statistic(base) for key, statistic in statistics.items()}
        for counts in patient_counts(patient_ids, resamples=resamples, seed=seed):
            if weights is not None:
                counts *= base
            for key, statistic in statistics.items():
                for name, figure in statistic(counts).items():
                    drawn[key, name].append(figure)
    return {
        key: {
            name: Draws(float(value[0]), np.concatenate([np.zeros(0), *drawn[key, name]]))
            for name, value in figures.items()
        }
        for key, figures in values.items()
    }


def patient_counts(patient_ids: Texts, *, resamples: int, seed: int) -> Iterator[Floats]:
    """Yield how often each case is drawn, a few resamples at a time, in any order of cases."""
    patients, patient_of_case = np.unique(patient_ids, return_inverse=True)
    n = len(patients)
    rng = np.random.default_rng(seed)
    for done in range(0, resamples if n > 1 else 0, _AT_ONCE):
        counts = np.empty((min(_AT_ONCE, resamples - done), n), dtype=np.uint8)
        for row in counts:
            row[:] = np.bincount(rng.integers(n, size=n), minlength=n)
        yield np.ascontiguousarray(counts.T)[patient_of_case].astype(np.float64)


def ratio(above: Floats, below: Floats) -> Floats:
    """Divide, giving NaN where there is nothing to divide by."""
    shape = np.broadcast_shapes(np.shape(above), np.shape(below))
    quotient: Floats = np.divide(above, below, out=np.full(shape, np.nan), where=below != 0)
    return quotient


def on_cases(statistic: Statistic, cases: Ints) -> Statistic:
    """Return a statistic of some cases as one of all, so that it sees the same resamples."""
    return lambda weights: statistic(weights if len(cases) == len(weights) else weights[cases])
