"""Work out when each dosage of an order runs, where it gives a length in place of dates."""

import datetime as dt
import itertools
from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

from wardproof.schemas.ehr.events import DAY, HOUR

_SECONDS_BY_UNIT = {
    name: seconds
    for names, seconds in (
        (("s", "second"), 1),
        (("min", "minute"), 60),
        (("h", "hr", "hour"), HOUR),
        (("d", "day"), DAY),
        (("wk", "week"), 7 * DAY),
        (("mo", "month"), 30.4375 * DAY),
        (("a", "year"), 365.25 * DAY),
    )
    for singular in names
    for name in (singular, f"{singular}s")
}


class Dosage(NamedTuple):
    """One dosage instruction of an order.

    It lasts `length` of `unit`. The last `pause` of those come after its last dose.
    """

    step: int
    sequence: int | None
    start: str | None
    end: str | None
    length: float | None
    pause: float | None
    unit: str | None


def dosage_spans(
    dosages: Sequence[Dosage], ordered_at: str | None
) -> Iterator[tuple[int, str | None, str | None]]:
    """Yield each dosage's step, start and end.

    Those of one sequence number run together, from when those of the number before have ended.
    """
    sequence_start = ordered_at
    in_order = sorted(dosages, key=lambda dosage: dosage.sequence or 0)
    for _, together in itertools.groupby(in_order, key=lambda dosage: dosage.sequence or 0):
        finish_times = []
        for dosage in together:
            start = dosage.start or sequence_start
            seconds = _SECONDS_BY_UNIT.get((dosage.unit or "").lower())
            end = finished = dosage.end
            if not end and seconds and dosage.length is not None:
                finished = _add_seconds(start, dosage.length * seconds)
                end = _add_seconds(start, (dosage.length - (dosage.pause or 0)) * seconds)
            finish_times.append(finished or start)
            yield dosage.step, start, end
        sequence_start = max(finish_times, key=_instant)


def _add_seconds(time: str | None, seconds: float) -> str | None:
    """Return a later time, written as the first is. A bare date gives a date."""
    try:
        later = dt.datetime.fromisoformat(time or "") + dt.timedelta(seconds=seconds)
    except (ValueError, OverflowError):
        return None
    return later.isoformat(timespec="seconds") if "T" in (time or "") else later.date().isoformat()


def _instant(time: str | None) -> float:
    """Return a time in seconds, to sort by. One that cannot be read comes first."""
    try:
        moment = dt.datetime.fromisoformat(time or "")
    except ValueError:
        return -inf
    return moment.replace(tzinfo=moment.tzinfo or dt.UTC).timestamp()
