"""Find the tables of a standard format among an export's files."""

import re
from pathlib import Path

from wardproof.cohort.icu.readers.names import numbered, shown
from wardproof.schemas.errors import InputError
from wardproof.tables.database import Database
from wardproof.tables.large import Table, open_table
from wardproof.tables.sources import files_under
from wardproof.tables.text_files import ENDINGS, File


class Tables:
    """The tables of a standard format, found by name anywhere in the source."""

    def __init__(self, db: Database, source: Path, format: str) -> None:
        self._db, self._format = db, format
        self._files = [x for x in files_under(source) if x.name.lower().endswith(ENDINGS)]
        self._source = source

    def files(self, name: str) -> list[File]:
        """A table is NAME.csv, or the files in a folder NAME."""
        named = [x for x in self._files if re.fullmatch(name, x.name.lower().partition(".")[0])]
        if len(named) > 1 and re.escape(name) == name:
            raise InputError(f"The export holds {name} twice. Keep one copy.")
        parts = [x for x in self._files if x.parent != self._source and x.parent.name == name]
        if len(named) == 1:
            return [File(named[0], shown(named[0].name, name))]
        return numbered(named or parts, name)

    def get(self, name: str, required: str, optional: str = "") -> Table | None:
        """Columns are given as names with spaces between."""
        if not (files := self.files(name)):
            return None
        return open_table(self._db, files, {x: x for x in required.split()}, optional.split())

    def need(self, name: str, required: str, optional: str = "") -> Table:
        if not (table := self.get(name, required, optional)):
            raise InputError(
                f"The export has no table {name}, which --format {self._format} needs. Give the "
                "folder that holds the tables, unpacked, as CSV or Parquet."
            )
        return table

    def or_empty(self, name: str, required: str, optional: str = "") -> str:
        """Return a view to join to, which has no rows if the table is absent."""
        table = self.get(name, required, optional)
        names = dict.fromkeys(f"{required} {optional}".split(), "string")
        return table.view if table else self._db.load(names, [])
