"""A small table that someone filled in, from delimited text or an Excel workbook."""

from collections.abc import Sequence
from pathlib import Path

from wardproof.schemas.errors import InputError
from wardproof.tables.delimited import NoHeader, Sheet, csv_bytes, read_sheet

MAX_MEGABYTES = 64


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Sheet:
    """In a workbook, a line is a row of the one sheet that has the columns."""
    place = str(path)
    if path.stat().st_size > MAX_MEGABYTES * 2**20:
        raise InputError(f"{path} is over {MAX_MEGABYTES} MB. Split it, or drop other columns.")
    if path.suffix.lower() not in (".xlsx", ".xlsm", ".xls"):
        return read_sheet(path.read_bytes(), place, required, optional)
    from wardproof.tables.workbooks import sheet_names, sheet_rows  # slow to import

    found, fault = [], InputError(f"{path} has no filled sheet. Save the table in it.")
    for name in sheet_names(path, place):
        rows = [[" ".join(x.splitlines()) for x in row] for row in sheet_rows(path, place, name)]
        if not any(map(any, rows)):
            continue
        width = max(map(len, rows))
        first, *others = (row + [""] * (width - len(row)) for row in rows)
        try:
            found.append(read_sheet(csv_bytes(first, others), place, required, optional))
        except NoHeader as error:
            fault = error
    if len(found) > 1:
        raise InputError(f"{path} has several sheets with these columns. Save one alone in a file.")
    if not found:
        raise fault
    return found[0]
