"""Every figure of one detector under one matching, for the cohort and for each group."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wardproof.metrics.assembly import assemble
from wardproof.metrics.bootstrap import WHOLE, Group, GroupSamples, Statistic
from wardproof.metrics.weighted_sums import Weights
from wardproof.schemas.base import Floats, Ints, Texts
from wardproof.schemas.ct.annotations import COMPOSITION, LOBE, SIZE
from wardproof.schemas.ct.findings import Detections, MatchingRule, Spheres
from wardproof.schemas.ct.labels import NO_MAJORITY, NOT_GIVEN
from wardproof.tasks.nodules.metrics.by_composition import CompositionRoc, Descriptions
from wardproof.tasks.nodules.metrics.detection import Counts, Froc
from wardproof.tasks.nodules.metrics.matching import Matching, MatchOutcome, match

_SIZE_EDGES = (6, 8, 15)  # those of Lung-RADS for solid nodules
SIZE_BANDS = ("under 6 mm", "6 to under 8 mm", "8 to under 15 mm", "15 mm or more")
_OF_MARKS: dict[str, Callable[[Detections], Texts]] = {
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
class NoduleTruth:
    """The scans that count. `ignored` and `others` are set aside, and only the first are neutral.

    `of_scans` and `of_nodules` hold their attributes.
    """

    rule: MatchingRule
    patient_ids: Texts
    nodules: Spheres
    ignored: Spheres
    others: Spheres
    of_scans: Mapping[str, Texts]
    of_nodules: Mapping[str, Texts]

    @property
    def compositions(self) -> Texts:
        return self.of_nodules.get(COMPOSITION, np.full(len(self.nodules), NOT_GIVEN))

    def patients(self, scans: Ints) -> int:
        return len(np.unique(self.patient_ids[scans]))


def size_bands(diameters: Floats) -> Texts:
    bands = np.array(SIZE_BANDS)[np.digitize(diameters.round(1), _SIZE_EDGES)]
    return np.where(diameters > 0, bands, NOT_GIVEN)


def attribute_of(marks: Detections, attribute: str) -> Texts:
    """Return the group of nodules that a vendor's own word puts each mark in."""
    words = _OF_MARKS[attribute](marks) if attribute in _OF_MARKS else np.full(len(marks), "")
    return np.where(words == "", NOT_GIVEN, words)


class NoduleCard:
    """`above` matches the marks at or above the threshold, and `every` all of them."""

    def __init__(
        self,
        truth: NoduleTruth,
        marks: Detections,
        above: Matching,
        every: Matching,
        groups: Sequence[Group],
        *,
        scored: bool,
    ) -> None:
        self._truth, self._marks, self._above = truth, marks, above
        nodules, patients = truth.nodules, truth.patient_ids
        self._counts = {x: self._counts_in(x) for x in (WHOLE, *groups)}
        self._froc = Froc(every, nodules, marks, patients, scored=scored)
        self._roc = CompositionRoc(every, nodules, truth.compositions, marks, patients)
        self._said = Descriptions(above, nodules, truth.compositions, marks, patients)

    @property
    def statistics(self) -> dict[Group, Statistic]:
        parts: list[Statistic] = [self._counts[WHOLE], self._froc, self._roc, self._said]

        def whole(weights: Weights) -> dict[str, Floats]:
            return {name: x for part in parts for name, x in part(weights).items()}

        return {**self._counts, WHOLE: whole}

    def figures(self, draws: GroupSamples) -> dict[str, Any]:
        truth, ones = self._truth, Weights(np.ones((len(self._truth.patient_ids), 1)))
        groups: dict[str, dict[str, Any]] = {}
        for group in (x for x in self._counts if x != WHOLE):
            groups.setdefault(group[0], {})[group[1]] = assemble(draws[group], self._facts(group))
        fates = np.bincount(self._above.fates, minlength=len(MatchOutcome))
        false, none = self._marks.take(self._above.false), truth.nodules.take(np.zeros(0, np.int64))
        on_others = match(truth.rule, none, false, truth.others).fates == MatchOutcome.ON_EXCLUDED
        facts = self._facts(WHOLE) | self._froc.facts() | self._said.facts()
        return assemble(draws[WHOLE], facts) | {
            "froc_curve": self._froc.curve(ones),
            "roc_curves": self._roc.curves(ones),
            "not_counted": {name: int(fates[x]) for name, x in _NOT_COUNTED.items() if fates[x]},
            "false_on_set_aside": int(on_others.sum()),
            "groups": groups,
        }

    def _facts(self, group: Group) -> dict[str, Any]:
        counts = self._counts[group]
        return counts.facts() | {"cell_patients": list(map(self._truth.patients, counts.cells))}

    def _counts_in(self, group: Group) -> Counts:
        (attribute, value), truth, marks = group, self._truth, self._marks
        found, false, complete = self._above.found, self._above.false, True
        scans = np.ones(len(truth.patient_ids), bool)
        if attribute in truth.of_scans:
            scans = truth.of_scans[attribute] == value
        own, theirs = scans[truth.nodules.scans], scans[marks.scans]
        if attribute in truth.of_nodules:
            words = attribute_of(marks, attribute)
            own, theirs = truth.of_nodules[attribute] == value, words == value
            placed = attribute in _OF_MARKS and NOT_GIVEN not in words[false]
            complete = placed and value not in (NOT_GIVEN, NO_MAJORITY)
        cells = truth.nodules.scans[own & found], marks.scans[theirs & false]
        return Counts(
            (*cells, truth.nodules.scans[own & ~found]), scans, truth.patient_ids, complete=complete
        )
