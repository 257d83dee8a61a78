"""The subgroups that the challenge's variables give."""

from collections.abc import Mapping

import numpy as np

from wardproof.cohort.attributes import UNKNOWN
from wardproof.schemas.base import Floats, Texts
from wardproof.schemas.ehr.stays import Timeline

_AGE_BANDS = {45: "0 to 44", 65: "45 to 64", 80: "65 to 79", np.inf: "80 and over"}


def demographics(timeline: Timeline, values: Mapping[str, Floats]) -> dict[str, Texts]:
    """Unit1 marks the medical ICU and Unit2 the surgical. Gender is 0 for female, 1 for male."""

    def first(name: str) -> Floats:
        rows = np.where(np.isnan(values[name]), timeline.n_rows, np.arange(timeline.n_rows))
        found: Floats = np.append(values[name], np.nan)[np.minimum.reduceat(rows, timeline.starts)]
        return found

    age, gender = first("Age"), first("Gender")
    return {
        "unit": np.select([first("Unit1") == 1, first("Unit2") == 1], ["MICU", "SICU"], UNKNOWN),
        "sex": np.select([gender == 0, gender == 1], ["female", "male"], UNKNOWN),
        "age_band": age_bands(age),
    }


def age_bands(ages: Floats) -> Texts:
    return np.select([ages < x for x in _AGE_BANDS], list(_AGE_BANDS.values()), UNKNOWN)
