"""All of one model's figures: for the cohort, in each group, and in detail."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from wardproof.metrics.assembly import assemble
from wardproof.metrics.bootstrap import WHOLE, Group, GroupSamples, Statistic, anchored
from wardproof.metrics.sorted_scores import SortedScores
from wardproof.metrics.weighted_sums import Weights
from wardproof.schemas.base import Bools, Floats
from wardproof.schemas.ehr.stays import Predictions
from wardproof.tasks.risk.metrics.calibration import CalibrationStatistic
from wardproof.tasks.risk.metrics.curves import Sweep
from wardproof.tasks.risk.metrics.headline import SepsisStatistic
from wardproof.tasks.risk.metrics.reference import ReferenceStandard
from wardproof.tasks.risk.metrics.thresholds import (
    EqualBurdenStatistic,
    threshold_table,
    tuned_threshold,
)
from wardproof.tasks.risk.metrics.timing import HorizonStatistic, WarningStatistic


class _Detail(Protocol):
    def __call__(self, weights: Weights) -> dict[str, Floats]: ...
    def facts(self) -> dict[str, Any]: ...


class Scorecard:
    """Resample `statistics`, then hand the draws to `figures`.

    A group's values are exact, and its resamples vary around them as a coarse ranking's do.
    `probability` says that risks are not points; `tunable` that thresholds are worth listing.
    """

    def __init__(
        self,
        truth: ReferenceStandard,
        answers: Predictions,
        groups: Mapping[Group, Bools],
        *,
        probability: bool,
        tunable: bool,
    ) -> None:
        self._truth, self._answers, self._probability = truth, answers, probability
        levels = SortedScores(answers.risk)
        self._sweep, self._headline = Sweep(truth, levels), SepsisStatistic.of(truth, answers)
        self._details: list[_Detail] = [
            WarningStatistic(truth, answers.alert),
            HorizonStatistic(truth, levels),
            EqualBurdenStatistic(self._sweep),
        ]
        if probability:
            self._details.append(CalibrationStatistic(truth, levels))
        if tunable:
            self._details += [tuned_threshold(self._sweep), *threshold_table(self._sweep)]
        coarse = self._headline.coarse()
        self._groups = {group: coarse.within(members) for group, members in groups.items()}
        self._by_group: dict[Group, Statistic] = {}
        weights = np.column_stack([truth.weights * members for members in groups.values()])
        exact = self._headline(Weights(weights))
        for n, (group, statistic) in enumerate(self._groups.items()):
            values = {name: figure[n : n + 1] for name, figure in exact.items()}
            self._by_group[group] = anchored(statistic, values, Weights(weights[:, n : n + 1]))

    @property
    def statistics(self) -> dict[Group, Statistic]:
        """Kept as an attribute, this would be a cycle that holds the card's memory."""
        return {WHOLE: self._whole, **self._by_group}

    def _whole(self, weights: Weights) -> dict[str, Floats]:
        figures = self._headline(weights)
        for detail in self._details:
            figures |= detail(weights)
        return figures

    def figures(self, draws: GroupSamples) -> dict[str, Any]:
        """Return the fields of a `ModelEvaluation` that need labels."""
        facts = self._headline.facts()
        for detail in self._details:
            facts |= detail.facts()
        groups: dict[str, dict[str, Any]] = {}
        for (attribute, value), statistic in self._groups.items():
            own = assemble(draws[attribute, value], statistic.facts())
            groups.setdefault(attribute, {})[value] = own
        if self._probability:
            decisions = self._sweep.decision_curve()
        else:
            own_alerts = SortedScores(self._answers.alert.astype(np.float64))
            decisions = Sweep(self._truth, own_alerts).decision_curve(fixed=1)
        return assemble(draws[WHOLE], facts) | {
            "groups": groups,
            "curve": self._sweep.curve(),
            "decision_curve": decisions,
        }
