"""Find a table's header beneath any title, in small tables and exports alike."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from wardproof.files.tables.quotes import swallows_rows
from wardproof.schemas.errors import InputError

TITLE_ROWS = 30
TOP_LINES = 2 * TITLE_ROWS  # a heading may be wrapped
MAX_LINE = 2_000_000
MAX_COLUMNS = 2**14  # as in Excel
_SEPARATORS = ",;\t|"


class NoHeader(InputError):
    """No row near the top names every column that is required."""


@dataclass(frozen=True)
class Header:
    """A table's row of column names.

    `line` is its last line, counted from 1. If it is `padded`, a space follows each separator.
    """

    line: int
    separator: str
    names: Sequence[str]
    padded: bool = False

    @cached_property
    def width(self) -> int:
        """How many columns there are, up to the last that has a name."""
        return max((position for position, name in enumerate(self.names, 1) if name), default=0)

    def swallows_rows(self, cells: Sequence[str], *, is_header: bool = False) -> bool:
        """Return whether a quoted cell of this row holds what look like further rows."""
        return swallows_rows(cells, self.separator, self.width, self.padded, is_header)

    def columns(self, wanted: Iterable[str], place: str) -> dict[str, int]:
        """Return the index of each wanted column that the table has. Refuse a repeated one."""
        keys = list(map(heading_key, self.names))
        index_by_key = {key: index for index, key in enumerate(keys)}
        counts = Counter(keys)
        present = [name for name in wanted if heading_key(name) in index_by_key]
        repeated = [name for name in present if counts[heading_key(name)] > 1]
        if repeated:
            line = f", line {self.line}" if self.line else ""
            raise InputError(
                f"{place}{line}: the column {repeated[0]} "
                "appears twice, under this name or another. Keep one."
            )
        return {name: index_by_key[heading_key(name)] for name in present}


def heading_key(name: str) -> str:
    """Return a column's name without the case, spaces and marks that spellings differ in."""
    return re.sub(r'[\s_"-]', "", name.lower())


def possible_headers(lines: Sequence[str], place: str) -> Iterator[Header]:
    """Yield the row that starts on each of the top lines, by each separator, widest first."""
    for start, line in enumerate(lines[:TITLE_ROWS]):
        if "\0" in line:
            raise not_text_error(place, start + 1)
        if max(map(line.count, _SEPARATORS)) >= MAX_COLUMNS:
            raise long_line_error(place, start + 1)
        candidates = []
        for separator in _SEPARATORS:
            reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
            with suppress(csv.Error):
                names = [name.strip() for name in next(reader)]
                padded = line.count(f"{separator} ") >= len(names) - 1
                candidates.append(Header(start + reader.line_num, separator, names, padded))
        yield from sorted(candidates, key=lambda header: -len(header.names))


def find_header(
    rows: Iterable[Header],
    place: str,
    required: Sequence[str],
    aliases: Mapping[str, str] | None = None,
) -> Header:
    """Return the first row that names every required column.

    `aliases` gives the column that each other heading stands for.
    """
    renamed = {heading_key(alias): name for alias, name in (aliases or {}).items()}
    fewest_missing = list(required)
    for row in rows:
        names = [renamed.get(heading_key(name), name) for name in row.names]
        keys = set(map(heading_key, names))
        if missing := [name for name in required if heading_key(name) not in keys]:
            fewest_missing = min(fewest_missing, missing, key=len)
            continue
        if row.separator and row.swallows_rows(row.names, is_header=True):
            first_line = row.line - sum(name.count("\n") for name in row.names)
            raise stray_quote_error(place, first_line, row.line)
        return replace(row, names=names)
    named = ", ".join(fewest_missing[:5])
    if len(fewest_missing) > 5:
        named += f" and {len(fewest_missing) - 5} more"
    raise NoHeader(
        f"{place}: the header has no column {named}. Correct the name, and keep the header within "
        f"the first {TITLE_ROWS} rows."
    )


def long_line_error(place: str, line: int) -> InputError:
    """Return the error for a line that has too many characters or columns."""
    return InputError(
        f"{place}, line {line}: over {MAX_LINE:,} characters or {MAX_COLUMNS:,} columns. Give a "
        "table with one row on each line."
    )


def not_text_error(place: str, line: int) -> InputError:
    """Return the error for a line that holds a zero byte."""
    return InputError(
        f"{place}, line {line}: it holds a zero byte, so the file is damaged or is not text. "
        "Export it again, or save it as CSV UTF-8."
    )


def stray_quote_error(place: str, first: int, last: int) -> InputError:
    """Return the error for a quoted cell that swallows the rows from line `first` to `last`."""
    return InputError(
        f"{place}, line {first}: a quote opens a cell that runs on to line {last}, over lines that "
        "look like rows of their own. Remove the stray quote. If it is all one note, put it on "
        "one line."
    )
