"""Intervals from resamples of patients.

A statistic is a function of case weights. It is called with a matrix that has a row per case and
a column per resample, so its sorting and counting are done once, and all statistics of one call
see the same resamples, which pairs them.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from wardproof.metrics import intervals
from wardproof.metrics.intervals import Ends
from wardproof.metrics.weighted_sums import Weights
from wardproof.schemas.base import Bools, Floats, Texts
from wardproof.schemas.metric_catalogue import metric_range
from wardproof.schemas.metrics import Estimate

Statistic = Callable[[Weights], Mapping[str, Floats]]
K = TypeVar("K", bound=Hashable)
Table = dict[K, dict[str, Floats]]  # by statistic and figure, a number for each weighting

AT_ONCE = 200  # resamples in one product; a power of two would collide in the cache
_MANY = 100_000  # cases, whose weights would take too much memory
_MAX_UNDEFINED = 0.05
TRIALS = "/trials"  # a statistic may give a figure's `trials` under its name and this ending
TOO_FEW = "it rests on too few patients"
NOT_RESAMPLED = "there is one patient, or no resamples were asked for"


@dataclass(frozen=True)
class BootstrapSamples:
    """A figure on the real cases, and on each resample."""

    value: float
    resampled: Floats
    trials: float | None = None  # the cases that it rests on; for a share, its denominator's
    few: float = 0  # from fewer trials, only a share or a rate has an interval
    no_interval: str | None = None  # why it can have none
    metric: str = ""
    sides: tuple["BootstrapSamples", "BootstrapSamples"] | None = None  # of a difference

    def __sub__(self, other: "BootstrapSamples") -> "BootstrapSamples":
        return BootstrapSamples(
            self.value - other.value,
            self.resampled - other.resampled,
            min((x.trials for x in (self, other) if x.trials is not None), default=None),
            self.few,
            self.no_interval or other.no_interval,
            self.metric,
            (self, other),
        )

    def estimate(self, lowest: float = 0, highest: float = 1, *, level: float = 0.95) -> Estimate:
        """Return the figure with its interval, or with the reason why it has none.

        Edge cases: there is no interval if over 5% of resamples leave the figure undefined.
        """
        if np.isnan(self.value):
            return Estimate(value=None, low=None, high=None)
        defined = self.resampled[~np.isnan(self.resampled)]
        if why := self._why_no_interval(len(defined), counted=lowest == 0):
            return Estimate(value=self.value, low=None, high=None, no_interval=why)
        value = self.value
        if (lowest, highest) == (0, 1) and min(value, 1 - value) < intervals.ROUNDING:
            value = round(value)
        if self.sides:
            ends = self._of_difference(defined, level)
        else:
            limits = (lowest, highest)
            ends = intervals.interval(self.metric, value, defined, self.trials, limits, level)
        if not np.isfinite(ends).all():
            return Estimate(value=value, low=None, high=None, no_interval=TOO_FEW)
        low, high = np.clip(ends, lowest, highest)
        return Estimate(value=value, low=low, high=high)

    def _why_no_interval(self, defined: int, *, counted: bool) -> str | None:
        if self.no_interval:
            return self.no_interval
        if len(self.resampled) < 2:
            return NOT_RESAMPLED
        scant = not counted and self.trials is not None and self.trials < self.few
        undefined = defined < max(2, (1 - _MAX_UNDEFINED) * len(self.resampled))
        return TOO_FEW if scant or undefined else None

    def _of_difference(self, defined: Floats, level: float) -> Ends:
        """Return an interval that holds both Student's, and the one made of the sides' own.

        Two shares that agree on every case may differ on the next, so that case is allowed for.
        """
        assert self.sides
        limits, error = metric_range(self.metric), float(np.std(defined))
        by_case = self.trials and intervals.counts_cases(self.metric, limits)
        if error < intervals.ROUNDING and not by_case:
            return self.value, self.value
        if by_case and self.trials:
            error = float(np.hypot(error, 1 / self.trials))
        reach = intervals.multiplier(self.trials, level) * error
        a, b = (x.estimate(*limits, level=level) for x in self.sides)
        if a.low is None or a.high is None or b.low is None or b.high is None:
            return -np.inf, np.inf
        both = ~np.isnan(self.resampled)
        correlation = _correlation(*(x.resampled[both] for x in self.sides))
        values = (self.sides[0].value, self.sides[1].value)
        low, high = intervals.of_difference((a.low, a.high), (b.low, b.high), values, correlation)
        return min(low, self.value - reach), max(high, self.value + reach)


def _correlation(a: Floats, b: Floats) -> float:
    """Return Pearson's, or 0 if either is constant."""
    constant = min(np.std(a), np.std(b)) < intervals.ROUNDING
    return 0.0 if constant else float(np.corrcoef(a, b)[0, 1])


