"""Pair each septic stay's last hours with the same ICU hours of a never-septic stay."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from wardproof.schemas.base import Ints, Texts
from wardproof.schemas.ehr.labels import SCORED_AFTER_ONSET
from wardproof.schemas.ehr.stays import Timeline, spans
from wardproof.tasks.risk.metrics.reference import ReferenceStandard

LONGEST = 24


@dataclass(frozen=True)
class Pairs:
    """`stays` has a row of the septic stays, and one of their never-septic pairs.

    A pair's episode is `lengths` hours from ICU hour `starts`. `unpaired` septic stays have no
    hour that an alert would gain from, or none that a never-septic stay was in the ICU for.
    """

    timeline: Timeline
    stays: Ints
    starts: Ints
    lengths: Ints
    unpaired: int

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def rows(self) -> Ints:
        """The timeline's rows of every graded hour, with a row for each side."""
        own = self.timeline
        firsts = own.starts[self.stays] + self.starts - own.first_hours[self.stays]
        return np.stack([spans(side, self.lengths) for side in firsts])

    @cached_property
    def pair_of_row(self) -> Ints:
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def clusters(self) -> Texts:
        """What a stay is resampled with: its patient's other stays, and any paired with them."""
        patient = self.timeline.patient_of_stay
        shape = (int(patient.max()) + 1,) * 2
        links = sparse.coo_array((np.ones(len(self)), tuple(patient[self.stays])), shape)
        return np.asarray(connected_components(links, directed=False)[1][patient].astype(str))


def pair(truth: ReferenceStandard) -> Pairs:
    """A septic episode ends where scoring does. The choice is seeded, and ignores every value.

    Its pair is another patient's, who was in the ICU for all those hours. Of those, it is one whose
    record began nearest in time, so that counting steps tells them apart no more than the hour
    does; then one that has been used least. The latest episodes, with fewest to choose from, go
    first. In a weighted sample the chance is by weight instead.
    """
    timeline, rng = truth.timeline, np.random.default_rng([truth.plan.seed, 7])
    first, last, patient = timeline.first_hours, timeline.last_hours, timeline.patient_of_stay
    ends = np.minimum(last, truth.labels.onset_hours + SCORED_AFTER_ONSET)
    left = ends[timeline.stay_of_row] - timeline.hours
    septic = np.flatnonzero(timeline.total((left >= 0) & (left < LONGEST) & (truth.gain > 0)))
    others, ends = np.flatnonzero(~truth.septic), ends[septic]
    used, weighted = np.zeros(len(others)), np.ptp(truth.weights) > 0
    theirs, found = (first[others], last[others], patient[others]), []
    for n in np.argsort(-ends, kind="stable"):
        stay, end = septic[n], int(ends[n])
        start = max(first[stay], end - LONGEST + 1)
        able = np.flatnonzero(
            (theirs[0] <= start) & (theirs[1] >= end) & (theirs[2] != patient[stay])
        )
        if not len(able):
            continue
        for cost in (np.abs(theirs[0] - first[stay]), *([] if weighted else [used])):
            able = able[cost[able] == cost[able].min()]
        chances = truth.weights[others[able]]
        chosen = rng.choice(able, p=chances / chances.sum())
        used[chosen] += 1
        found.append((stay, others[chosen], start, end - start + 1))
    columns = np.array(sorted(found), np.int64).reshape(-1, 4).T
    return Pairs(
        timeline, columns[:2], columns[2], columns[3], int(truth.septic.sum()) - len(found)
    )
