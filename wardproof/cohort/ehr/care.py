"""Work out from a cohort's events what clinicians gave in each hour, and who died."""

import numpy as np

from wardproof.schemas.base import Floats
from wardproof.schemas.ehr import concepts as c
from wardproof.schemas.ehr.agent import FLUIDS, VASOPRESSORS
from wardproof.schemas.ehr.care import BOLUS_ML, Care
from wardproof.schemas.ehr.events import HOUR, Events, Flag, Rows, flagged, hour_of
from wardproof.schemas.ehr.stays import Timeline, spans

_INOTROPE = "dobutamine"  # SOFA counts it, but it is not given to raise the pressure


def care_from_events(timeline: Timeline, events: Events) -> Care | None:
    """Return None unless the cohort has fluids, vasopressors and a known survivor.

    An hour has fluids with BOLUS_ML or more in it, and vasopressors if one ran for any part of it.
    What has a date but no time is in no hour. An export that only lists deaths has no survivor.
    """
    fluids, pressors = (_given(events.of(x)) for x in (c.FLUID, c.VASOPRESSOR))
    pressors = pressors[~events.among(pressors, "detail", _INOTROPE)]
    outcomes = np.array(events.words)[events.admissions["outcome"]]
    died = np.where(outcomes == "unknown", np.nan, outcomes == "died")
    if not (len(fluids) and len(pressors) and (died == 0).any()):
        return None
    volumes = _spread(timeline, events, fluids, fluids["value"])
    ran = _spread(timeline, events, pressors, pressors["ended"] - pressors["occurred"])
    return Care(FLUIDS * (volumes.round(3) >= BOLUS_ML) + VASOPRESSORS * (ran > 0), died)


def _given(rows: Rows) -> Rows:
    kept: Rows = rows[(rows["value"] != 0) & ~flagged(rows, Flag.ORDER | Flag.DATE_ONLY)]
    return kept


def _spread(timeline: Timeline, events: Events, rows: Rows, amounts: Floats) -> Floats:
    """Total by hour what fell inside the ICU stay, each amount spread evenly over its event."""
    stays, start, end = rows["stay"], rows["occurred"], rows["ended"]
    until = np.minimum(end, events.lived[stays])
    first = np.maximum(hour_of(start), timeline.first_hours[stays])
    last = np.minimum(hour_of(until), timeline.last_hours[stays])
    counts = np.maximum(last - first + 1, 0) * (start <= until)
    hours, own = spans(first, counts), np.repeat(np.arange(len(rows)), counts)
    inside = np.minimum(until[own], hours * HOUR) - np.maximum(start[own], (hours - 1) * HOUR)
    lasted = (end - start)[own]
    shares = np.divide(inside, lasted, out=np.ones(len(own)), where=lasted > 0)
    places = (timeline.starts - timeline.first_hours)[stays[own]] + hours
    return np.bincount(places, amounts[own] * shares, timeline.n_rows).astype(np.float64)
