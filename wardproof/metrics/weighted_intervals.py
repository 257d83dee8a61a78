"""Intervals from a weighted sample, which allow for a heavy stay that it did not meet.

One read of the rule's negatives can stand for hundreds of stays, so a figure can turn on a kind of
stay that no read happened to be. docs/rounds.md gives the coverage, which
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
class WeightedDraws(BootstrapSamples):
    """`heavy_trials` is the weight that the figure rests on, in stays of the heaviest weight."""

    heavy_trials: float = 0

    def estimate(self, lowest: float = 0, highest: float = 1, *, level: float = 0.95) -> Estimate:
        """Return an interval that holds both an unweighted cohort's and the draws' percentiles.

        The first is built around the value. The second is moved by the prior's pseudo-stays.
        """
        found = super().estimate(lowest, highest, level=level)
        if found.low is None or found.high is None:
            return found
        defined, tail = self.resampled[~np.isnan(self.resampled)], (1 - level) / 2
        low = min(found.low, np.quantile(self._with_false_alerts(defined), tail))
        high = max(found.high, np.quantile(self._with_a_catch(defined), 1 - tail))
        if self.metric.endswith("auprc") and self.heavy_trials:
            # It is too high whenever the sample lacks a heavy stay that ranks first and is well.
            heavy = replace(self, trials=self.heavy_trials)
            least = BootstrapSamples.estimate(heavy, lowest, highest, level=level).low
            low = min(low, lowest if least is None else least)
        return Estimate(value=found.value, low=max(low, lowest), high=min(high, highest))

    def _with_a_catch(self, draws: Floats) -> Floats:
        """Add a septic stay that the model catches in time.

        The prior's pseudo-stay has any hour as its onset, so it seldom is one.
        """
        if not self.heavy_trials:
            return draws
        share = self._unseen_share(len(draws))
        if self.metric.endswith(("utility", "hourly.recall", "burden.recall", "stay.precision")):
            return (draws + share) / (1 + share)
        return draws * (1 + share) if self.metric.endswith("f1") else draws

    def _with_false_alerts(self, draws: Floats) -> Floats:
        """Add a long stay that is not septic, and alerts throughout."""
        if not self.heavy_trials or not self.metric.endswith(("hourly.precision", "f1")):
            return draws
        stays = _LONG_STAY if self.metric.endswith("precision") else _LONG_STAY_IN_F1
        return draws / (1 + stays * self._unseen_share(len(draws)))

    def _unseen_share(self, resamples: int) -> Floats:
        """Draw the weight of a stay that no read met, as a share of what the figure rests on."""
        stays = np.random.default_rng(0).standard_exponential(resamples) * _UNSEEN_STAYS
        return stays / self.heavy_trials


def weighted(
    draws: Mapping[str, BootstrapSamples], figures: Mapping[str, Floats], heaviest: float
) -> dict[str, BootstrapSamples]:
    """`figures` are the statistic's under the sampling weights, with its weighted trials."""

    def heavy_trials(name: str) -> float:
        trials = figures.get(name + TRIALS, figures.get(_SEPTIC_STAYS))
        return 0 if trials is None else float(trials[0]) / heaviest

    return {x: WeightedDraws(**vars(own), heavy_trials=heavy_trials(x)) for x, own in draws.items()}
