"""Pair each septic stay's last hours with the same ICU hours of a never-septic stay."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from wardproof.schemas.base import Floats, Ints, Texts
from wardproof.schemas.ehr.labels import SCORED_AFTER_ONSET
from wardproof.schemas.ehr.stays import Timeline, spans
from wardproof.tasks.risk.metrics.reference import ReferenceStandard

MAX_GRADED_HOURS = 24
SEPTIC_SIDE = 0  # the first row of `Pairs.stays` and `Pairs.rows`


@dataclass(frozen=True)
class Pairs:
    """Septic episodes, each matched with the same ICU hours of a never-septic stay.

    `stays` has a row of the septic stays, and a row of their never-septic pairs.

    A pair's episode is `lengths` hours from ICU hour `starts`. `unpaired` septic stays have no hour
    that an alert would gain from, or none that a never-septic stay was in the ICU for.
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
        timeline = self.timeline
        firsts = timeline.starts[self.stays] + self.starts - timeline.first_hours[self.stays]
        return np.stack([spans(side, self.lengths) for side in firsts])

    @cached_property
    def pair_of_row(self) -> Ints:
        """The pair that each graded hour belongs to."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def clusters(self) -> Texts:
        """What a stay is resampled with: its patient's other stays, and any paired with them."""
        patient = self.timeline.patient_of_stay
        n_patients = int(patient.max()) + 1
        shape = (n_patients, n_patients)
        links = sparse.coo_array((np.ones(len(self)), tuple(patient[self.stays])), shape)
        return np.asarray(connected_components(links, directed=False)[1][patient].astype(str))


def match_pairs(reference: ReferenceStandard) -> Pairs:
    """Choose a never-septic stay for each septic one.

    A septic episode ends where scoring does. The choice is seeded, and ignores every value.

    Its pair is another patient's, who was in the ICU for all those hours. Of those, it is one whose
    record began nearest in time, so that counting steps tells them apart no more than the hour
    does; then one that has been used least. The latest episodes, with fewest to choose from, go
    first. In a weighted sample the chance is by weight instead.
    """
    timeline = reference.timeline
    rng = np.random.default_rng([reference.plan.seed, 7])
    septic, ends = _gradable_septic_stays(reference)
    controls = np.flatnonzero(~reference.septic)
    control_first = timeline.first_hours[controls]
    control_last = timeline.last_hours[controls]
    control_patient = timeline.patient_of_stay[controls]
    is_weighted = np.ptp(reference.weights) > 0
    times_used = np.zeros(len(controls))

    matches = []
    for index in np.argsort(-ends, kind="stable"):
        stay = septic[index]
        first = timeline.first_hours[stay]
        end = int(ends[index])
        start = max(first, end - MAX_GRADED_HOURS + 1)
        present = (control_first <= start) & (control_last >= end)
        eligible = np.flatnonzero(present & (control_patient != timeline.patient_of_stay[stay]))
        if not len(eligible):
            continue
        eligible = _cheapest(eligible, np.abs(control_first - first))
        if not is_weighted:
            eligible = _cheapest(eligible, times_used)
        chances = reference.weights[controls[eligible]]
        chosen = rng.choice(eligible, p=chances / chances.sum())
        times_used[chosen] += 1
        matches.append((stay, controls[chosen], start, end - start + 1))

    columns = np.array(sorted(matches), np.int64).reshape(-1, 4).T
    unpaired = int(reference.septic.sum()) - len(matches)
    return Pairs(timeline, columns[:2], starts=columns[2], lengths=columns[3], unpaired=unpaired)


def _gradable_septic_stays(reference: ReferenceStandard) -> tuple[Ints, Floats]:
    """Return the stays with a graded hour that an alert would gain from, and their last hours."""
    timeline = reference.timeline
    ends = np.minimum(timeline.last_hours, reference.labels.onset_hours + SCORED_AFTER_ONSET)
    hours_left = ends[timeline.stay_of_row] - timeline.hours
    graded = (hours_left >= 0) & (hours_left < MAX_GRADED_HOURS)
    stays = np.flatnonzero(timeline.total(graded & (reference.gain > 0)))
    return stays, ends[stays]


def _cheapest(candidates: Ints, cost: Floats | Ints) -> Ints:
    """Return the candidates that tie for the lowest cost."""
    return np.asarray(candidates[cost[candidates] == cost[candidates].min()])
