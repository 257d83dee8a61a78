"""How many stays give an interval of a wanted width."""

import math


def stays_needed(pilot_stays: int, pilot_width: float, width: float) -> int:
    """Scale a pilot: an interval's width falls with the square root of the number of stays."""
    return math.ceil(pilot_stays * (pilot_width / width) ** 2)
