"""The six parts of SOFA (Vincent et al., Intensive Care Med 1996;22:707).

Each gives the time and the points of every result that it rests on.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import floor, inf
from typing import NamedTuple

import numpy as np

from wardproof.annotation.sepsis import urine, ventilation
from wardproof.annotation.sepsis.chart import Chart
from wardproof.schemas.base import Bools, Floats, Ints
from wardproof.schemas.ehr import concepts
from wardproof.schemas.ehr.drugs import SOFA_VASOPRESSORS
from wardproof.schemas.ehr.events import HOUR, Flag, Rows, flagged


class OrganScore(NamedTuple):
    """The times and points of results of one kind, in order of time.

    Each result counts for `valid_seconds`, or until the next.
    """

    times: Floats
    points: Ints
    valid_seconds: float = 0


OrganScores = Iterator[OrganScore]
_BEDSIDE_VALID_SECONDS = 72 * HOUR
_TUBE = -1  # in place of a verbal score
_FIO2_LASTS = 4 * HOUR
_GCS_PART_LASTS = 6 * HOUR
_NORMAL_GCS = (4, 5, 6)  # eye, verbal and motor
_VERBAL = 1  # its index among the parts
_GCS_BOUNDS = (15, 13, 10, 6)
# mimic-code judges no value but by these bounds, and by its being above 0. A creatinine of
# exactly 150 passes its test, so that bound is a little higher.
_MIMIC_BELOW = {"MAP": 300, "Creatinine": 150.001}


@dataclass(frozen=True)
class Organs:
    """Scores one stay's results, with a method for each part of SOFA.

    `as_mimic_code` takes bedside entries by stay and labs by admission, and odd values too.
    Otherwise all the patient's plausible values count.
    `hour_offset_seconds` says where the ends of the hours fall.
    """

    chart: Chart
    as_mimic_code: bool
    hour_offset_seconds: float

    def respiration(self) -> OrganScores:
        """Score each PaO2 over its FiO2. Without invasive ventilation it earns at most 2 points."""
        chart = self.chart
        without = 0 if self.as_mimic_code else Flag.IMPLAUSIBLE
        gases = chart.of("PaO2", without)
        oxygen = chart.of("FiO2", without)
        if not (len(gases) and len(oxygen)):
            return
        times = gases["occurred"]
        fio2 = self._fio2_at(gases, oxygen)
        ventilated = np.zeros(len(gases), bool)
        for spell in ventilation.invasive_spells(chart, as_mimic_code=self.as_mimic_code):
            ventilated |= (spell.start <= times) & (times <= spell.end)
        ratios = np.round(gases["value"] / fio2, 6)
        points = self._points_when_low(gases, (400, 300, 200, 100), ratios)
        points = np.where(ventilated, points, np.minimum(points, 2))
        known = ~np.isnan(fio2)
        yield OrganScore(times[known], points[known], _BEDSIDE_VALID_SECONDS)

    def coagulation(self) -> OrganScores:
        """Score each platelet count."""
        rows = self._values("Platelets", Flag.OTHER_ADMISSION)
        points = self._points_when_low(rows, (150, 100, 50, 20), rows["value"])
        yield OrganScore(rows["occurred"], points, inf)

    def liver(self) -> OrganScores:
        """Score each bilirubin."""
        rows = self._values("Bilirubin_total", Flag.OTHER_ADMISSION)
        yield OrganScore(rows["occurred"], _points_when_high(rows, (1.2, 2, 6, 12)), inf)

    def cardiovascular(self) -> OrganScores:
        """Score the mean arterial pressure, and then the vasopressors.

        Pressures of one moment are averaged. An infusion counts if it runs as an hour ends.
        """
        rows = self._values("MAP", Flag.OTHER_STAY)
        times, moment, counts = np.unique(rows["occurred"], return_inverse=True, return_counts=True)
        pressures = np.bincount(moment, rows["value"]) / counts
        yield OrganScore(times, _count_below(pressures, (70,)))

        hours: list[int] = []
        points: list[int] = []
        infusions = self.chart.of(concepts.VASOPRESSOR, self._if_mimic_code(Flag.OTHER_STAY))
        for drug, rate, start, end in infusions[["detail", "value", "occurred", "ended"]].tolist():
            name = self.chart.word(drug)
            if name in SOFA_VASOPRESSORS and rate != 0:
                first = floor((start - self.hour_offset_seconds) / HOUR) + 1
                stop = floor((end - self.hour_offset_seconds) / HOUR) + 1
                hours += range(first, stop)
                points += [_infusion_points(name, rate)] * (stop - first)
        yield OrganScore(
            np.array(hours) * HOUR + self.hour_offset_seconds, np.array(points, np.int64)
        )

    def cns(self) -> OrganScores:
        """Score the GCS as charted totals, and then as the sums of its charted parts.

        An intubated patient counts as 15, since sedation hides the true score.
        """
        without = Flag.OTHER_STAY if self.as_mimic_code else Flag.IMPLAUSIBLE
        rows = self.chart.of("GCS", without)
        intubated = flagged(rows, Flag.INTUBATED) | self._has_tube(rows["occurred"])
        totals = np.where(intubated, 15, rows["value"])
        yield OrganScore(
            rows["occurred"], _count_below(totals, _GCS_BOUNDS), _BEDSIDE_VALID_SECONDS
        )
        times, totals = self._gcs_from_parts(without)
        yield OrganScore(times, _count_below(totals, _GCS_BOUNDS), _BEDSIDE_VALID_SECONDS)

    def renal(self) -> OrganScores:
        """Score each creatinine, and then the daily urine output."""
        rows = self._values("Creatinine", Flag.OTHER_ADMISSION)
        yield OrganScore(rows["occurred"], _points_when_high(rows, (1.2, 2, 3.5, 5)), inf)
        if self.as_mimic_code:  # it takes an hour's best output, not its worst
            times, daily = urine.daily_output_as_mimic_code(self.chart)
            hours = np.ceil((times - self.hour_offset_seconds) / HOUR)
            order = np.lexsort((daily, hours))
            best = order[np.diff(hours[order], append=np.inf) > 0]
            times, daily = times[best], daily[best]
        else:
            times, daily = urine.daily_output(self.chart)
        yield OrganScore(times, np.array([0, 3, 4])[_count_below(daily, (500, 200))])

    def _fio2_at(self, gases: Rows, oxygen: Rows) -> Floats:
        """Return the FiO2 of each gas's sample, or else the last charted in 4 hours, or NaN."""
        sampled = oxygen["specimen"] > 0
        with_gas = oxygen[sampled & (oxygen["value"] > 0.2)]
        by_specimen = dict(with_gas[["specimen", "value"]].tolist())
        charted = oxygen[~sampled] if self.as_mimic_code else oxygen
        # Before the first entry `latest` is -1, which picks the appended value.
        latest = np.searchsorted(charted["occurred"], gases["occurred"], side="right") - 1
        recent = gases["occurred"] - np.append(charted["occurred"], -np.inf)[latest] <= _FIO2_LASTS
        last_charted = np.where(recent, np.append(charted["value"], np.nan)[latest], np.nan)
        pairs = zip(gases["specimen"].tolist(), last_charted, strict=True)
        return np.array([by_specimen.get(specimen, fallback) for specimen, fallback in pairs])

    def _gcs_from_parts(self, without: int) -> tuple[Floats, Floats]:
        """Return each time at which a part of the GCS was charted, and the total then.

        A missing part is taken from the entry before, if that is under 6 hours old and the patient
        had no tube then. Otherwise it is taken to be normal.
        """
        parts = [self.chart.of(name, without) for name in concepts.GCS_PARTS]
        times = np.unique(np.concatenate([rows["occurred"] for rows in parts]))
        current = np.full((len(times), 3), np.nan)
        for column, rows in enumerate(parts):
            values = np.where(flagged(rows, Flag.INTUBATED), _TUBE, rows["value"])
            current[np.searchsorted(times, rows["occurred"]), column] = values
        previous = np.roll(current, 1, axis=0)
        previous[np.diff(times, prepend=-np.inf) >= _GCS_PART_LASTS] = np.nan
        verbal = np.where(np.isnan(current[:, _VERBAL]), previous[:, _VERBAL], current[:, _VERBAL])
        has_tube = self._has_tube(times)
        intubated = (verbal == _TUBE) | has_tube
        previous[(previous[:, _VERBAL] == _TUBE) | np.roll(has_tube, 1)] = np.nan
        fallback = np.where(np.isnan(previous), _NORMAL_GCS, previous)
        filled = np.where(np.isnan(current), fallback, current)
        return times, np.where(intubated, 15, filled.sum(axis=1))

    def _has_tube(self, times: Floats) -> Bools:
        """Return at which times the rest of the chart shows a tube.

        mimic-code does not look: it knows of a tube only if the verbal score names it.
        """
        if self.as_mimic_code or not len(times):
            return np.zeros(len(times), bool)
        return ventilation.cannot_speak(self.chart, times)

    def _points_when_low(self, rows: Rows, bounds: tuple[float, ...], values: Floats) -> Ints:
        """Count the bounds that each is under. One known only to be over a limit earns none."""
        points = _count_below(values, bounds)
        return points if self.as_mimic_code else np.where(flagged(rows, Flag.ABOVE), 0, points)

    def _if_mimic_code(self, flag: Flag) -> int:
        return flag if self.as_mimic_code else 0

    def _values(self, concept: str, elsewhere: Flag) -> Rows:
        """Return the results that count. mimic-code leaves out those with the flag `elsewhere`."""
        if not self.as_mimic_code:
            return self.chart.of(concept, Flag.IMPLAUSIBLE)
        rows = self.chart.of(concept, elsewhere | Flag.CENSORED)
        kept: Rows = rows[(rows["value"] > 0) & (rows["value"] < _MIMIC_BELOW.get(concept, np.inf))]
        return kept


def _count_below(values: Floats, bounds: tuple[float, ...]) -> Ints:
    """Count the bounds, which fall, that each value is under."""
    return len(bounds) - np.searchsorted(bounds[::-1], values, side="right")


def _points_when_high(rows: Rows, bounds: tuple[float, ...]) -> Ints:
    """Count the bounds that each value reaches. One known only to be under a limit earns none."""
    points = np.searchsorted(bounds, rows["value"], side="right")
    return np.where(flagged(rows, Flag.BELOW), 0, points)


def _infusion_points(drug: str, rate: float) -> int:
    """Score a vasopressor's `rate` in µg/kg/min. An unknown rate scores as the lowest dose."""
    if drug == "dobutamine":
        return 2
    if drug == "dopamine":
        if rate > 15:
            return 4
        return 3 if rate > 5 else 2
    return 4 if rate > 0.1 else 3
