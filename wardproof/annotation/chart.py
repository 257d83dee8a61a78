"""One stay's events, as a definition sees them: by when they occurred."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import SupportsIndex

import numpy as np

from wardproof.schemas.base import Bools, Floats
from wardproof.schemas.events import HOUR, Events, Flag, Rows, flagged


@dataclass(frozen=True)
class Evidence:
    """Why a stay is septic. Times are seconds from ICU admission."""

    onset: float
    suspicion: float
    drug: str
    route: str
    drug_time: float
    culture: str
    culture_time: float
    organs: str
    organ_time: float
    sofa: float = np.nan
    sofa_before: float = np.nan
    timed: bool = True  # false if onset rests on a bare date


def charts(events: Events) -> Iterator["Chart"]:
    for rows, admission in zip(events.by_stay(), events.admissions, strict=True):
        yield Chart(events, rows, admission)


class Chart:
    def __init__(self, events: Events, rows: Rows, admission: Rows) -> None:
        self.events, self.rows, self.admission = events, rows, admission
        self.length, self.clock = float(admission["length"]), float(admission["clock"])
        self._starts = np.searchsorted(rows["concept"], np.arange(len(self.events.words) + 1))

    def of(self, concept: str, without: int = 0) -> Rows:
        """Return a concept's events in order of time, less those with any of these flags."""
        number = self.events.numbers[concept]
        rows = self.rows[self._starts[number] : self._starts[number + 1]]
        return rows[~flagged(rows, without)] if without and len(rows) else rows

    def among(self, rows: Rows, field: str, *words: str) -> Bools:
        return self.events.among(rows, field, *words)

    def word(self, number: SupportsIndex) -> str:
        return self.events.words[number]

    def clock_hour(self, times: Floats) -> Floats:
        """Number the hour of the clock that each time falls in."""
        hours: Floats = np.floor((times - self.clock) / HOUR)
        return hours

    @property
    def outcome(self) -> str:
        return self.word(self.admission["outcome"])

    @property
    def first_and_last_heart_rate(self) -> tuple[float, float] | None:
        rows = self.of("HR", Flag.OTHER_STAY)
        own = flagged(rows, Flag.OWN_STAY)
        times = rows["occurred"][own | (rows["occurred"] >= 0) & (rows["occurred"] <= self.length)]
        return (float(times[0]), float(times[-1])) if len(times) else None
