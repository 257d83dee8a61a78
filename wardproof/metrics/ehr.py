"""Helpers for hourly values, which sepsis models' and agents' metrics share."""

import numpy as np

from wardproof.schemas.base import Floats
from wardproof.schemas.ehr.stays import Stays


def carried_forward_values(stays: Stays, variable: str) -> Floats:
    """Carry each value forward within its stay, with no time limit."""
    values = stays.values[variable]
    recorded = ~np.isnan(values)
    recorded[stays.timeline.starts] = True
    last_recorded_row = np.maximum.accumulate(np.where(recorded, np.arange(len(values)), 0))
    carried: Floats = values[last_recorded_row]
    return carried
