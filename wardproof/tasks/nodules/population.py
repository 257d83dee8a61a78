"""The scans and nodules that a report rests on, their groups, and each vendor's marks on them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from wardproof.catalog.ct_cohorts import ScanCohort
from wardproof.cohort.ct.reasons import Reason
from wardproof.metrics.bootstrap import Group
from wardproof.schemas.base import Bools, Ints
from wardproof.schemas.ct.annotations import SCAN_GROUPS, SIZE, MarkForm
from wardproof.schemas.ct.findings import COMPOSITIONS, AmbiguousMatch, Detections, Spheres
from wardproof.schemas.ct.labels import NO_MAJORITY, NODULE, NOT_GIVEN, ScanLabels
from wardproof.schemas.ct.selection import Selection
from wardproof.schemas.ct.series import Acquisition
from wardproof.schemas.errors import InputError
from wardproof.schemas.runs import Run
from wardproof.tasks.nodules.metrics.by_composition import negative_scans
from wardproof.tasks.nodules.metrics.match_review import doubts
from wardproof.tasks.nodules.metrics.matching import Matching, match, match_above
from wardproof.tasks.nodules.metrics.scorecard import (
    SIZE_BANDS,
    NoduleTruth,
    attribute_of,
    size_bands,
)
from wardproof.tasks.nodules.schemas.evaluation import (
    FEW_PATIENTS,
    Negatives,
    ScanCohortSummary,
    ScanCounts,
    ScanIntake,
)
from wardproof.tasks.nodules.schemas.plan import NodulePlan


@dataclass(frozen=True)
class ScanAnalysisSet:
    """`scans` are the cohort's that count, and `nodules` the label set's findings that do."""

    cohort: ScanCohort
    scans: Ints
    nodules: Ints
    truth: NoduleTruth


@dataclass(frozen=True)
class MatchedMarks:
    """One run's marks on a scope. `numbers` are their places in the run.

    If any mark has no score, all of those that reach the threshold have the same one.
    """

    truth: NoduleTruth
    marks: Detections
    numbers: Ints
    threshold: float
    scored: bool
    failed: Bools

    @classmethod
    def of(cls, scope: ScanAnalysisSet, run: Run[Detections]) -> "MatchedMarks":
        numbers = np.flatnonzero(np.isin(run.answers.scans, scope.scans))
        marks, threshold = run.answers.take(numbers), run.record.vendor.manifest.threshold
        marks = replace(marks, scans=np.searchsorted(scope.scans, marks.scans))
        if not (scored := not np.isnan(marks.scores).any()):
            scores = np.where(marks.scores < threshold, threshold - 1, threshold)
            marks = replace(marks, scores=scores)
        return cls(scope.truth, marks, numbers, threshold, scored, run.causes[scope.scans] != "")

    @cached_property
    def every(self) -> Matching:
        return match(self.truth.rule, self.truth.nodules, self.marks, self.truth.ignored)

    @cached_property
    def above(self) -> Matching:
        truth = self.truth
        return match_above(self.threshold, truth.rule, truth.nodules, self.marks, truth.ignored)

    @cached_property
    def doubts(self) -> dict[int, AmbiguousMatch]:
        return doubts(self.truth.rule, self.truth.nodules, self.marks, self.above)


def check_population(cohort: ScanCohort, labels: ScanLabels, plan: NodulePlan) -> None:
    known = [SIZE, *labels.attributes, *SCAN_GROUPS]
    for name in (*(plan.subgroups or ()), *(x.in_each for x in plan.criteria if x.in_each)):
        if name not in known:
            raise InputError(
                f"The plan names the subgroup {name}, which cohort {cohort.name} and its labels "
                f"lack. Use one of: {', '.join(known)}."
            )


def scope_of(cohort: ScanCohort, labels: ScanLabels, plan: NodulePlan) -> ScanAnalysisSet:
    scans, nodules = np.flatnonzero(labels.excluded == ""), np.flatnonzero(labels.kinds == NODULE)
    findings = replace(labels.findings, scans=np.searchsorted(scans, labels.findings.scans))
    ignored, own = np.isin(labels.kinds, plan.ignored), findings.take(nodules)
    protocols = np.array([_protocol(cohort.scans.grids[n].acquisition) for n in scans.tolist()]).T
    truth = NoduleTruth(
        plan.rule,
        cohort.scans.patient_ids[scans],
        own,
        findings.take(ignored),
        findings.take(~ignored & (labels.kinds != NODULE)),
        dict(zip(SCAN_GROUPS, protocols, strict=True)),
        {SIZE: size_bands(own.diameters)} | {x: y[nodules] for x, y in labels.attributes.items()},
    )
    return ScanAnalysisSet(cohort, scans, nodules, truth)


def groups_of(
    truth: NoduleTruth, form: MarkForm, plan: NodulePlan, false: Sequence[Detections]
) -> list[Group]:
    """Return each group that has a scan, a nodule or a `false` mark, in the form's order."""
    listed: dict[str, Iterable[str]] = {SIZE: SIZE_BANDS} | {
        x.name: x.options for x in form.questions
    }
    asked, groups = {*(plan.subgroups or ()), *(x.in_each for x in plan.criteria)}, []
    for name, own in {**truth.of_nodules, **truth.of_scans}.items():
        present = set(own.tolist())
        if name not in asked and (plan.subgroups is not None or present <= {NOT_GIVEN}):
            continue
        if name in listed:
            present.update(word for x in false for word in attribute_of(x, name).tolist())
        first, last = list(listed.get(name, ())), [NO_MAJORITY, NOT_GIVEN]
        order = [*first, *sorted(present - {*first, *last}), *last]
        groups += [(name, value) for value in order if value in present]
    return groups


