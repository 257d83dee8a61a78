"""Collect one shard's predictions: each hour's first answer, and why the others have none."""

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
    """Checks and keeps the risks and alerts that a model gives for a timeline's rows."""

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
        accepted = fresh & valid
        if not accepted.all():
            self._blame_invalid(rows[fresh & ~valid], risk[fresh & ~valid])
            rows = rows[accepted]
            risk = risk[accepted]
            alerts = alerts[accepted]
        self.risk[rows] = risk
        self.alert[rows] = alerts

    def record_stay(self, stay: int, prediction: StayPrediction) -> Cause | None:
        """Take a file's answers for one stay, and return why some are lacking, if they are.

        Answers that cannot be placed for certain are not taken: shifted by a row, they would be
        scored against the wrong hours.
        """
        length = self.timeline.lengths[stay]
        risk = prediction.risk
        alert = prediction.alert
        if prediction.hours is None:
            if len(risk) != length:
                return Cause.TOO_FEW_ROWS if len(risk) < length else Cause.TOO_MANY_ROWS
            rows = np.arange(length)
        else:
            first = (
                self.timeline.first_hours[stay]
                if prediction.first_row is None
                else prediction.first_row
            )
            offsets = prediction.hours - first
            if not (offsets == offsets.round().clip(0, length - 1)).all():
                return Cause.UNKNOWN_HOUR
            rows, first_mentions = np.unique(offsets.astype(np.int64), return_index=True)
            if len(rows) < len(offsets):
                self.seen.add(Cause.REPEATED_STAY)
            risk = risk[first_mentions]
            alert = None if alert is None else alert[first_mentions]
        self.record(rows + self.timeline.starts[stay], risk, alert)
        return Cause.TOO_FEW_ROWS if len(rows) < length else None

    def count_valid_answers(self) -> int:
        """Return how many hours have a risk."""
        return int(np.count_nonzero(~np.isnan(self.risk)))

    def arrays(self) -> ShardResult:
        """Return what is stored of the shard's predictions."""
        return {"risk": self.risk, "alert": self.alert, "own_alerts": np.array(self.own_alerts)}

    def missing_answers(self) -> Bools:
        """Return which stays have an hour with no risk."""
        return self.timeline.total(np.isnan(self.risk)) > 0

    def _blame_invalid(self, rows: Ints, risk: Floats) -> None:
        """Record why each of these rows was refused. If its risk is valid, its alert was not."""
        for stay, value in zip(self.timeline.stay_of_row[rows], risk.tolist(), strict=True):
            if np.isnan(value):
                self.blame(stay, Cause.RISK_NOT_A_NUMBER)
            elif self._lowest <= value <= self._highest:
                self.blame(stay, Cause.BAD_ALERT)
            else:
                self.blame(stay, Cause.RISK_OUT_OF_RANGE)


class RiskShard(StayJob):
    """One shard of stays for a model that scores risk."""

    def new_outputs(self) -> PredictionCollector:
        """Return an empty collector for this shard's predictions."""
        return PredictionCollector(self.timeline, self.manifest.threshold, self.manifest.scale)
