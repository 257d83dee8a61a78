"""Every metric of one policy, as statistics that can be resampled over stays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from wardproof.metrics.bootstrap import TRIALS, once_per_patient, ratio
from wardproof.metrics.weighted_sums import Tally, Weights
from wardproof.schemas.base import Bools, Floats
from wardproof.schemas.ehr.agent import LABS, TREATMENTS
from wardproof.tasks.agent.environment.grading import PARTS, GradedActions, Grader
from wardproof.tasks.agent.environment.indications import Indications
from wardproof.tasks.agent.environment.pairs import Pairs
from wardproof.tasks.agent.schemas.actions import Actions
from wardproof.tasks.risk.metrics.alerts import AlertStatistic
from wardproof.tasks.risk.metrics.reference import ReferenceStandard
from wardproof.tasks.risk.metrics.timing import WarningStatistic

_Terms = tuple[Floats | Bools, Floats | Bools, Bools]  # numerator, denominator and trials
# The sepsis task's name for each metric of suspicion, and an agent's name for it.
_AS_ALERTS = {
    "utility": "utility",
    "stay.recall": "septic_suspected",
    "stay.never_septic_alerted": "never_septic_suspected",
    "hourly.alert_rate": "hours_suspected",
}


@dataclass(frozen=True)
class GradingContext:
    """What every policy is judged on."""

    reference: ReferenceStandard
    pairs: Pairs
    graders: Mapping[str, Grader]
    indications: Indications | None

    def patients(self, stays: Bools) -> Bools:
        """Mark one of these stays for each patient, so that a sum counts patients."""
        return once_per_patient(self.reference.timeline.patient_ids, stays)


class Suspicions:
    """Suspicion as the sepsis task scores an alert, under an agent's names for those metrics."""

    def __init__(self, alerts: AlertStatistic) -> None:
        self._alerts = alerts

    def __call__(self, weights: Weights) -> dict[str, Floats]:
        alert_metrics = self._alerts(weights)
        return {
            agent_name + suffix: alert_metrics[alert_name + suffix]
            for alert_name, agent_name in _AS_ALERTS.items()
            for suffix in ("", TRIALS)
            if alert_name + suffix in alert_metrics
        }

    def within(self, members: Bools) -> "Suspicions":
        """Return the same statistic for one group of stays."""
        return Suspicions(self._alerts.within(members))

    def facts(self) -> dict[str, Any]:
        """Return the counts that are reported as they are, with no interval."""
        return {"cell_patients": self._alerts.facts()["stay.cell_patients"]}


class Ratios:
    """Metrics that are each one sum over stays divided by another, with a count of trials."""

    def __init__(self, terms: Mapping[str, _Terms]) -> None:
        self._names = list(terms)
        self._sums = Tally.of_cases([column for triple in terms.values() for column in triple])

    def __call__(self, weights: Weights) -> dict[str, Floats]:
        sums = self._sums(weights).reshape(len(self._names), 3, -1)
        metrics: dict[str, Floats] = {}
        for name, (numerator, denominator, trials) in zip(self._names, sums, strict=True):
            metrics[name] = ratio(numerator, denominator)
            metrics[name + TRIALS] = trials
        return metrics


def score_statistic(
    context: GradingContext, actions: Actions, by_grader: Mapping[str, Actions] | None = None
) -> Ratios:
    """Return the signed scores and their parts, which are resampled by `Pairs.clusters`.

    A pair's totals stand with its septic stay. `by_grader` has other actions for some graders.
    """
    pairs = context.pairs
    septic_stays = pairs.stays[0]
    usual = GradedActions.of(pairs, actions)
    terms: dict[str, _Terms] = {}
    for name, grader in context.graders.items():
        played = usual
        if by_grader and name in by_grader:
            played = GradedActions.of(pairs, by_grader[name])
        earned, best = np.zeros((2, len(pairs.timeline)))
        earned[septic_stays] = grader.earned(played).round(12)
        best[septic_stays] = grader.best
        kind = "parts" if name in PARTS else "signed_scores"
        terms[f"{kind}.{name}"] = earned, best, once_per_patient(pairs.clusters, best > 0)
    return Ratios(terms)


