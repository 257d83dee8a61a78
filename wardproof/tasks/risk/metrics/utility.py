"""The clinical utility of an alert, hour by hour."""

import numpy as np

from wardproof.schemas.base import Floats
from wardproof.tasks.risk.schemas.plan import UtilityParameters


def hourly_utility(since_onset: Floats, p: UtilityParameters) -> tuple[Floats, Floats]:
    """Return each hour's utility with an alert, and without one.

    `since_onset` is the hour less the onset hour, NaN in a never-septic stay.
    Definition: an alert's credit rises from 0 at dt_early to max_u_tp at dt_optimal and falls to
    0 at dt_late; earlier alerts cost u_fp at most. Silence costs nothing until dt_optimal, then
    more each hour, up to min_u_fn at dt_late. Later hours count for nothing.
    Source: Reyna et al., Crit Care Med 2020;48(2):210-217.
    """
    alert = np.full(len(since_onset), p.u_fp, dtype=float)
    silence = np.full(len(since_onset), p.u_tn, dtype=float)
    septic = ~np.isnan(since_onset)
    t = since_onset[septic]

    def line(rise: float, run: float, zero_at: float) -> Floats:
        slope = rise / run
        return slope * t - slope * zero_at

    before, until_late = t <= p.dt_optimal, t <= p.dt_late
    rising = np.maximum(line(p.max_u_tp, p.dt_optimal - p.dt_early, p.dt_early), p.u_fp)
    falling = line(-p.max_u_tp, p.dt_late - p.dt_optimal, p.dt_late)
    missed = line(p.min_u_fn, p.dt_late - p.dt_optimal, p.dt_optimal)
    alert[septic] = np.select([before, until_late], [rising, falling], 0.0)
    silence[septic] = np.select([before, until_late], [0.0, missed], 0.0)
    return alert, silence
