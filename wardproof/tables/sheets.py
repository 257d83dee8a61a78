"""A small table that someone filled in, from delimited text or an Excel workbook."""

import gzip
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from wardproof.schemas.errors import InputError
from wardproof.tables.delimited import NoHeader, Sheet, csv_bytes, read_sheet

MAX_MEGABYTES = 64


def read_table(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), *, bare: bool = False
) -> Sheet:
    """In a workbook, a line is a row of the one sheet that has the columns.

    If it may be `bare`, a table of one column needs no header.
    """
    found, fault = [], InputError(f"{path} has no filled sheet. Save the table in it.")
    for data in _sheets(path):
        try:
            found.append(read_sheet(data, str(path), required, optional))
        except NoHeader as error:
            fault = error
            if bare:
                found.append(_list(data, path, required[0]))
    if len(found) > 1:
        raise InputError(f"{path} has several sheets with these columns. Save one alone in a file.")
    if not found:
        raise fault
    return found[0]


def _list(data: bytes, path: Path, column: str) -> Sheet:
    """So that no title passes for an entry, every line must be one word with a digit in it."""
    sheet = Sheet({column: []}, [])
    for line, text in enumerate(data.decode("utf-8-sig").splitlines(), 1):
        if not (entry := text.strip().strip('",;')):
            continue
        if not (re.fullmatch(r"[\w.-]+", entry) and re.search(r"\d", entry)):
            raise InputError(
                f"{path}, line {line}: this is not one {column}. Write one on each line and "
                f"nothing else, or start with a header row that names {column}."
            )
        sheet.columns[column].append(entry)
        sheet.lines.append(line)
    return sheet


def _sheets(path: Path) -> Iterator[bytes]:
    """Yield each as delimited text."""
    limit, suffix = MAX_MEGABYTES * 2**20, path.suffix.lower()
    try:
        with gzip.open(path) if suffix == ".gz" else path.open("rb") as file:
            data = file.read(limit + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path} is damaged or cut short. Copy it again.") from None
    if len(data) > limit:
        raise InputError(f"{path} holds over {MAX_MEGABYTES} MB. Split it, or drop other columns.")
    if suffix not in (".xlsx", ".xlsm", ".xls"):
        yield data
        return
    from wardproof.tables.workbooks import sheet_names, sheet_rows  # slow to import

    for name in sheet_names(path, str(path)):
        cells = sheet_rows(path, str(path), name)
        if any(map(any, rows := [[" ".join(x.splitlines()) for x in row] for row in cells])):
            width = max(map(len, rows))
            first, *others = (row + [""] * (width - len(row)) for row in rows)
            yield csv_bytes(first, others)
