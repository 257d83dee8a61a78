"""Suspected infection: an antibiotic and a culture, close in time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from wardproof.annotation.sepsis.chart import Chart
from wardproof.schemas.ehr import concepts as c
from wardproof.schemas.ehr.events import DAY, HOUR, Events, Flag, Rows, flagged

_COVERED = 0.9


class Suspicion(NamedTuple):
    time: float
    drug_time: float
    culture_time: float
    drug: str
    route: str
    culture: str
    timed: bool  # false if `time` is the midnight of a bare date


@dataclass(frozen=True)
class Course:
    """How long antibiotics must go on, and the longest gap that does not end them."""

    hours: int
    gap_hours: int


@dataclass(frozen=True)
class InfectionRule:
    """With no `course`, each record of a drug in the ICU counts. With one, each start of a drug."""

    drugs: tuple[str, ...]
    routes: tuple[str, ...]
    cultures: tuple[str, ...]
    rests_on: Literal["orders", "doses", "both"]
    course: Course | None
    equal_times_pair: bool
    each_culture: bool = True
    culture_first_hours: int = 72
    drug_first_hours: int = 24

    def fitted(self, events: Events) -> Self:
        """Count both kinds of record, unless nearly every treated stay has the preferred one."""
        rows = replace(self, rests_on="both").drugs_among(events, events.of(c.ANTIMICROBIAL))
        treated, covered = (
            len(np.unique(x["stay"])) for x in (rows, self.drugs_among(events, rows))
        )
        return self if covered >= _COVERED * treated else replace(self, rests_on="both")

    def drugs_among(self, events: Events, rows: Rows) -> Rows:
        wanted = events.among(rows, "detail", *self.drugs) & events.among(
            rows, "route", *self.routes
        )
        if self.rests_on != "both":
            wanted &= flagged(rows, Flag.ORDER) == (self.rests_on == "orders")
        kept: Rows = rows[wanted]
        return kept

    def drugs_in(self, chart: Chart) -> Rows:
        return self.drugs_among(chart.events, chart.of(c.ANTIMICROBIAL))

    def cultures_in(self, chart: Chart) -> Rows:
        rows = chart.of(c.CULTURE)
        kept: Rows = rows[chart.among(rows, "detail", *self.cultures)]
        return kept

    def steps_reached(self, chart: Chart) -> int:
        """Count the steps met in turn: a culture, a drug, a pair of them, and a long course."""
        if not len(self.cultures_in(chart)):
            return 0
        any_length = replace(self, course=self.course and replace(self.course, hours=0))
        if not len(any_length._started(chart)):
            return 1
        if not any_length.suspicions(chart):
            return 2
        return 4 if self.suspicions(chart) else 3

    def _started(self, chart: Chart) -> Rows:
        """Return the records of drugs that a suspicion may rest on."""
        drugs = self.drugs_in(chart)
        if self.course and len(drugs):
            return drugs[list(_starts(chart, drugs, self.course))]
        own = ~flagged(drugs, Flag.OTHER_ADMISSION)
        kept: Rows = drugs[own & (drugs["occurred"] >= 0) & (drugs["occurred"] < chart.length)]
        return kept

    def suspicions(self, chart: Chart) -> list[Suspicion]:
        """Return them in order of suspicion, then drug, then culture."""
        cultures = self.cultures_in(chart)
        if not (len(cultures) and len(drugs := self._started(chart))):
            return []
        # Within a day, one with a time comes before one without. Of those together, blood is first.
        kinds = np.array([c.CULTURES.index(chart.word(x)) for x in cultures["detail"]])
        order = (kinds, cultures["occurred"], flagged(cultures, Flag.DATE_ONLY), cultures["day"])
        cultures = cultures[np.lexsort(order)]
        return sorted(x for drug in drugs for x in self._paired(chart, drug, cultures))

    def _paired(self, chart: Chart, drug: Rows, cultures: Rows) -> Iterator[Suspicion]:
        """Pair with `each_culture`, or only the first before the drug, or else the first after."""
        wait, days = drug["occurred"] - cultures["occurred"], drug["day"] - cultures["day"]
        dated, before, after = (
            flagged(cultures, Flag.DATE_ONLY),
            self.culture_first_hours * HOUR,
            self.drug_first_hours * HOUR,
        )
        earlier = (wait >= 0) if self.equal_times_pair else (wait > 0)
        first = np.where(
            dated, (days >= 0) & (days * 1.0 * DAY <= before), earlier & (wait <= before)
        )
        second = np.where(
            dated, (days < 0) & (-1.0 * days * DAY <= after), (wait < 0) & (-wait <= after)
        )
        paired = np.append(np.flatnonzero(first), np.flatnonzero(second))
        for n in paired if self.each_culture else paired[:1]:
            times = float(drug["occurred"]), float(cultures["occurred"][n])
            drug_name, route, kind = map(
                chart.word, (drug["detail"], drug["route"], cultures["detail"][n])
            )
            bare = dated[n] if times[1] <= times[0] else flagged(drug, Flag.DATE_ONLY)
            yield Suspicion(min(times), *times, drug_name, route, kind, not bare)


def _starts(chart: Chart, drugs: Rows, course: Course) -> Iterator[int]:
    """Yield each record that starts a drug, if antibiotics go on for long enough after it.

    They must reach into the ICU stay. Those that go on until death are long enough.
    """
    gap = course.gap_hours * HOUR
    starts, reach = drugs["occurred"], np.maximum.accumulate(drugs["ended"])
    last_of_run = np.flatnonzero(np.append(starts[1:] - reach[:-1] > gap, True))
    ends = reach[last_of_run[np.searchsorted(last_of_run, np.arange(len(drugs)))]]
    death = chart.admission["ended"] if chart.outcome == "died" else np.inf
    enough = ((ends - starts >= course.hours * HOUR) | (death - ends <= gap)) & (ends + gap >= 0)
    covered: dict[int, float] = {}
    for n, (drug, start, end) in enumerate(drugs[["detail", "occurred", "ended"]].tolist()):
        if enough[n] and start - covered.get(drug, -np.inf) > gap:
            yield n
        covered[drug] = max(end, covered.get(drug, end))
