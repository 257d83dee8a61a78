"""The hourly risks behind a sepsis report, and what another threshold would make of them."""

from functools import cached_property, lru_cache
from math import isnan

from wardproof.catalog.ehr_cohorts import StayCohort
from wardproof.metrics.weighted_sums import Weights
from wardproof.pipeline.report import StoredReport
from wardproof.schemas.errors import InputError
from wardproof.tasks.risk.labels import load_labels
from wardproof.tasks.risk.metrics.alerts import AlertStatistic
from wardproof.tasks.risk.models import ScoredModel, scored_models
from wardproof.tasks.risk.population import AnalysisSet, analysis_set
from wardproof.tasks.risk.schemas.evaluation import RiskEvaluation
from wardproof.viewer.services.auth import UserContext
from wardproof.viewer.services.results import load_report


class Risks:
    def __init__(self, report: StoredReport) -> None:
        cohort, evaluation = report.cohort, report.evaluation
        if not (isinstance(cohort, StayCohort) and isinstance(evaluation, RiskEvaluation)):
            raise InputError("This report has no stays. Choose another.")
        self.kept, self.cohort, self.evaluation = report, cohort, evaluation

    @cached_property
    def entrants(self) -> dict[str, ScoredModel]:
        """The vendors whose figures the report shows, in order of rank."""
        own, ranks = scored_models(self.cohort, self.kept.runs), self.evaluation.vendors
        valid = sorted((x for x in own if own[x].rankable), key=lambda x: ranks[x].rank or len(own))
        return {name: own[name] for name in valid}

    @cached_property
    def scope(self) -> AnalysisSet:
        labels, _ = load_labels(self.kept.session, self.cohort.name, self.evaluation.labels.name)
        scope = analysis_set(self.cohort, labels, self.evaluation.plan)
        assert scope
        return scope

    def entrant(self, name: str) -> ScoredModel:
        if name not in self.entrants:
            raise InputError("This report shows no such vendor. Choose one from its list.")
        return self.entrants[name]


_risks = lru_cache(maxsize=3)(Risks)


def risks_of(visit: UserContext, name: str) -> Risks:
    return _risks(load_report(visit, name))


def at_threshold(
    visit: UserContext, name: str, vendor: str, threshold: float
) -> dict[str, float | None]:
    """Return a vendor's figures if it alerted at or above a threshold. Nothing is resampled."""
    report = risks_of(visit, name)
    truth, risk = report.scope.truth, report.entrant(vendor).answers.risk[report.scope.rows]
    figures = AlertStatistic(truth, risk >= threshold)(Weights(truth.weights[:, None]))
    return {metric: None if isnan(x[0]) else float(x[0]) for metric, x in figures.items()}
