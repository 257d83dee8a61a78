"""Every metric of one detector under one matching, for the cohort and for each group."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wardproof.metrics.assembly import assemble
from wardproof.metrics.bootstrap import WHOLE_COHORT, Group, GroupSamples, Statistic
from wardproof.metrics.weighted_sums import Weights
from wardproof.schemas.base import Floats, Ints, Texts
from wardproof.schemas.ct.annotations import COMPOSITION, LOBE, SIZE
from wardproof.schemas.ct.findings import Detections, MatchingRule, Spheres
from wardproof.schemas.ct.labels import NO_MAJORITY, NOT_GIVEN
from wardproof.tasks.nodules.metrics.by_composition import CompositionRoc, SizeAndComposition
from wardproof.tasks.nodules.metrics.detection import DetectionCounts, Froc
from wardproof.tasks.nodules.metrics.matching import Matching, MatchOutcome, match

_SIZE_EDGES = (6, 8, 15)  # those of Lung-RADS for solid nodules
SIZE_BANDS = ("under 6 mm", "6 to under 8 mm", "8 to under 15 mm", "15 mm or more")
_MARK_ATTRIBUTES: dict[str, Callable[[Detections], Texts]] = {
    SIZE: lambda marks: size_bands(marks.diameters),
    COMPOSITION: lambda marks: marks.compositions,
    LOBE: lambda marks: marks.lobes,
}
_NOT_COUNTED = {
    "on_set_aside_findings": MatchOutcome.ON_EXCLUDED,
    "on_a_detected_nodule": MatchOutcome.DOUBLE_DETECTION,
    "over_the_mark_limit": MatchOutcome.OVER_LIMIT,
    "below_the_threshold": MatchOutcome.BELOW_THRESHOLD,
    "by_a_reviewer": MatchOutcome.SET_ASIDE,
}


@dataclass(frozen=True)
class NoduleReference:
    """The reference standard: the nodules on the scans that count, and the attributes of both.

    `patient_ids` has an entry for each scan. `ignored` and `others` are findings that were set
    aside: a mark on one of the first counts neither way, and a mark on one of the others is false.
    """

    rule: MatchingRule
    patient_ids: Texts
    nodules: Spheres
    ignored: Spheres
    others: Spheres
    scan_attributes: Mapping[str, Texts]
    nodule_attributes: Mapping[str, Texts]

    @property
    def compositions(self) -> Texts:
        """Each nodule's composition, which is NOT_GIVEN if the form did not ask."""
        return self.nodule_attributes.get(COMPOSITION, np.full(len(self.nodules), NOT_GIVEN))

    def count_patients(self, scans: Ints) -> int:
        """Return how many distinct patients these scans belong to."""
        return len(np.unique(self.patient_ids[scans]))


def size_bands(diameters: Floats) -> Texts:
    """Return the band of each diameter, rounded to 0.1 mm. A diameter of 0 is not given."""
    bands = np.array(SIZE_BANDS)[np.digitize(diameters.round(1), _SIZE_EDGES)]
    return np.where(diameters > 0, bands, NOT_GIVEN)


def attribute_of(marks: Detections, attribute: str) -> Texts:
    """Return the group of nodules that a vendor's own size or word puts each mark in."""
    if attribute in _MARK_ATTRIBUTES:
        values = _MARK_ATTRIBUTES[attribute](marks)
    else:
        values = np.full(len(marks), "")
    return np.where(values == "", NOT_GIVEN, values)


