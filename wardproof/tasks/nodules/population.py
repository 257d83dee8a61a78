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
from wardproof.tasks.nodules.metrics.match_review import ambiguous_matches
from wardproof.tasks.nodules.metrics.matching import Matching, match, match_above
from wardproof.tasks.nodules.metrics.scorecard import (
    SIZE_BANDS,
    NoduleReference,
    attribute_of,
    size_bands,
)
from wardproof.tasks.nodules.schemas.evaluation import (
    FEW_PATIENTS,
    RocCases,
    ScanCohortSummary,
    ScanCounts,
    ScanIntake,
)
from wardproof.tasks.nodules.schemas.plan import NodulePlan


@dataclass(frozen=True)
class ScanAnalysisSet:
    """The part of a cohort that is scored, and its reference standard.

    `scans` are the indices of the cohort's scans that count, and `nodules` those of the label set's
    findings that count.
    """

    cohort: ScanCohort
    scans: Ints
    nodules: Ints
    reference: NoduleReference


@dataclass(frozen=True)
class MatchedMarks:
    """One run's marks on the scans that count, matched to their nodules.

    `numbers` are the marks' indices in the run, and `failed` says which scans have no valid answer.
    If any score is missing, `scored` is false and scores are reduced to above or below the
    threshold.
    """

    reference: NoduleReference
    marks: Detections
    numbers: Ints
    threshold: float
    scored: bool
    failed: Bools

    @classmethod
    def of(cls, population: ScanAnalysisSet, run: Run[Detections]) -> "MatchedMarks":
        """Take a run's marks on the population's scans, and renumber their scans to fit."""
        numbers = np.flatnonzero(np.isin(run.outputs.scans, population.scans))
        marks = run.outputs.take(numbers)
        marks = replace(marks, scans=np.searchsorted(population.scans, marks.scans))
        threshold = run.record.vendor.manifest.threshold
        scored = not np.isnan(marks.scores).any()
        if not scored:
            scores = np.where(marks.scores < threshold, threshold - 1, threshold)
            marks = replace(marks, scores=scores)
        failed = run.causes[population.scans] != ""
        return cls(population.reference, marks, numbers, threshold, scored, failed)

    @cached_property
    def at_any_score(self) -> Matching:
        """The matching of all marks, whatever their scores."""
        reference = self.reference
        return match(reference.rule, reference.nodules, self.marks, reference.ignored)

    @cached_property
    def above_threshold(self) -> Matching:
        """The matching of the marks that score at or above the vendor's threshold."""
        reference = self.reference
        return match_above(
            self.threshold, reference.rule, reference.nodules, self.marks, reference.ignored
        )

    @cached_property
    def ambiguous(self) -> dict[int, AmbiguousMatch]:
        """The marks whose match a radiologist should review, each with the reason."""
        reference = self.reference
        return ambiguous_matches(
            reference.rule, reference.nodules, self.marks, self.above_threshold
        )


def check_population(cohort: ScanCohort, labels: ScanLabels, plan: NodulePlan) -> None:
    """Raise InputError if the plan names a subgroup that the cohort and its labels lack."""
    known = [SIZE, *labels.attributes, *SCAN_GROUPS]
    for name in _requested_attributes(plan):
        if name not in known:
            raise InputError(
                f"The plan names the subgroup {name}, which cohort {cohort.name} and its labels "
                f"lack. Use one of: {', '.join(known)}."
            )


def select_population(cohort: ScanCohort, labels: ScanLabels, plan: NodulePlan) -> ScanAnalysisSet:
    """Select the scans that the labels do not exclude, and sort their findings by the plan."""
    scans = np.flatnonzero(labels.excluded == "")
    nodule_rows = np.flatnonzero(labels.kinds == NODULE)
    findings = replace(labels.findings, scans=np.searchsorted(scans, labels.findings.scans))
    nodules = findings.take(nodule_rows)
    ignored = np.isin(labels.kinds, plan.ignored)
    protocols = [_protocol(cohort.scans.grids[scan].acquisition) for scan in scans.tolist()]
    answers = {question: values[nodule_rows] for question, values in labels.attributes.items()}
    reference = NoduleReference(
        plan.rule,
        cohort.scans.patient_ids[scans],
        nodules,
        findings.take(ignored),
        findings.take(~ignored & (labels.kinds != NODULE)),
        dict(zip(SCAN_GROUPS, np.array(protocols).T, strict=True)),
        {SIZE: size_bands(nodules.diameters)} | answers,
    )
    return ScanAnalysisSet(cohort, scans, nodule_rows, reference)


