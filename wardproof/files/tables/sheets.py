"""Read a small table that someone filled in, from delimited text or an Excel workbook."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from wardproof.files.decoding import decoded
from wardproof.files.tables.delimited import SmallTable, csv_bytes, read_delimited
from wardproof.files.tables.headers import NoHeader
from wardproof.schemas.errors import InputError

MAX_MEGABYTES = 64
_MAX_UNPACKED_RATIO = 4  # a workbook may unpack to this many times the limit
_ESCAPED_RETURN = "_x000D_"  # how Excel writes a carriage return


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    bare: bool = False,
    aliases: Mapping[str, str] | None = None,
    prose: bool = False,
) -> SmallTable:
    """Read the wanted columns of a small table.

    In a workbook, exactly one sheet must have the columns, and a line is a row of that sheet.

    If it may be `bare`, a table of one column needs no header. With `prose`, a workbook's cell
    keeps its line breaks, as a character that `str.splitlines` knows.
    """
    tables = []
    fault = InputError(f"{path} has no filled sheet. Save the table in it.")
    for data in _sheets_as_text(path, "\N{LINE SEPARATOR}" if prose else " "):
        try:
            tables.append(read_delimited(data, str(path), required, optional, aliases))
        except NoHeader as error:
            fault = error
            if bare:
                tables.append(_read_bare_list(data, path, required[0]))
    if len(tables) > 1:
        raise InputError(f"{path} has several sheets with these columns. Save one alone in a file.")
    if not tables:
        raise fault
    return tables[0]


def _read_bare_list(data: bytes, path: Path, column: str) -> SmallTable:
    """Read a list with no header as a table of one column.

    So that no title passes for an entry, every line must be one word with a digit in it.
    """
    table = SmallTable({column: []}, [])
    for line, text in enumerate(decoded(data).splitlines(), 1):
        entry = text.strip().strip('",;')
        if not entry:
            continue
        if not (re.fullmatch(r"[\w.-]+", entry) and re.search(r"\d", entry)):
            raise InputError(
                f"{path}, line {line}: this is not one {column}. Write one on each line and "
                f"nothing else, or start with a header row that names {column}."
            )
        table.columns[column].append(entry)
        table.lines.append(line)
    return table


def _sheets_as_text(path: Path, line_break: str) -> Iterator[bytes]:
    """Yield a text file's content, or each filled sheet of a workbook as delimited text."""
    limit = MAX_MEGABYTES * 2**20
    suffix = path.suffix.lower()
    try:
        with gzip.open(path) if suffix == ".gz" else path.open("rb") as file:
            data = file.read(limit + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path} is damaged or cut short. Copy it again.") from None
    if len(data) > limit:
        raise _too_large_error(path)
    if suffix in (".xlsx", ".xlsm", ".xls"):
        yield from _workbook_as_text(path, line_break, limit)
    else:
        yield data


def _workbook_as_text(path: Path, line_break: str, limit: int) -> Iterator[bytes]:
    """Yield each filled sheet as CSV. Together they may hold `limit` characters."""
    from wardproof.files.tables.workbooks import sheet_names, sheet_rows  # slow to import

    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as book:
        if sum(info.file_size for info in book.infolist()) > _MAX_UNPACKED_RATIO * limit:
            raise _too_large_error(path)
    for name in sheet_names(path, str(path)):
        rows = []
        for row in sheet_rows(path, str(path), name):
            rows.append(
                [line_break.join(cell.replace(_ESCAPED_RETURN, "").splitlines()) for cell in row]
            )
            limit -= sum(map(len, row)) + len(row)
            if limit < 0:
                raise _too_large_error(path)
        if any(map(any, rows)):
            width = max(map(len, rows))
            first, *others = (row + [""] * (width - len(row)) for row in rows)
            yield csv_bytes(first, others)


def _too_large_error(path: Path) -> InputError:
    return InputError(f"{path} holds over {MAX_MEGABYTES} MB. Split it, or drop other columns.")
