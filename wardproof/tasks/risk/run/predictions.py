"""The account of one shard of stays: each hour's first answer, and why the others have none."""

from typing import NamedTuple

import numpy as np

from wardproof.schemas.base import Bools, Floats, Ints
from wardproof.schemas.ehr.stays import Timeline
from wardproof.schemas.faults import Cause
from wardproof.vendor_adapters.shard_outputs import HourlyOutputs, ShardResult
from wardproof.vendor_adapters.shards import StayJob


class StayPrediction(NamedTuple):
    """What a file says about one stay, not yet checked. NaN stands for anything but a number."""

    stay_id: str
    hours: Floats | None  # None: one answer per row
    risk: Floats
    alert: Floats | None  # None: the threshold decides
    first_row: int | None = None  # if given, `hours` count rows from this number


class PredictionCollector(HourlyOutputs):
    def __init__(
        self, timeline: Timeline, threshold: float, scale: tuple[float, float] | None = None
    ) -> None:
        super().__init__(timeline)
        self._threshold = threshold
        self._lowest, self._highest = scale or (0.0, 1.0)
        self.risk = np.full(timeline.n_rows, np.nan)
        self.alert = np.zeros(timeline.n_rows, dtype=bool)
        self.own_alerts = False

    def record(self, rows: Ints, risk: Floats, alert: Floats | None) -> None:
        """Take answers for these distinct rows. An hour's first answer is final."""
        valid = (risk >= self._lowest) & (risk <= self._highest)
        alerts = risk >= self._threshold if alert is None else alert == 1
        if alert is not None:
            self.own_alerts = True
            valid &= alert == alerts
        fresh = self.first_answers(rows)
        if not (kept := fresh & valid).all():
            self._blame_invalid(rows[fresh & ~valid], risk[fresh & ~valid])
            rows, risk, alerts = rows[kept], risk[kept], alerts[kept]
        self.risk[rows], self.alert[rows] = risk, alerts

    def record_stay(self, stay: int, answer: StayPrediction) -> Cause | None:
        """Take a file's answers for one stay, and return why some are lacking, if they are.

        Answers that cannot be placed for certain are not taken: shifted by a row, they would be
        scored against the wrong hours.
        """
        length, risk, alert = self.timeline.lengths[stay], answer.risk, answer.alert
        if answer.hours is None:
            if len(risk) != length:
                return Cause.TOO_FEW_ROWS if len(risk) < length else Cause.TOO_MANY_ROWS
            rows = np.arange(length)
        else:
            first = (
                self.timeline.first_hours[stay] if answer.first_row is None else answer.first_row
            )
            places = answer.hours - first
            if not (places == places.round().clip(0, length - 1)).all():
                return Cause.UNKNOWN_HOUR
            rows, firsts = np.unique(places.astype(np.int64), return_index=True)
            if len(rows) < len(places):
                self.seen.add(Cause.REPEATED_STAY)
            risk, alert = risk[firsts], None if alert is None else alert[firsts]
        self.record(rows + self.timeline.starts[stay], risk, alert)
        return Cause.TOO_FEW_ROWS if len(rows) < length else None

    def scored(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.risk)))

    def arrays(self) -> ShardResult:
        return {"risk": self.risk, "alert": self.alert, "own_alerts": np.array(self.own_alerts)}

    def lacking(self) -> Bools:
        return self.timeline.total(np.isnan(self.risk)) > 0

    def _blame_invalid(self, rows: Ints, risk: Floats) -> None:
        for stay, value in zip(self.timeline.stay_of_row[rows], risk.tolist(), strict=True):
            if np.isnan(value):
                self.blame(stay, Cause.RISK_NOT_A_NUMBER)
            elif self._lowest <= value <= self._highest:
                self.blame(stay, Cause.BAD_ALERT)
            else:
                self.blame(stay, Cause.RISK_OUT_OF_RANGE)


class RiskShard(StayJob):
    def account(self) -> PredictionCollector:
        return PredictionCollector(self.timeline, self.manifest.threshold, self.manifest.scale)
