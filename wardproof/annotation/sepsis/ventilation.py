"""Spells of breathing support, from charted devices and ventilator modes."""

from typing import NamedTuple

import numpy as np

from wardproof.annotation.sepsis.chart import Chart
from wardproof.schemas.base import Bools, Floats, Ints
from wardproof.schemas.ehr import concepts
from wardproof.schemas.ehr.events import HOUR, Flag, Rows, flagged

_BREAK = 14  # hours of the clock with no entry that end a spell
_BESIDE = HOUR / 2  # entries this close together describe one moment
_BETWEEN_CHECKS = 5 * HOUR  # the longest wait between routine checks of a ventilator
_SAME_ROUND = HOUR / 4  # a GCS this long before a tube's first entry was taken with the tube in
_BEST_WITHOUT_SPEECH = {"GCS": 11, "GCS_verbal": 1}
_NO_AIRWAY = concepts.SUPPORT[
    2:
]  # the kinds of support that need neither a tube nor a tracheostomy
_VENTILATOR_FIRST = ("invasive", "tracheostomy", *_NO_AIRWAY)


class Spell(NamedTuple):
    """An unbroken stretch of one kind of support. `start` and `end` are in seconds."""

    support: str
    start: float
    end: float
    day: int
    last_day: int


def support_spells(chart: Chart, *, as_mimic_code: bool) -> list[Spell]:
    """Return a stay's spells of breathing support.

    Each runs to the next entry of another kind, or to its own last before a break.

    mimic-code takes a device only if a flow was charted with it, no lone entry, and no
    ventilator on a tracheostomy. It is followed as far as the cohort has flows and modes.
    """
    if as_mimic_code:
        chart = chart.verbatim
    precedence = concepts.SUPPORT if as_mimic_code else _VENTILATOR_FIRST
    # By time, the rank of the support that takes precedence then, and the day.
    entries: dict[float, tuple[int, int]] = {}
    for rows in _devices_and_modes(chart, as_mimic_code=as_mimic_code):
        for time, detail, day in rows[["occurred", "detail", "day"]].tolist():
            support = chart.word(detail)
            if support in concepts.SUPPORT:
                entry = (precedence.index(support), day)
                entries[time] = min(entry, entries.get(time, entry))

    times = sorted(entries)
    hours = chart.clock_hour(np.array(times)).tolist()
    all_spells = []
    first = 0
    for index, time in enumerate(times):
        unbroken = index + 1 < len(times) and hours[index + 1] - hours[index] < _BREAK
        if unbroken and entries[times[index + 1]][0] == entries[time][0]:
            continue
        if index > first or not as_mimic_code:
            start = times[first]
            end = times[index + 1] if unbroken else time
            rank, day = entries[start]
            _, last_day = entries[end]
            all_spells.append(Spell(precedence[rank], start, end, day, last_day))
        first = index + 1
    if not (as_mimic_code and "VentilatorMode" in chart.events.concepts):
        recorded = chart.of(concepts.VENTILATION)[["occurred", "ended", "day", "last_day"]]
        all_spells += [Spell("invasive", *row) for row in recorded.tolist()]
    return all_spells


def invasive_spells(chart: Chart, *, as_mimic_code: bool = False) -> list[Spell]:
    """Return a stay's spells of invasive ventilation, in order of time."""
    all_spells = support_spells(chart, as_mimic_code=as_mimic_code)
    return sorted(spell for spell in all_spells if spell.support == "invasive")


def cannot_speak(chart: Chart, times: Floats) -> Bools:
    """Say at which times the patient had a tube, or a tracheostomy and no voice.

    That is during invasive ventilation, or beside a GCS that names a tube. Where the entries just
    stop, the tube stays in until another device is charted, the patient speaks, or 14 hours pass.
    """
    all_spells = support_spells(chart, as_mimic_code=False)
    tube_named = []
    spoke = []
    for concept, best_without_speech in _BEST_WITHOUT_SPEECH.items():
        rows = chart.of(concept, Flag.IMPLAUSIBLE)
        intubated = flagged(rows, Flag.INTUBATED)
        tube_named.append(rows["occurred"][intubated])
        spoke.append(rows["occurred"][(rows["value"] > best_without_speech) & ~intubated])
    recorded = chart.of(concepts.VENTILATION)
    extubated = recorded["ended"][recorded["ended"] > recorded["occurred"]]
    other_support = [spell.start for spell in all_spells if spell.support != "invasive"]
    tube_out = np.concatenate([*spoke, extubated, other_support])
    silent = ~np.isin(times, np.concatenate(spoke))

    voiceless = np.isin(times, np.concatenate(tube_named))
    for spell in all_spells:
        start = spell.start - _SAME_ROUND
        latest_end = spell.end + _BREAK * HOUR
        if spell.support == "invasive":
            end = tube_out[tube_out >= spell.end].min(initial=latest_end)
            voiceless |= (start <= times) & (times < end)
        elif spell.support == "tracheostomy":
            later = [
                other.start for other in all_spells if other.start >= spell.end and other != spell
            ]
            end = min([*later, latest_end])
            voiceless |= silent & (start <= times) & (times < end)
    return voiceless


