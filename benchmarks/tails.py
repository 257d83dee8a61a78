"""Count how often intervals miss a known truth, on each side."""

import numpy as np
from common import report

from wardproof.schemas.metrics import Estimate


class Tails:
    """Shares are of the intervals that were given."""

    def __init__(self) -> None:
        self._asked, self._errors = 0, list[tuple[float, float, float]]()

    def add(self, estimate: Estimate, truth: float) -> None:
        self._asked += 1
        if estimate.value is not None and estimate.low is not None and estimate.high is not None:
            self._errors.append(
                (estimate.low - truth, estimate.value - truth, estimate.high - truth)
            )

    def report(self, name: str) -> None:
        given = f"given in {len(self._errors)} of {self._asked}"
        if not self._errors:
            print(f"{name}: {given}", flush=True)
            return
        low, value, high = np.array(self._errors).T
        above, below = np.mean(low > 0), np.mean(high < 0)
        found = (
            f"{given}, above {above:.1%}, below {below:.1%}, width {np.median(high - low):.3f}, "
            f"bias {value.mean():+.4f} ± {value.std() / np.sqrt(len(value)):.4f}"
        )
        met = above + below <= 0.1 and max(above, below) <= 0.06
        report(name, found, "10% in all, 6% a side", bool(met))
