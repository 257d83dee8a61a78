"""CSV, Excel and Parquet tables of any size, as views of text. No error quotes a cell or a path."""

import itertools
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from wardproof.schemas.errors import InputError
from wardproof.tables.cells import THREE_DECIMALS
from wardproof.tables.database import Database, literal, quoted
from wardproof.tables.delimited import heading_key
from wardproof.tables.text_files import (
    NOT_UTF8,
    TITLE_ROWS,
    WORKBOOKS,
    File,
    line_of,
    plain_copy,
    top_lines,
)

ROWS_IN_A_FILE = 2**40  # a row's number `n` counts this much for each file before its own
_MAX_BLANK = 100_000


@dataclass(frozen=True)
class Table:
    """`view` has a text column for each that was asked for, and `n`, which `locate` explains."""

    view: str
    place: str
    locators: Sequence[Callable[[int], str]]
    present: Collection[str] = ()
    unread: int | None = None

    def locate(self, n: int) -> str:
        file, row = divmod(n, ROWS_IN_A_FILE)
        return self.locators[file](row)


class _Part(NamedTuple):
    relation: str  # with `n`
    headings: Sequence[str]
    cells: Sequence[str]  # the SQL of each heading's
    locate: Callable[[int], str]


def open_table(
    db: Database,
    files: Sequence[File],
    required: Mapping[str, str],
    optional: Sequence[str] = (),
    *,
    tabs_quoted: bool = True,
) -> Table:
    """`required` gives the heading of each column, by its name in the view."""
    wanted, selects, parts = {x: x for x in optional} | dict(required), [], []
    present, unread = set[str](), 0
    for number, file in enumerate(files):
        db.reading = file.place
        db.files_read.add(file.path)
        parts.append(part := _part(db, file, list(required.values()), tabs_quoted))
        keys = [heading_key(x) for x in part.headings]
        if twice := [x for x in wanted.values() if keys.count(heading_key(x)) > 1]:
            raise InputError(f"{file.place}: the column {twice[0]} appears twice. Keep one.")
        cells = dict(zip(keys, part.cells, strict=True))
        found = {x: cells[heading_key(y)] for x, y in wanted.items() if heading_key(y) in cells}
        columns = ", ".join(f"{found.get(x, 'NULL::VARCHAR')} AS {quoted(x)}" for x in wanted)
        # A row of dashes, as sqlcmd rules beneath the header, is as good as empty.
        filled = " OR ".join(f"ltrim({found[x]}, ' -') <> ''" for x in required)
        selects.append(
            f"SELECT {number * ROWS_IN_A_FILE} + n AS n, {columns} FROM {part.relation} "
            f"WHERE CASE WHEN {found[next(iter(required))]} >= '0' THEN true ELSE {filled} END"
        )
        present |= found.keys()
        unread = max(unread, len(set(keys) - {""}) - len(set(found.values())))
    return Table(
        db.view(" UNION ALL ".join(selects)),
        files[0].place if len(files) == 1 else f"{files[0].place}, or one like it",
        [part.locate for part in parts],
        present,
        unread,
    )


def headings(db: Database, file: File) -> list[str]:
    """Return the likeliest header: the first of the fullest rows at the top."""
    if file.ending == ".parquet":
        return list(_parquet(db, file, ()).headings)
    rows = [[x.strip() for x in cells if x.strip()] for *_, cells in _top(file)]
    most = max(map(len, rows), default=0)
    found = next((x for x in rows if len(x) > max(1, most * 0.7)), [])
    _header(file, [(0, "", found)], ())
    return found


def refuse_bad_rows(db: Database) -> None:
    """Raise an error for the first line, of those read so far, that did not fit its header."""
    for (name,) in db.run("SELECT table_name FROM duckdb_tables() WHERE table_name ^@ 'bad_'"):
        empty = r"regexp_full_match(csv_line, '[\s,;|\x22\x1a]*(\(\d+ rows? affected\)\s*)?')"
        bad = db.first(
            f"SELECT line, error_type FROM {name} "
            f"QUALIFY NOT {empty} OR count(*) OVER () >= {_MAX_BLANK} ORDER BY line"
        )
        if bad:
            (place,) = db.run(f"SELECT place FROM place_{name}")[0]
            fault = {
                "MISSING COLUMNS": "fewer cells than the header. Fill the row, or remove the note",
                "TOO MANY COLUMNS": "more cells than the header. Quote cells that hold a separator",
                "INVALID ENCODING": NOT_UTF8,
            }.get(bad[1], "a quote is not closed, or line ends differ. Save the file again as CSV")
            raise InputError(f"{place}, line {bad[0]}: {fault}.")
        db.run(f"DELETE FROM {name}")


@contextmanager
def unnumbered(db: Database) -> Iterator[None]:
    """Read in no order, and so on several cores. No row's `n` means anything meanwhile."""
    db.run("SET VARIABLE unnumbered = true; SET preserve_insertion_order = false")
    yield
    db.run("SET VARIABLE unnumbered = false; RESET preserve_insertion_order")


