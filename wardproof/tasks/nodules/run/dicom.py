"""Scans as a vendor gets them: DICOM, under ids and UIDs that are the run's own."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, Self

from wardproof.schemas.base import Ints
from wardproof.schemas.ct.series import Grid, Scans, Series
from wardproof.schemas.vendor import Manifest
from wardproof.tasks.nodules.run.detections import MarkCollector

_HEADER_BYTES = 4096  # more than any of our files has
_ID_OR_UID = re.compile(r"p[0-9a-f]{12}|2\.25\.\d+")


class DicomWriter(NamedTuple):
    """How a series is written under a case's and a patient's id, and the UID of each part."""

    write: Callable[[Series, str, str], Iterator[tuple[str, bytes]]]
    uid: Callable[[str, str], str]


@dataclass(frozen=True)
class ScanShard:
    """One job's scans. It has no labels, and reads a scan's pixels only as it hands them over."""

    manifest: Manifest
    scans: Scans
    dicom: DicomWriter

    def new_outputs(self) -> MarkCollector:
        """Return an empty collector for this shard's marks."""
        return MarkCollector(self.scans.grids, self.manifest)

    def size(self, scan: int) -> int:
        """Return the most bytes that a scan's files take."""
        columns, rows, slices = self.scans.grids[scan].size
        return (2 * columns * rows + _HEADER_BYTES) * slices

    def files(self, scan: int) -> Iterator[tuple[str, bytes]]:
        """Yield the path under /input and the bytes of each of a scan's files."""
        name = str(self.scans.case_ids[scan])
        for file, data in self.dicom.write(self.scans.series(scan), name, name):
            yield f"{name}/{file}", data

    def without_bulk_data(self) -> Self:
        """Return a copy that has no pixels, so that it can be sent ahead of them."""
        return replace(self, scans=replace(self.scans, pixels=[].__getitem__))

    def bulk_data(self) -> Iterator[Any]:
        """Yield each scan's pixels."""
        return map(self.scans.pixels, range(len(self.scans)))

    def with_bulk_data(self, parts: Iterator[Any]) -> Self:
        """Return a copy that takes its pixels from what `bulk_data` yielded."""
        volumes = list(islice(parts, len(self.scans)))
        return replace(self, scans=replace(self.scans, pixels=volumes.__getitem__))


@dataclass(frozen=True)
class ScanBatch:
    """The scans in one container, and the names by which its output can refer to them."""

    shard: ScanShard
    scans: Ints

    def scan_named_in(self, text: str) -> int | None:
        """Return the one scan whose id, series UID or study UID is in a name or a path."""
        names = _ID_OR_UID.findall(text.lower())
        scans = {self._scans_by_name[name] for name in names if name in self._scans_by_name}
        return scans.pop() if len(scans) == 1 else None

    def grid(self, scan: int) -> Grid:
        """Return a scan's geometry."""
        return self.shard.scans.grids[scan]

    def uid(self, scan: int, part: str) -> str:
        """Return the UID that the vendor saw on a scan's series, study, frame or "image N"."""
        return self.shard.dicom.uid(str(self.shard.scans.case_ids[scan]), part)

    @cached_property
    def _scans_by_name(self) -> dict[str, int]:
        scans = self.scans.tolist()
        by_id = {str(self.shard.scans.case_ids[scan]): scan for scan in scans}
        by_uid = {self.uid(scan, part): scan for scan in scans for part in ("series", "study")}
        return by_id | by_uid
