"""The six parts of SOFA (Vincent et al., Intensive Care Med 1996;22:707).

Each gives the time and the points of every finding that it rests on.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import floor, inf
from typing import NamedTuple

import numpy as np

from wardproof.annotation.sepsis import urine, ventilation
from wardproof.annotation.sepsis.chart import Chart
from wardproof.schemas.base import Bools, Floats, Ints
from wardproof.schemas.ehr import concepts as c
from wardproof.schemas.ehr.drugs import SOFA_VASOPRESSORS
from wardproof.schemas.ehr.events import HOUR, Flag, Rows, flagged


class OrganScore(NamedTuple):
    """Results of one kind, in order of time. Each `stands` so many seconds, or until the next."""

    times: Floats
    points: Ints
    stands: float = 0


Findings = Iterator[OrganScore]
_BEDSIDE_STANDS = 72 * HOUR
_TUBE = -1  # in place of a verbal score
_FIO2_LASTS = 4 * HOUR
_GCS_PART_LASTS = 6 * HOUR
_NORMAL_GCS = (4, 5, 6)
# mimic-code judges no value but by these bounds, and by its being above 0.
_MIMIC_BELOW = {"MAP": 300, "Creatinine": 150.001}


@dataclass(frozen=True)
class Organs:
    """`as_mimic_code` takes bedside entries by stay and labs by admission, and odd values too.

    Otherwise all the patient's plausible values count. An hour ends at `hour_ends` seconds.
    """

    chart: Chart
    as_mimic_code: bool
    hour_ends: float

    def respiration(self) -> Findings:
        """PaO2 over the FiO2 of its sample, or else the last charted in 4 hours."""
        chart, doubted = self.chart, 0 if self.as_mimic_code else Flag.IMPLAUSIBLE
        gases, oxygen = chart.of("PaO2", doubted), chart.of("FiO2", doubted)
        if not (len(gases) and len(oxygen)):
            return
        sampled = oxygen["specimen"] > 0
        own = dict(oxygen[sampled & (oxygen["value"] > 0.2)][["specimen", "value"]].tolist())
        charted = oxygen[~sampled] if self.as_mimic_code else oxygen
        times = gases["occurred"]
        last = np.searchsorted(charted["occurred"], times, side="right") - 1
        recent = times - np.append(charted["occurred"], -np.inf)[last] <= _FIO2_LASTS
        fio2 = np.where(recent, np.append(charted["value"], np.nan)[last], np.nan)
        fio2 = np.array(
            [own.get(x, y) for x, y in zip(gases["specimen"].tolist(), fio2, strict=True)]
        )
        ventilated = np.zeros(len(gases), bool)
        for spell in ventilation.invasive_spells(chart, as_mimic_code=self.as_mimic_code):
            ventilated |= (spell.start <= times) & (times <= spell.end)
        points = self._falling(gases, (400, 300, 200, 100), np.round(gases["value"] / fio2, 6))
        known = ~np.isnan(fio2)
        points = np.where(ventilated, points, np.minimum(points, 2))
        yield OrganScore(times[known], points[known], _BEDSIDE_STANDS)

    def coagulation(self) -> Findings:
        rows = self._values("Platelets", Flag.OTHER_ADMISSION)
        yield OrganScore(
            rows["occurred"], self._falling(rows, (150, 100, 50, 20), rows["value"]), inf
        )

    def liver(self) -> Findings:
        rows = self._values("Bilirubin_total", Flag.OTHER_ADMISSION)
        yield OrganScore(rows["occurred"], _rising(rows, (1.2, 2, 6, 12)), inf)

    def cardiovascular(self) -> Findings:
        """Pressures of one moment are averaged. An infusion counts if it runs as an hour ends."""
        rows = self._values("MAP", Flag.OTHER_STAY)
        times, moment, counts = np.unique(rows["occurred"], return_inverse=True, return_counts=True)
        yield OrganScore(times, _below(np.bincount(moment, rows["value"]) / counts, (70,)))
        ends, points = list[int](), list[int]()
        infusions = self.chart.of(c.VASOPRESSOR, self._only_own(Flag.OTHER_STAY))
        for drug, rate, start, end in infusions[["detail", "value", "occurred", "ended"]].tolist():
            if (name := self.chart.word(drug)) in SOFA_VASOPRESSORS and rate != 0:
                first, last = (floor((x - self.hour_ends) / HOUR) + 1 for x in (start, end))
                ends += range(first, last)
                points += [_infusion_points(name, rate)] * (last - first)
        yield OrganScore(np.array(ends) * HOUR + self.hour_ends, np.array(points, np.int64))

    def cns(self) -> Findings:
        """An intubated patient counts as 15, since sedation hides the true score."""
        without = self._only_own(Flag.OTHER_STAY) or Flag.IMPLAUSIBLE
        given = self.chart.of("GCS", without)
        totals = np.where(
            flagged(given, Flag.INTUBATED) | self._has_tube(given["occurred"]), 15, given["value"]
        )
        yield OrganScore(given["occurred"], _below(totals, (15, 13, 10, 6)), _BEDSIDE_STANDS)
        parts = [self.chart.of(name, without) for name in c.GCS_PARTS]
        times = np.unique(np.concatenate([rows["occurred"] for rows in parts]))
        now = np.full((len(times), 3), np.nan)
        for n, rows in enumerate(parts):
            now[np.searchsorted(times, rows["occurred"]), n] = np.where(
                flagged(rows, Flag.INTUBATED), _TUBE, rows["value"]
            )
        before = np.roll(now, 1, axis=0)
        before[np.diff(times, prepend=-np.inf) >= _GCS_PART_LASTS] = np.nan
        intubated = np.where(np.isnan(now[:, 1]), before[:, 1], now[:, 1]) == _TUBE
        has_tube = self._has_tube(times)
        intubated |= has_tube
        before[(before[:, 1] == _TUBE) | np.roll(has_tube, 1)] = np.nan
        filled = np.where(np.isnan(now), np.where(np.isnan(before), _NORMAL_GCS, before), now)
        yield OrganScore(
            times,
            _below(np.where(intubated, 15, filled.sum(axis=1)), (15, 13, 10, 6)),
            _BEDSIDE_STANDS,
        )

    def renal(self) -> Findings:
        rows = self._values("Creatinine", Flag.OTHER_ADMISSION)
        yield OrganScore(rows["occurred"], _rising(rows, (1.2, 2, 3.5, 5)), inf)
        if self.as_mimic_code:  # it takes an hour's best output, not its worst
            times, daily = urine.daily_output_as_mimic_code(self.chart)
            hours = np.ceil((times - self.hour_ends) / HOUR)
            order = np.lexsort((daily, hours))
            best = order[np.diff(hours[order], append=np.inf) > 0]
            times, daily = times[best], daily[best]
        else:
            times, daily = urine.daily_output(self.chart)
        yield OrganScore(times, np.array([0, 3, 4])[_below(daily, (500, 200))])

    def _has_tube(self, times: Floats) -> Bools:
        """mimic-code knows of a tube only if the verbal score names it."""
        if self.as_mimic_code or not len(times):
            return np.zeros(len(times), bool)
        return ventilation.cannot_speak(self.chart, times)

    def _falling(self, rows: Rows, bounds: tuple[float, ...], values: Floats) -> Ints:
        """Count the bounds that each is under. One known only to be over a limit earns none."""
        points: Ints = _below(values, bounds) * (self.as_mimic_code | ~flagged(rows, Flag.ABOVE))
        return points

    def _only_own(self, flag: Flag) -> int:
        return flag if self.as_mimic_code else 0

    def _values(self, concept: str, other: Flag) -> Rows:
        if not self.as_mimic_code:
            return self.chart.of(concept, Flag.IMPLAUSIBLE)
        rows = self.chart.of(concept, other | Flag.CENSORED)
        kept: Rows = rows[(rows["value"] > 0) & (rows["value"] < _MIMIC_BELOW.get(concept, np.inf))]
        return kept


def _below(values: Floats, bounds: tuple[float, ...]) -> Ints:
    """Count the bounds, which fall, that each value is under."""
    return len(bounds) - np.searchsorted(bounds[::-1], values, side="right")


def _rising(rows: Rows, bounds: tuple[float, ...]) -> Ints:
    """Count the bounds that each value reaches. One known only to be under a limit earns none."""
    points: Ints = np.searchsorted(bounds, rows["value"], side="right") * ~flagged(rows, Flag.BELOW)
    return points


def _infusion_points(drug: str, rate: float) -> int:
    """`rate` is in µg/kg/min. One that is not known scores as the lowest dose."""
    if drug == "dobutamine":
        return 2
    return 2 + (rate > 5) + (rate > 15) if drug == "dopamine" else 3 + (rate > 0.1)
