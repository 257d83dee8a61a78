"""Read an Excel sheet's cells as the text that its author meant."""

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

from wardproof.files.archives import MAX_RATIO, unpacked_size
from wardproof.files.tables.cells import THREE_DECIMALS
from wardproof.schemas.errors import InputError

MAX_UNPACKED = 2**30
_SPARE_BYTES = 4 * 2**20
MAX_SHEETS = 200
MAX_CELLS = 50_000_000
_MAX_ROWS = 2**20  # as in Excel
_EXACT_BELOW = 1e15  # Excel keeps 15 digits
_DAMAGED = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    NotImplementedError,
    KeyError,
    ValueError,
    SyntaxError,
    TypeError,
)


def sheet_names(path: Path, place: str) -> list[str]:
    """Return the name of each sheet in a workbook."""
    with _open_workbook(path, place) as book:
        return [sheet.title for sheet in book.worksheets]


def sheet_rows(path: Path, place: str, name: str | None) -> Iterator[list[str]]:
    """Yield every row of the named sheet, or of the only sheet, empty rows included."""
    with _open_workbook(path, place) as book:
        wanted = (name or "").strip().lower()
        sheets = [
            sheet for sheet in book.worksheets if not name or sheet.title.strip().lower() == wanted
        ]
        if len(sheets) != 1:
            fault = "there is no such sheet" if name else "it has several sheets"
            raise InputError(f"{place}: {fault}. Name one in the mapping, as `sheet`.")
        sheets[0].reset_dimensions()  # some programs record too few rows
        width = cell_count = 0  # one far cell stands for all the empty ones before it
        for number, row in enumerate(sheets[0].iter_rows(), 1):
            texts = ["" if cell.value is None else _cell_text(cell) for cell in row]
            while texts and not texts[-1]:
                texts.pop()
            width = max(width, len(texts))
            cell_count += len(row)
            if number > _MAX_ROWS or max(cell_count, width * number) > MAX_CELLS:
                raise InputError(
                    f"{place}, row {number}: over {_MAX_ROWS:,} rows or {MAX_CELLS:,} cells, with "
                    "the empty ones. Export the table alone, as CSV."
                )
            yield texts


@contextmanager
def _open_workbook(path: Path, place: str) -> Iterator[Any]:
    """Open a workbook to read, after checking its size and its checksums."""
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # they quote cells
            max_bytes = min(MAX_UNPACKED, _SPARE_BYTES + MAX_RATIO * path.stat().st_size)
            zipped = zipfile.ZipFile(file)
            if unpacked_size(zipped, place) > max_bytes:
                raise InputError(
                    f"{place} is over 1 GB unpacked, or {MAX_RATIO} times its size. Export it as "
                    "CSV or Parquet."
                )
            if zipped.testzip():  # it names a part that differs from its checksum
                raise zipfile.BadZipFile
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
                if len(book.worksheets) > MAX_SHEETS:
                    raise InputError(f"{place} has over {MAX_SHEETS} sheets. Save one alone.")
                yield book
    except _DAMAGED:
        raise InputError(
            f"{place} is damaged, has a password, or is no .xlsx workbook. Save it again as one."
        ) from None


def _cell_text(cell: Any) -> str:
    """Return a cell as text, keeping what its format shows: a time, a % sign or leading zeros."""
    value = cell.value
    if isinstance(value, str | bool):
        return str(value)
    number_format = cell.number_format.lower()
    if isinstance(value, dt.datetime):
        value = (value + dt.timedelta(milliseconds=500)).replace(microsecond=0)
        has_time = value.time() != dt.time() or "h" in number_format
        return value.isoformat(" ") if has_time else value.date().isoformat()
    if not isinstance(value, int | float):
        return str(value)
    if abs(value) >= _EXACT_BELOW:
        return f"{value:.14E}"
    if re.search(r"[0#] ?%", number_format):
        return f"{value * 100:.12g}%"
    text = re.sub(THREE_DECIMALS, r"\g<0>0", f"{value:.15g}")
    is_zero_padded = set(number_format) == {"0"}
    return text.zfill(len(number_format)) if is_zero_padded else text
