"""What clinicians did, and how each stay ended. No agent is ever sent any of it."""

from dataclasses import dataclass

from wardproof.schemas.base import Floats, Ints

BOLUS_ML = 250  # in one hour. Less is maintenance, or the carrier of a drug.


@dataclass(frozen=True)
class Care:
    """The treatments that a cohort's patients got, and who died.

    `given` is an index in TREATMENTS for each hour. `died` is 1, 0 or NaN for each stay.
    """

    given: Ints
    died: Floats
