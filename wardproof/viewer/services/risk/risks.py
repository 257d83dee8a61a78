"""The hourly risks behind a sepsis report, and what another threshold would make of them."""

from functools import cached_property, lru_cache
from math import isnan

from wardproof.catalog.cohorts import Cohort
from wardproof.catalog.labels import load_labels
from wardproof.metrics.weighted_sums import Weights
from wardproof.pipeline.report import Kept
from wardproof.schemas.errors import InputError
from wardproof.schemas.evaluation import Evaluation
from wardproof.tasks.risk.metrics.alerts import AlertStatistic
from wardproof.tasks.risk.models import Entrant, entrants_of
from wardproof.tasks.risk.population import Scope, scope_of
from wardproof.viewer.services.auth import Visit
from wardproof.viewer.services.results import kept


class Risks:
    def __init__(self, report: Kept) -> None:
        cohort, evaluation = report.cohort, report.evaluation
        if not (isinstance(cohort, Cohort) and isinstance(evaluation, Evaluation)):
            raise InputError("This report has no stays. Choose another.")
        self.kept, self.cohort, self.evaluation = report, cohort, evaluation

    @cached_property
    def entrants(self) -> dict[str, Entrant]:
        """The vendors whose figures the report shows, in order of rank."""
        own, ranks = entrants_of(self.cohort, self.kept.runs), self.evaluation.vendors
        valid = sorted((x for x in own if own[x].rankable), key=lambda x: ranks[x].rank or len(own))
        return {name: own[name] for name in valid}

    @cached_property
    def scope(self) -> Scope:
        labels, _ = load_labels(self.kept.session, self.cohort.name, self.evaluation.labels.name)
        scope = scope_of(self.cohort, labels, self.evaluation.plan)
        assert scope
        return scope

    def entrant(self, name: str) -> Entrant:
        if name not in self.entrants:
            raise InputError("This report shows no such vendor. Choose one from its list.")
        return self.entrants[name]


_risks = lru_cache(maxsize=3)(Risks)


def risks_of(visit: Visit, name: str) -> Risks:
    return _risks(kept(visit, name))


def at_threshold(visit: Visit, name: str, vendor: str, threshold: float) -> dict[str, float | None]:
    """Return a vendor's figures if it alerted at or above a threshold. Nothing is resampled."""
    report = risks_of(visit, name)
    truth, risk = report.scope.truth, report.entrant(vendor).answers.risk[report.scope.rows]
    figures = AlertStatistic(truth, risk >= threshold)(Weights(truth.weights[:, None]))
    return {metric: None if isnan(x[0]) else float(x[0]) for metric, x in figures.items()}
