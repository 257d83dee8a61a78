"""Count how often intervals miss a known truth, on each side."""

import numpy as np
from common import report

from wardproof.schemas.metrics import Estimate


class Tails:
    """The errors of repeated estimates. Shares are of the estimates that had an interval."""

    def __init__(self) -> None:
        self._estimates = 0
        self._errors: list[tuple[float, float, float]] = []  # of the low end, value and high end

    def add(self, estimate: Estimate, true_value: float) -> None:
        """Count an estimate, and keep its errors if it has an interval."""
        self._estimates += 1
        if estimate.value is not None and estimate.low is not None and estimate.high is not None:
            self._errors.append(
                (estimate.low - true_value, estimate.value - true_value, estimate.high - true_value)
            )

    def report(self, name: str) -> None:
        """Print the misses on each side, the median width and the bias, against the target."""
        given = f"given in {len(self._errors)} of {self._estimates}"
        if not self._errors:
            print(f"{name}: {given}", flush=True)
            return
        low, value, high = np.array(self._errors).T
        above = np.mean(low > 0)
        below = np.mean(high < 0)
        measured = (
            f"{given}, above {above:.1%}, below {below:.1%}, width {np.median(high - low):.3f}, "
            f"bias {value.mean():+.4f} ± {value.std() / np.sqrt(len(value)):.4f}"
        )
        met = above + below <= 0.1 and max(above, below) <= 0.06
        report(name, measured, "10% in all, 6% a side", bool(met))
