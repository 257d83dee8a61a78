"""A model's risks, sorted once for everything that sweeps a threshold."""

import numpy as np

from wardproof.schemas.base import Floats, Ints


class SortedScores:
    """The distinct risks from the highest down. Unscored hours make one more level, the last."""

    def __init__(self, risk: Floats) -> None:
        values, of_row = np.unique(-np.where(np.isnan(risk), -np.inf, risk), return_inverse=True)
        self.values: Floats = -values[values < np.inf]
        self.level_of_row: Ints = of_row
        self.count = len(self.values) + 1

    def total(self, per_row: Floats | None = None) -> Floats:
        """Sum a value over each level's rows, or count them."""
        return np.bincount(self.level_of_row, per_row, minlength=self.count).astype(
            float, copy=False
        )

    def at_or_above(self, thresholds: Floats) -> Ints:
        """Return how many levels alert at each threshold."""
        return np.searchsorted(-self.values, -thresholds, side="right")


def running_total(per_level: Floats) -> Floats:
    """Return the total over the first 0, 1, 2, … levels."""
    return np.append(0, np.cumsum(per_level))
