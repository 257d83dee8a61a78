"""Bin events into the hours in which they became available."""

from collections.abc import Iterable, Mapping

import numpy as np

from wardproof.metrics.ehr import latest
from wardproof.schemas.base import Bools, Floats, Ints, Texts
from wardproof.schemas.ehr import concepts as c
from wardproof.schemas.ehr.events import HOUR as SECONDS
from wardproof.schemas.ehr.events import Events, Flag, Rows, flagged, hour_of
from wardproof.schemas.ehr.import_summary import Incumbent
from wardproof.schemas.ehr.stays import Stays, Timeline
from wardproof.schemas.ehr.variables import CONFUSED, HOUR, LABS, ON_OXYGEN, VITALS

_NORMAL_GCS = {"GCS": 15, "GCS_eye": 4, "GCS_verbal": 5, "GCS_motor": 6}


def timeline_of(stay_ids: Texts, patient_ids: Texts, events: Events) -> Timeline:
    lengths = np.maximum(hour_of(events.lived), 1)
    return Timeline(stay_ids, patient_ids, np.ones(len(lengths), np.int64), lengths)


def visible(events: Events, rows: Rows) -> Bools:
    """Say which became available between ICU admission and discharge or death.

    A result that was corrected within the same hour is not among them.
    """
    times = rows["available"]
    seen: Bools = (times > 0) & (times <= events.lived[rows["stay"]])
    return seen & ~(flagged(rows, Flag.REPLACED) & (hour_of(rows["ended"]) <= hour_of(times)))


def hourly_values(
    events: Events, timeline: Timeline, attributes: Mapping[str, Texts], added: Iterable[str]
) -> dict[str, Floats]:
    """Return the challenge's 40 variables, and then those that the mapping adds."""
    sex, unit = attributes["sex"], attributes["unit"]
    plain = (unit == "MICU") | (unit == "SICU")
    by_stay = {
        "Age": events.admissions["age"],
        "Gender": np.select([sex == "female", sex == "male"], [0, 1], np.nan),
        "Unit1": np.where(plain, unit == "MICU", np.nan),
        "Unit2": np.where(plain, unit == "SICU", np.nan),
        "HospAdmTime": np.round(events.admissions["began"] / SECONDS, 2) + 0.0,
    }
    return (
        {name: _medians(events, timeline, name) for name in (*VITALS, *LABS)}
        | {name: own[timeline.stay_of_row] for name, own in by_stay.items()}
        | {HOUR: timeline.hours.astype(np.float64)}
        | {name: _medians(events, timeline, name) for name in added}
    )


def bedside_signs(events: Events, timeline: Timeline) -> dict[str, Floats]:
    """Return what qSOFA and NEWS2 need beyond the variables: 1, 0, or NaN if not charted."""

    def plausible(name: str) -> Rows:
        rows = events.of(name)
        kept: Rows = rows[~flagged(rows, Flag.IMPLAUSIBLE)]
        return kept

    def worded(name: str) -> Rows:
        rows = events.of(name)
        kept: Rows = rows[~events.among(rows, "detail", "other")]
        return kept

    def confused(name: str) -> Floats:
        """An intubated patient's speech is left out, and so is 5 of the best total."""
        rows = plausible(name)
        tubed = flagged(rows, Flag.INTUBATED)
        below = (rows["value"] < _NORMAL_GCS[name] - 5 * tubed) & ~(tubed & (name != "GCS"))
        return _highest(events, timeline, rows, below.astype(np.float64))

    parts = {name: confused(name) for name in c.GCS_PARTS}
    carried = [latest(Stays(timeline, parts, {}), name) for name in parts]
    by_parts = np.where(np.isnan(list(parts.values())).all(axis=0), np.nan, np.fmax.reduce(carried))
    fio2, flow, devices, modes = (
        *map(plausible, ("FiO2", "O2Flow")),
        *map(worded, ("OxygenDevice", "VentilatorMode")),
    )
    oxygen = [
        (fio2, fio2["value"] > 0.21),
        (flow, flow["value"] > 0),
        (devices, ~events.among(devices, "detail", "room air")),
        (modes, np.ones(len(modes), bool)),
    ]
    return {
        CONFUSED: np.fmax(by_parts, confused("GCS")),
        ON_OXYGEN: np.fmax.reduce(
            [_highest(events, timeline, rows, x * 1.0) for rows, x in oxygen]
        ),
    }


def logged_scores(events: Events, timeline: Timeline, name: str, model: Incumbent) -> Floats:
    """Return each hour's highest score. An hour with none has the last, for `holds` hours."""
    rows = events.of(c.SCORE + name)
    scores = _highest(events, timeline, rows, rows["value"])
    rows = rows[visible(events, rows)]
    last = np.full(timeline.n_rows, np.nan)
    last[_places(timeline, rows)] = rows["value"]  # they are in order of time
    here = np.arange(timeline.n_rows)
    source = np.maximum.accumulate(np.where(np.isnan(last), -1, here))
    stands = (here - source <= model.holds) & (source >= timeline.starts[timeline.stay_of_row])
    return np.where(np.isnan(scores) & stands, last[source], scores)


def _places(timeline: Timeline, rows: Rows) -> Ints:
    places: Ints = timeline.starts[rows["stay"]] + hour_of(rows["available"]) - 1
    return places


def _highest(events: Events, timeline: Timeline, rows: Rows, values: Floats) -> Floats:
    seen, highest = visible(events, rows), np.full(timeline.n_rows, np.nan)
    np.fmax.at(highest, _places(timeline, rows[seen]), values[seen])
    return highest


def _medians(events: Events, timeline: Timeline, name: str) -> Floats:
    """Take each hour's median. An implausible value counts only if the hour has no other."""
    rows = events.of(name)
    rows = rows[visible(events, rows)]
    places, implausible = _places(timeline, rows), flagged(rows, Flag.IMPLAUSIBLE)
    if implausible.any():
        has_plausible = np.bincount(places[~implausible], minlength=timeline.n_rows) > 0
        counted = ~(implausible & has_plausible[places])
        rows, places = rows[counted], places[counted]
    values = rows["value"][np.lexsort((rows["value"], places))]
    counts = np.bincount(places, minlength=timeline.n_rows)
    filled = np.flatnonzero(counts)
    first, counts = (np.cumsum(counts) - counts)[filled], counts[filled]
    low, high = values[first + (counts - 1) // 2], values[first + counts // 2]
    medians = np.full(timeline.n_rows, np.nan)
    medians[filled] = np.where(low == high, low, np.round((low + high) / 2, 10))
    return medians
