"""The stays that an evaluation covers: what the labels keep, in which groups, and a summary."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wardproof.metrics import description
from wardproof.metrics.scorecard import Group
from wardproof.metrics.truth import Truth
from wardproof.pipeline.cohorts import Cohort
from wardproof.schemas.base import Bools, Ints
from wardproof.schemas.errors import InputError
from wardproof.schemas.evaluation import CohortSummary
from wardproof.schemas.labels import Labels
from wardproof.schemas.plan import Plan
from wardproof.schemas.stays import Answers
from wardproof.schemas.variables import LABS, VITALS


@dataclass(frozen=True)
class Scope:
    """The stays that the label set does not exclude."""

    cohort: Cohort
    stays: Ints
    rows: Ints | slice
    truth: Truth
    groups: dict[Group, Bools]

    def answers(self, whole: Answers) -> Answers:
        return Answers(whole.risk[self.rows], whole.alert[self.rows])


def subgroups(cohort: Cohort, plan: Plan) -> list[str]:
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


def scope_of(cohort: Cohort, labels: Labels, plan: Plan) -> Scope:
    timeline, stays = cohort.stays.timeline, np.flatnonzero(labels.excluded == "")
    if len(stays) == len(timeline):
        rows: Ints | slice = slice(None)
    else:
        rows, timeline = timeline.rows(stays), timeline.take(stays)
    attributes = {name: cohort.stays.attributes[name][stays] for name in subgroups(cohort, plan)}
    groups = {(name, str(x)): own == x for name, own in attributes.items() for x in np.unique(own)}
    return Scope(cohort, stays, rows, Truth(timeline, labels.take(stays), plan), groups)


def summarise(scope: Scope, labels: Labels) -> CohortSummary:
    cohort, truth, timeline = scope.cohort, scope.truth, scope.truth.timeline
    ages = np.fmax.reduceat(cohort.stays.values["Age"][scope.rows], timeline.starts)
    groups: dict[str, dict[str, Any]] = {}
    for (attribute, value), members in scope.groups.items():
        inside = {
            x: y
            for (x, y), other in scope.groups.items()
            if x != attribute and other[members].all()
        }
        counts = description.counts(truth, ages, members).model_copy(update={"inside": inside})
        groups.setdefault(attribute, {})[value] = counts
    sites, site = np.unique(cohort.stays.attributes["site"][scope.stays], return_inverse=True)
    hours = dict(zip(sites.tolist(), np.bincount(site, timeline.lengths).tolist(), strict=True))
    site_of_row = site[timeline.stay_of_row]
    return CohortSummary(
        **dict(description.counts(truth, ages, np.ones(len(timeline), bool))),
        name=cohort.name,
        hash=cohort.hash,
        synthetic=cohort.synthetic,
        sites=len(sites),
        flow=description.flow(truth, labels.excluded),
        groups=groups,
        variables={
            name: description.profile(cohort.stays.values[name][scope.rows], site_of_row, hours)
            for name in (*VITALS, *LABS)
        },
    )
