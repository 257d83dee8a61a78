"""Read tables of nodules, marks and scans that have the LUNA16 challenge's columns."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wardproof.files.tables.delimited import (
    MISSING,
    SmallTable,
    parse_number,
    refuse_doubtful_points,
)
from wardproof.files.tables.scan_ids import IdColumn, is_summary, refuse_near_ids
from wardproof.files.tables.sheets import read_table
from wardproof.schemas.base import Floats
from wardproof.schemas.ct.findings import Spheres
from wardproof.schemas.errors import InputError

SCAN = "seriesuid"
PATIENT = "patient_id"
DIAMETER = "diameter_mm"
SCORE = "probability"
CENTRE = ("coordX", "coordY", "coordZ")
MAX_MARKS_PER_SCAN = 5000
MAX_FINDINGS_PER_SCAN = 1000
UNLISTED = -1  # the index of a scan that is not in the list of scans
_UNMEASURED_MM = 10  # what the challenge takes a negative diameter for
_MAX_MM = 10_000


@dataclass(frozen=True)
class SphereTable:
    """A table of findings or marks: each row's scan id, centre, and any diameter and score."""

    ids: IdColumn
    centres: Floats
    diameters: Floats | None
    scores: Floats | None

    @property
    def scan_ids(self) -> list[str]:
        return self.ids.cells

    def among(self, scans: Sequence[str]) -> Spheres:
        """Return the spheres that lie in these scans. An absent diameter or score is 0."""
        index_by_scan = {scan: index for index, scan in enumerate(scans)}
        indices = np.array([index_by_scan.get(scan, UNLISTED) for scan in self.scan_ids], np.int64)
        zeros = np.zeros(len(self.scan_ids))
        diameters = zeros if self.diameters is None else self.diameters
        scores = zeros if self.scores is None else self.scores
        return Spheres(indices, self.centres, diameters, scores).take(indices != UNLISTED)


def read_findings(path: Path) -> SphereTable:
    """Read a table of reference findings. A negative diameter means that it was not measured."""
    table = _read_scan_table(path, [SCAN, *CENTRE, DIAMETER])
    diameters = _numbers(table, DIAMETER, path, _MAX_MM)
    _refuse_rows(
        diameters == 0, table, path, DIAMETER, "nothing can hit a size of 0. Write -1 if unknown"
    )
    diameters[diameters < 0] = _UNMEASURED_MM
    return SphereTable(
        _scan_ids(table, path, MAX_FINDINGS_PER_SCAN), _centres(table, path), diameters, None
    )


def read_marks(path: Path, *, needs_scores: bool, sized: bool) -> SphereTable:
    """Read a model's marks. Diameters are read only if marks are `sized` and the file has them."""
    optional = [SCORE, DIAMETER] if sized else [SCORE]
    required = [SCAN, *CENTRE, SCORE] if needs_scores else [SCAN, *CENTRE]
    table = _read_scan_table(path, required, optional)
    diameters = scores = None
    if DIAMETER in table.columns:
        diameters = _numbers(table, DIAMETER, path, _MAX_MM)
        _refuse_rows(diameters < 0, table, path, DIAMETER, "it is negative. Write 0 for a point")
    if SCORE in table.columns:
        scores = _numbers(table, SCORE, path, np.inf)
    return SphereTable(
        _scan_ids(table, path, MAX_MARKS_PER_SCAN), _centres(table, path), diameters, scores
    )


def read_scans(path: Path, beside: Sequence[SphereTable] = ()) -> dict[str, str]:
    """Return each scan's patient. With no column for that, each scan is a patient of its own.

    The list must spell each id as the tables `beside` it do.
    """
    table = _read_scan_table(path, [SCAN], [PATIENT], bare=True)
    ids = _scan_ids(table, path, 1)
    scans = ids.cells
    patients = table.columns.get(PATIENT, scans)
    _refuse_rows(np.isin(patients, MISSING), table, path, PATIENT, "it has no value. Fill it in")
    refuse_near_ids([ids, *(other.ids for other in beside)], "scan")
    refuse_near_ids([IdColumn(path, patients, table.lines)], "patient")
    if not scans:
        raise InputError(f"{path} lists no scan. Write one series UID on each line.")
    return dict(zip(scans, patients, strict=True))


def _read_scan_table(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), *, bare: bool = False
) -> SmallTable:
    """Read a table with a column of scan ids, and refuse any row of totals in it."""
    table = read_table(path, required, optional, bare=bare)
    for scan, line in zip(table.columns[SCAN], table.lines, strict=True):
        if is_summary(scan):
            raise InputError(
                f"{path}, line {line}, column {SCAN}: this is a row of totals, averages or "
                "headings, and no scan. Remove the row."
            )
    return table


def _scan_ids(table: SmallTable, path: Path, max_rows_per_scan: int) -> IdColumn:
    """Return the column of scan ids. Refuse an empty id, or a scan with too many rows."""
    ids = table.columns[SCAN]
    row_counts = Counter[str]()
    for scan, line in zip(ids, table.lines, strict=True):
        row_counts[scan] += 1
        if scan in MISSING:
            raise InputError(f"{path}, line {line}, column {SCAN}: it is empty. Fill it in.")
        if row_counts[scan] > max_rows_per_scan:
            fault = (
                f"has more than {max_rows_per_scan:,} rows"
                if max_rows_per_scan > 1
                else "is listed twice"
            )
            raise InputError(f"{path}, line {line}: this scan {fault}. Remove the others.")
    return IdColumn(path, ids, table.lines)


def _centres(table: SmallTable, path: Path) -> Floats:
    return np.column_stack([_numbers(table, axis, path, _MAX_MM) for axis in CENTRE])


def _numbers(table: SmallTable, column: str, path: Path, largest: float) -> Floats:
    """Return a column as numbers. Refuse one that is missing, or as large as `largest`."""
    cells = table.columns[column]
    values = None
    with suppress(ValueError):  # most files have only plain numbers, which this reads at once
        values = None if "_" in "".join(cells) else np.array(cells, np.float64)
    if values is None:
        refuse_doubtful_points(table, [column], str(path))
        values = np.empty(len(cells))
        for row, cell in enumerate(cells):
            try:
                values[row] = parse_number(cell)
            except ValueError as error:
                fault = str(error).removesuffix(", or NaN if it is missing")
                raise InputError(
                    f"{path}, line {table.lines[row]}, column {column}: {fault}."
                ) from None
    _refuse_rows(
        np.isnan(values), table, path, column, "it has no value. Give one, or remove the row"
    )
    remedy = "Give a finite number" if np.isinf(largest) else "Give millimetres"
    _refuse_rows(np.abs(values) >= largest, table, path, column, f"it is too large. {remedy}")
    return values


def _refuse_rows(rows: np.ndarray, table: SmallTable, path: Path, column: str, fault: str) -> None:
    """Raise an error at the first row that the mask `rows` selects, if there is one."""
    if rows.any():
        raise InputError(f"{path}, line {table.lines[rows.argmax()]}, column {column}: {fault}.")