def resample(
    statistics: Mapping[K, Statistic],
    patient_ids: Texts,
    weights: Floats | None = None,
    *,
    resamples: int,
    seed: int,
    few: float = 0,
) -> dict[K, dict[str, BootstrapSamples]]:
    """Evaluate each statistic on the cases, then on seeded resamples of their patients.

    `weights` are sampling weights, one per case. A lone patient is not resampled.
    """
    base = np.ones((len(patient_ids), 1)) if weights is None else weights[:, None]

    def batches() -> Iterator[Weights]:
        scaled: Floats = np.empty(0)
        for counts in patient_counts(patient_ids, resamples=resamples, seed=seed):
            if scaled.shape != counts.shape:
                scaled = np.empty(counts.shape)
            np.multiply(counts, base, out=scaled)
            yield Weights(scaled, counts if weights is None else None)

    values, drawn = (
        evaluate_weighted(statistics, [Weights(base)]),
        evaluate_weighted(statistics, batches()),
    )
    counted = (
        values if weights is None else evaluate_weighted(statistics, [Weights(np.ones_like(base))])
    )
    return combine_resamples(values, drawn, counted, few=few)


def evaluate_weighted(statistics: Mapping[K, Statistic], batches: Iterable[Weights]) -> Table[K]:
    """Evaluate each statistic under every column of weights."""
    found: dict[K, dict[str, list[Floats]]] = {key: defaultdict(list) for key in statistics}
    with threadpool_limits(1):  # more threads would change the last digits
        for weights in batches:
            for key, statistic in statistics.items():
                for name, figure in statistic(weights).items():
                    found[key][name].append(figure)
    return {key: {name: np.concatenate(x) for name, x in own.items()} for key, own in found.items()}


def combine_resamples(
    values: Table[K], drawn: Table[K], counted: Table[K], *, few: float = 0
) -> dict[K, dict[str, BootstrapSamples]]:
    """Put each figure's value with its resamples, and with its trials as `counted` has them."""
    return {
        key: {
            name: BootstrapSamples(
                float(value[0]),
                drawn[key].get(name, np.zeros(0)),
                float(counted[key][name + TRIALS][0]) if name + TRIALS in figures else None,
                few,
                metric=name,
            )
            for name, value in figures.items()
            if not name.endswith(TRIALS)
        }
        for key, figures in values.items()
    }


def patient_counts(
    patient_ids: Texts, *, resamples: int, seed: int
) -> Iterator[NDArray[np.uint16]]:
    """Yield how often each case is drawn, a few resamples at a time, in any order of cases."""
    patients, patient_of_case = np.unique(patient_ids, return_inverse=True)
    n = len(patients)
    rng = np.random.default_rng(seed)
    at_once = AT_ONCE if len(patient_ids) < _MANY else AT_ONCE // 2
    for done in range(0, resamples if n > 1 else 0, at_once):
        counts = np.empty((min(at_once, resamples - done), n), dtype=np.uint8)
        for row in counts:
            row[:] = np.bincount(rng.integers(n, size=n), minlength=n)
        yield np.ascontiguousarray(counts.T)[patient_of_case].astype(np.uint16)


def ratio(above: Floats, below: Floats) -> Floats:
    """Divide, giving NaN where there is nothing to divide by."""
    shape = np.broadcast_shapes(np.shape(above), np.shape(below))
    quotient: Floats = np.divide(above, below, out=np.full(shape, np.nan), where=below != 0)
    return quotient


def anchored(coarse: Statistic, exact: Mapping[str, Floats], base: Weights) -> Statistic:
    """Return a statistic with the exact values, which varies around them as a cheaper one does."""
    centre = coarse(base)
    return lambda weights: {x: (y - centre[x]) + exact[x] for x, y in coarse(weights).items()}


Group = tuple[str, str]  # an attribute and one of its values
WHOLE: Group = ("", "")
GroupSamples = Mapping[Group, Mapping[str, BootstrapSamples]]

MIN_EVENTS = 10  # patients' worth of an outcome. With fewer, the bootstrap alone covers too seldom.


def once_each(patient_ids: Texts, scans: Bools) -> Bools:
    """Keep one of these scans for each patient, so that counting them counts patients."""
    own, kept = np.flatnonzero(scans), np.zeros(len(scans), bool)
    kept[own[np.unique(patient_ids[own], return_index=True)[1]]] = True
    return kept
