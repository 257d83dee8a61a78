"""Every figure of one policy, as statistics that can be resampled over stays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from wardproof.metrics.bootstrap import TRIALS, once_each, ratio
from wardproof.metrics.weighted_sums import Tally, Weights
from wardproof.schemas.base import Bools, Floats
from wardproof.schemas.ehr.agent import LABS, TREATMENTS
from wardproof.tasks.agent.environment.grading import PARTS, Grader, Played
from wardproof.tasks.agent.environment.indications import Indications
from wardproof.tasks.agent.environment.pairs import Pairs
from wardproof.tasks.agent.schemas.actions import Actions
from wardproof.tasks.risk.metrics.alerts import AlertStatistic
from wardproof.tasks.risk.metrics.reference import ReferenceStandard
from wardproof.tasks.risk.metrics.timing import WarningStatistic

_Terms = tuple[Floats | Bools, Floats | Bools, Bools]  # above, below and trials
_AS_ALERTS = {
    "utility": "utility",
    "stay.recall": "septic_suspected",
    "stay.never_septic_alerted": "never_septic_suspected",
    "hourly.alert_rate": "hours_suspected",
}


@dataclass(frozen=True)
class GradingContext:
    """What every policy is judged on."""

    truth: ReferenceStandard
    pairs: Pairs
    graders: Mapping[str, Grader]
    needs: Indications | None

    def patients(self, stays: Bools) -> Bools:
        return once_each(self.truth.timeline.patient_ids, stays)


class Suspicions:
    """Suspicion as the sepsis task scores an alert, under an agent's names for those figures."""

    def __init__(self, alerts: AlertStatistic) -> None:
        self._alerts = alerts

    def __call__(self, weights: Weights) -> dict[str, Floats]:
        found = self._alerts(weights)
        names = ((x + end, y + end) for x, y in _AS_ALERTS.items() for end in ("", TRIALS))
        return {new: found[old] for old, new in names if old in found}

    def within(self, members: Bools) -> "Suspicions":
        return Suspicions(self._alerts.within(members))

    def facts(self) -> dict[str, Any]:
        return {"cell_patients": self._alerts.facts()["stay.cell_patients"]}


class Ratios:
    """Figures that are each one sum over stays divided by another, with a count of trials."""

    def __init__(self, terms: Mapping[str, _Terms]) -> None:
        self._names = list(terms)
        self._sums = Tally.of_cases([x for own in terms.values() for x in own])

    def __call__(self, weights: Weights) -> dict[str, Floats]:
        sums, found = self._sums(weights).reshape(len(self._names), 3, -1), dict[str, Floats]()
        for name, (above, below, trials) in zip(self._names, sums, strict=True):
            found |= {name: ratio(above, below), name + TRIALS: trials}
        return found


def graded(
    course: GradingContext, actions: Actions, by_grader: Mapping[str, Actions] | None = None
) -> Ratios:
    """Return the signed scores and their parts, which are resampled by `Pairs.clusters`.

    A pair's totals stand with its septic stay. `by_grader` has other actions for some graders.
    """
    pairs, terms = course.pairs, dict[str, _Terms]()
    played = Played.of(pairs, actions)
    for name, grader in course.graders.items():
        own = Played.of(pairs, by_grader[name]) if by_grader and name in by_grader else played
        earned, best = np.zeros((2, len(pairs.timeline)))
        earned[pairs.stays[0]], best[pairs.stays[0]] = grader.earned(own).round(12), grader.best
        kind = "parts" if name in PARTS else "signed_scores"
        terms[f"{kind}.{name}"] = earned, best, once_each(pairs.clusters, best > 0)
    return Ratios(terms)


class AgentStatistic:
    """The figures that need no pairs, and so are resampled by patient."""

    def __init__(self, course: GradingContext, actions: Actions) -> None:
        self._course, truth = course, course.truth
        self._terms: dict[str, _Terms] = {}
        self._facts: dict[str, Any] = {}
        self.suspicions = Suspicions(AlertStatistic(truth, actions.suspects))
        self._warning = WarningStatistic(truth, actions.suspects)
        self._labs(actions)
        self._table = None
        if course.needs:
            self._safety(course.needs, actions)
            self._table = self._agreement(course.needs, actions)
        self._ratios = Ratios(self._terms)

    def __call__(self, weights: Weights) -> dict[str, Floats]:
        found = self.suspicions(weights) | self._ratios(weights)
        found |= {x: y for x, y in self._warning(weights).items() if x.startswith("lead_hours.")}
        if self._table:
            cells = self._table(weights).reshape(len(TREATMENTS), len(TREATMENTS), -1)
            hours = cells.sum(axis=(0, 1))
            chance = ratio((cells.sum(axis=0) * cells.sum(axis=1)).sum(axis=0), hours**2)
            found["agreement.kappa"] = ratio(
                found["agreement.same"] - chance, (1 - chance).round(12)
            )
        return found

    def facts(self) -> dict[str, Any]:
        return self._facts | self.suspicions.facts()

    def _add(self, name: str, above: Floats | Bools, below: Floats | Bools) -> None:
        self._terms[name] = above, below, self._course.patients(below.astype(bool))

    def _labs(self, actions: Actions) -> None:
        truth = self._course.truth
        requests = np.array([truth.timeline.total(actions.labs == n) for n in range(len(LABS))])
        used, every = requests > 0, np.ones(len(truth.timeline))
        self._add("labs.labs_per_stay", used.sum(axis=0) * every, every)
        self._add("labs.repeats_per_stay", (requests - used).sum(axis=0), every)
        shares = (used @ truth.weights / truth.weights.sum()).tolist()
        self._facts["labs.stays_with"] = dict(zip(LABS, shares, strict=True))

    def _safety(self, needs: Indications, actions: Actions) -> None:
        timeline = self._course.truth.timeline
        for name, rows in needs.violations(actions.treatments).items():
            hours, at_risk = timeline.total(rows), timeline.total(needs.at_risk[name])
            self._add(f"safety.{name}.of_hours_at_risk", hours, at_risk)
            self._add(f"safety.{name}.of_stays", hours > 0, np.ones(len(timeline)))
            cells = self._course.truth.cell_patients(hours > 0, hours == 0, at_risk > hours)
            counts = {
                "hours": int(hours.sum()),
                "stays": int(np.sum(hours > 0)),
                "cell_patients": cells,
            }
            self._facts |= {f"safety.{name}.{x}": y for x, y in counts.items()}

    def _agreement(self, needs: Indications, actions: Actions) -> Tally:
        """Cohen's kappa takes chance from the agent's and the clinicians' own shares."""
        timeline, theirs, kinds = self._course.truth.timeline, needs.following, len(TREATMENTS)
        same, rows = theirs == actions.treatments, np.flatnonzero(theirs >= 0)
        treated, agreed = timeline.total(theirs > 0), timeline.total(same & (theirs > 0))
        self._add("agreement.same", timeline.total(same), timeline.total(theirs >= 0))
        self._add("agreement.when_treated", agreed, treated)
        cells = kinds * theirs[rows] + actions.treatments[rows]
        hours = np.bincount(cells, minlength=kinds**2).reshape(kinds, kinds)
        self._facts["agreement.hours"] = hours.tolist()
        patients = self._course.truth.cell_patients(agreed > 0, treated > agreed)
        self._facts["agreement.cell_patients"] = patients
        return Tally.of(cells, timeline.stay_of_row[rows], (kinds**2, len(timeline)))
