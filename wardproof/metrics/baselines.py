"""What a clock and a bedside rule achieve, shown beside the vendors in every report."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wardproof.schemas.base import Floats
from wardproof.schemas.stays import Answers, Stays


@dataclass(frozen=True)
class Baseline:
    display_name: str
    description: str
    answer: Callable[[Stays], Answers]


def clock(stays: Stays) -> Answers:
    """Raise the risk by 0.1 every 12 ICU hours, up to 0.9, and alert from hour 48."""
    hours = stays.timeline.hours
    return Answers((np.minimum(hours // 12, 8) + 1) / 10, hours >= 48)


def sirs(stays: Stays) -> Answers:
    """Count the four SIRS criteria on the latest values, and alert on two or more."""
    temperature, white_cells = latest(stays, "Temp"), latest(stays, "WBC")
    count = np.sum(
        [
            latest(stays, "HR") > 90,
            (temperature > 38) | (temperature < 36),
            (latest(stays, "Resp") > 20) | (latest(stays, "PaCO2") < 32),
            (white_cells > 12) | (white_cells < 4),
        ],
        axis=0,
    )
    return Answers(count / 4, count >= 2)


def latest(stays: Stays, variable: str) -> Floats:
    """Carry each value forward within its stay, with no time limit."""
    values = stays.values[variable]
    recorded = ~np.isnan(values)
    recorded[stays.timeline.starts] = True
    carried: Floats = values[np.maximum.accumulate(np.where(recorded, np.arange(len(values)), 0))]
    return carried


BASELINES = {
    "los_steps": Baseline(
        "Clock",
        "Uses nothing but time in the ICU, and alerts from hour 48.",
        clock,
    ),
    "sirs": Baseline(
        "SIRS rule",
        "Alerts on two or more of: heart rate over 90; temperature over 38 or under 36 °C; "
        "respiration over 20 or PaCO2 under 32; white cells over 12 or under 4.",
        sirs,
    ),
}
