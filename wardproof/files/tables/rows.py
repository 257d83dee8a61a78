"""The rows beneath a header. This alone decides what is a row, in small tables and in exports."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence

from wardproof.files.tables.headers import MAX_LINE, Header, long_line, not_text, stray_quote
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
        self.header, self.line, self._place, self._quoted = header, header.line, place, quoted
        self._padding = re.compile(rf'" +(?=[{header.separator}]|$)')
        self._spare: int | None = None  # the empty cells that each row has beyond the header's
        self._length = 0  # of the row being read

    def rows(
        self, lines: Iterable[str], until: int | None = None
    ) -> Iterator[tuple[int, list[str]]]:
        """Yield each row's first line and stripped cells. Stop at the row that has line `until`."""
        reader = csv.reader(
            self._checked(lines),
            delimiter=self.header.separator,
            quoting=csv.QUOTE_MINIMAL if self._quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        first, count = self.line + 1, len(self.header.names)
        try:
            for row in reader:
                cells = list(map(str.strip, row))
                if self.line > first and self.header.swallows_rows(row):
                    raise stray_quote(self._place, first, self.line)
                if is_row(cells):
                    if len(cells) != count or self._spare != 0:
                        self._check_fit(cells, first)
                    yield first, cells
                if until is not None and self.line >= until:
                    return
                first, self._length = self.line + 1, 0
        except csv.Error:
            raise InputError(
                f"{self._place}, line {first}: a quote is not closed where its cell ends. Remove "
                'the stray quote, or write it as "" within a cell that is quoted.'
            ) from None
        self._length = 0

    def pass_full_rows(self, lines: int) -> bool:
        """Count lines whose rows each have the header's cells, unless earlier rows had more."""
        if self._spare:
            return False
        self._spare, self.line = 0, self.line + lines
        return True

    def _checked(self, lines: Iterable[str]) -> Iterator[str]:
        self._length = 0
        for line in lines:
            self.line += 1
            self._length += len(line)
            if len(line) > MAX_LINE:
                raise long_line(self._place, self.line)
            if self._length > MAX_LINE:
                raise csv.Error
            if "\0" in line:
                raise not_text(self._place, self.line)
            yield self._padding.sub('"', line) if self._quoted and '" ' in line else line

    def _check_fit(self, cells: Sequence[str], line: int) -> None:
        """Rows may all end in a separator. If only some do, a cell of theirs held one."""
        count, width = len(self.header.names), self.header.width
        spare = max(0, len(cells) - count)
        if self._spare is None:
            self._spare = spare
        if len(cells) < width:
            fault = "fewer cells than the header. Fill the row, or remove the note"
        elif spare and any(cells[width:]):
            fault = "more cells than the header. Quote cells that hold a separator"
        elif spare != self._spare:
            fault = (
                f"{len(cells)} cells, but the first row has {count + self._spare}. Quote cells "
                "that hold a separator"
            )
        else:
            return
        raise InputError(f"{self._place}, line {line}: {fault}.")
