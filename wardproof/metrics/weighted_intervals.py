"""Intervals from a weighted sample, which allow for a heavy stay that it did not meet.

One read of the rule's negatives can stand for hundreds of stays, so a metric can turn on a kind of
stay that no read happened to be. docs/measurements.md gives the coverage, which
`benchmarks/sample_coverage.py` measures.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from wardproof.metrics.bootstrap import TRIALS, BootstrapSamples
from wardproof.schemas.base import Floats
from wardproof.schemas.metrics import Estimate

_UNSEEN_STAYS = 0.5  # of the heaviest weight
_LONG_STAY = 10  # it has the alerts of this many alerting stays
_LONG_STAY_IN_F1 = 2  # the same, against the septic stays that F1 counts as its trials
_SEPTIC_STAYS = "hourly.recall" + TRIALS


@dataclass(frozen=True)
class WeightedSamples(BootstrapSamples):
    """A metric's samples under sampling weights, whose interval allows for an unseen heavy stay.

    `heavy_trials` is the weight that the metric rests on, in stays of the heaviest weight.
    """

    heavy_trials: float = 0

    def estimate(self, lowest: float = 0, highest: float = 1, *, level: float = 0.95) -> Estimate:
        """Return an interval that holds both an unweighted cohort's and the samples' percentiles.

        The first is built around the value. The second is moved by the prior's pseudo-stays.
        """
        unweighted = super().estimate(lowest, highest, level=level)
        if unweighted.low is None or unweighted.high is None:
            return unweighted
        defined = self.resampled[~np.isnan(self.resampled)]
        tail = (1 - level) / 2
        low = min(unweighted.low, np.quantile(self._with_false_alerts(defined), tail))
        high = max(unweighted.high, np.quantile(self._with_a_catch(defined), 1 - tail))
        if self.metric.endswith("auprc") and self.heavy_trials:
            # It is too high whenever the sample lacks a heavy stay that ranks first and is well.
            heavy = replace(self, trials=self.heavy_trials)
            heavy_low = BootstrapSamples.estimate(heavy, lowest, highest, level=level).low
            low = min(low, lowest if heavy_low is None else heavy_low)
        return Estimate(value=unweighted.value, low=max(low, lowest), high=min(high, highest))

    def _with_a_catch(self, resampled: Floats) -> Floats:
        """Add a septic stay that the model catches in time.

        The prior's pseudo-stay has any hour as its onset, so it seldom is one.
        """
        if not self.heavy_trials:
            return resampled
        share = self._unseen_share(len(resampled))
        if self.metric.endswith(("utility", "hourly.recall", "burden.recall", "stay.precision")):
            return (resampled + share) / (1 + share)
        return resampled * (1 + share) if self.metric.endswith("f1") else resampled

    def _with_false_alerts(self, resampled: Floats) -> Floats:
        """Add a long stay that is not septic, and alerts throughout."""
        if not self.heavy_trials or not self.metric.endswith(("hourly.precision", "f1")):
            return resampled
        stays = _LONG_STAY if self.metric.endswith("precision") else _LONG_STAY_IN_F1
        return resampled / (1 + stays * self._unseen_share(len(resampled)))

    def _unseen_share(self, resamples: int) -> Floats:
        """Draw the weight of a stay that no read met, as a share of what the metric rests on."""
        stays = np.random.default_rng(0).standard_exponential(resamples) * _UNSEEN_STAYS
        return stays / self.heavy_trials


def with_weighted_intervals(
    samples: Mapping[str, BootstrapSamples], values: Mapping[str, Floats], heaviest: float
) -> dict[str, BootstrapSamples]:
    """Return the samples with intervals that allow for an unseen stay of the heaviest weight.

    `values` are the statistic's under the sampling weights, with its weighted trials.
    """

    def heavy_trials(metric: str) -> float:
        trials = values.get(metric + TRIALS, values.get(_SEPTIC_STAYS))
        return 0 if trials is None else float(trials[0]) / heaviest

    return {
        metric: WeightedSamples(**vars(samples[metric]), heavy_trials=heavy_trials(metric))
        for metric in samples
    }