def _part(db: Database, file: File, required: Sequence[str], tabs_quoted: bool) -> _Part:
    if not file.ending:
        raise InputError(f"{file.place} is not CSV, .xlsx or Parquet. Save it as one of those.")
    if file.ending == ".parquet":
        return _parquet(db, file, required)
    above, separator, names = _header(file, list(_top(file)), required)
    cells = [f"c{n}" for n in range(len(names))]
    if file.ending in WORKBOOKS:
        relation = db.load(
            {"n": "int64"} | dict.fromkeys(cells, "string"), _beneath(file, above, names, required)
        )
        return _Part(relation, names, cells, lambda n: f"{file.place}, row {n}")
    quote = literal('"' if tabs_quoted or separator != "\t" else "")
    bad = db.fresh_name("bad")
    copy = plain_copy(file, above, db.folder / f"{db.fresh_name('copy')}.csv")
    path = db.link(copy or file.path, file.place, ".csv" if copy else file.ending)
    db.run(f"CREATE VIEW place_{bad} AS SELECT {literal(file.place)} AS place")
    relation = (
        f"(SELECT *, if(getvariable('unnumbered'), 0, ordinality) AS n "
        f"FROM read_csv({path}, auto_detect = false, header = false, "
        f"skip = {int(not copy)}, delim = {literal(separator)}, quote = {quote}, escape = {quote}, "
        f"columns = {dict.fromkeys(cells, 'VARCHAR')}, rejects_table = '{bad}', "
        f"rejects_scan = 'scan_{bad}', rejects_limit = {_MAX_BLANK}) WITH ORDINALITY)"
    )
    return _Part(relation, names, cells, lambda n: line_of(file, above, separator, len(names), n))


def _parquet(db: Database, file: File, required: Sequence[str]) -> _Part:
    path = db.link(file.path, file.place, ".parquet")
    scan = f"read_parquet({path}, hive_partitioning = false)"
    kinds = {name: kind for name, kind, *_ in db.run(f"DESCRIBE FROM {scan}")}
    names = list(kinds)
    _header(file, [(0, "", names)], required)
    relation = f"(SELECT COLUMNS(*) AS 'c\\0', file_row_number + 1 AS n FROM {scan})"
    cells = [f"{quoted('c' + x)}::VARCHAR" for x in names]
    for n, kind in enumerate(kinds.values()):
        if kind.startswith(("FLOAT", "DOUBLE", "DECIMAL")):
            cells[n] = f"regexp_replace({cells[n]}, '{THREE_DECIMALS}', '\\00')"
    return _Part(relation, names, cells, lambda n: f"{file.place}, row {n}")


def _top(file: File) -> Iterator[tuple[int, str, list[str]]]:
    """Yield each row that could be the header: the rows above it, its separator and its cells."""
    if file.ending in WORKBOOKS:
        from wardproof.tables.workbooks import sheet_rows

        with closing(sheet_rows(*file)) as rows:  # type: ignore[type-var]
            yield from ((n, "", x) for n, x in enumerate(itertools.islice(rows, TITLE_ROWS)))
        return
    yield from top_lines(file)


def _header(
    file: File, top: Sequence[tuple[int, str, list[str]]], required: Sequence[str]
) -> tuple[int, str, list[str]]:
    def missing(row: tuple[int, str, list[str]]) -> list[str]:
        return [x for x in required if heading_key(x) not in set(map(heading_key, row[2]))]

    best = min(top or [(0, "", [])], key=lambda row: len(missing(row)))
    if re.search("[\udc80-\udcff]", "".join(best[2])):
        raise InputError(f"{file.place}, line {best[0] + 1}: {NOT_UTF8}.")
    if absent := missing(best):
        raise InputError(
            f"{file.place}: the header has no column {', '.join(absent[:5])}. Correct the name, "
            f"and keep the header within the first {TITLE_ROWS} rows."
        )
    names = list(best[2])
    while names and not names[-1].strip():
        names.pop()
    return best[0], best[1], names


def _beneath(
    file: File, above: int, names: Sequence[str], required: Sequence[str]
) -> Iterator[list[int | str | None]]:
    from wardproof.tables.workbooks import sheet_rows

    keys = set(map(heading_key, required))
    wanted = [n for n, name in enumerate(names) if heading_key(name) in keys]
    spellings: list[set[bool]] = [set() for _ in names]
    for number, row in itertools.islice(enumerate(sheet_rows(*file), 1), above + 1, None):
        cells = [x or None for x in (*row, *[""] * len(names))[: len(names)]]
        for n in wanted:
            if date := re.match(r"(\d{4})-\d\d-\d\d|\d\d?([/.-])\d\d?\2\d\d", cells[n] or ""):
                spellings[n].add(bool(date[1]))
                if len(spellings[n]) > 1:
                    raise InputError(
                        f"{file.place}, row {number}, column {names[n]}: it mixes dates with text "
                        "that looks like dates, as when Excel has swapped day and month in some. "
                        "Export it again, with times written as 2024-03-31 14:05."
                    )
        yield [number, *cells]
