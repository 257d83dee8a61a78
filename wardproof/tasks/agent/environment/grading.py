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
from wardproof.tasks.agent.environment.pairs import LONGEST, Pairs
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
# By what was needed and what was given: the share of either that both have.
_SETS = np.arange(len(TREATMENTS))
_RIGHT = np.bitwise_count(_SETS[:, None] & _SETS) / np.maximum(
    np.bitwise_count(_SETS[:, None] | _SETS), 1
)
_ANY = np.outer(_SETS > 0, _SETS > 0)


@dataclass(frozen=True)
class Played:
    """A policy's actions in the graded hours, with a first axis for the two sides.

    A lab is `open` from the hour in which it is first requested.
    """

    suspects: Bools
    open: Bools
    treatments: Ints

    @classmethod
    def of(cls, pairs: Pairs, actions: Actions) -> "Played":
        timeline, asked = pairs.timeline, np.flatnonzero(actions.labs >= 0)
        firsts = np.full((len(timeline), len(LABS)), timeline.n_rows)
        np.minimum.at(firsts, (timeline.stay_of_row[asked], actions.labs[asked]), asked)
        opened = firsts[timeline.stay_of_row[pairs.rows]] <= pairs.rows[..., None]
        return cls(actions.suspects[pairs.rows], opened, actions.treatments[pairs.rows])


@dataclass(frozen=True)
class Grader:
    """What each graded hour is worth in the septic episode. `escalation` has both sides' costs."""

    pairs: Pairs
    suspicion: Floats
    labs: Floats
    treatments: Floats
    escalation: Floats

    def earned(self, played: Played) -> Floats:
        """Return each pair's total."""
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
        pairs, labs = self.pairs, len(LABS)
        back = np.cumsum(pairs.lengths)[pairs.pair_of_row] - 1 - np.arange(len(self.suspicion))
        with_open, treating = (
            np.zeros((LONGEST, len(pairs), labs + 1)),
            np.zeros((LONGEST, len(pairs), 1)),
        )
        with_open[back, pairs.pair_of_row, 1:] = np.cumsum(-np.sort(-self.labs), axis=1)
        treating[back, pairs.pair_of_row, 0] = self.treatments.max(axis=1)
        ahead = np.zeros((len(pairs), labs + 1))
        for n in range(LONGEST):
            staying = ahead + with_open[n]
            opening = np.column_stack([staying[:, 1:], np.zeros(len(pairs))])
            ahead = np.where(
                (n < pairs.lengths)[:, None], np.maximum(staying + treating[n], opening), ahead
            )
        before = np.minimum(pairs.starts - pairs.timeline.first_hours[pairs.stays[0]], labs)
        return np.asarray(
            ahead[np.arange(len(pairs)), before] + self._by_pair(np.maximum(self.suspicion, 0))
        )

    def _by_pair(self, per_hour: Floats) -> Floats:
        return np.bincount(self.pairs.pair_of_row, per_hour, len(self.pairs)).astype(np.float64)


def graders(
    truth: ReferenceStandard, pairs: Pairs, values: Mapping[str, Floats], needs: Indications | None
) -> dict[str, Grader]:
    """Return those of the tasks and their parts. With no `needs`, none that grades treatment.

    Definition: an hour's weight is its gain in the challenge's utility, which suspicion earns as
    it is. Labs and treatment earn it where it is positive. Lactate has two shares of the labs'
    worth, and each other lab one if it is abnormal in some hour of the septic episode.
    """
    gain, hours = truth.gain[pairs.rows[0]], pairs.rows.shape[1]
    shares, weight = np.zeros((len(pairs), len(LABS))), np.maximum(gain, 0)[:, None]
    np.maximum.at(shares, pairs.pair_of_row, abnormal_labs(pairs.timeline, values, pairs.rows[0]))
    shares[:, LABS.index("lactate")] = 2
    labs = weight * (shares / shares.sum(axis=1, keepdims=True))[pairs.pair_of_row]
    needed = needs.treatments[pairs.rows[0]] if needs else np.zeros(hours, np.int64)
    unsafe = needs.unsafe[pairs.rows] if needs else np.zeros((2, hours), bool)
    return {
        name: Grader(
            pairs,
            x.suspicion * gain,
            x.labs * labs,
            weight * (x.any_treatment * _ANY + x.right_treatment * _RIGHT)[needed],
            x.escalation * unsafe.astype(np.float64),
        )
        for name, x in ({str(x): MIXES[x] for x in LEVELS} | PARTS).items()
        if needs or not (x.any_treatment or x.right_treatment)
    }
