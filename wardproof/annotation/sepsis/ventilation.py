"""Spells of breathing support, from charted devices and ventilator modes."""

from typing import NamedTuple

import numpy as np

from wardproof.annotation.sepsis.chart import Chart
from wardproof.schemas.base import Bools, Floats, Ints
from wardproof.schemas.ehr import concepts as c
from wardproof.schemas.ehr.events import HOUR, Flag, Rows, flagged

_BREAK = 14  # hours of the clock with no entry that end a spell
_BESIDE = HOUR / 2  # entries this close together describe one moment
_BETWEEN_CHECKS = 5 * HOUR  # the longest wait between routine checks of a ventilator
_SAME_ROUND = HOUR / 4  # a GCS this long before a tube's first entry was taken with the tube in
_BEST_WITHOUT_SPEECH = {"GCS": 11, "GCS_verbal": 1}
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
    chart = chart.verbatim if as_mimic_code else chart
    without, known = Flag.OTHER_STAY * as_mimic_code, chart.events.concepts
    devices, modes = chart.of("OxygenDevice", without), chart.of("VentilatorMode", without)
    if as_mimic_code and "O2Flow" in known:
        devices = devices[np.isin(devices["occurred"], chart.of("O2Flow", without)["occurred"])]
    # A tube that is charted beside another device has just come out.
    others = devices[chart.among(devices, "detail", *c.SUPPORT[2:])]
    tubes = chart.among(devices, "detail", "invasive")
    devices = devices[~(tubes & np.isin(devices["occurred"], others["occurred"]))]
    if not as_mimic_code and len(devices) and len(modes):
        modes = _modes_by_device(chart, modes, devices[chart.among(devices, "detail", *c.SUPPORT)])
        devices = _tracheostomies_by_mode(chart, devices, modes)
    order = c.SUPPORT if as_mimic_code else _VENTILATOR_FIRST
    entries: dict[float, tuple[int, int]] = {}
    for rows in (devices, modes):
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


def cannot_speak(chart: Chart, times: Floats) -> Bools:
    """Say at which times the patient had a tube, or a tracheostomy and no voice.

    That is during invasive ventilation, or beside a GCS that names a tube. Where the entries just
    stop, the tube stays in until another device is charted, the patient speaks, or 14 hours pass.
    """
    every = spells(chart, as_mimic_code=False)
    scores = {name: chart.of(name, Flag.IMPLAUSIBLE) for name in _BEST_WITHOUT_SPEECH}
    named = [x["occurred"][flagged(x, Flag.INTUBATED)] for x in scores.values()]
    spoke = [
        x["occurred"][(x["value"] > _BEST_WITHOUT_SPEECH[name]) & ~flagged(x, Flag.INTUBATED)]
        for name, x in scores.items()
    ]
    given = chart.of(c.VENTILATION)
    extubated = given["ended"][given["ended"] > given["occurred"]]
    others = [x.start for x in every if x.support != "invasive"]
    tube_out = np.concatenate([*spoke, extubated, others])
    found = np.isin(times, np.concatenate(named))
    for spell in (x for x in every if x.support == "invasive"):
        out = tube_out[tube_out >= spell.end].min(initial=spell.end + _BREAK * HOUR)
        found |= (spell.start - _SAME_ROUND <= times) & (times < out)
    silent = ~np.isin(times, np.concatenate(spoke))
    for spell in (x for x in every if x.support == "tracheostomy"):
        later = [x.start for x in every if x.start >= spell.end and x != spell]
        out = min([*later, spell.end + _BREAK * HOUR])
        found |= silent & (spell.start - _SAME_ROUND <= times) & (times < out)
    return found


def _modes_by_device(chart: Chart, modes: Rows, devices: Rows) -> Rows:
    """Return the modes that the devices bear out. One machine serves a mask and a tube alike.

    A mode is a mask's until the next device is charted. Modes that only ever stand beside a
    cannula or the like are those of an idle ventilator.
    """
    times = modes["occurred"]
    place, since, until = _between(devices["occurred"], times)

    def around(*kinds: str) -> tuple[Bools, Bools]:
        """Say whether the device before each mode, and the one after, is of these kinds."""
        found = np.pad(chart.among(devices, "detail", *kinds), 1)
        return found[place], found[place + 1]

    (_, airway_next), (mask, _) = around("invasive", "tracheostomy"), around("non-invasive")
    no_tube, no_tube_next = around(*c.SUPPORT[2:])
    invasive = chart.among(modes, "detail", "invasive")
    intubating = airway_next & (until <= _BESIDE) & (since > 0)
    by_mask = mask & (since < _BREAK * HOUR) & ~intubating
    beside = (no_tube & (since <= _BESIDE) & ~intubating) | (no_tube_next & (until <= _BESIDE))
    in_use = np.isin(place, place[invasive & ~beside])
    idle = beside & ~by_mask & (~in_use | (since == 0))
    # Some ventilators call a mode BIPAP, whatever it is given through.
    tube, tube_next = around("invasive")
    by_tube = tube & tube_next & (since + until < _BREAK * HOUR)
    read = modes.copy()
    read["detail"][invasive & by_mask] = chart.events.numbers["non-invasive"]
    kept: Rows = read[~(invasive & idle) & (invasive | ~by_tube)]
    return kept


def _tracheostomies_by_mode(chart: Chart, devices: Rows, modes: Rows) -> Rows:
    """Return the devices, with a tracheostomy as invasive wherever it is on a ventilator."""
    checks = modes["occurred"][chart.among(modes, "detail", "invasive")]
    _, since, until = _between(checks, devices["occurred"])
    connected = (np.minimum(since, until) <= _BESIDE) | (since + until <= _BETWEEN_CHECKS)
    read = devices.copy()
    opening = chart.among(devices, "detail", "tracheostomy")
    read["detail"][connected & opening] = chart.events.numbers["invasive"]
    return read


def _between(entries: Floats, times: Floats) -> tuple[Ints, Floats, Floats]:
    """Return each time's place among the entries, and its seconds from the last and to the next."""
    place = np.searchsorted(entries, times, side="right")
    padded = np.concatenate([[-np.inf], entries, [np.inf]])
    return place, times - padded[place], padded[place + 1] - times
