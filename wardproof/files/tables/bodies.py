"""Read the rows of a delimited file of any size, as `RowReader` does but faster.

Lines are plain if each is one whole row, whose quotes are all in their places. Any CSV parser reads
such lines alike. So DuckDB gets a file that is plain throughout, and Arrow the plain parts of any
other. What is left goes to `RowReader`, which also words the errors.
"""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from wardproof.files.tables.headers import MAX_LINE, Header
from wardproof.files.tables.rows import FOOTER, RowReader
from wardproof.files.tables.text_files import TableFile, line_blocks, lines_of, split_lines

_BATCH_ROWS = 50_000
_MAX_PLAIN_COLUMNS = 1000  # RE2 repeats a pattern no more often


class TableBody:
    """The lines beneath a file's header. Without `quoted`, a quote is an ordinary character."""

    def __init__(self, file: TableFile, header: Header, *, quoted: bool) -> None:
        self.file = file
        self.header = header
        self.quoted = quoted

    def is_plain(self) -> bool:
        """Return whether the whole file is plain UTF-8 with one kind of line end, and no title."""
        if self.header.line > 1 or not self.header.separator:
            return False
        line_end = ""
        last_check: Future[bool] | None = None
        with ThreadPoolExecutor(1) as checker:  # it checks a block while the next is unpacked
            for text, encoding in line_blocks(self.file):
                line_end = line_end or ("\r\n" if "\r" in text else "\n")
                if encoding != "utf-8" or (last_check and not last_check.result()):
                    return False
                last_check = checker.submit(self._lines_are_plain, text, line_end)
        return last_check is None or last_check.result()

    def batches(self, columns: Sequence[int]) -> Iterator[list[pa.Array]]:
        """Yield the cells of these columns, some rows at a time. An empty cell is null."""
        reader = self._new_reader()
        blocks = self._blocks()
        waiting = deque[str]()

        def lines() -> Iterator[str]:
            """Yield the waiting lines, then later ones: a quoted cell may span blocks."""
            while waiting:
                yield waiting.popleft()
                if not waiting:
                    waiting.extend(split_lines(next(blocks, "")))

        for text in blocks:
            if not text.strip("\n"):
                reader.line += len(text)
                continue
            if self._lines_are_plain(text, "\n") and reader.skip_full_rows(text.count("\n")):
                yield self._parse_with_arrow(text, columns)
                continue
            waiting.extend(split_lines(text))
            while waiting:  # a row that ran on leaves the rest of its block here
                rows = reader.rows(lines(), until=reader.line + len(waiting))
                yield from batches_of((cells for _, cells in rows), columns)

    def locate(self, row: int) -> str:
        """Return the file and line of a row, counted from 1."""
        rows = self._new_reader().rows(
            itertools.islice(lines_of(self.file), self.header.line, None)
        )
        line, _ = next(itertools.islice(rows, row - 1, None), (self.header.line, []))
        return f"{self.file.place}, line {line}"

    def _new_reader(self) -> RowReader:
        return RowReader(self.header, self.file.place, quoted=self.quoted)

    def _blocks(self) -> Iterator[str]:
        """Yield the lines beneath the header, each ending in a line feed."""
        lines_to_skip = self.header.line
        for text, _ in line_blocks(self.file):
            if "\r" in text:
                text = text.replace("\r\n", "\n").replace("\r", "\n")
            *skipped, text = text.split("\n", lines_to_skip)
            lines_to_skip -= len(skipped)
            if text and not lines_to_skip:
                yield text

    def _lines_are_plain(self, text: str, line_end: str) -> bool:
        """Return whether each line is one full row, and none is a rule, a footer or too long."""
        column_count = len(self.header.names)
        separator = f"\\x{ord(self.header.separator):02x}"
        if column_count > _MAX_PLAIN_COLUMNS or _has_long_line(text):
            return False
        cell = rf"[^{separator}\r\n\x00]*"
        if self.quoted:
            bare = rf' *(?:[^{separator}\r\n\x00" ]{cell})?'  # it may hold an inch mark
            cell = rf'(?:{bare}|"(?:[^\r\n\x00"]|"")*")'
        row = rf"{cell}(?:{separator}{cell}){{{column_count - 1}}}"
        lines = (
            rf"(?:{row}){'?' if column_count > 1 else ''}"  # in one column, an empty line is a cell
        )
        # Bytes from 128 stand in for the other kinds of space.
        filler = rf'[-+ "\t\x0b\x0c\x1a-\x1f\x80-\xff{separator}]'
        no_row = rf"\n(?:{filler}+(?:[\r\n]|\z)|{filler}*(?:{FOOTER}))"
        if column_count == 1:
            no_row += r"|\n[\r\n]"
        data = pa.scalar(b"\n" + text.encode(), pa.binary())
        fits = pc.match_substring_regex(data, rf"\A\n(?:{lines}{line_end})*{lines}\z")
        return bool(fits.as_py()) and not pc.match_substring_regex(data, no_row).as_py()

    def _parse_with_arrow(self, text: str, columns: Sequence[int]) -> list[pa.Array]:
        names = [str(index) for index in range(len(self.header.names))]
        wanted = [names[index] for index in columns]
        data = b"\n" + text.encode()  # or Arrow would drop a byte-order mark
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(
                delimiter=self.header.separator, quote_char='"' if self.quoted else False
            ),
            csv.ConvertOptions(
                include_columns=wanted,
                column_types=dict.fromkeys(wanted, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        return [column.combine_chunks() for column in table.columns]


def batches_of(rows: Iterable[Sequence[str]], columns: Sequence[int]) -> Iterator[list[pa.Array]]:
    """Yield the cells of these columns, some rows at a time. An empty cell is null."""
    picked = ([cells[index] or None for index in columns] for cells in rows)
    while batch := list(itertools.islice(picked, _BATCH_ROWS)):
        yield [pa.array(cells, pa.string()) for cells in zip(*batch, strict=True)]


def _has_long_line(text: str) -> bool:
    """Return whether a line of the text may be over `MAX_LINE`.

    It may say so of a line of a quarter of the limit, since a character takes up to 4 bytes.
    """
    step = MAX_LINE // 8
    return any(
        text.find("\n", start, start + step) < 0 for start in range(0, len(text) - step + 1, step)
    )
