"""Read small delimited text files, with any separator, case, BOM, title or empty rows."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from wardproof.files.decoding import decoded
from wardproof.files.tables.headers import (
    MAX_LINE,
    TOP_LINES,
    find_header,
    heading_key,
    long_line_error,
    possible_headers,
)
from wardproof.files.tables.rows import RowReader
from wardproof.schemas.errors import InputError

# The ways in which people and programs write that a cell has no value.
MISSING = (
    "", "NaN", "nan", "NAN", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None",
    "NaT", "<NA>", "-", ".", r"\N",
)  # fmt: skip
MAX_LINES = 2_000_000
MAX_CELLS = 20_000_000
_FORMULA = re.compile(r"[=+@\t\r]|-(?!\d+$)")
_NUMBER_BY_WORD = {"true": 1.0, "false": 0.0} | {word.lower(): math.nan for word in MISSING}
_NUMBER = re.compile(r"[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)", re.ASCII)
_LEADING = r"[+-]?[1-9]\d{0,2}"  # the digits before a mark for thousands
_GAP = "[ \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}']"
_SPACED = re.compile(rf"-?\d{{1,3}}({_GAP}\d{{3}}){{1,2}}([.,]\d+)?")
_COMMA_OR_THOUSANDS = re.compile(rf"{_LEADING},\d{{3}}")
_POINT_OR_THOUSANDS = re.compile(rf"{_LEADING}\.\d{{3}}")
_COMMA_THOUSANDS = re.compile(rf"{_LEADING}(,\d{{3}})+(\.\d*)?")
_POINT_THOUSANDS = re.compile(rf"{_LEADING}(\.\d{{3}})+,\d+")
_DECIMAL_COMMA = re.compile(r",(\d\d?|\d{4,})$")


@dataclass(frozen=True)
class SmallTable:
    """The cells of the wanted columns that the file has, and the line of each row."""

    columns: dict[str, list[str]]
    lines: list[int]


def read_delimited(
    data: bytes,
    place: str,
    required: Sequence[str],
    optional: Sequence[str] | None = (),
    aliases: Mapping[str, str] | None = None,
) -> SmallTable:
    """Find the header, then read every row beneath it that is not empty.

    With `optional` as None every column is wanted, under its name in lower case. `aliases`
    gives the column that each other heading stands for.
    """
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_LINES:
        raise InputError(f"{place} has over {MAX_LINES:,} lines. Export a shorter period.")
    lines = io.StringIO(decoded(data), newline=None).readlines()
    if max(map(len, lines), default=0) > MAX_LINE:
        first_long = next(line for line, text in enumerate(lines, 1) if len(text) > MAX_LINE)
        raise long_line_error(place, first_long)
    header = find_header(possible_headers(lines[:TOP_LINES], place), place, required, aliases)
    if optional is None:
        optional = [name.lower() for name in header.names if name]
    names_by_key = {heading_key(name): name for name in (*optional, *required)}
    wanted = header.columns(names_by_key.values(), place)
    table = SmallTable({name: [] for name in wanted}, [])
    for line, cells in RowReader(header, place).rows(lines[header.line :]):
        if len(table.lines) * len(wanted) >= MAX_CELLS:
            raise InputError(f"{place}, line {line}: over {MAX_CELLS:,} cells. Drop some columns.")
        table.lines.append(line)
        for name, index in wanted.items():
            table.columns[name].append(cells[index])
    return table


def csv_bytes(header: Iterable[str], rows: Iterable[Iterable[object]]) -> bytes:
    """Return a table as a CSV file. Cells are written as they are given."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows(rows)
    return text.getvalue().encode()


def escape_formula(cell: str) -> str:
    """Keep a spreadsheet from taking a cell for a formula. `from_text` undoes it."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unescape_formula(cell: str) -> str:
    """Remove the apostrophe that `as_text` put before a cell that looks like a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def parse_number(cell: str) -> float:
    """Return the cell as a number, NaN if it is missing. Raise ValueError with the remedy.

    It reads a plain number as the SQL macro `number_of` does.
    """
    cell = cell.lower()
    if cell in _NUMBER_BY_WORD:
        return _NUMBER_BY_WORD[cell]
    if _NUMBER.fullmatch(cell):
        return float(cell)
    if _SPACED.fullmatch(cell):
        cell = re.sub(_GAP, "", cell)
    cell = cell.replace("\N{MINUS SIGN}", "-")
    if _COMMA_OR_THOUSANDS.fullmatch(cell):
        raise ValueError("the comma could mark decimals or thousands. Use a decimal point")
    if _COMMA_THOUSANDS.fullmatch(cell):
        cell = cell.replace(",", "")
    elif _POINT_THOUSANDS.fullmatch(cell):
        cell = cell.replace(".", "")
    with_point = cell.replace(",", ".")
    if cell.endswith(",") or not _NUMBER.fullmatch(with_point):
        raise ValueError("not a number. Write a plain number, or NaN if it is missing")
    return float(with_point)


def refuse_doubtful_points(table: SmallTable, columns: Sequence[str], place: str) -> None:
    """Raise an error for a number such as 250.000, if others here have a decimal comma."""
    cells_by_column = [table.columns[name] for name in columns]
    if not any(
        "," in cell and _DECIMAL_COMMA.search(cell) for cells in cells_by_column for cell in cells
    ):
        return
    for name, cells in zip(columns, cells_by_column, strict=True):
        for line, cell in zip(table.lines, cells, strict=True):
            if _POINT_OR_THOUSANDS.fullmatch(cell):
                raise InputError(
                    f"{place}, line {line}, column {name}: other numbers have a decimal comma, so "
                    "this point could mark thousands. Use one decimal mark, and none for thousands."
                )
