"""Sepsis-3: suspected infection, with organ dysfunction by SOFA near it in time."""

from dataclasses import dataclass
from math import ceil, floor
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wardproof.annotation.sepsis import sofa
from wardproof.annotation.sepsis.chart import Chart, Evidence
from wardproof.annotation.sepsis.infection import InfectionRule, Suspicion
from wardproof.annotation.sepsis.sofa import PARTS, WINDOW, Sofa
from wardproof.schemas.base import Ints
from wardproof.schemas.ehr.events import HOUR

_POINTS = 2


@dataclass(frozen=True)
class Sepsis3:
    """`baseline` is 0 for everyone, or the lowest score of the 24 hours before."""

    infection: InfectionRule
    hours: Literal["icu", "clock"]
    baseline: Literal["zero", "lowest"]
    hours_before: int
    hours_after: int
    onset: Literal["earlier", "organ"]

    def hourly_sofa(self, chart: Chart) -> Sofa:
        return sofa.by_clock_hour(chart) if self.hours == "clock" else sofa.by_icu_hour(chart)

    def evidence(self, chart: Chart) -> Evidence | None:
        """Return that of the first suspicion that has organ dysfunction in its window."""
        if not (suspicions := self.infection.suspicions(self._read(chart))):
            return None
        scores = self._around(chart, suspicions)
        total, lowest = scores.total, self._baselines(scores)
        failing = total - lowest.sum(axis=1) >= _POINTS
        if self.baseline == "lowest":  # a rise is dated once, at the hours in which the score rose
            failing &= np.diff(total, prepend=np.inf) > 0
        for suspicion in suspicions:
            wait = (scores.ends - suspicion.time) / HOUR
            # A bare date could be that day's end. mimic-code takes it as its start.
            after = self.hours_after + 24 * (self.hours == "icu" and not suspicion.timed)
            found = failing & (wait >= -self.hours_before) & (wait <= after)
            if found.any():
                n = found.argmax()
                return self._evidence(suspicion, float(scores.ends[n]), scores.parts[n], lowest[n])
        return None

    def steps_reached(self, chart: Chart) -> int:
        """Count the steps met in turn: the four of suspected infection, and organ dysfunction."""
        return 5 if self.evidence(chart) else self.infection.steps_reached(self._read(chart))

    def _read(self, chart: Chart) -> Chart:
        return chart.verbatim if self.hours == "clock" else chart

    def _around(self, chart: Chart, suspicions: list[Suspicion]) -> Sofa:
        if self.hours == "clock":
            return sofa.by_clock_hour(chart)
        first = floor(suspicions[0].time / HOUR) - self.hours_before - WINDOW
        last = ceil(suspicions[-1].time / HOUR) + self.hours_after + 24
        return sofa.by_icu_hour(chart, first, last)

    def _baselines(self, scores: Sofa) -> Ints:
        """Return the parts of the score that each hour is compared with."""
        if self.baseline == "zero":
            return np.zeros_like(scores.parts)
        padded = np.append(np.full(WINDOW, np.inf), scores.total)
        back = WINDOW - sliding_window_view(padded, WINDOW + 1).argmin(axis=1)
        lowest: Ints = scores.parts[np.arange(len(back)) - back]
        return lowest

    def _evidence(self, suspicion: Suspicion, time: float, parts: Ints, before: Ints) -> Evidence:
        risen = zip(PARTS, (parts - before).tolist(), strict=True)
        return Evidence(
            onset=time if self.onset == "organ" else min(time, suspicion.time),
            suspicion=suspicion.time,
            drug=suspicion.drug,
            route=suspicion.route,
            drug_time=suspicion.drug_time,
            culture=suspicion.culture,
            culture_time=suspicion.culture_time,
            organs="; ".join(f"{name} +{points}" for name, points in risen if points > 0),
            organ_time=time,
            sofa=parts.sum(),
            sofa_before=before.sum(),
            timed=suspicion.timed or self.onset == "organ" or time < suspicion.time,
        )
