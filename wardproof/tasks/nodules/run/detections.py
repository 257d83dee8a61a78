"""Collect the outputs of one shard of scans: each scan's marks, or why it has none."""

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

# A vendor may leave either out.
_COMPOSITIONS = ("", *get_args(Composition))
_LOBES = ("", *get_args(Lobe))


class DetectedMark(NamedTuple):
    """A mark in patient coordinates, not yet checked. NaN stands for anything but a number."""

    x: float
    y: float
    z: float
    diameter: float = 0
    score: float | None = None
    composition: str = ""
    lobe: str = ""


Answer = Sequence[DetectedMark] | Cause  # a scan's marks, or why they could not be read


class MarkCollector(ShardOutputs):
    """Checks a detector's marks on each scan of a shard, and keeps those that are valid."""

    def __init__(self, grids: Sequence[Grid], manifest: Manifest) -> None:
        super().__init__(len(grids))
        self._grids = grids
        self._threshold = manifest.threshold
        self._lowest, self._highest = manifest.scale or (0.0, 1.0)
        self._marks: dict[int, list[DetectedMark]] = {}

    def record(self, scan: int, answers: Sequence[Answer]) -> None:
        """Record all that one container said of a scan. With any fault, no mark is kept.

        An answer may be repeated, as in XML and JSON, but nothing chooses between two that differ.
        """
        for answer in answers:
            fault = answer if isinstance(answer, Cause) else self._find_fault(scan, answer)
            if fault:
                self.blame(scan, fault)
                return
        first, *repeats = (sorted(answer) for answer in answers if not isinstance(answer, Cause))
        if any(repeat != first for repeat in repeats):
            self.blame(scan, Cause.REPEATED_SCAN)
        else:
            self._marks[scan] = first

    def unfinished(self, scans: Ints) -> Ints:
        """Return those of these scans that have neither marks nor a fault yet."""
        return scans[~np.isin(scans, [*self._marks, *self.causes])]

    def missing_answers(self) -> Bools:
        """Return for each scan whether it lacks a valid answer."""
        return ~np.isin(self._cases, list(self._marks))

    def count_valid_answers(self) -> int:
        """Return how many scans have a valid answer."""
        return len(self._marks)

    def arrays(self) -> ShardResult:
        """Return the marks as the columns of `Detections`."""
        marks = [mark for scan_marks in self._marks.values() for mark in scan_marks]
        scans = [scan for scan, scan_marks in self._marks.items() for _ in scan_marks]
        values = np.array([mark[:5] for mark in marks], np.float64).reshape(-1, 5)
        values = values + 0.0  # turns -0.0 into 0.0
        detections = Detections(
            scans=np.array(scans, np.int64),
            centres=values[:, :3],
            diameters=values[:, 3],
            scores=values[:, 4],
            compositions=np.array([mark.composition for mark in marks], dtype=str),
            lobes=np.array([mark.lobe for mark in marks], dtype=str),
        )
        return vars(detections)

    def _find_fault(self, scan: int, marks: Sequence[DetectedMark]) -> Cause | None:
        """Return the first thing that is wrong with a scan's marks, or None."""
        if len(marks) > MOST_MARKS:
            return Cause.TOO_MANY_MARKS
        centres = np.array([mark[:3] for mark in marks], np.float64).reshape(-1, 3)
        sizes_valid = all(0 <= mark.diameter <= WIDEST_MM for mark in marks)
        if not np.isfinite(centres).all() or not sizes_valid:
            return Cause.BAD_MARK
        if not self._grids[scan].contains(centres.clip(-1e9, 1e9)).all():
            return Cause.MARK_OUTSIDE
        scores = [mark.score for mark in marks if mark.score is not None]
        needs_scores = bool(scores) or self._threshold > self._lowest
        if any(map(math.isnan, scores)) or (needs_scores and len(scores) < len(marks)):
            return Cause.SCORE_NOT_A_NUMBER
        if not all(self._lowest <= score <= self._highest for score in scores):
            return Cause.SCORE_OUT_OF_RANGE
        if not all(mark.composition in _COMPOSITIONS and mark.lobe in _LOBES for mark in marks):
            return Cause.UNKNOWN_WORD
        return None
