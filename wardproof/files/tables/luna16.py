"""Tables of nodules, marks and scans, with the LUNA16 challenge's columns."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wardproof.files.tables.delimited import MISSING, Sheet, number, refuse_doubtful_points
from wardproof.files.tables.scan_ids import Ids, is_summary, refuse_near_ids
from wardproof.files.tables.sheets import read_table
from wardproof.schemas.base import Floats
from wardproof.schemas.ct.findings import Spheres
from wardproof.schemas.errors import InputError

SCAN, PATIENT, DIAMETER, SCORE = "seriesuid", "patient_id", "diameter_mm", "probability"
CENTRE = ("coordX", "coordY", "coordZ")
MOST_MARKS, MOST_FINDINGS = 5000, 1000  # in one scan
UNLISTED = -1
_UNMEASURED_MM = 10  # what the challenge takes a negative diameter for
_FARTHEST_MM = 10_000


@dataclass(frozen=True)
class SphereTable:
    ids: Ids
    centres: Floats
    diameters: Floats | None
    scores: Floats | None

    @property
    def scan_ids(self) -> list[str]:
        return self.ids.cells

    def among(self, scans: Sequence[str]) -> Spheres:
        """Return those that lie in these scans."""
        places, zeros = {x: n for n, x in enumerate(scans)}, np.zeros(len(self.scan_ids))
        own = np.array([places.get(x, UNLISTED) for x in self.scan_ids], np.int64)
        diameters, scores = (zeros if x is None else x for x in (self.diameters, self.scores))
        return Spheres(own, self.centres, diameters, scores).take(own != UNLISTED)


def read_findings(path: Path) -> SphereTable:
    sheet = _read(path, [SCAN, *CENTRE, DIAMETER])
    diameters = _numbers(sheet, DIAMETER, path, _FARTHEST_MM)
    _refuse(
        diameters == 0, sheet, path, DIAMETER, "nothing can hit a size of 0. Write -1 if unknown"
    )
    diameters[diameters < 0] = _UNMEASURED_MM
    return SphereTable(
        _scan_ids(sheet, path, MOST_FINDINGS), _centres(sheet, path), diameters, None
    )


def read_marks(path: Path, *, needs_scores: bool, sized: bool) -> SphereTable:
    """A diameter is read only if marks are `sized` and the file has the column."""
    optional = [SCORE, DIAMETER] if sized else [SCORE]
    sheet = _read(path, [SCAN, *CENTRE, *[SCORE] * needs_scores], optional)
    diameters = scores = None
    if DIAMETER in sheet.columns:
        diameters = _numbers(sheet, DIAMETER, path, _FARTHEST_MM)
        _refuse(diameters < 0, sheet, path, DIAMETER, "it is negative. Write 0 for a point")
    if SCORE in sheet.columns:
        scores = _numbers(sheet, SCORE, path, np.inf)
    return SphereTable(_scan_ids(sheet, path, MOST_MARKS), _centres(sheet, path), diameters, scores)


def read_scans(path: Path, beside: Sequence[SphereTable] = ()) -> dict[str, str]:
    """Return each scan's patient. With no column for that, each scan is a patient of its own.

    The list must spell each id as the tables `beside` it do.
    """
    sheet = _read(path, [SCAN], [PATIENT], bare=True)
    ids = _scan_ids(sheet, path, 1)
    scans = ids.cells
    patients = sheet.columns.get(PATIENT, scans)
    _refuse(np.isin(patients, MISSING), sheet, path, PATIENT, "it has no value. Fill it in")
    refuse_near_ids([ids, *(x.ids for x in beside)], "scan")
    refuse_near_ids([Ids(path, patients, sheet.lines)], "patient")
    if not scans:
        raise InputError(f"{path} lists no scan. Write one series UID on each line.")
    return dict(zip(scans, patients, strict=True))


def _read(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), *, bare: bool = False
) -> Sheet:
    sheet = read_table(path, required, optional, bare=bare)
    for scan, line in zip(sheet.columns[SCAN], sheet.lines, strict=True):
        if is_summary(scan):
            raise InputError(
                f"{path}, line {line}, column {SCAN}: this is a row of totals, averages or "
                "headings, and no scan. Remove the row."
            )
    return sheet


def _scan_ids(sheet: Sheet, path: Path, most: int) -> Ids:
    ids, seen = sheet.columns[SCAN], Counter[str]()
    for scan, line in zip(ids, sheet.lines, strict=True):
        seen[scan] += 1
        if scan in MISSING:
            raise InputError(f"{path}, line {line}, column {SCAN}: it is empty. Fill it in.")
        if seen[scan] > most:
            fault = f"has more than {most:,} rows" if most > 1 else "is listed twice"
            raise InputError(f"{path}, line {line}: this scan {fault}. Remove the others.")
    return Ids(path, ids, sheet.lines)


def _centres(sheet: Sheet, path: Path) -> Floats:
    return np.column_stack([_numbers(sheet, x, path, _FARTHEST_MM) for x in CENTRE])


def _numbers(sheet: Sheet, column: str, path: Path, largest: float) -> Floats:
    cells, values = sheet.columns[column], None
    with suppress(ValueError):  # most files have only plain numbers, which this reads at once
        values = None if "_" in "".join(cells) else np.array(cells, np.float64)
    if values is None:
        refuse_doubtful_points(sheet, [column], str(path))
        values = np.empty(len(cells))
        for n, cell in enumerate(cells):
            try:
                values[n] = number(cell)
            except ValueError as error:
                fault = str(error).removesuffix(", or NaN if it is missing")
                raise InputError(
                    f"{path}, line {sheet.lines[n]}, column {column}: {fault}."
                ) from None
    _refuse(np.isnan(values), sheet, path, column, "it has no value. Give one, or remove the row")
    remedy = "Give a finite number" if np.isinf(largest) else "Give millimetres"
    _refuse(np.abs(values) >= largest, sheet, path, column, f"it is too large. {remedy}")
    return values


def _refuse(rows: np.ndarray, sheet: Sheet, path: Path, column: str, fault: str) -> None:
    if rows.any():
        raise InputError(f"{path}, line {sheet.lines[rows.argmax()]}, column {column}: {fault}.")
