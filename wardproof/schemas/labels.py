"""A label set: the reference that models are scored against. No vendor ever gets one."""

from dataclasses import dataclass

import numpy as np

from wardproof.schemas.base import Bools, Floats, Ints, Texts

LABEL_LEAD = 6  # the hourly label turns 1 this many hours before onset
SCORED_AFTER_ONSET = 3  # later hours are not scored


@dataclass(frozen=True)
class Labels:
    """One entry per stay, in the cohort's order.

    `onset_hours` is NaN for a stay that never became septic. `onset_known` is false where
    the figure is only an upper bound. `excluded` holds a reason, or is empty.
    """

    onset_hours: Floats
    onset_known: Bools
    excluded: Texts

    @property
    def septic(self) -> Bools:
        septic: Bools = ~np.isnan(self.onset_hours)
        return septic

    def take(self, stays: Ints) -> "Labels":
        return Labels(self.onset_hours[stays], self.onset_known[stays], self.excluded[stays])
