"""The stays that an evaluation covers: what the labels keep, in which groups, and a summary."""

from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wardproof.catalog.ehr_cohorts import StayCohort
from wardproof.metrics.bootstrap import (
    WHOLE,
    BootstrapSamples,
    Group,
    K,
    Statistic,
    combine_resamples,
    evaluate_weighted,
    resample,
)
from wardproof.metrics.weighted_intervals import weighted
from wardproof.metrics.weighted_sums import Weights
from wardproof.schemas.base import Bools, Floats, Ints
from wardproof.schemas.ehr.adjudication import FEWEST_FOR_INTERVAL
from wardproof.schemas.ehr.labels import Labels
from wardproof.schemas.ehr.stays import Predictions, Stays, spans
from wardproof.schemas.ehr.summary import CohortSummary
from wardproof.schemas.ehr.variables import LABS, VITALS
from wardproof.schemas.errors import InputError
from wardproof.tasks.risk.metrics import cohort_summary
from wardproof.tasks.risk.metrics.baselines import available
from wardproof.tasks.risk.metrics.reference import ReferenceStandard
from wardproof.tasks.risk.metrics.sampling import Design
from wardproof.tasks.risk.schemas.plan import RiskPlan

FEW_READ = "too few patients with one of the labels were read"


@dataclass(frozen=True)
class AnalysisSet:
    """The stays and hours that the label set does not exclude."""

    cohort: StayCohort
    stays: Ints
    rows: Ints | slice
    truth: ReferenceStandard
    groups: dict[Group, Bools]
    design: Design | None = None  # if they are a sample

    def answers(self, whole: Predictions) -> Predictions:
        return whole.take(self.rows)

    def resample(
        self,
        statistics: Mapping[K, Statistic],
        build: Callable[["AnalysisSet"], Mapping[K, Statistic]],
        group_of: Callable[[K], Group] = lambda _: WHOLE,
    ) -> dict[K, dict[str, BootstrapSamples]]:
        """`build` gives the same statistics for another scope, which a sample's intervals need.

        A Bayesian bootstrap never drops a patient, so it would be sure of a figure that rests on
        one. A sample's group with few patients of either label gets no interval.
        """
        truth, patients = self.truth, self.truth.timeline.patient_ids
        draws = {"resamples": truth.plan.resamples, "seed": truth.plan.seed}
        if not self.design:
            return resample(statistics, patients, None, **draws)
        weights = truth.weights[:, None]
        values, counted = (
            evaluate_weighted(statistics, [Weights(x)]) for x in (weights, weights**0)
        )
        doubled = build(self._with_opposites(self.design))
        drawn = evaluate_weighted(doubled, self.design.posterior(patients, **draws))
        found, heaviest = combine_resamples(values, drawn, counted), float(truth.weights.max())
        for key, own in found.items():
            members = self.groups.get(group_of(key), True)
            cells = truth.cell_patients(members & truth.septic, members & ~truth.septic)
            if min(cells) < FEWEST_FOR_INTERVAL:
                own = {name: replace(x, no_interval=FEW_READ) for name, x in own.items()}
            found[key] = weighted(own, values[key], heaviest)
        return found

    def _with_opposites(self, design: Design) -> "AnalysisSet":
        """Add each stay again with no weight, labelled against the rule."""
        truth, twice = self.truth, np.tile(np.arange(len(self.stays)), 2)
        other = design.opposite(truth.timeline, truth.labels, truth.plan.seed)
        labels = replace(
            truth.labels.take(twice),
            onset_hours=np.append(truth.labels.onset_hours, other.onset_hours),
            onset_known=np.append(truth.labels.onset_known, other.onset_known),
        )
        timeline, weights = truth.timeline.take(twice), np.append(truth.weights, 0 * truth.weights)
        return AnalysisSet(
            self.cohort,
            self.stays[twice],
            spans(self.cohort.stays.timeline.starts[self.stays[twice]], timeline.lengths),
            ReferenceStandard(timeline, labels, truth.plan, weights),
            {group: members[twice] for group, members in self.groups.items()},
        )


def subgroups(cohort: StayCohort, plan: RiskPlan) -> list[str]:
    """Return the attributes to break figures down by. Sites always are."""
    known = list(cohort.stays.attributes)
    asked = [*(known if plan.subgroups is None else plan.subgroups)]
    asked += [criterion.in_each for criterion in plan.criteria if criterion.in_each]
    if unknown := [name for name in asked if name not in known]:
        raise InputError(
            f"The plan names the subgroup {unknown[0]}, which cohort {cohort.name} does not have. "
            f"Use one of: {', '.join(known)}."
        )
    return list(dict.fromkeys(["site", *asked]))