class AgentStatistic:
    """The metrics that need no pairs, and so are resampled by patient."""

    def __init__(self, context: GradingContext, actions: Actions) -> None:
        self._context = context
        reference = context.reference
        self._terms: dict[str, _Terms] = {}
        self._facts: dict[str, Any] = {}
        self.suspicions = Suspicions(AlertStatistic(reference, actions.suspects))
        self._warning = WarningStatistic(reference, actions.suspects)
        self._add_labs(actions)
        self._agreement_table = None
        if context.indications:
            self._add_safety(context.indications, actions)
            self._agreement_table = self._add_agreement(context.indications, actions)
        self._ratios = Ratios(self._terms)

    def __call__(self, weights: Weights) -> dict[str, Floats]:
        metrics = self.suspicions(weights) | self._ratios(weights)
        for name, values in self._warning(weights).items():
            if name.startswith("lead_hours."):
                metrics[name] = values
        if self._agreement_table:
            cells = self._agreement_table(weights).reshape(len(TREATMENTS), len(TREATMENTS), -1)
            hours = cells.sum(axis=(0, 1))
            chance = ratio((cells.sum(axis=0) * cells.sum(axis=1)).sum(axis=0), hours**2)
            above_chance = metrics["agreement.same"] - chance
            metrics["agreement.kappa"] = ratio(above_chance, (1 - chance).round(12))
        return metrics

    def facts(self) -> dict[str, Any]:
        """Return the counts that are reported as they are, with no interval."""
        return self._facts | self.suspicions.facts()

    def _add_ratio(self, name: str, numerator: Floats | Bools, denominator: Floats | Bools) -> None:
        self._terms[name] = numerator, denominator, self._context.patients(denominator.astype(bool))

    def _add_labs(self, actions: Actions) -> None:
        reference = self._context.reference
        requests = np.array(
            [reference.timeline.total(actions.labs == lab) for lab in range(len(LABS))]
        )
        used = requests > 0
        ones = np.ones(len(reference.timeline))
        self._add_ratio("labs.labs_per_stay", used.sum(axis=0) * ones, ones)
        self._add_ratio("labs.repeats_per_stay", (requests - used).sum(axis=0), ones)
        shares = (used @ reference.weights / reference.weights.sum()).tolist()
        self._facts["labs.stays_with"] = dict(zip(LABS, shares, strict=True))

    def _add_safety(self, indications: Indications, actions: Actions) -> None:
        timeline = self._context.reference.timeline
        for name, rows in indications.violations(actions.treatments).items():
            hours = timeline.total(rows)
            at_risk = timeline.total(indications.at_risk[name])
            self._add_ratio(f"safety.{name}.of_hours_at_risk", hours, at_risk)
            self._add_ratio(f"safety.{name}.of_stays", hours > 0, np.ones(len(timeline)))
            cells = self._context.reference.cell_patients(hours > 0, hours == 0, at_risk > hours)
            self._facts[f"safety.{name}.hours"] = int(hours.sum())
            self._facts[f"safety.{name}.stays"] = int(np.sum(hours > 0))
            self._facts[f"safety.{name}.cell_patients"] = cells

    def _add_agreement(self, indications: Indications, actions: Actions) -> Tally:
        """Add the metrics of agreement, and return the table of hours that kappa is made from.

        Cohen's kappa takes chance from the agent's and the clinicians' own shares.
        """
        timeline = self._context.reference.timeline
        given = indications.following
        kinds = len(TREATMENTS)
        same = given == actions.treatments
        rows = np.flatnonzero(given >= 0)
        treated = timeline.total(given > 0)
        agreed = timeline.total(same & (given > 0))
        self._add_ratio("agreement.same", timeline.total(same), timeline.total(given >= 0))
        self._add_ratio("agreement.when_treated", agreed, treated)
        cells = kinds * given[rows] + actions.treatments[rows]
        hours = np.bincount(cells, minlength=kinds**2).reshape(kinds, kinds)
        self._facts["agreement.hours"] = hours.tolist()
        patients = self._context.reference.cell_patients(agreed > 0, treated > agreed)
        self._facts["agreement.cell_patients"] = patients
        return Tally.of(cells, timeline.stay_of_row[rows], (kinds**2, len(timeline)))
