"""Spells of breathing support, from charted devices and ventilator modes."""

from typing import NamedTuple

import numpy as np

from wardproof.annotation.chart import Chart
from wardproof.schemas import concepts as c
from wardproof.schemas.events import Flag

_BREAK = 14  # hours of the clock with no entry that end a spell
_VENTILATOR_FIRST = ("invasive", "tracheostomy", *c.SUPPORT[2:])


class Spell(NamedTuple):
    support: str
    start: float
    end: float
    day: int
    last_day: int


def spells(chart: Chart, *, as_mimic_code: bool) -> list[Spell]:
    """Each runs to the next entry of another kind, or to its own last before a break.

    mimic-code takes a device only if a flow was charted with it, no lone entry, and no
    ventilator on a tracheostomy. It is followed as far as the cohort has flows and modes.
    """
    without, known = Flag.OTHER_STAY * as_mimic_code, chart.events.concepts
    devices = chart.of("OxygenDevice", without)
    if as_mimic_code and "O2Flow" in known:
        devices = devices[np.isin(devices["occurred"], chart.of("O2Flow", without)["occurred"])]
    # A tube that is charted beside another device has just come out.
    others = devices[chart.among(devices, "detail", *c.SUPPORT[2:])]
    tubes = chart.among(devices, "detail", "invasive")
    devices = devices[~(tubes & np.isin(devices["occurred"], others["occurred"]))]
    order = c.SUPPORT if as_mimic_code else _VENTILATOR_FIRST
    entries: dict[float, tuple[int, int]] = {}
    for rows in (devices, chart.of("VentilatorMode", without)):
        for time, detail, day in rows[["occurred", "detail", "day"]].tolist():
            if (word := chart.word(detail)) in c.SUPPORT:
                entry = (order.index(word), day)
                entries[time] = min(entry, entries.get(time, entry))
    times = sorted(entries)
    hours = chart.clock_hour(np.array(times)).tolist()
    found, first = [], 0
    for n, time in enumerate(times):
        goes_on = n + 1 < len(times) and hours[n + 1] - hours[n] < _BREAK
        if goes_on and entries[times[n + 1]][0] == entries[time][0]:
            continue
        if n > first or not as_mimic_code:
            start, end = times[first], times[n + goes_on]
            kind, day = entries[start]
            found.append(Spell(order[kind], start, end, day, entries[end][1]))
        first = n + 1
    if not (as_mimic_code and "VentilatorMode" in known):
        given = chart.of(c.VENTILATION)[["occurred", "ended", "day", "last_day"]]
        found += [Spell("invasive", *row) for row in given.tolist()]
    return found


def invasive_spells(chart: Chart, *, as_mimic_code: bool = False) -> list[Spell]:
    own = (x for x in spells(chart, as_mimic_code=as_mimic_code) if x.support == "invasive")
    return sorted(own)
