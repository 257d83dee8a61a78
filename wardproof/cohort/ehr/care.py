"""Work out from a cohort's events what clinicians gave in each hour, and who died."""

import numpy as np

from wardproof.schemas.base import Floats
from wardproof.schemas.ehr import concepts
from wardproof.schemas.ehr.agent import FLUIDS, VASOPRESSORS
from wardproof.schemas.ehr.care import BOLUS_ML, Care
from wardproof.schemas.ehr.events import HOUR, Events, Flag, Rows, flagged, hour_of
from wardproof.schemas.ehr.stays import Timeline, spans

_INOTROPE = "dobutamine"  # SOFA counts it, but it is not given to raise the pressure


def care_from_events(timeline: Timeline, events: Events) -> Care | None:
    """Return the fluids and vasopressors of each hour, and whether each patient died.

    Return None unless the cohort has fluids, vasopressors and a known survivor.

    An hour has fluids with BOLUS_ML or more in it, and vasopressors if one ran for any part of it.
    What has a date but no time is in no hour. An export that only lists deaths has no survivor.
    """
    fluids = _administered(events.of(concepts.FLUID))
    pressors = _administered(events.of(concepts.VASOPRESSOR))
    pressors = pressors[~events.among(pressors, "detail", _INOTROPE)]
    outcomes = np.array(events.words)[events.admissions["outcome"]]
    died = np.where(outcomes == "unknown", np.nan, outcomes == "died")
    if not (len(fluids) and len(pressors) and (died == 0).any()):
        return None
    volumes = _hourly_totals(timeline, events, fluids, fluids["value"])
    seconds_infused = _hourly_totals(
        timeline, events, pressors, pressors["ended"] - pressors["occurred"]
    )
    had_fluids = volumes.round(3) >= BOLUS_ML
    had_pressors = seconds_infused > 0
    return Care(FLUIDS * had_fluids + VASOPRESSORS * had_pressors, died)


def _administered(rows: Rows) -> Rows:
    """Leave out stops, orders, and events that have a date but no time."""
    kept: Rows = rows[(rows["value"] != 0) & ~flagged(rows, Flag.ORDER | Flag.DATE_ONLY)]
    return kept


def _hourly_totals(timeline: Timeline, events: Events, rows: Rows, amounts: Floats) -> Floats:
    """Total by hour what fell inside the ICU stay, each amount spread evenly over its event."""
    stays = rows["stay"]
    start = rows["occurred"]
    end = rows["ended"]
    until = np.minimum(end, events.seconds_alive[stays])
    first = np.maximum(hour_of(start), timeline.first_hours[stays])
    last = np.minimum(hour_of(until), timeline.last_hours[stays])
    counts = np.maximum(last - first + 1, 0) * (start <= until)
    # From here, each array has an element for each hour of each event.
    hours = spans(first, counts)
    event = np.repeat(np.arange(len(rows)), counts)
    inside = np.minimum(until[event], hours * HOUR) - np.maximum(start[event], (hours - 1) * HOUR)
    lasted = (end - start)[event]
    shares = np.divide(inside, lasted, out=np.ones(len(event)), where=lasted > 0)
    indices = (timeline.starts - timeline.first_hours)[stays[event]] + hours
    return np.bincount(indices, amounts[event] * shares, timeline.n_rows).astype(np.float64)
