"""Find the tables of a standard format, each of which may be one file or many."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from wardproof.cohort.ehr.readers.names import numbered_files, safe_file_name
from wardproof.cohort.ehr.readers.table_names import copy_holding
from wardproof.files.duckdb import Database, quoted
from wardproof.files.sources import files_under
from wardproof.files.tables.large import ROWS_IN_A_FILE, LargeTable, guess_headings, open_table
from wardproof.files.tables.text_files import ENDINGS, TableFile
from wardproof.schemas.errors import InputError

# The names of files that may lie beside a table's files, and hold no rows.
_NOT_DATA = re.compile(
    r"readme.*|licen[cs]e.*|.*manifest.*|.*schema\.json"
    r"|.*\.(md|pdf|html?|docx?|sql|ddl|ya?ml|log|crc|md5|sha\d*|py|r|sh)"
)
_NULL_PARTITIONS = ("__HIVE_DEFAULT_PARTITION__", "NULL")


class TableFinder:
    """Finds the tables of a standard format by name, anywhere in the source."""

    def __init__(self, db: Database, source: Path, format: str) -> None:
        self._db = db
        self._source = source
        self._format = format
        self._paths = [
            path for path in files_under(source) if not _NOT_DATA.fullmatch(path.name.lower())
        ]

    def files(self, name: str, *, many_copies: bool = False) -> list[TableFile]:
        """Return a table's files. It must be there once, unless `many_copies` do no harm."""
        copies = {}
        for path in self._paths:
            if copy := copy_holding(path, self._source, name):
                copies[path] = copy
        for copy in set(copies.values()):
            refuse_table_history(self._source / copy.path, name)
        # Spark leaves empty parts. A table that is empty throughout is refused when it is opened.
        filled = [path for path in copies if path.stat().st_size] or list(copies)
        paths = [path for path in filled if path.name.lower().endswith(ENDINGS)]
        stems = [_without_ending(path) for path in paths]
        if {_without_ending(path) for path in filled} - set(stems):
            raise InputError(
                f"A file of the table {name} is not named as CSV, gzipped CSV or Parquet. Unpack "
                "it, give it its ending, or export the table again as one of those."
            )
        is_repeated = len({copies[path] for path in paths}) > 1 or len(set(stems)) < len(stems)
        if is_repeated and not many_copies:
            raise InputError(
                f"The export holds {name} twice. Keep one copy. If they are parts of one table, "
                f"put them in one folder named {name}, each under a name of its own."
            )
        if len(paths) == 1 and copies[paths[0]].path.name == paths[0].name:
            return [TableFile(paths[0], safe_file_name(paths[0].name, name))]
        return numbered_files(paths, name)

    def get(self, name: str, required: str, optional: str = "") -> LargeTable | None:
        """Return a table, or None if it is absent. Columns are names with spaces between."""
        files = self.files(name)
        if not files:
            self._refuse_look_alikes(name, required.split())
            return None
        columns = {column: column for column in required.split()}
        return open_parts(self._db, self._source, files, columns, optional.split())

    def require(self, name: str, required: str, optional: str = "") -> LargeTable:
        """Return a table that the format cannot do without."""
        table = self.get(name, required, optional)
        if not table:
            raise InputError(
                f"The export has no table {name}, which --format {self._format} needs. Give the "
                "folder that holds the tables, unpacked, as CSV or Parquet."
            )
        return table

    def view_or_empty(self, name: str, required: str, optional: str = "") -> str:
        """Return a view to join to, which has no rows if the table is absent."""
        table = self.get(name, required, optional)
        names = dict.fromkeys(f"{required} {optional}".split(), "string")
        return table.view if table else self._db.load(names, [])

    def _refuse_look_alikes(self, name: str, required: Sequence[str]) -> None:
        """Ask about a file such as measurement_labs.csv, which has an absent table's columns."""
        for path in self._paths:
            place = path.relative_to(self._source).as_posix().lower()
            if name not in place or not place.endswith(ENDINGS):
                continue
            try:
                columns = {
                    heading.lower() for heading in guess_headings(self._db, TableFile(path, name))
                }
            except InputError:
                continue  # it is no table, and is listed as passed over
            if columns.issuperset(required):
                raise InputError(
                    f"The export has no table {name}, but a file with a longer name has its "
                    f"columns. Put the table's files in a folder named {name}, or remove them."
                )


def refuse_table_history(folder: Path, name: str) -> None:
    """Refuse a Delta or Iceberg table that has changed, for its folder still holds the old rows."""
    first_commit = [f"{0:020}.json"]
    commits = [path.name for path in folder.glob("_delta_log/*.json")]
    if commits not in ([], first_commit) or len(list(folder.glob("metadata/snap-*.avro"))) > 1:
        raise InputError(
            f"The table {name} is a Delta or Iceberg table with a history, whose folder holds "
            "rows that were later changed or deleted. Export it as plain Parquet or CSV."
        )


def open_parts(
    db: Database,
    source: Path,
    files: Sequence[TableFile],
    required: Mapping[str, str],
    optional: Sequence[str],
) -> LargeTable:
    """Open a table's files. A folder such as person_id=7 gives its files that column."""
    partitions = [_partitions(file.path.relative_to(source)) for file in files]
    keys = [
        name
        for name in (*required, *optional)
        if any(name in partition for partition in partitions)
    ]
    if not keys:
        return open_table(db, files, required, optional)
    in_folders = [name for name in required if all(name in partition for partition in partitions)]
    in_files = {name: heading for name, heading in required.items() if name not in in_folders}
    table = open_table(db, files, in_files or required, [*optional, *in_folders])
    values = db.load(
        {"file": "int64"} | dict.fromkeys(keys, "string"),
        ((index, *map(partition.get, keys)) for index, partition in enumerate(partitions)),
    )
    filled = ", ".join(f"coalesce(t.{key}, folder.{key}) AS {key}" for key in map(quoted, keys))
    view = db.view(
        f"SELECT t.* REPLACE ({filled}) FROM {table.view} t "
        f"JOIN {values} folder ON folder.file = t.n // {ROWS_IN_A_FILE}"
    )
    return replace(table, view=view, present={*table.present, *keys})


def _partitions(path: Path) -> dict[str, str | None]:
    """Return the columns and values that a path's folders give, as person_id=7 does."""
    pairs = (folder.split("=", 1) for folder in path.parent.parts if "=" in folder)
    return {
        column.lower(): None if value in _NULL_PARTITIONS else unquote(value)
        for column, value in pairs
    }


def _without_ending(path: Path) -> Path:
    endings = r"(\.(csv|tsv|txt|psv|xls[xm]|parquet|snappy|gz|zip|zstd?|bz2|xz))+$"
    return path.with_name(re.sub(endings, "", path.name.lower()))
