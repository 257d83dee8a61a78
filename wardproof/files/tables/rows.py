"""Split the lines beneath a header into rows.

This module alone decides what counts as a row, in small tables and in exports.
"""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence

from wardproof.files.tables.headers import (
    MAX_LINE,
    Header,
    long_line_error,
    not_text_error,
    stray_quote_error,
)
from wardproof.schemas.errors import InputError

# What sqlcmd, SQL Server Management Studio, psql and SQL*Plus print beneath a table.
FOOTER = r"\(\d+ (?:rows?|row\(s\))(?: affected)?\)|\d+ rows? selected\.|Completion time: \d\S+"
_NO_ROW = re.compile(rf"\x1a?|[-+ ]*--[-+ ]*|{FOOTER}")  # nothing, a rule, or a footer

csv.field_size_limit(MAX_LINE)


def is_row(cells: Sequence[str]) -> bool:
    """Return whether these stripped cells are more than an empty row, a rule or a footer."""
    return not _NO_ROW.fullmatch(" ".join(cells).strip())


class RowReader:
    """Splits the lines beneath a header into rows. `line` is the last line that has been read."""

    def __init__(self, header: Header, place: str, *, quoted: bool = True) -> None:
        self.header = header
        self.line = header.line
        self._place = place
        self._quoted = quoted
        self._padding = re.compile(rf'" +(?=[{header.separator}]|$)')
        self._extra_cells: int | None = None  # the empty cells of each row beyond the header's
        self._row_length = 0  # the characters so far in the row being read

    def rows(
        self, lines: Iterable[str], until: int | None = None
    ) -> Iterator[tuple[int, list[str]]]:
        """Yield each row's first line and stripped cells. Stop at the row that has line `until`."""
        reader = csv.reader(
            self._checked_lines(lines),
            delimiter=self.header.separator,
            quoting=csv.QUOTE_MINIMAL if self._quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        first_line = self.line + 1
        column_count = len(self.header.names)
        try:
            for row in reader:
                cells = list(map(str.strip, row))
                if self.line > first_line and self.header.swallows_rows(row):
                    raise stray_quote_error(self._place, first_line, self.line)
                if is_row(cells):
                    if len(cells) != column_count or self._extra_cells != 0:
                        self._check_fit(cells, first_line)
                    yield first_line, cells
                if until is not None and self.line >= until:
                    return
                first_line = self.line + 1
                self._row_length = 0
        except csv.Error:
            raise InputError(
                f"{self._place}, line {first_line}: a quote is not closed where its cell ends. "
                'Remove the stray quote, or write it as "" within a cell that is quoted.'
            ) from None
        self._row_length = 0

    def skip_full_rows(self, line_count: int) -> bool:
        """Move past lines that another parser reads, each with exactly the header's cells.

        If earlier rows had more cells than that, stay in place and return False.
        """
        if self._extra_cells:
            return False
        self._extra_cells = 0
        self.line += line_count
        return True

    def _checked_lines(self, lines: Iterable[str]) -> Iterator[str]:
        """Count and yield each line, without the spaces after a closing quote.

        A line is refused if it is too long or is not text.
        """
        self._row_length = 0
        for line in lines:
            self.line += 1
            self._row_length += len(line)
            if len(line) > MAX_LINE:
                raise long_line_error(self._place, self.line)
            if self._row_length > MAX_LINE:
                raise csv.Error
            if "\0" in line:
                raise not_text_error(self._place, self.line)
            yield self._padding.sub('"', line) if self._quoted and '" ' in line else line

    def _check_fit(self, cells: Sequence[str], line: int) -> None:
        """Raise an error if a row has too few cells or too many.

        Rows may all end in a separator. If only some do, a cell of theirs held one.
        """
        column_count = len(self.header.names)
        width = self.header.width
        extra_cells = max(0, len(cells) - column_count)
        if self._extra_cells is None:
            self._extra_cells = extra_cells
        if len(cells) < width:
            fault = "fewer cells than the header. Fill the row, or remove the note"
        elif extra_cells and any(cells[width:]):
            fault = "more cells than the header. Quote cells that hold a separator"
        elif extra_cells != self._extra_cells:
            fault = (
                f"{len(cells)} cells, but the first row has {column_count + self._extra_cells}. "
                "Quote cells that hold a separator"
            )
        else:
            return
        raise InputError(f"{self._place}, line {line}: {fault}.")