class DetectorScorecard:
    """Computes all of one detector's metrics.

    `above` is the matching of the marks at or above the threshold, and `every` that of all marks.
    """

    def __init__(
        self,
        reference: NoduleReference,
        marks: Detections,
        above: Matching,
        every: Matching,
        groups: Sequence[Group],
        *,
        scored: bool,
    ) -> None:
        self._reference = reference
        self._marks = marks
        self._above = above
        nodules = reference.nodules
        compositions = reference.compositions
        patient_ids = reference.patient_ids
        self._counts = {group: self._counts_in(group) for group in (WHOLE_COHORT, *groups)}
        self._froc = Froc(every, nodules, marks, patient_ids, scored=scored)
        self._roc = CompositionRoc(every, nodules, compositions, marks, patient_ids)
        self._sizes = SizeAndComposition(above, nodules, compositions, marks, patient_ids)

    @property
    def statistics(self) -> dict[Group, Statistic]:
        """What to resample: the counts of each group, and every metric of the whole cohort."""

        def whole(weights: Weights) -> dict[str, Floats]:
            return {
                **self._counts[WHOLE_COHORT](weights),
                **self._froc(weights),
                **self._roc(weights),
                **self._sizes(weights),
            }

        return {**self._counts, WHOLE_COHORT: whole}

    def metrics(self, samples: GroupSamples) -> dict[str, Any]:
        """Return the fields of a `Performance`, given the bootstrap samples of `statistics`."""
        groups: dict[str, dict[str, Any]] = {}
        for group in self._counts:
            if group != WHOLE_COHORT:
                attribute, value = group
                group_metrics = assemble(samples[group], self._facts(group))
                groups.setdefault(attribute, {})[value] = group_metrics
        outcome_counts = np.bincount(self._above.outcomes, minlength=len(MatchOutcome))
        not_counted = {
            reason: int(outcome_counts[outcome])
            for reason, outcome in _NOT_COUNTED.items()
            if outcome_counts[outcome]
        }
        unweighted = Weights(np.ones((len(self._reference.patient_ids), 1)))
        facts = self._facts(WHOLE_COHORT) | self._froc.facts() | self._sizes.facts()
        return assemble(samples[WHOLE_COHORT], facts) | {
            "froc_curve": self._froc.curve(unweighted),
            "roc_curves": self._roc.curves(unweighted),
            "not_counted": not_counted,
            "false_on_set_aside": self._count_false_on_set_aside(),
            "groups": groups,
        }

    def _count_false_on_set_aside(self) -> int:
        """Count the false marks that lie on a finding that was set aside."""
        reference = self._reference
        false_marks = self._marks.take(self._above.is_false)
        no_nodules = reference.nodules.take(np.zeros(0, np.int64))
        matching = match(reference.rule, no_nodules, false_marks, reference.others)
        return int(np.sum(matching.outcomes == MatchOutcome.ON_EXCLUDED))

    def _facts(self, group: Group) -> dict[str, Any]:
        """Return a group's three counts, and the number of patients behind each."""
        counts = self._counts[group]
        cell_patients = [self._reference.count_patients(scans) for scans in counts.cells]
        return counts.facts() | {"cell_patients": cell_patients}

    def _counts_in(self, group: Group) -> DetectionCounts:
        """Count the detected nodules, false marks and missed nodules of a group."""
        attribute, value = group
        reference = self._reference
        nodule_scans = reference.nodules.scans
        is_detected = self._above.is_detected
        is_false = self._above.is_false

        scans = np.ones(len(reference.patient_ids), bool)
        if attribute in reference.scan_attributes:
            scans = reference.scan_attributes[attribute] == value
        if attribute in reference.nodule_attributes:
            mark_values = attribute_of(self._marks, attribute)
            nodule_in_group = reference.nodule_attributes[attribute] == value
            mark_in_group = mark_values == value
            all_placed = attribute in _MARK_ATTRIBUTES and NOT_GIVEN not in mark_values[is_false]
            complete = all_placed and value not in (NOT_GIVEN, NO_MAJORITY)
        else:
            nodule_in_group = scans[nodule_scans]
            mark_in_group = scans[self._marks.scans]
            complete = True
        cells = (
            nodule_scans[nodule_in_group & is_detected],
            self._marks.scans[mark_in_group & is_false],
            nodule_scans[nodule_in_group & ~is_detected],
        )
        return DetectionCounts(cells, scans, reference.patient_ids, complete=complete)
