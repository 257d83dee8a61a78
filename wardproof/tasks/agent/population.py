"""The stays that agents are judged on, with their pairs and graders."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from wardproof.catalog.ehr_cohorts import StayCohort
from wardproof.metrics.bootstrap import (
    MIN_EVENTS,
    WHOLE,
    BootstrapSamples,
    Group,
    K,
    Statistic,
    resample,
)
from wardproof.schemas.base import Floats
from wardproof.schemas.ehr.agent import LEVELS, VARIABLES
from wardproof.schemas.ehr.care import Care
from wardproof.schemas.ehr.labels import Labels
from wardproof.schemas.errors import InputError
from wardproof.tasks.agent.environment.grading import graders
from wardproof.tasks.agent.environment.indications import needs_of
from wardproof.tasks.agent.environment.pairs import pair
from wardproof.tasks.agent.metrics.scorecard import GradingContext, Suspicions
from wardproof.tasks.agent.schemas.actions import Actions
from wardproof.tasks.agent.schemas.evaluation import EpisodeSummary
from wardproof.tasks.agent.schemas.plan import AgentPlan
from wardproof.tasks.risk import population as stay_scope
from wardproof.tasks.risk.metrics.alerts import AlertStatistic
from wardproof.tasks.risk.population import AnalysisSet

_OF_TREATMENT = ("medium", "hard", "treatment", "safety", "agreement")


@dataclass(frozen=True)
class AgentAnalysisSet:
    """`values` and `care` have the rows and stays of `stays` alone."""

    stays: AnalysisSet
    values: dict[str, Floats]
    care: Care | None
    course: GradingContext

    @property
    def episodes(self) -> EpisodeSummary:
        pairs, timeline = self.course.pairs, self.stays.truth.timeline
        return EpisodeSummary(
            tasks=LEVELS if self.care else LEVELS[:1],
            pairs=len(pairs),
            hours=pairs.rows.shape[1],
            unpaired_septic_stays=pairs.unpaired,
            never_septic_stays=len(np.unique(pairs.stays[1])),
            began_apart=int(np.count_nonzero(np.diff(timeline.first_hours[pairs.stays], axis=0))),
            cell_patients=[len(np.unique(timeline.patient_ids[x])) for x in pairs.stays],
        )

    def resample(
        self, graded: Mapping[K, Statistic], others: Mapping[K, Statistic]
    ) -> dict[K, dict[str, BootstrapSamples]]:
        """Patients are drawn one by one, but for `graded` together with those paired with them."""
        truth = self.stays.truth
        draw = partial(
            resample,
            weights=truth.weights if self.stays.design else None,
            resamples=truth.plan.resamples,
            seed=truth.plan.seed,
            few=MIN_EVENTS,
        )
        by_pair = draw(graded, self.course.pairs.clusters)
        by_patient = draw(others, truth.timeline.patient_ids)
        return {key: own | by_pair.get(key, {}) for key, own in by_patient.items()}

    def suspicions(
        self, actions: Mapping[str, Actions]
    ) -> dict[tuple[str, Group], dict[str, BootstrapSamples]]:
        """Return a weighted sample's figures of suspicion, drawn as a sepsis model's are.

        They replace those of `resample`. Other labels need none, and get none.
        """
        if not self.stays.design:
            return {}

        def build(scope: AnalysisSet) -> dict[tuple[str, Group], Statistic]:
            found: dict[tuple[str, Group], Statistic] = {}
            for name, own in actions.items():
                # The scope with pseudo-stays has every stay twice.
                suspects = np.resize(own.suspects, scope.truth.timeline.n_rows)
                whole = found[name, WHOLE] = Suspicions(AlertStatistic(scope.truth, suspects))
                found |= {(name, x): whole.within(members) for x, members in scope.groups.items()}
            return found

        return self.stays.resample(build(self.stays), build, lambda key: key[1])


def check_population(cohort: StayCohort, labels: Labels, plan: AgentPlan) -> None:
    asked = tuple(x.in_each for x in plan.criteria if x.in_each)
    stay_scope.check_population(cohort, labels, plan.for_stays)
    stay_scope.subgroups(cohort, plan.for_stays.model_copy(update={"subgroups": asked}))
    for criterion in () if cohort.care else plan.criteria:
        if set(criterion.metric.split(".")) & set(_OF_TREATMENT):
            raise InputError(
                f"The plan asks for {criterion.metric}, but cohort {cohort.name} has no treatments "
                "and outcomes, so only the task easy can be graded. Remove that criterion, or "
                "import an export with fluids, vasopressors and outcomes."
            )


def scope_of(cohort: StayCohort, labels: Labels, plan: AgentPlan) -> AgentAnalysisSet:
    stays = stay_scope.analysis_set(cohort, labels, plan.for_stays)
    assert stays, "check_scope comes first"
    truth, values = stays.truth, {x: cohort.stays.values[x][stays.rows] for x in VARIABLES}
    care = cohort.care and Care(cohort.care.given[stays.rows], cohort.care.died[stays.stays])
    pairs, needs = pair(truth), needs_of(truth.timeline, values, care.given) if care else None
    return AgentAnalysisSet(
        stays,
        values,
        care,
        GradingContext(truth, pairs, graders(truth, pairs, values, needs), needs),
    )
