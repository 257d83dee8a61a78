"""A cohort held in memory, so that any stay's flowsheet is at hand however many there are."""

import threading
from functools import lru_cache
from typing import Any

import numpy as np

from wardproof.annotation.chart_review import flowsheet
from wardproof.annotation.sepsis.chart import Chart
from wardproof.catalog.cohorts import stored_cohort
from wardproof.catalog.ehr_cohorts import load_cohort
from wardproof.catalog.session import Session
from wardproof.cohort.attributes import UNKNOWN
from wardproof.cohort.ehr.vocabulary.measures import MEASURES
from wardproof.reports.formatting import counted

_UNITS = {name: measure.unit for name, measure in MEASURES.items()}
_LOADING = threading.Lock()


class Charts:
    def __init__(self, session: Session, name: str) -> None:
        self.cohort = load_cohort(session, stored_cohort(session, name))
        stays = self.cohort.stays
        self.places = stays.timeline.places
        self._ages = np.fmax.reduceat(stays.values["Age"], stays.timeline.starts)
        self._sexes = np.fmax.reduceat(stays.values["Gender"], stays.timeline.starts)
        self._units = stays.attributes.get("unit")
        self._recorded = {}  # most hours have no value of most variables
        if self.cohort.imported:
            self._events = list(self.cohort.imported.events.by_stay())
            return
        for name in flowsheet.MEASURES.keys() & stays.values.keys():
            values = stays.values[name]
            rows = np.flatnonzero(~np.isnan(values))
            starts = np.searchsorted(rows, np.append(stays.timeline.starts, len(values)))
            self._recorded[name] = starts, stays.timeline.hours[rows].astype(np.int32), values[rows]

    def last_hour(self, stay: int) -> int:
        return int(self.cohort.stays.timeline.last_hours[stay])

    def flowsheet(self, stay: int) -> dict[str, Any]:
        if self.cohort.imported:
            events = self.cohort.imported.events
            chart = Chart(events, self._events[stay], events.admissions[stay])
            sheet = flowsheet.from_events(
                chart, _UNITS, self.cohort.imported.intake.hours_kept_before
            )
        else:
            own = {
                name: (
                    hours[at[stay] : at[stay + 1]].astype(float),
                    values[at[stay] : at[stay + 1]],
                )
                for name, (at, hours, values) in self._recorded.items()
            }
            first = int(self.cohort.stays.timeline.first_hours[stay])
            sheet = flowsheet.from_hours(own, first, self.last_hour(stay), _UNITS)
        return sheet | {"patient": self._patient(stay), "synthetic": self.cohort.synthetic}

    def _patient(self, stay: int) -> str:
        age, unit = self._ages[stay], UNKNOWN if self._units is None else str(self._units[stay])
        facts = [
            "" if np.isnan(age) else "90 years or over" if age >= 90 else f"{int(age)} years",
            {0: "female", 1: "male"}.get(self._sexes[stay], ""),
            "" if unit == UNKNOWN else unit,
            counted(self.last_hour(stay), "hour"),
        ]
        return ", ".join(filter(None, facts))


def charts_of(session: Session, cohort: str) -> Charts:
    """Readers who arrive together wait for one load."""
    with _LOADING:
        return _loaded(session, cohort)


_loaded = lru_cache(maxsize=4)(Charts)
