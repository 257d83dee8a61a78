"""What an agent did, as flat arrays with one row per stay-hour."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wardproof.schemas.base import Bools, Floats, Ints
from wardproof.schemas.ehr.agent import LABS, TREATMENTS, Action

NO_LAB = -1
_LABS = {name: n for n, name in enumerate(LABS)}


@dataclass(frozen=True)
class Actions:
    """`labs` and `treatments` are places in LABS and TREATMENTS.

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
        return cls(
            np.zeros(n_rows, bool),
            np.full(n_rows, NO_LAB),
            np.zeros(n_rows, np.int64),
            np.full((n_rows, len(TREATMENTS)), np.nan),
            np.full(n_rows, valid),
        )

    def record(self, row: int, action: Action) -> None:
        self.valid[row], self.suspects[row] = True, action.suspect_sepsis
        if action.action_type != "monitor":
            self.labs[row] = _LABS[action.lab] if action.lab else NO_LAB
            self.treatments[row] = TREATMENTS.index(action.treatment)
        if chances := action.probabilities:
            self.probabilities[row] = [chances.get(x, 0) for x in TREATMENTS]

    def take(self, rows: Ints | slice) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))
