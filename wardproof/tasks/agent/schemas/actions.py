"""What an agent did, as flat arrays with one row per stay-hour."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wardproof.schemas.base import Bools, Floats, Ints
from wardproof.schemas.ehr.agent import LABS, TREATMENTS, Action

NO_LAB = -1
_LAB_INDEX = {name: index for index, name in enumerate(LABS)}


@dataclass(frozen=True)
class Actions:
    """An agent's action in each hour. `labs` and `treatments` are indices in LABS and TREATMENTS.

    An hour with no `valid` action counts as `monitor`, with no suspicion. `probabilities` has a
    column for each treatment, and is NaN where the action gave none.
    """

    suspects: Bools
    labs: Ints
    treatments: Ints
    probabilities: Floats
    valid: Bools

    @classmethod
    def idle(cls, n_rows: int, *, valid: bool = True) -> Self:
        """Return actions that only monitor. With `valid` off, every hour is yet to be answered."""
        return cls(
            np.zeros(n_rows, bool),
            np.full(n_rows, NO_LAB),
            np.zeros(n_rows, np.int64),
            np.full((n_rows, len(TREATMENTS)), np.nan),
            np.full(n_rows, valid),
        )

    def record(self, row: int, action: Action) -> None:
        """Store the action that was taken in this row's hour."""
        self.valid[row] = True
        self.suspects[row] = action.suspect_sepsis
        if action.action_type != "monitor":
            self.labs[row] = _LAB_INDEX[action.lab] if action.lab else NO_LAB
            self.treatments[row] = TREATMENTS.index(action.treatment)
        chances = action.probabilities
        if chances:
            self.probabilities[row] = [chances.get(name, 0) for name in TREATMENTS]

    def take(self, rows: Ints | slice) -> Self:
        """Return the actions of these rows."""
        return type(self)(*(column[rows] for column in vars(self).values()))
