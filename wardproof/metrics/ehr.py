"""Helpers for hourly values, which sepsis models' and agents' metrics share."""

import numpy as np

from wardproof.schemas.base import Floats
from wardproof.schemas.ehr.stays import Stays


def latest(stays: Stays, variable: str) -> Floats:
    """Carry each value forward within its stay, with no time limit."""
    values = stays.values[variable]
    recorded = ~np.isnan(values)
    recorded[stays.timeline.starts] = True
    carried: Floats = values[np.maximum.accumulate(np.where(recorded, np.arange(len(values)), 0))]
    return carried
