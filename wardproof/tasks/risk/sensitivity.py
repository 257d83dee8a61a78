"""What only a raw export can show: other definitions of sepsis, and the time before treatment."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from wardproof.annotation.consensus import NOT_ASKED
from wardproof.annotation.sepsis import labelling
from wardproof.annotation.sepsis.definitions import DEFINITIONS
from wardproof.catalog.ehr_cohorts import StayCohort
from wardproof.metrics.assembly import assemble
from wardproof.metrics.comparison import ranks
from wardproof.schemas.ehr.events import Events
from wardproof.schemas.ehr.labels import RULES_VERSION, SCORED_AFTER_ONSET, Labels
from wardproof.schemas.ehr.stays import Predictions
from wardproof.tasks.risk.metrics.before_treatment import FlaggedStatistic
from wardproof.tasks.risk.metrics.headline import SepsisStatistic
from wardproof.tasks.risk.population import AnalysisSet, analysis_set
from wardproof.tasks.risk.schemas.evaluation import (
    BeforeAction,
    EarlyMetrics,
    RankedMetrics,
    UnderDefinition,
)
from wardproof.tasks.risk.schemas.plan import RiskPlan


def by_definition(
    cohort: StayCohort,
    events: Events,
    reference: Labels,
    reference_name: str | None,
    answers: Mapping[str, Predictions],
    ranked: Sequence[str],
    plan: RiskPlan,
) -> dict[str, UnderDefinition]:
    """Each definition is applied afresh, so no one can choose which of them a report shows.

    `reference_name` is the definition that the reference was derived by, if any.
    """
    found = {}
    for name, definition in DEFINITIONS.items():
        about: dict[str, Any] = {"summary": definition.summary, "rules_version": RULES_VERSION}
        if lacking := labelling.cannot_apply(events, definition):
            found[name] = UnderDefinition(**about, cannot_apply=lacking, cell_patients=[])
            continue
        derived = labelling.derive(events, definition)
        labels = labelling.ended_at_death(derived.labels, events, cohort.stays.timeline)
        about |= {"funnel": derived.funnel, "doubts": derived.doubts}
        if not (scope := analysis_set(cohort, labels, plan)):
            reason = "it excludes every stay"
            found[name] = UnderDefinition(**about, cannot_apply=reason, cell_patients=[])
            continue
        figures = _figures(scope, answers, flagged=False)
        order = ranks({x: figures[x]["utility"].value for x in ranked})
        septic = scope.truth.septic
        both = septic & (reference.septic & (reference.excluded == ""))[scope.stays]
        found[name] = UnderDefinition(
            **about,
            same_as_reference=not labels.differing(reference) if name == reference_name else None,
            stays=len(septic),
            septic_stays=int(septic.sum()),
            septic_in_both=int(both.sum()) if NOT_ASKED not in reference.excluded else None,
            models={x: RankedMetrics(**own, rank=order.get(x)) for x, own in figures.items()},
            cell_patients=scope.truth.cell_patients(septic, ~septic),
        )
    return found


def before_action(
    cohort: StayCohort,
    events: Events,
    labels: Labels,
    answers: Mapping[str, Predictions],
    plan: RiskPlan,
) -> BeforeAction | None:
    """A scored hour counts if it ended before the first antimicrobial or culture."""
    acted = labelling.first_action(events)
    if np.isinf(acted).all():
        return None
    last = np.fmin(np.ceil(acted) - 1, labels.onset_hours + SCORED_AFTER_ONSET)
    scope = analysis_set(cohort, labels, plan, last)
    too_late = labels.septic & (labels.excluded == "") & (last < 1)
    cells = [cohort.stays.timeline.count_patients(too_late)]
    septic = scope.truth.septic if scope else np.zeros(0, bool)
    figures = _figures(scope, answers, flagged=True) if scope else {}
    return BeforeAction(
        stays=len(septic),
        septic_stays=int(septic.sum()),
        septic_stays_left_out=int(too_late.sum()),
        hours=int(scope.truth.scored.sum()) if scope else 0,
        models={name: EarlyMetrics(**own) for name, own in figures.items()},
        cell_patients=cells + (scope.truth.cell_patients(septic, ~septic) if scope else []),
    )


def _figures(
    scope: AnalysisSet, answers: Mapping[str, Predictions], *, flagged: bool
) -> dict[str, dict[str, Any]]:
    def build(on: AnalysisSet) -> dict[tuple[str, str], SepsisStatistic | FlaggedStatistic]:
        statistics: dict[tuple[str, str], SepsisStatistic | FlaggedStatistic] = {}
        for name, whole in answers.items():
            own = on.answers(whole)
            statistics[name, "headline"] = SepsisStatistic.of(on.truth, own)
            if flagged:
                statistics[name, "flagged"] = FlaggedStatistic(on.truth, own.alert)
        return statistics

    statistics = build(scope)
    facts: dict[str, dict[str, Any]] = {name: {} for name in answers}
    for (name, _), statistic in statistics.items():
        facts[name] |= statistic.facts()
    draws = scope.resample(statistics, build)
    return {
        name: assemble(draws[name, "headline"] | draws.get((name, "flagged"), {}), facts[name])
        for name in answers
    }
