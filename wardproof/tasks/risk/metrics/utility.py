"""The clinical utility of an alert, hour by hour."""

import numpy as np

from wardproof.schemas.base import Floats
from wardproof.tasks.risk.schemas.plan import UtilityParameters


def hourly_utility(since_onset: Floats, parameters: UtilityParameters) -> tuple[Floats, Floats]:
    """Return each hour's utility with an alert, and without one.

    `since_onset` is the hour less the onset hour, NaN in a never-septic stay.
    Definition: an alert's credit rises from 0 at dt_early to max_u_tp at dt_optimal and falls to
    0 at dt_late; earlier alerts cost u_fp at most. Silence costs nothing until dt_optimal, then
    more each hour, up to min_u_fn at dt_late. Later hours count for nothing.
    Source: Reyna et al., Crit Care Med 2020;48(2):210-217.
    """
    alert = np.full(len(since_onset), parameters.u_fp, dtype=float)
    silence = np.full(len(since_onset), parameters.u_tn, dtype=float)
    septic = ~np.isnan(since_onset)
    hour = since_onset[septic]

    def line(rise: float, run: float, zero_at: float) -> Floats:
        slope = rise / run
        return slope * hour - slope * zero_at

    until_optimal = hour <= parameters.dt_optimal
    until_late = hour <= parameters.dt_late
    hours_rising = parameters.dt_optimal - parameters.dt_early
    hours_falling = parameters.dt_late - parameters.dt_optimal
    rising = np.maximum(
        line(parameters.max_u_tp, hours_rising, parameters.dt_early), parameters.u_fp
    )
    falling = line(-parameters.max_u_tp, hours_falling, parameters.dt_late)
    missed = line(parameters.min_u_fn, hours_falling, parameters.dt_optimal)
    alert[septic] = np.select([until_optimal, until_late], [rising, falling], 0.0)
    silence[septic] = np.select([until_optimal, until_late], [0.0, missed], 0.0)
    return alert, silence
