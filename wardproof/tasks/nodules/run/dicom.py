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
_NAME = re.compile(r"p[0-9a-f]{12}|2\.25\.\d+")


class Dicom(NamedTuple):
    """How a series is written under a case's and a patient's id, and the UID of each part."""

    write: Callable[[Series, str, str], Iterator[tuple[str, bytes]]]
    uid: Callable[[str, str], str]


@dataclass(frozen=True)
class ScanShard:
    """One job. It has no labels, and reads a scan's pixels only as it hands them over."""

    manifest: Manifest
    scans: Scans
    dicom: Dicom

    def account(self) -> MarkCollector:
        return MarkCollector(self.scans.grids, self.manifest)

    def size(self, scan: int) -> int:
        """Return the most bytes that a scan's files take."""
        columns, rows, slices = self.scans.grids[scan].size
        return (2 * columns * rows + _HEADER_BYTES) * slices

    def files(self, scan: int) -> Iterator[tuple[str, bytes]]:
        name = str(self.scans.case_ids[scan])
        for file, data in self.dicom.write(self.scans.series(scan), name, name):
            yield f"{name}/{file}", data

    def without_bulk_data(self) -> Self:
        return replace(self, scans=replace(self.scans, pixels=[].__getitem__))

    def bulk_data(self) -> Iterator[Any]:
        return map(self.scans.pixels, range(len(self.scans)))

    def with_bulk_data(self, parts: Iterator[Any]) -> Self:
        volumes = list(islice(parts, len(self.scans)))
        return replace(self, scans=replace(self.scans, pixels=volumes.__getitem__))


@dataclass(frozen=True)
class Given:
    """The scans in one container, and the names by which its output can refer to them."""

    shard: ScanShard
    group: Ints

    def named(self, text: str) -> int | None:
        """Return the one scan whose id, series UID or study UID is in a name or a path."""
        found = {self._names[x] for x in _NAME.findall(text.lower()) if x in self._names}
        return found.pop() if len(found) == 1 else None

    def grid(self, scan: int) -> Grid:
        return self.shard.scans.grids[scan]

    def uid(self, scan: int, part: str) -> str:
        return self.shard.dicom.uid(str(self.shard.scans.case_ids[scan]), part)

    @cached_property
    def _names(self) -> dict[str, int]:
        ids = {str(self.shard.scans.case_ids[n]): n for n in self.group.tolist()}
        return ids | {self.uid(n, x): n for n in ids.values() for x in ("series", "study")}
