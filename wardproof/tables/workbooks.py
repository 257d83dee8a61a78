"""An Excel sheet's cells as the text that its author meant."""

import datetime as dt
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import openpyxl

from wardproof.schemas.errors import InputError
from wardproof.tables.cells import THREE_DECIMALS

MAX_UNPACKED = 2**30
_EXACT_BELOW = 1e15  # Excel keeps 15 digits
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, SyntaxError, TypeError)


def sheet_names(path: Path, place: str) -> list[str]:
    with _opened(path, place) as book:
        return [sheet.title for sheet in book.worksheets]


def sheet_rows(path: Path, place: str, name: str | None) -> Iterator[list[str]]:
    """Yield every row from the first, empty ones too."""
    with _opened(path, place) as book:
        wanted = (name or "").strip().lower()
        sheets = [x for x in book.worksheets if not name or x.title.strip().lower() == wanted]
        if len(sheets) != 1:
            fault = "there is no such sheet" if name else "it has several sheets"
            raise InputError(f"{place}: {fault}. Name one in the mapping, as `sheet`.")
        sheets[0].reset_dimensions()  # some programs record too few rows
        for row in sheets[0].iter_rows():
            yield [_text(cell) for cell in row]


@contextmanager
def _opened(path: Path, place: str) -> Iterator[Any]:
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # they quote cells
            if sum(x.file_size for x in zipfile.ZipFile(file).infolist()) > MAX_UNPACKED:
                raise InputError(f"{place} is over 1 GB unpacked. Export it as CSV or Parquet.")
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
                yield book
    except _DAMAGED:
        raise InputError(
            f"{place} is damaged, has a password, or is no .xlsx workbook. Save it again as one."
        ) from None


def _text(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, str | bool):
        return "" if value is None else str(value)
    shown = cell.number_format.lower()
    if isinstance(value, dt.datetime):
        value = (value + dt.timedelta(milliseconds=500)).replace(microsecond=0)
        timed = value.time() != dt.time() or "h" in shown
        return value.isoformat(" ") if timed else value.date().isoformat()
    if not isinstance(value, int | float):
        return str(value)
    if abs(value) >= _EXACT_BELOW:
        return f"{value:.14E}"
    if re.search(r"[0#] ?%", shown):
        return f"{value * 100:.12g}%"
    text = re.sub(THREE_DECIMALS, r"\g<0>0", f"{value:.15g}")
    return text.zfill(len(shown) if set(shown) == {"0"} else 0)