def list_groups(
    reference: NoduleReference, form: MarkForm, plan: NodulePlan, false_marks: Sequence[Detections]
) -> list[Group]:
    """Return each group that has a scan, a nodule or a false mark, in the form's order.

    A plan that lists subgroups gets those and its criteria's. Any other gets every attribute that
    has a value.
    """
    options: dict[str, Iterable[str]] = {SIZE: SIZE_BANDS}
    options |= {question.name: question.options for question in form.questions}
    requested = _requested_attributes(plan)
    groups = []
    for attribute, values in {**reference.nodule_attributes, **reference.scan_attributes}.items():
        present = set(values.tolist())
        if attribute not in requested and (plan.subgroups is not None or present <= {NOT_GIVEN}):
            continue
        if attribute in options:
            for marks in false_marks:
                present.update(attribute_of(marks, attribute).tolist())
        first = list(options.get(attribute, ()))
        last = [NO_MAJORITY, NOT_GIVEN]
        order = [*first, *sorted(present - {*first, *last}), *last]
        groups += [(attribute, value) for value in order if value in present]
    return groups


def summarise(population: ScanAnalysisSet, groups: Iterable[Group]) -> ScanCohortSummary:
    """Count the scans, patients and nodules, in all and in each group."""
    reference = population.reference
    cohort = population.cohort
    nodules = reference.nodules
    all_scans = np.arange(len(population.scans))
    by_group: dict[str, dict[str, ScanCounts]] = {}
    for attribute, value in groups:
        if attribute in reference.scan_attributes:
            members = reference.scan_attributes[attribute] == value
            group_nodules = nodules.take(members[nodules.scans])
            group_scans = all_scans[members]
        else:
            group_nodules = nodules.take(reference.nodule_attributes[attribute] == value)
            group_scans = np.unique(group_nodules.scans)
        counts = _counts(reference, group_scans, group_nodules)
        by_group.setdefault(attribute, {})[value] = ScanCounts(**counts)
    counts = _counts(reference, all_scans, nodules)
    patients, with_nodules = counts["cell_patients"]
    counts["cell_patients"].append(patients - with_nodules)
    return ScanCohortSummary(
        **counts,
        every_scan_has_a_nodule=bool(np.isin(all_scans, nodules.scans).all()),
        few_patients=with_nodules < FEW_PATIENTS,
        name=cohort.name,
        hash=cohort.hash,
        synthetic=cohort.synthetic,
        scans_with_nodules=len(np.unique(nodules.scans)),
        median_size_mm=float(np.median(nodules.diameters)) if len(nodules) else None,
        groups=by_group,
        compositions={name: _roc_cases(reference, name) for name in COMPOSITIONS},
        intake=_intake(cohort.record.details),
    )


def _requested_attributes(plan: NodulePlan) -> list[str]:
    """Return the attributes that the plan's subgroups and criteria name."""
    in_criteria = [criterion.in_each for criterion in plan.criteria if criterion.in_each]
    return [*(plan.subgroups or ()), *in_criteria]


def _intake(details: Mapping[str, Any]) -> ScanIntake:
    """Summarise how the scans were imported. Studies that were not drawn are left out."""
    excluded = dict(details["excluded"])
    excluded.pop(Reason.NOT_DRAWN, None)
    studies = details["studies_seen"]
    selection = details.get("selection")
    if selection:
        selection = Selection.model_validate(selection)
        studies = selection.flow.drawn.studies - (selection.without_images or 0)
    return ScanIntake(
        studies_seen=studies,
        series_excluded=excluded,
        scans=details["cases"],
        short_scans=details["short"],
        selection=selection,
    )


def _protocol(acquisition: Acquisition) -> list[str]:
    """Return a scan's value for each of `SCAN_GROUPS`."""
    thickness = f"{round(acquisition.thickness, 2):g} mm"
    contrast = "with contrast" if acquisition.contrast else "none recorded"
    return [acquisition.scanner, acquisition.kernel or "unknown", thickness, contrast]


def _counts(reference: NoduleReference, scans: Ints, nodules: Spheres) -> dict[str, Any]:
    """Return the fields of a `ScanCounts` for these scans and nodules."""
    patients = reference.count_patients(scans)
    cells = [patients, reference.count_patients(nodules.scans)]
    return {
        "scans": len(scans),
        "patients": patients,
        "nodules": len(nodules),
        "cell_patients": cells,
    }


def _roc_cases(reference: NoduleReference, composition: str) -> RocCases:
    """Count the positives and negatives of one composition's ROC curve."""
    scans = reference.nodules.scans
    compositions = reference.compositions
    positive = compositions == composition
    negative = negative_scans(scans, compositions, composition, len(reference.patient_ids))
    cells = [
        reference.count_patients(scans[positive]),
        reference.count_patients(np.flatnonzero(negative)),
    ]
    return RocCases(nodules=positive.sum(), negative_scans=negative.sum(), cell_patients=cells)