def _devices_and_modes(chart: Chart, *, as_mimic_code: bool) -> tuple[Rows, Rows]:
    """Return the entries of oxygen devices and of ventilator modes that count."""
    without = Flag.OTHER_STAY if as_mimic_code else 0
    devices = chart.of("OxygenDevice", without)
    modes = chart.of("VentilatorMode", without)
    if as_mimic_code and "O2Flow" in chart.events.concepts:
        devices = devices[np.isin(devices["occurred"], chart.of("O2Flow", without)["occurred"])]
    # A tube that is charted beside another device has just come out.
    others = devices[chart.among(devices, "detail", *_NO_AIRWAY)]
    tubes = chart.among(devices, "detail", "invasive")
    devices = devices[~(tubes & np.isin(devices["occurred"], others["occurred"]))]
    if not as_mimic_code and len(devices) and len(modes):
        modes = _modes_by_device(
            chart, modes, devices[chart.among(devices, "detail", *concepts.SUPPORT)]
        )
        devices = _tracheostomies_by_mode(chart, devices, modes)
    return devices, modes


def _modes_by_device(chart: Chart, modes: Rows, devices: Rows) -> Rows:
    """Return the modes that the devices bear out. One machine serves a mask and a tube alike.

    A mode is a mask's until the next device is charted. Modes that only ever stand beside a
    cannula or the like are those of an idle ventilator.
    """
    times = modes["occurred"]
    position, since, until = _between(devices["occurred"], times)

    def around(*kinds: str) -> tuple[Bools, Bools]:
        """Say whether the device before each mode, and the one after, is of these kinds."""
        of_kind = np.pad(chart.among(devices, "detail", *kinds), 1)
        return of_kind[position], of_kind[position + 1]

    _, airway_next = around("invasive", "tracheostomy")
    mask, _ = around("non-invasive")
    no_tube, no_tube_next = around(*_NO_AIRWAY)
    invasive = chart.among(modes, "detail", "invasive")
    intubating = airway_next & (until <= _BESIDE) & (since > 0)
    by_mask = mask & (since < _BREAK * HOUR) & ~intubating
    beside_no_tube = (no_tube & (since <= _BESIDE) & ~intubating) | (
        no_tube_next & (until <= _BESIDE)
    )
    in_use = np.isin(position, position[invasive & ~beside_no_tube])
    idle = beside_no_tube & ~by_mask & (~in_use | (since == 0))
    # Some ventilators call a mode BIPAP, whatever it is given through.
    tube, tube_next = around("invasive")
    by_tube = tube & tube_next & (since + until < _BREAK * HOUR)
    corrected = modes.copy()
    corrected["detail"][invasive & by_mask] = chart.events.word_codes["non-invasive"]
    kept: Rows = corrected[~(invasive & idle) & (invasive | ~by_tube)]
    return kept


def _tracheostomies_by_mode(chart: Chart, devices: Rows, modes: Rows) -> Rows:
    """Return the devices, with a tracheostomy as invasive wherever it is on a ventilator."""
    checks = modes["occurred"][chart.among(modes, "detail", "invasive")]
    _, since, until = _between(checks, devices["occurred"])
    connected = (np.minimum(since, until) <= _BESIDE) | (since + until <= _BETWEEN_CHECKS)
    corrected = devices.copy()
    tracheostomy = chart.among(devices, "detail", "tracheostomy")
    corrected["detail"][connected & tracheostomy] = chart.events.word_codes["invasive"]
    return corrected


def _between(entries: Floats, times: Floats) -> tuple[Ints, Floats, Floats]:
    """Return how many entries precede each time, and its seconds since one and until the next."""
    position = np.searchsorted(entries, times, side="right")
    padded = np.concatenate([[-np.inf], entries, [np.inf]])
    return position, times - padded[position], padded[position + 1] - times
