"""A small table that someone filled in, from delimited text or an Excel workbook."""

from collections.abc import Sequence
from pathlib import Path

from wardproof.schemas.errors import InputError
from wardproof.tables.delimited import Sheet, csv_bytes, read_sheet

MAX_MEGABYTES = 64


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Sheet:
    """In a workbook, a line is a row of its only sheet."""
    place = str(path)
    if path.stat().st_size > MAX_MEGABYTES * 2**20:
        raise InputError(f"{path} is over {MAX_MEGABYTES} MB. Split it, or drop other columns.")
    if path.suffix.lower() not in (".xlsx", ".xlsm", ".xls"):
        return read_sheet(path.read_bytes(), place, required, optional)
    from wardproof.tables.workbooks import sheet_names, sheet_rows  # slow to import

    filled = (x for x in sheet_names(path, place) if any(map(any, sheet_rows(path, place, x))))
    if len(names := list(filled)) != 1:
        raise InputError(f"{path} has {len(names)} filled sheets. Save the table alone in a file.")
    rows = [[" ".join(x.splitlines()) for x in row] for row in sheet_rows(path, place, names[0])]
    width = max(map(len, rows))
    first, *others = (row + [""] * (width - len(row)) for row in rows)
    return read_sheet(csv_bytes(first, others), place, required, optional)
