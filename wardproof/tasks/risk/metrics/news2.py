"""The points of the National Early Warning Score 2 (Royal College of Physicians, 2017)."""

import numpy as np

from wardproof.schemas.base import Floats, Ints
from wardproof.schemas.ehr.variables import CONFUSED, ON_OXYGEN

# For each sign: the decimals it is charted to, the top of each band, and their points.
NEWS2 = {
    "Resp": (0, (8, 11, 20, 24), (3, 1, 0, 2, 3)),
    "O2Sat": (0, (91, 93, 95), (3, 2, 1, 0)),
    "SBP": (0, (90, 100, 110, 219), (3, 2, 1, 0, 3)),
    "HR": (0, (40, 50, 90, 110, 130), (3, 1, 0, 1, 2, 3)),
    "Temp": (1, (35, 36, 38, 39), (3, 1, 0, 1, 2)),
    ON_OXYGEN: (0, (0,), (0, 2)),
    CONFUSED: (0, (0,), (0, 3)),
}


def news2_points(sign: str, values: Floats) -> Ints:
    """Return the points for each value of one sign. One that has not been charted scores 0."""
    decimals, tops, points = NEWS2[sign]
    charted = np.floor(values * 10**decimals + 0.5) / 10**decimals
    return np.where(np.isnan(values), 0, np.take(points, np.searchsorted(tops, charted)))
