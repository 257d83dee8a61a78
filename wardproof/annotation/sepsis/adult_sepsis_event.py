"""The CDC's Adult Sepsis Event, from its Hospital Toolkit of March 2018. It counts in days."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from wardproof.annotation.sepsis import sofa
from wardproof.annotation.sepsis.chart import Chart, Evidence
from wardproof.annotation.sepsis.infection import InfectionRule
from wardproof.annotation.sepsis.ventilation import invasive_spells
from wardproof.schemas.ehr import concepts as c
from wardproof.schemas.ehr.events import Flag, Rows, flagged

PARENTERAL = ("intravenous", "intramuscular")
_HOSPITAL_ONSET_DAY = 3


class _Course(NamedTuple):
    """One drug, from a day on which it was new. A single day without it does not end it."""

    day: int
    time: float
    last_day: int
    parenteral: bool
    drug: str
    route: str


class _Sign(NamedTuple):
    """The first sign of one kind of organ dysfunction."""

    time: float
    day: int
    name: str


@dataclass(frozen=True)
class AdultSepsisEvent:
    infection: InfectionRule
    window_days: int = 2
    antimicrobial_days: int = 4
    lactate: float | None = 2

    def hourly_sofa(self, chart: Chart) -> sofa.Sofa:
        """SOFA has no part in this definition. It is given for readers of the cases."""
        return sofa.by_icu_hour(chart)

    def evidence(self, chart: Chart) -> Evidence | None:
        """Return that of the earliest event whose window or drugs reach into the ICU stay."""
        cultures = self._culture_days(chart)
        courses = sorted(_courses(chart, self.infection.drugs_in(chart))) if cultures else []
        found = [x for day, at in cultures.items() if (x := self._event(chart, day, at, courses))]
        if not (first := min(found, key=lambda x: (x.onset, x.culture_time), default=None)):
            return None
        bare = chart.rows["occurred"][flagged(chart.rows, Flag.DATE_ONLY)]
        return replace(first, timed=first.onset not in bare)

    def steps_reached(self, chart: Chart) -> int:
        """Return how many of the definition's five steps a stay meets, in their order.

        They are: a blood culture; an antimicrobial; a new one, by injection, in a culture's
        window; enough days of antimicrobials; and organ dysfunction in that window.
        """
        if not (cultures := self._culture_days(chart)):
            return 0
        if not (courses := sorted(_courses(chart, self.infection.drugs_in(chart)))):
            return 1
        windows = [self._window(chart, day) for day in cultures]
        if not any(any(_treatments(window, courses)) for window in windows):
            return 2
        if not any(self._qualifying(chart, window, courses) for window in windows):
            return 3
        return 5 if self.evidence(chart) else 4

    def _culture_days(self, chart: Chart) -> dict[int, float]:
        """Return each day of this admission that has a blood culture, and the time of its first."""
        cultures = self.infection.cultures_in(chart)
        cultures = cultures[~(cultures["day"] < chart.admission["first_day"] - 1)]
        cultures = cultures[~(cultures["day"] > chart.admission["last_day"])]
        return dict(cultures[["day", "occurred"]][::-1].tolist())

    def _window(self, chart: Chart, day: int) -> range:
        """Return the days around a culture, as far as they belong to this admission."""
        first = np.fmax(day - self.window_days, chart.admission["first_day"] - 1)
        last = np.fmin(day + self.window_days, chart.admission["last_day"])
        return range(int(first), int(last) + 1)

    def _event(
        self, chart: Chart, day: int, time: float, courses: list[_Course]
    ) -> Evidence | None:
        window = self._window(chart, day)
        if not (first := self._qualifying(chart, window, courses)):
            return None
        # The baseline is the window's, unless even so the event begins early in the admission.
        organs = sorted(self._organs(chart, window, in_hospital=True))
        onset_day = min(day, first.day, *(x.day for x in organs))
        if onset_day - np.nan_to_num(chart.admission["first_day"]) + 1 < _HOSPITAL_ONSET_DAY:
            organs = sorted(self._organs(chart, window, in_hospital=False))
        if not organs:
            return None
        return Evidence(
            onset=min(time, first.time, organs[0].time),
            suspicion=min(time, first.time),
            drug=first.drug,
            route=first.route,
            drug_time=first.time,
            culture="blood",
            culture_time=time,
            organs="; ".join(dict.fromkeys(x.name for x in organs)),
            organ_time=organs[0].time,
        )

    def _qualifying(self, chart: Chart, window: range, courses: list[_Course]) -> _Course | None:
        """Return the new drug that opens enough days in a row, each with a new drug."""
        for first, last in _treatments(window, courses):
            needed = first.day + self.antimicrobial_days - 1
            cut_short = any(first.day <= x <= min(last + 1, needed) for x in _care_ended(chart))
            if last >= needed or cut_short:
                return first
        return None

    def _organs(self, chart: Chart, window: range, *, in_hospital: bool) -> Iterator[_Sign]:
        yield from (x for x in _new_support(chart) if x.day in window)
        began, ended = chart.admission["first_day"], chart.admission["last_day"]

        def lab(concept: str, worse: Flag) -> tuple[Rows, Rows]:
            """Return the window's results, and the values that the baseline is the best of.

            `worse` is the side on which a result is worse. A result that is censored on that
            side may be a sign but no baseline, and one on the other side the reverse.
            """
            better = Flag.BELOW if worse == Flag.ABOVE else Flag.ABOVE
            rows = chart.of(concept, Flag.IMPLAUSIBLE)
            near = (rows["day"] >= window[0]) & (rows["day"] <= window[-1])
            admitted = ~(rows["day"] < began - 1) & ~(rows["day"] > ended)
            period = near if in_hospital else near | admitted
            baselines = rows["value"][period & ~flagged(rows, worse)]
            return rows[near & ~flagged(rows, better)], baselines

        def times(rows: Rows, name: str) -> Iterator[_Sign]:
            return (_Sign(time, day, name) for time, day in rows[["occurred", "day"]][:1].tolist())

        if not len(chart.of(c.ESRD)):
            rows, base = lab("Creatinine", Flag.ABOVE)
            yield from times(
                rows[rows["value"] >= 2 * base.min(initial=np.inf) - 1e-6], "creatinine"
            )
            rows, base = lab("eGFR", Flag.BELOW)
            yield from times(rows[rows["value"] <= base.max(initial=-np.inf) / 2], "eGFR")
        rows, base = lab("Bilirubin_total", Flag.ABOVE)
        doubled = rows["value"] >= max(2, 2 * base.min(initial=np.inf) - 1e-6)
        yield from times(rows[doubled], "bilirubin")
        rows, base = lab("Platelets", Flag.BELOW)
        if (best := base.max(initial=0)) >= 100:
            low = rows["value"] < 100
            yield from times(rows[low & (rows["value"] <= best / 2)], "platelets")
        if self.lactate:
            rows, _ = lab("Lactate", Flag.ABOVE)
            yield from times(rows[rows["value"] >= self.lactate], "lactate")


def _treatments(window: range, courses: list[_Course]) -> Iterator[tuple[_Course, int]]:
    """Yield each drug that is new in the window, and the last day of the unbroken days it opens.

    One of their drugs must be a new injection in the window, and they or the window must reach
    into the ICU stay.
    """
    for first in (x for x in courses if x.day in window):
        last, parenteral = first.last_day, False
        for course in courses:
            if first.day <= course.day <= last + 1:
                last = max(last, course.last_day)
                parenteral |= course.parenteral and course.day in window
        if parenteral and max(last, window[-1]) >= 0:
            yield first, last


def _courses(chart: Chart, drugs: Rows) -> Iterator[_Course]:
    """Yield each drug's courses, up to the day of discharge from hospital.

    Oral and intravenous forms are one drug, but for vancomycin.
    """
    discharged = chart.admission["last_day"]
    drugs = drugs[~(drugs["day"] > discharged)]
    drugs["last_day"] = np.fmin(drugs["last_day"], discharged)
    open_: dict[tuple[str, bool], _Course] = {}
    fields = ["day", "occurred", "last_day", "detail", "route"]
    for day, time, last_day, detail, route in drugs[fields].tolist():
        drug, way = chart.word(detail), chart.word(route)
        new = _Course(day, time, last_day, way in PARENTERAL, drug, way)
        key = (drug, drug == "vancomycin" and new.parenteral)
        if (old := open_.get(key)) and day <= old.last_day + 2:
            parenteral = old.parenteral or (new.parenteral and day == old.day)
            new = old._replace(last_day=max(old.last_day, last_day), parenteral=parenteral)
        elif old:
            yield old
        open_[key] = new
    yield from open_.values()


def _care_ended(chart: Chart) -> Iterator[float]:
    """Yield the days of death, transfer, discharge to a hospice, or a change to comfort care."""
    if chart.outcome in c.CUT_SHORT:
        yield float(chart.admission["last_day"])
    statuses = chart.of("CodeStatus")
    yield from statuses["day"][chart.among(statuses, "detail", "comfort")].tolist()


def _new_support(chart: Chart) -> Iterator[_Sign]:
    """Yield each start of a vasopressor or of ventilation that the day before did not have."""
    spells = defaultdict(list)
    spells["ventilation"] = [(x.start, x.day, x.last_day) for x in invasive_spells(chart)]
    infusions = chart.of(c.VASOPRESSOR)
    infusions = infusions[
        (infusions["value"] != 0) & ~chart.among(infusions, "detail", "dobutamine")
    ]
    for drug, *spell in infusions[["detail", "occurred", "day", "last_day"]].tolist():
        spells[chart.word(drug)].append(tuple(spell))
    for name, own in spells.items():
        until = -np.inf
        for time, day, last_day in own:
            if day > until + 1:
                yield _Sign(time, day, name)
            until = max(until, last_day)
