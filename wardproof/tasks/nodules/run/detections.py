"""The account of one shard of scans: each scan's marks, or why it has none."""

import math
from collections.abc import Sequence
from typing import NamedTuple, get_args

import numpy as np

from wardproof.schemas.base import Bools, Ints
from wardproof.schemas.ct.findings import Composition, Detections, Lobe
from wardproof.schemas.ct.series import Grid
from wardproof.schemas.faults import Cause
from wardproof.schemas.vendor import Manifest
from wardproof.tasks.nodules.schemas.results import MOST_MARKS, WIDEST_MM
from wardproof.vendor_adapters.shard_outputs import ShardOutputs, ShardResult


class DetectedMark(NamedTuple):
    """A mark in patient coordinates, not yet checked. NaN stands for anything but a number."""

    x: float
    y: float
    z: float
    diameter: float = 0
    score: float | None = None
    composition: str = ""
    lobe: str = ""


Answer = Sequence[DetectedMark] | Cause


class MarkCollector(ShardOutputs):
    def __init__(self, grids: Sequence[Grid], manifest: Manifest) -> None:
        super().__init__(len(grids))
        self._grids, self._threshold = grids, manifest.threshold
        self._lowest, self._highest = manifest.scale or (0.0, 1.0)
        self._marks: dict[int, list[DetectedMark]] = {}

    def record(self, scan: int, answers: Sequence[Answer]) -> None:
        """Take all that one container said of a scan. With any fault, no mark is kept.

        An answer may be repeated, as in XML and JSON, but nothing chooses between two that differ.
        """
        faults = (x if isinstance(x, Cause) else self._fault(scan, x) for x in answers)
        if fault := next(filter(None, faults), None):
            return self.blame(scan, fault)
        first, *others = (sorted(x) for x in answers if not isinstance(x, Cause))
        if any(x != first for x in others):
            return self.blame(scan, Cause.REPEATED_SCAN)
        self._marks[scan] = first
        return None

    def unfinished(self, scans: Ints) -> Ints:
        return scans[~np.isin(scans, [*self._marks, *self.causes])]

    def lacking(self) -> Bools:
        return ~np.isin(self._cases, list(self._marks))

    def scored(self) -> int:
        return len(self._marks)

    def arrays(self) -> ShardResult:
        marks = [x for own in self._marks.values() for x in own]
        values = np.array([x[:5] for x in marks], np.float64).reshape(-1, 5) + 0.0  # no -0.0
        found = Detections(
            np.array([n for n, own in self._marks.items() for _ in own], np.int64),
            *(values[:, :3], values[:, 3], values[:, 4]),
            np.array([x.composition for x in marks], dtype=str),
            np.array([x.lobe for x in marks], dtype=str),
        )
        return vars(found)

    def _fault(self, scan: int, marks: Sequence[DetectedMark]) -> Cause | None:
        if len(marks) > MOST_MARKS:
            return Cause.TOO_MANY_MARKS
        centres = np.array([x[:3] for x in marks], np.float64).reshape(-1, 3)
        if not np.isfinite(centres).all() or not all(0 <= x.diameter <= WIDEST_MM for x in marks):
            return Cause.BAD_MARK
        if not self._grids[scan].holds(centres.clip(-1e9, 1e9)).all():
            return Cause.MARK_OUTSIDE
        scores = [x.score for x in marks if x.score is not None]
        needed = scores or self._threshold > self._lowest
        if any(map(math.isnan, scores)) or (needed and len(scores) < len(marks)):
            return Cause.SCORE_NOT_A_NUMBER
        if not all(self._lowest <= x <= self._highest for x in scores):
            return Cause.SCORE_OUT_OF_RANGE
        compositions, lobes = (("", *get_args(x)) for x in (Composition, Lobe))
        known = all(x.composition in compositions and x.lobe in lobes for x in marks)
        return None if known else Cause.UNKNOWN_WORD
