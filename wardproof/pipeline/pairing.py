"""Score two runs on the same cases and the same resamples, for the figures that `compare` shows."""

from collections.abc import Mapping
from typing import Any

from wardproof.environment.figures import AgentStatistic, graded
from wardproof.metrics.detection import FEW
from wardproof.metrics.nodule_card import NoduleCard
from wardproof.metrics.resampling import Draws, Statistic, resample
from wardproof.metrics.scorecard import WHOLE
from wardproof.metrics.sepsis import SepsisStatistic
from wardproof.pipeline import agent_scope, scan_scope, scope
from wardproof.pipeline.cohorts import Cohort
from wardproof.pipeline.scan_cohorts import ScanCohort
from wardproof.schemas.labels import Labels
from wardproof.schemas.plan import AgentPlan, NodulePlan, Plan
from wardproof.schemas.runs import Run
from wardproof.schemas.scan_labels import ScanLabels

Runs = Mapping[str, Run[Any]]
ByRun = dict[str, dict[str, Draws]]


def of_models(cohort: Cohort, labels: Labels, runs: Runs, plan: Plan) -> ByRun:
    def statistics(own: scope.Scope) -> dict[str, Statistic]:
        return {x: SepsisStatistic.of(own.truth, own.answers(y.answers)) for x, y in runs.items()}

    stays = scope.scope_of(cohort, labels, plan)
    assert stays, "it was scored before"
    return stays.resample(statistics(stays), statistics)


def of_agents(cohort: Cohort, labels: Labels, runs: Runs, plan: AgentPlan) -> ByRun:
    own = agent_scope.scope_of(cohort, labels, plan)
    actions = {x: y.answers.take(own.stays.rows) for x, y in runs.items()}
    scores = {x: graded(own.course, y) for x, y in actions.items()}
    return own.resample(scores, {x: AgentStatistic(own.course, y) for x, y in actions.items()})


def of_detectors(cohort: ScanCohort, labels: ScanLabels, runs: Runs, plan: NodulePlan) -> ByRun:
    own = scan_scope.scope_of(cohort, labels, plan)
    marked = {name: scan_scope.Marked.of(own, run) for name, run in runs.items()}
    cards = {
        name: NoduleCard(own.truth, x.marks, x.above, x.every, (), scored=x.scored)
        for name, x in marked.items()
    }
    whole = {name: card.statistics[WHOLE] for name, card in cards.items()}
    return resample(whole, own.truth.patient_ids, resamples=plan.resamples, seed=plan.seed, few=FEW)
