"""Write a table as the bytes of a file, in the format that the file's name promises."""

import csv
import gzip
import io
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from wardproof.files.tables.delimited import escape_formula
from wardproof.schemas.errors import InputError

_SEPARATORS = {".tsv": "\t", ".tab": "\t", ".psv": "|"}
_TEXT_ENDINGS = (".csv", *_SEPARATORS)
# An ending that is not here promises no format. It may be a date, or what `mktemp` made up.
_FORMAT_ENDINGS = {
    *_TEXT_ENDINGS,
    ".xlsx", ".xls", ".xlsm", ".xlsb", ".xltx", ".ods", ".numbers",
    ".json", ".jsonl", ".ndjson", ".xml", ".yaml", ".yml", ".toml", ".html", ".htm",
    ".parquet", ".pq", ".feather", ".arrow", ".orc", ".avro", ".h5", ".hdf5", ".npy", ".npz",
    ".sav", ".dta", ".rds", ".rdata", ".sas7bdat", ".xpt", ".mat", ".pkl", ".pickle",
    ".sqlite", ".db", ".duckdb", ".mdb", ".accdb", ".sql",
    ".pdf", ".doc", ".docx", ".odt", ".rtf", ".pptx", ".png", ".jpg", ".svg", ".dcm",
    ".tar", ".gz", ".tgz", ".bz2", ".xz", ".zst", ".zip", ".7z", ".rar", ".gpg", ".age", ".enc",
}  # fmt: skip
_MAX_ROWS = 2**20 - 1  # what Excel holds beneath the header
_MAX_CHARACTERS = 32_767  # what Excel holds in a cell
_CREATED = datetime(2000, 1, 1)  # fixed, so that one table always gives the same bytes
_COLUMN_WIDTH = 16


@dataclass(frozen=True)
class OutputTable:
    """A table to be written. A cell is text, a number, or None if it is empty."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def as_file(self, name: Path) -> bytes:
        """Return a workbook or delimited text, gzipped if the name says so."""
        check_table_ending(name)
        ending = name.suffix.lower()
        if ending == ".gz":
            return gzip.compress(self.as_file(name.with_suffix("")), mtime=0)
        if ending == ".xlsx":
            return self._as_workbook()
        return self.as_csv(_SEPARATORS.get(ending, ","))

    def as_csv(self, separator: str = ",") -> bytes:
        """Return the table as delimited text.

        Text that a spreadsheet would take for a formula gets an apostrophe before it.
        """
        text = io.StringIO()
        writer = csv.writer(text, delimiter=separator)
        writer.writerow(self.header)
        writer.writerows(
            [escape_formula(cell) if isinstance(cell, str) else cell for cell in row]
            for row in self.rows
        )
        return text.getvalue().encode()

    def _as_workbook(self) -> bytes:
        import xlsxwriter  # slow to import

        texts = (cell for row in self.rows for cell in row if isinstance(cell, str))
        if len(self.rows) > _MAX_ROWS or any(len(text) > _MAX_CHARACTERS for text in texts):
            raise InputError(
                f"A workbook holds {_MAX_ROWS:,} rows, and {_MAX_CHARACTERS:,} characters in a "
                "cell. This table has more. End its name with .csv."
            )
        file = io.BytesIO()
        with xlsxwriter.Workbook(file, {"in_memory": True}) as book:  # not in TMPDIR
            book.set_properties({"created": _CREATED})
            sheet = book.add_worksheet()
            bold = book.add_format({"bold": True})
            plain = book.add_format({"num_format": "@"})
            for column, heading in enumerate(self.header):
                sheet.write_string(0, column, heading, bold)
            for number, row in enumerate(self.rows, 1):
                for column, cell in enumerate(row):
                    if isinstance(cell, int | float) and math.isfinite(cell):
                        sheet.write(number, column, cell)
                    elif cell not in (None, ""):
                        sheet.write_string(number, column, str(cell), plain)
            sheet.freeze_panes(1, 0)
            sheet.set_column(0, len(self.header) - 1, _COLUMN_WIDTH)
        return file.getvalue()


def check_ending(name: Path, endings: Collection[str], content: str) -> None:
    """Refuse a name that promises a format other than those of `endings`."""
    ending = name.suffix.lower()
    if ending in _FORMAT_ENDINGS and ending not in endings:
        raise InputError(
            f"{content} cannot be written as {ending}. End the file's name with "
            f"{' or '.join(endings)}."
        )


def check_table_ending(name: Path) -> None:
    """Refuse a name that promises a format in which a table cannot be written."""
    if name.suffix.lower() == ".gz":
        check_ending(name.with_suffix(""), (".csv", ".tsv", ".psv"), "A gzipped table")
    elif name.suffix.lower() not in _TEXT_ENDINGS:
        check_ending(name, (".csv", ".tsv", ".xlsx"), "This table")
