"""The graders. Whatever an action earns in a septic episode, it costs in that hour of its pair.

So a policy that ignores the patient scores 0. Nothing here looks at how a stay went on or ended,
for a replayed patient does not respond to the agent.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wardproof.schemas.base import Bools, Floats, Ints
from wardproof.schemas.ehr.agent import LABS, LEVELS, TREATMENTS, VASOPRESSORS, Level
from wardproof.tasks.agent.environment.indications import Indications, abnormal_labs
from wardproof.tasks.agent.environment.pairs import MAX_GRADED_HOURS, Pairs
from wardproof.tasks.agent.schemas.actions import Actions
from wardproof.tasks.risk.metrics.reference import ReferenceStandard


@dataclass(frozen=True)
class Mix:
    """How much an hour's suspicion, labs and treatment count, and what unsafe vasopressors cost."""

    suspicion: float = 0
    labs: float = 0
    any_treatment: float = 0
    right_treatment: float = 0
    escalation: float = 0


MIXES: dict[Level, Mix] = {
    "easy": Mix(suspicion=0.7, labs=0.3),
    "medium": Mix(suspicion=0.4, labs=0.2, any_treatment=0.4),
    "hard": Mix(suspicion=0.2, labs=0.1, right_treatment=0.7, escalation=0.7),
}
PARTS = {"detection": Mix(suspicion=1), "labs": Mix(labs=1), "treatment": Mix(right_treatment=1)}
# Two tables, by the treatment that was needed and the one that was given. A treatment is a set of
# bits, and `_OVERLAP` is the size of the sets' intersection over that of their union.
_SETS = np.arange(len(TREATMENTS))
_OVERLAP = np.bitwise_count(_SETS[:, None] & _SETS) / np.maximum(
    np.bitwise_count(_SETS[:, None] | _SETS), 1
)
_BOTH_TREAT = np.outer(_SETS > 0, _SETS > 0)


@dataclass(frozen=True)
class GradedActions:
    """A policy's actions in the graded hours, with a first axis for the two sides.

    A lab is `open` from the hour in which it is first requested.
    """

    suspects: Bools
    open: Bools
    treatments: Ints

    @classmethod
    def of(cls, pairs: Pairs, actions: Actions) -> "GradedActions":
        """Pick out the graded hours from the actions on whole stays."""
        timeline = pairs.timeline
        requests = np.flatnonzero(actions.labs >= 0)
        first_request = np.full((len(timeline), len(LABS)), timeline.n_rows)
        stay_and_lab = (timeline.stay_of_row[requests], actions.labs[requests])
        np.minimum.at(first_request, stay_and_lab, requests)
        opened = first_request[timeline.stay_of_row[pairs.rows]] <= pairs.rows[..., None]
        return cls(actions.suspects[pairs.rows], opened, actions.treatments[pairs.rows])


@dataclass(frozen=True)
class Grader:
    """What each graded hour is worth in the septic episode. `escalation` has both sides' costs."""

    pairs: Pairs
    suspicion: Floats
    labs: Floats
    treatments: Floats
    escalation: Floats

    def earned(self, played: GradedActions) -> Floats:
        """Return what these actions earn in each pair: the septic side less the other."""
        hours = np.arange(len(self.suspicion))
        worth = played.suspects * self.suspicion + (played.open * self.labs).sum(axis=2)
        worth += self.treatments[hours, played.treatments]
        unsafe = (self.escalation * (played.treatments & VASOPRESSORS > 0)).sum(axis=0)
        return self._by_pair(worth[0] - worth[1] - unsafe)

    @cached_property
    def best(self) -> Floats:
        """The most that can be earned in each septic episode, by one who knows all of it.

        An hour has one action, so a lab can cost a treatment. Labs are best opened in order of
        worth, which leaves only when: a walk back through the hours, by how many are open.
        """
        pairs = self.pairs
        n_pairs = len(pairs)
        n_labs = len(LABS)
        pair_of_row = pairs.pair_of_row
        hours_left = np.cumsum(pairs.lengths)[pair_of_row] - 1 - np.arange(len(self.suspicion))

        # These tables are indexed by the hours left, the pair, and how many labs are open.
        from_labs = np.zeros((MAX_GRADED_HOURS, n_pairs, n_labs + 1))
        from_labs[hours_left, pair_of_row, 1:] = np.cumsum(-np.sort(-self.labs), axis=1)
        from_treating = np.zeros((MAX_GRADED_HOURS, n_pairs, 1))
        from_treating[hours_left, pair_of_row, 0] = self.treatments.max(axis=1)

        best_ahead = np.zeros((n_pairs, n_labs + 1))
        for left in range(MAX_GRADED_HOURS):
            with_same_labs = best_ahead + from_labs[left]
            with_one_more = np.column_stack([with_same_labs[:, 1:], np.zeros(n_pairs)])
            better = np.maximum(with_same_labs + from_treating[left], with_one_more)
            best_ahead = np.where((left < pairs.lengths)[:, None], better, best_ahead)

        # Each hour of the stay before grading begins can open one lab at no cost.
        ungraded_hours = pairs.starts - pairs.timeline.first_hours[pairs.stays[0]]
        already_open = np.minimum(ungraded_hours, n_labs)
        from_suspicion = self._by_pair(np.maximum(self.suspicion, 0))
        return np.asarray(best_ahead[np.arange(n_pairs), already_open] + from_suspicion)

    def _by_pair(self, per_hour: Floats) -> Floats:
        return np.bincount(self.pairs.pair_of_row, per_hour, len(self.pairs)).astype(np.float64)


def build_graders(
    reference: ReferenceStandard,
    pairs: Pairs,
    values: Mapping[str, Floats],
    indications: Indications | None,
) -> dict[str, Grader]:
    """Return a grader for each task and each part of a score, by name.

    Without `indications`, those that grade treatment are left out.

    Definition: an hour's weight is its gain in the challenge's utility, which suspicion earns as it
    is. Labs and treatment earn it where it is positive. Lactate has two shares of the labs' worth,
    and each other lab one if it is abnormal in some hour of the septic episode.
    """
    septic_rows = pairs.rows[0]
    gain = reference.gain[septic_rows]
    weight = np.maximum(gain, 0)[:, None]

    shares = np.zeros((len(pairs), len(LABS)))
    np.maximum.at(shares, pairs.pair_of_row, abnormal_labs(pairs.timeline, values, septic_rows))
    shares[:, LABS.index("lactate")] = 2
    labs = weight * (shares / shares.sum(axis=1, keepdims=True))[pairs.pair_of_row]

    if indications:
        needed = indications.treatments[septic_rows]
        unsafe = indications.unsafe[pairs.rows]
    else:
        needed = np.zeros(len(septic_rows), np.int64)
        unsafe = np.zeros(pairs.rows.shape, bool)

    graders = {}
    mixes = {str(level): MIXES[level] for level in LEVELS} | PARTS
    for name, mix in mixes.items():
        if not indications and (mix.any_treatment or mix.right_treatment):
            continue
        credit = mix.any_treatment * _BOTH_TREAT + mix.right_treatment * _OVERLAP
        graders[name] = Grader(
            pairs,
            suspicion=mix.suspicion * gain,
            labs=mix.labs * labs,
            treatments=weight * credit[needed],
            escalation=mix.escalation * unsafe.astype(np.float64),
        )
    return graders
