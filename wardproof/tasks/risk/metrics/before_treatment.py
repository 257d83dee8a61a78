"""Cases that a model flagged before clinicians acted."""

from typing import Any

from wardproof.metrics.bootstrap import TRIALS, ratio
from wardproof.metrics.weighted_sums import Tally, Weights
from wardproof.schemas.base import Bools, Floats
from wardproof.tasks.risk.metrics.reference import ReferenceStandard


class FlaggedStatistic:
    """The share of septic stays, and of the others, with an alert in any hour of the timeline.

    The timeline holds only the scored hours before clinicians acted.
    """

    def __init__(self, truth: ReferenceStandard, alert: Bools) -> None:
        alerted = truth.timeline.total(alert) > 0
        self._cells = [a & b for a in (truth.septic, ~truth.septic) for b in (alerted, ~alerted)]
        self._tally, self._truth = Tally.of_cases(self._cells), truth

    def __call__(self, weights: Weights) -> dict[str, Floats]:
        caught, missed, false, quiet = self._tally(weights)
        return {
            "flagged.septic": ratio(caught, caught + missed),
            "flagged.septic" + TRIALS: caught + missed,
            "flagged.never_septic": ratio(false, false + quiet),
            "flagged.never_septic" + TRIALS: false + quiet,
        }

    def facts(self) -> dict[str, Any]:
        return {
            "flagged.septic_stays": int(self._cells[0].sum()),
            "flagged.cell_patients": self._truth.cell_patients(*self._cells),
        }
