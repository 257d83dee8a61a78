"""A day's urine output, at each entry from which one can be told."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wardproof.annotation.sepsis.chart import Chart
from wardproof.schemas.base import Bools, Floats, Ints
from wardproof.schemas.ehr.events import DAY, HOUR, Flag, flagged

_NEVER_A_GAP = 3 * HOUR
_LONGEST_SHIFT = 13 * HOUR
_DAILY_GIVE_OR_TAKE = 2 * HOUR
_NEIGHBOURS = 3  # on each side, which show how often urine is charted and how fast it flows


def daily_output(chart: Chart) -> tuple[Floats, Floats]:
    """Return times, and the mL a day up to each.

    Hours that nobody charted are not taken to be dry. They are credited with the flow of the
    charted hours before or after them, whichever is higher. Before the first, nothing is known.
    """
    times, volumes = _net_of_reversals(chart)
    times, volumes, irrigated = _net_of_irrigant(chart, times, volumes)
    if len(times) < 2:
        return times[:0], times[:0]
    waits = np.diff(times, prepend=min(0, times[0]))
    charted = _accounts_for_its_wait(waits, volumes) & ~irrigated
    if not charted.any():
        return times[:0], times[:0]
    credited = np.maximum(volumes, waits * _flow_around(waits, volumes, charted))
    volumes = np.where(charted, volumes, credited)
    start = charted.argmax()
    ends, daily = _scaled_to_a_day(times[start:], volumes[start:], times[start] - waits[start])
    clear = ~irrigated[np.searchsorted(times, ends)]
    return ends[clear], daily[clear]


def daily_output_as_mimic_code(chart: Chart) -> tuple[Floats, Floats]:
    """Return the same as mimic-code does, for which each entry covers all the time before it."""
    urine = chart.of("Urine", Flag.OTHER_STAY)
    irrigant = chart.of("Irrigant", Flag.OTHER_STAY)
    times, moment = np.unique(
        np.append(urine["occurred"], irrigant["occurred"]), return_inverse=True
    )
    if not len(times):
        return times, times
    signed = np.append(urine["value"], -np.abs(irrigant["value"]))
    volumes = np.bincount(moment, signed).astype(np.float64)
    heart_rate_times = chart.first_and_last_heart_rate
    return _scaled_to_a_day(
        times, volumes, heart_rate_times[0] if heart_rate_times else min(0, times[0])
    )


def _scaled_to_a_day(times: Floats, volumes: Floats, began: float) -> tuple[Floats, Floats]:
    """Sum each entry and the 23 hours before, and scale to a day if they span 22 to 30."""
    first = np.searchsorted(times, times - 23 * HOUR)
    hours = np.round((times - np.append(began, times)[first]) / HOUR, 2)
    total = np.cumsum(volumes)
    in_window = total - np.append(0, total)[first]
    about_a_day = (hours >= 22) & (hours <= 30)
    return times[about_a_day], np.round(in_window[about_a_day] / hours[about_a_day] * 24, 6)


def _net_of_reversals(chart: Chart) -> tuple[Floats, Floats]:
    """Return the times and volumes of urine, once negative entries have been taken off.

    A negative volume strikes out its equal in the day before, or else reduces a larger one.
    """
    rows = chart.of("Urine")
    kept = rows[~flagged(rows, Flag.IMPLAUSIBLE) & (rows["value"] >= 0)]
    times = kept["occurred"]
    volumes = kept["value"].copy()
    for time, volume in rows[rows["value"] < 0][["occurred", "value"]].tolist():
        recent = (times <= time) & (times >= time - DAY)
        equal = np.flatnonzero(recent & (volumes == -volume))
        larger = np.flatnonzero(recent & (volumes > -volume))
        if len(equal):
            times = np.delete(times, equal[-1])
            volumes = np.delete(volumes, equal[-1])
        elif len(larger):
            volumes[larger[-1]] += volume
    return times, volumes


def _net_of_irrigant(chart: Chart, times: Floats, volumes: Floats) -> tuple[Floats, Floats, Bools]:
    """Return each moment's net volume, and whether irrigant hides how much of it was urine.

    It does so until as much has drained as went in, or until a day after the last went in.
    """
    irrigant = chart.of("Irrigant")
    irrigant = irrigant[~flagged(irrigant, Flag.IMPLAUSIBLE) | (irrigant["value"] < 0)]
    moments, moment = np.unique(np.append(times, irrigant["occurred"]), return_inverse=True)
    net = np.bincount(moment, np.append(volumes, -np.abs(irrigant["value"]))).astype(np.float64)
    hidden = np.zeros(len(moments), bool)
    if not len(irrigant):
        return moments, net, hidden
    instilled = np.isin(moments, irrigant["occurred"])
    undrained = 0.0
    last_instilled = -np.inf
    for index, time in enumerate(moments):
        if time - last_instilled > DAY:
            undrained = 0
        if instilled[index]:
            last_instilled = time
        drained = net[index]
        hidden[index] = undrained > 0 or drained < 0
        net[index] = max(drained - undrained, 0)
        undrained = max(undrained - drained, 0)
    return moments, net, hidden


def _accounts_for_its_wait(waits: Floats, volumes: Floats) -> Bools:
    """Say which entries hold all the urine since the one before, and follow no uncharted stretch.

    One does if it came at the pace of its neighbours: hourly, by the shift or daily. So does a
    zero that follows a zero within a day.
    """
    around = sliding_window_view(np.pad(waits, _NEIGHBOURS, "symmetric"), 2 * _NEIGHBOURS + 1)
    pace = np.median(around, axis=1)
    on_time = waits <= np.clip(2 * pace, _NEVER_A_GAP, _LONGEST_SHIFT)
    daily = np.maximum(np.abs(waits - DAY), np.abs(pace - DAY)) <= _DAILY_GIVE_OR_TAKE
    still_dry = (volumes == 0) & np.append(False, volumes[:-1] == 0)
    complete: Bools = on_time | daily | (still_dry & (waits <= DAY + _DAILY_GIVE_OR_TAKE))
    return complete


def _flow_around(waits: Floats, volumes: Floats, charted: Bools) -> Floats:
    """Return the mL a second of the charted entries before each entry, or after it if higher."""
    total_seconds = np.append(0, np.cumsum(waits[charted]))
    total_volume = np.append(0, np.cumsum(volumes[charted]))
    position = np.cumsum(charted, dtype=np.int64)  # among the charted entries

    def flow(start: Ints, end: Ints) -> Floats:
        seconds = np.maximum(total_seconds[end] - total_seconds[start], 1)
        rates: Floats = (total_volume[end] - total_volume[start]) / seconds
        return rates

    before = flow(np.maximum(position - _NEIGHBOURS, 0), position)
    after = flow(position, np.minimum(position + _NEIGHBOURS, position[-1]))
    return np.maximum(before, after)
