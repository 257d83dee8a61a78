"""A small table that someone filled in, from delimited text or an Excel workbook."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from wardproof.files.decoding import decoded
from wardproof.files.tables.delimited import Sheet, csv_bytes, read_sheet
from wardproof.files.tables.headers import NoHeader
from wardproof.schemas.errors import InputError

MAX_MEGABYTES = 64
_MARKUP = 4  # a workbook may unpack to this many times the limit
_RETURN = "_x000D_"  # how Excel writes a carriage return


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    bare: bool = False,
    aliases: Mapping[str, str] | None = None,
    prose: bool = False,
) -> Sheet:
    """In a workbook, a line is a row of the one sheet that has the columns.

    If it may be `bare`, a table of one column needs no header. With `prose`, a workbook's cell
    keeps its line breaks, as a character that `str.splitlines` knows.
    """
    found, fault = [], InputError(f"{path} has no filled sheet. Save the table in it.")
    for data in _sheets(path, "\N{LINE SEPARATOR}" if prose else " "):
        try:
            found.append(read_sheet(data, str(path), required, optional, aliases))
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
    for line, text in enumerate(decoded(data).splitlines(), 1):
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


def _sheets(path: Path, line_break: str) -> Iterator[bytes]:
    """Yield each as delimited text."""
    limit, suffix = MAX_MEGABYTES * 2**20, path.suffix.lower()
    try:
        with gzip.open(path) if suffix == ".gz" else path.open("rb") as file:
            data = file.read(limit + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path} is damaged or cut short. Copy it again.") from None
    if len(data) > limit:
        raise _too_large(path)
    if suffix not in (".xlsx", ".xlsm", ".xls"):
        yield data
        return
    from wardproof.files.tables.workbooks import sheet_names, sheet_rows  # slow to import

    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as book:
        if sum(x.file_size for x in book.infolist()) > _MARKUP * limit:
            raise _too_large(path)
    for name in sheet_names(path, str(path)):
        rows = []
        for row in sheet_rows(path, str(path), name):
            rows.append([line_break.join(x.replace(_RETURN, "").splitlines()) for x in row])
            if (limit := limit - sum(map(len, row)) - len(row)) < 0:
                raise _too_large(path)
        if any(map(any, rows)):
            width = max(map(len, rows))
            first, *others = (row + [""] * (width - len(row)) for row in rows)
            yield csv_bytes(first, others)


def _too_large(path: Path) -> InputError:
    return InputError(f"{path} holds over {MAX_MEGABYTES} MB. Split it, or drop other columns.")