def with_signs(cohort: StayCohort) -> Stays:
    """Return the stays as baselines see them."""
    if not cohort.imported:
        return cohort.stays
    values = ChainMap[str, Floats](cohort.imported.signs, cohort.stays.values)  # type: ignore[arg-type]
    return replace(cohort.stays, values=values)


def check_population(cohort: StayCohort, labels: Labels, plan: RiskPlan) -> None:
    """Raise an error if the labels and the plan leave nothing to report, or ask too much."""
    subgroups(cohort, plan)
    if (labels.excluded != "").all():
        raise InputError(
            f"The labels exclude every stay of cohort {cohort.name}; `wardproof labels export` "
            "says why. Use other labels, or a larger cohort."
        )
    asked = {criterion.over for criterion in plan.criteria if criterion.over}
    if asked and (absent := asked - available(with_signs(cohort)).keys()):
        raise InputError(
            f"The plan compares with {min(absent)}, whose inputs cohort {cohort.name} lacks. "
            "Use `over: sirs`, or import an export that has them."
        )


def analysis_set(
    cohort: StayCohort, labels: Labels, plan: RiskPlan, last_hours: Floats | float = np.inf
) -> AnalysisSet | None:
    """Leave out the hours after `last_hours` too. Return None if no hour is left."""
    whole = cohort.stays.timeline
    last = np.minimum(last_hours, labels.last_hour or np.inf)
    if labels.death_hours is not None:
        last = np.fmin(last, labels.death_hours)
    lengths = np.clip(last - whole.first_hours + 1, 0, whole.lengths).astype(np.int64)
    stays = np.flatnonzero((labels.excluded == "") & (lengths > 0))
    if not len(stays):
        return None
    timeline = whole
    rows: Ints | slice = slice(None)
    if lengths[stays].sum() < whole.n_rows:
        timeline = replace(whole.take(stays), lengths=lengths[stays])
        rows = spans(whole.starts[stays], timeline.lengths)
    attributes = {name: cohort.stays.attributes[name][stays] for name in subgroups(cohort, plan)}
    groups = {(name, str(x)): own == x for name, own in attributes.items() for x in np.unique(own)}
    design = None if labels.strata is None else Design.of(labels, stays)
    truth = ReferenceStandard(
        timeline, labels.take(stays), plan, design.weights if design else None
    )
    return AnalysisSet(cohort, stays, rows, truth, groups, design)


def sampling_frame(scope: AnalysisSet, labels: Labels) -> AnalysisSet:
    """Return all the stays that a sample was drawn from, for whatever needs no label."""
    if labels.strata is None:
        return scope
    outside = np.where(labels.strata < 0, labels.excluded, "")
    frame = analysis_set(
        scope.cohort, replace(labels, excluded=outside, strata=None), scope.truth.plan
    )
    assert frame
    return frame


def summarise(scope: AnalysisSet, frame: AnalysisSet, labels: Labels) -> CohortSummary:
    cohort, truth, timeline = scope.cohort, scope.truth, scope.truth.timeline
    ages = np.fmax.reduceat(cohort.stays.values["Age"][scope.rows], timeline.starts)
    groups: dict[str, dict[str, Any]] = {}
    for (attribute, value), members in scope.groups.items():
        inside = {
            x: y
            for (x, y), other in scope.groups.items()
            if x != attribute and other[members].all()
        }
        counts = cohort_summary.counts(truth, ages, members).model_copy(update={"inside": inside})
        groups.setdefault(attribute, {})[value] = counts
    sites, site = np.unique(cohort.stays.attributes["site"][frame.stays], return_inverse=True)
    lengths = frame.truth.timeline.lengths
    hours = dict(zip(sites.tolist(), np.bincount(site, lengths).tolist(), strict=True))
    site_of_row = np.repeat(site, lengths)
    intake = cohort.imported.intake if cohort.imported else None
    cut = cohort.stays.timeline.lengths[scope.stays] - timeline.lengths
    after_death = np.zeros_like(cut)
    if labels.death_hours is not None:
        beyond = (cohort.stays.timeline.last_hours - labels.death_hours)[scope.stays]
        after_death = np.nan_to_num(beyond).astype(np.int64)
    return CohortSummary(
        **dict(cohort_summary.counts(truth, ages, np.ones(len(timeline), bool))),
        name=cohort.name,
        hash=cohort.hash,
        synthetic=cohort.synthetic,
        sites=len(groups["site"]),
        flow=cohort_summary.flow(truth, labels.excluded, cut - after_death, after_death),
        intake=intake,
        groups=groups,
        variables={
            name: cohort_summary.profile(cohort.stays.values[name][frame.rows], site_of_row, hours)
            for name in (*VITALS, *LABS, *(intake.added_variables if intake else ()))
        },
    )
