"""The subgroups that the challenge's variables give."""

from collections.abc import Mapping

import numpy as np

from wardproof.cohort.attributes import UNKNOWN
from wardproof.schemas.base import Floats, Texts
from wardproof.schemas.ehr.stays import Timeline

_AGE_BANDS = {45: "0 to 44", 65: "45 to 64", 80: "65 to 79", np.inf: "80 and over"}


def demographics(timeline: Timeline, values: Mapping[str, Floats]) -> dict[str, Texts]:
    """Return each stay's unit, sex and age band.

    Unit1 marks the medical ICU and Unit2 the surgical. Gender is 0 for female, 1 for male.
    """

    def first(name: str) -> Floats:
        """Return each stay's first value that is not missing."""
        rows = np.where(np.isnan(values[name]), timeline.n_rows, np.arange(timeline.n_rows))
        first_rows = np.minimum.reduceat(rows, timeline.starts)
        first_values: Floats = np.append(values[name], np.nan)[first_rows]
        return first_values

    age = first("Age")
    gender = first("Gender")
    return {
        "unit": np.select([first("Unit1") == 1, first("Unit2") == 1], ["MICU", "SICU"], UNKNOWN),
        "sex": np.select([gender == 0, gender == 1], ["female", "male"], UNKNOWN),
        "age_band": age_bands(age),
    }


def age_bands(ages: Floats) -> Texts:
    """Return the band that each age is in, such as `45 to 64`."""
    return np.select([ages < limit for limit in _AGE_BANDS], list(_AGE_BANDS.values()), UNKNOWN)