def summarise(scope: ScanAnalysisSet, groups: Iterable[Group]) -> ScanCohortSummary:
    truth, cohort = scope.truth, scope.cohort
    every, nodules = np.arange(len(scope.scans)), truth.nodules
    by_group: dict[str, dict[str, ScanCounts]] = {}
    for name, value in groups:
        if name in truth.of_scans:
            members = truth.of_scans[name] == value
            counts = _counts(truth, every[members], nodules.take(members[nodules.scans]))
        else:
            own = nodules.take(truth.of_nodules[name] == value)
            counts = _counts(truth, np.unique(own.scans), own)
        by_group.setdefault(name, {})[value] = ScanCounts(**counts)
    counts = _counts(truth, every, nodules)
    patients, with_nodules = counts["cell_patients"]
    counts["cell_patients"].append(patients - with_nodules)
    return ScanCohortSummary(
        **counts,
        every_scan_has_a_nodule=bool(np.isin(every, nodules.scans).all()),
        few_patients=with_nodules < FEW_PATIENTS,
        name=cohort.name,
        hash=cohort.hash,
        synthetic=cohort.synthetic,
        scans_with_nodules=len(np.unique(nodules.scans)),
        median_size_mm=float(np.median(nodules.diameters)) if len(nodules) else None,
        groups=by_group,
        compositions={x: _negatives(truth, x) for x in COMPOSITIONS},
        intake=_intake(cohort.record.details),
    )


def _intake(details: Mapping[str, Any]) -> ScanIntake:
    """Images of studies that were not drawn are no part of the flow."""
    excluded, studies = dict(details["excluded"]), details["studies_seen"]
    excluded.pop(Reason.NOT_DRAWN, None)
    if selection := details.get("selection"):
        selection = Selection.model_validate(selection)
        studies = selection.flow.drawn.studies - (selection.without_images or 0)
    return ScanIntake(
        studies_seen=studies,
        series_excluded=excluded,
        scans=details["cases"],
        short_scans=details["short"],
        selection=selection,
    )


def _protocol(own: Acquisition) -> list[str]:
    contrast = "with contrast" if own.contrast else "none recorded"
    return [own.scanner, own.kernel or "unknown", f"{round(own.thickness, 2):g} mm", contrast]


def _counts(truth: NoduleTruth, scans: Ints, nodules: Spheres) -> dict[str, Any]:
    patients = truth.patients(scans)
    cells = [patients, truth.patients(nodules.scans)]
    return {
        "scans": len(scans),
        "patients": patients,
        "nodules": len(nodules),
        "cell_patients": cells,
    }


def _negatives(truth: NoduleTruth, composition: str) -> Negatives:
    scans, own = truth.nodules.scans, truth.compositions == composition
    clear = negative_scans(scans, truth.compositions, composition, len(truth.patient_ids))
    cells = [truth.patients(scans[own]), truth.patients(np.flatnonzero(clear))]
    return Negatives(nodules=own.sum(), negative_scans=clear.sum(), cell_patients=cells)
