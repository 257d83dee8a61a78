"""The NDJSON files of a bulk export: what each line holds, and a typed view for each kind."""

import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from wardproof.cohort.ehr.readers.detect import NDJSON
from wardproof.cohort.ehr.readers.fhir.elements import ELEMENTS, Shape, sql_type
from wardproof.cohort.ehr.readers.names import numbered
from wardproof.files.duckdb import Database, literal
from wardproof.files.sources import files_under
from wardproof.files.tables.large import ROWS_IN_A_FILE, LargeTable
from wardproof.files.tables.text_files import File, open_text
from wardproof.schemas.errors import InputError

_MAX_RESOURCE = 16 * 2**20
_NO_RESOURCE = "no FHIR resource. Write one on each line, as a bulk export does"
_LISTED: dict[str, Shape] = {
    "resourceType": "VARCHAR",
    "id": "VARCHAR",
    "meta": {"versionId": "VARCHAR", "lastUpdated": "VARCHAR"},
    "contained": [{"id": "VARCHAR"}],
}


class Files:
    """`listing` is a table of every resource: `n`, `kind`, `id`, `version`, `updated`, `contains`.

    A resource's `n` tells its file, which is one of `files`, and its place there.
    """

    def __init__(self, db: Database, source: Path) -> None:
        self._db = db
        self.files = _worth_reading(db, source)
        self._links = [
            db.link(x.path, x.place, ".gz" * (x.path.suffix.lower() == ".gz")) for x in self.files
        ]
        self._locators = [partial(_line, file) for file in self.files]
        self.listing = self._list()
        self._counts: dict[int, dict[str, int]] = defaultdict(dict)
        for number, kind, count in db.run(
            f"SELECT n // {ROWS_IN_A_FILE}, kind, count(*) FROM {self.listing} GROUP BY ALL"
        ):
            self._counts[number][kind] = count

    def count(self, kind: str) -> int:
        return sum(x.get(kind, 0) for x in self._counts.values())

    def count_unread(self) -> int:
        """Count the resources of kinds that are not read, in the files that are."""
        return sum(
            n for x in self._counts.values() for kind, n in x.items() if kind not in ELEMENTS
        )

    def table(self, kind: str) -> LargeTable:
        """Return every version of every resource of a kind."""
        shapes = {"id": "VARCHAR", **ELEMENTS[kind]}
        empty = ", ".join(f'NULL::{sql_type(x)} AS "{name}"' for name, x in shapes.items())
        selects = [f"(SELECT {empty}, 0::BIGINT AS n LIMIT 0)"]
        holders = sorted(x for x, kinds in self._counts.items() if kind in kinds)
        if pure := [x for x in holders if len(self._counts[x]) == 1]:
            selects.append(self._numbered(pure, _columns(shapes)))
        if mixed := [x for x in holders if len(self._counts[x]) > 1]:
            # Kinds give one name to elements of different shapes, so each is parsed by itself.
            lines = self._numbered(mixed, "records = false, columns = {'line': 'JSON'}")
            selects.append(f"""
                SELECT resource.*, n FROM (
                    SELECT n, CASE WHEN (line ->> 'resourceType') = '{kind}'
                        THEN json_transform(line, {literal(json.dumps(shapes))})
                    END AS resource
                    FROM ({lines})) WHERE resource IS NOT NULL""")
        return LargeTable(
            self._db.view(" UNION ALL ".join(selects)), f"{kind}.ndjson", self._locators
        )

    def _list(self) -> str:
        db = self._db
        listing = db.keep(
            "SELECT 0::BIGINT AS n, '' AS kind, '' AS id, 0::HUGEINT AS version, "
            "NULL::TIMESTAMPTZ AS updated, false AS contains LIMIT 0"
        )
        for number, file in enumerate(self.files):
            db.reading = file.place
            db.run(f"""
                INSERT INTO {listing}
                SELECT {number * ROWS_IN_A_FILE} + ordinality, resourceType, id,
                    if(regexp_full_match(meta.versionId, '\\d{{1,30}}'), meta.versionId, NULL),
                    try_cast(meta.lastUpdated AS TIMESTAMPTZ), len(contained) > 0
                FROM {self._scan([number], _columns(_LISTED))}""")
        if found := db.first(f"SELECT n FROM {listing} WHERE kind IS NULL ORDER BY n"):
            raise InputError(
                f"{LargeTable('', '', self._locators).locate(found[0])}: {_NO_RESOURCE}."
            )
        return listing

    def _scan(self, numbers: Sequence[int], options: str) -> str:
        return f"""read_json([{", ".join(self._links[x] for x in numbers)}], {options},
            format = 'newline_delimited', maximum_object_size = {_MAX_RESOURCE},
            hive_partitioning = false) WITH ORDINALITY"""

    def _numbered(self, numbers: Sequence[int], options: str) -> str:
        """Return a query of these files' lines with `n`. One scan reads any number of files."""
        sizes = (sum(self._counts[x].values()) for x in numbers)
        before = itertools.accumulate(sizes, initial=0)
        shifts = [x * ROWS_IN_A_FILE - y for x, y in zip(numbers, before, strict=False)]
        return f"""
            SELECT * EXCLUDE (ordinality),
                ({shifts}::BIGINT[])[file_index::BIGINT + 1] + ordinality AS n
            FROM {self._scan(numbers, options)}"""


def _columns(shapes: dict[str, Shape]) -> str:
    return f"columns = { {name: sql_type(x) for name, x in shapes.items()} }"


def _worth_reading(db: Database, source: Path) -> list[File]:
    """Return the files to read, each named for the kind of its first resource."""
    found = [x for x in files_under(source) if x.name.lower().endswith(NDJSON)]
    names: dict[Path, list[Path]] = defaultdict(list)
    for path in sorted(found, key=Path.is_symlink):  # SMART Fetch links to its own files
        names[path.resolve()].append(path)
    paths: dict[str, list[Path]] = defaultdict(list)
    for file in numbered(sorted(own[0] for own in names.values()), "NDJSON"):
        if kind := _first_kind(file):
            paths[kind].append(file.path)
            db.files_read.update(names[file.path.resolve()])
    return [file for kind, own in paths.items() for file in numbered(own, f"{kind}.ndjson")]


def _first_kind(file: File) -> str | None:
    """Return None for an empty file, a log, or a file that is named for a kind that is not read."""
    number, first = next(json_lines(file), (0, {}))
    kind, name = first.get("resourceType"), re.findall(r"[a-z]+", file.path.name.lower())
    wanted = any(x.lower() in name for x in ELEMENTS)
    if not number or (first and kind is None and not wanted):
        return None
    if not isinstance(kind, str) or not re.fullmatch(r"[A-Za-z]+", kind):
        raise InputError(f"{file.place}, line {number}: {_NO_RESOURCE}.")
    if kind in ELEMENTS:
        return kind
    return None if kind.lower() in name else "Mixed"


def json_lines(file: File) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each filled line's number and object, which is empty if the line holds none."""
    for number, line in _filled_lines(file):
        try:
            found = json.loads(line)
        except (ValueError, RecursionError):
            found = None
        yield number, found if isinstance(found, dict) else {}


def _filled_lines(file: File) -> Iterator[tuple[int, str]]:
    with open_text(file) as text:
        lines = iter(lambda: text.readline(_MAX_RESOURCE), "")
        yield from ((number, line) for number, line in enumerate(lines, 1) if line.strip())


def _line(file: File, row: int) -> str:
    number, _ = next(itertools.islice(_filled_lines(file), row - 1, None), (row, ""))
    return f"{file.place}, line {number}"
