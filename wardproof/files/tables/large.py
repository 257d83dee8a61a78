"""CSV, Excel and Parquet tables of any size, as views of text. No error quotes a cell or a path."""

import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from wardproof.files.duckdb import Database, literal, quoted
from wardproof.files.tables.bodies import Body, batches_of
from wardproof.files.tables.cells import THREE_DECIMALS
from wardproof.files.tables.copies import Copy
from wardproof.files.tables.headers import TITLE_ROWS, Header, find_header, heading_key
from wardproof.files.tables.parquet import check_pages
from wardproof.files.tables.rows import is_row
from wardproof.files.tables.text_files import WORKBOOKS, File, top_rows
from wardproof.schemas.errors import InputError

ROWS_IN_A_FILE = 2**40  # a row's number `n` counts this much for each file before its own


@dataclass(frozen=True)
class LargeTable:
    """`view` has a text column for each that was asked for, and `n`, which `locate` explains."""

    view: str
    place: str
    locators: Sequence[Callable[[int], str]]
    present: Collection[str] = ()
    unread: int | None = None

    def locate(self, n: int) -> str:
        file, row = divmod(n, ROWS_IN_A_FILE)
        return self.locators[file](row)


class _Scan(NamedTuple):
    """How DuckDB reads a file where it lies."""

    relation: str  # with `n`
    cells: Mapping[int, str]  # the SQL of each column that is wanted


class _Part(NamedTuple):
    """One file of a table. If it has no `_Scan`, its rows are the cells of `columns`, in order."""

    header: Header
    columns: Mapping[str, int]
    rows: _Scan | Iterable[Sequence[pa.Array]]
    locate: Callable[[int], str]


def open_table(
    db: Database,
    files: Sequence[File],
    required: Mapping[str, str],
    optional: Sequence[str] = (),
    *,
    tabs_quoted: bool = True,
) -> LargeTable:
    """`required` gives the heading of each column, by its name in the view.

    Each file is read through here, and refused if it is damaged or a row does not fit its header.
    """
    wanted, selects, locators = {x: x for x in optional} | dict(required), [], []
    present, unread, copy = set[str](), 0, None
    names = ", ".join(f"c{n} AS {quoted(x)}" for n, x in enumerate(wanted))
    with ExitStack() as stack:
        for number, file in enumerate(files):
            db.reading = file.place
            db.files_read.add(file.path)
            part = _part(db, file, list(required.values()), list(wanted.values()), tabs_quoted)
            places = [part.columns.get(heading) for heading in wanted.values()]
            if isinstance(part.rows, _Scan):
                selects.append(_select(part.rows, number, zip(wanted, places, strict=True)))
            else:
                if copy is None:
                    copy = Copy(db, [f"c{n}" for n in range(len(wanted))])
                    stack.callback(copy.close)
                    selects.append(f"SELECT n, {names} FROM read_parquet({literal(copy.path)})")
                order = _in_order(part.columns)
                arrays = [None if x is None else order.index(x) for x in places]
                copy.add(number * ROWS_IN_A_FILE + 1, part.rows, arrays)
            locators.append(part.locate)
            present |= {name for name, heading in wanted.items() if heading in part.columns}
            named = set(map(heading_key, part.header.names)) - {""}
            unread = max(unread, len(named) - len(_in_order(part.columns)))
    return LargeTable(
        db.view(" UNION ALL ".join(selects)),
        files[0].place if len(files) == 1 else f"{files[0].place}, or one like it",
        locators,
        present,
        unread,
    )


def headings(db: Database, file: File) -> list[str]:
    """Return the likeliest header: the first of the fullest rows at the top."""
    if file.ending == ".parquet":
        return list(_parquet_columns(db, file)[1])
    rows = [[name for name in row.names if name] for row in _top(file)]
    most = max(map(len, rows), default=0)
    return next((x for x in rows if len(x) > max(1, most * 0.7)), [])


@contextmanager
def unnumbered(db: Database) -> Iterator[None]:
    """Read in no order, and so on several cores. No row's `n` means anything meanwhile."""
    db.run("SET VARIABLE unnumbered = true; SET preserve_insertion_order = false")
    yield
    db.run("SET VARIABLE unnumbered = false; RESET preserve_insertion_order")


@contextmanager
def streamed(db: Database) -> Iterator[None]:
    """Join as written: rows stream from the first table, and only the others are held in memory.

    DuckDB takes any CSV file that it has not sampled for 42 rows. So, left to choose, it would
    hold and spill all the export's rows, to look a list of stays up in them.
    """
    db.run("SET disabled_optimizers = 'join_order,build_side_probe_side'")
    yield
    db.run("RESET disabled_optimizers")


def _select(scan: _Scan, number: int, places: Iterable[tuple[str, int | None]]) -> str:
    cells = (f"{'NULL::VARCHAR' if n is None else scan.cells[n]} AS {quoted(x)}" for x, n in places)
    return f"SELECT {number * ROWS_IN_A_FILE} + n AS n, {', '.join(cells)} FROM {scan.relation}"


def _in_order(columns: Mapping[str, int]) -> list[int]:
    return sorted(set(columns.values()))


def _part(
    db: Database, file: File, required: Sequence[str], wanted: Sequence[str], tabs_quoted: bool
) -> _Part:
    if not file.ending:
        raise InputError(f"{file.place} is not CSV, .xlsx or Parquet. Save it as one of those.")
    if file.ending == ".parquet":
        return _parquet(db, file, required, wanted)
    header = find_header(_top(file), file.place, required)
    columns = header.columns(wanted, file.place)
    if file.ending in WORKBOOKS:
        numbers: list[int] = []
        rows = _sheet_rows(file, header, [columns[x] for x in required], numbers)
        batches = batches_of(rows, _in_order(columns))
        return _Part(header, columns, batches, lambda n: f"{file.place}, row {numbers[n - 1]}")
    body = Body(file, header, quoted=tabs_quoted or header.separator != "\t")
    if body.is_plain():
        return _Part(header, columns, _scan_of(db, body), body.locate)
    return _Part(header, columns, body.batches(_in_order(columns)), body.locate)


def _scan_of(db: Database, body: Body) -> _Scan:
    path = db.link(body.file.path, body.file.place, body.file.ending, checked=True)
    cells = [f"c{n}" for n in range(len(body.header.names))]
    quote = literal('"' if body.quoted else "")
    relation = (
        f"(SELECT *, if(getvariable('unnumbered'), 0, ordinality) AS n "
        f"FROM read_csv({path}, auto_detect = false, header = true, "
        f"delim = {literal(body.header.separator)}, quote = {quote}, escape = {quote}, "
        f"columns = {dict.fromkeys(cells, 'VARCHAR')}) WITH ORDINALITY)"
    )
    return _Scan(relation, dict(enumerate(cells)))


def _parquet_columns(db: Database, file: File) -> tuple[str, dict[str, str]]:
    """Return the SQL that reads the file, and the type of each column."""
    path = db.link(file.path, file.place, ".parquet")
    scan = f"read_parquet({path}, hive_partitioning = false)"
    return scan, {name: kind for name, kind, *_ in db.run(f"DESCRIBE FROM {scan}")}


def _parquet(db: Database, file: File, required: Sequence[str], wanted: Sequence[str]) -> _Part:
    scan, kinds = _parquet_columns(db, file)
    header = find_header([Header(0, "", list(kinds))], file.place, required)
    columns, cells = header.columns(wanted, file.place), {}
    check_pages(file, {header.names[n] for n in columns.values()})
    for n in columns.values():
        cells[n] = f"{quoted('c' + header.names[n])}::VARCHAR"
        if kinds[header.names[n]].startswith(("FLOAT", "DOUBLE", "DECIMAL")):
            cells[n] = f"regexp_replace({cells[n]}, '{THREE_DECIMALS}', '\\00')"
    filled = " OR ".join(f"trim({x}) <> ''" for x in cells.values())
    relation = (
        f"(SELECT COLUMNS(*) AS 'c\\0', file_row_number + 1 AS n FROM {scan}) "
        f"WHERE CASE WHEN {cells[columns[required[0]]]} >= '0' THEN true ELSE {filled} END"
    )
    return _Part(header, columns, _Scan(relation, cells), lambda n: f"{file.place}, row {n}")


def _top(file: File) -> Iterable[Header]:
    """Return each row that could be the header."""
    if file.ending not in WORKBOOKS:
        return top_rows(file)
    from wardproof.files.tables.workbooks import sheet_rows

    with closing(sheet_rows(*file)) as rows:  # type: ignore[type-var]
        top = enumerate(itertools.islice(rows, TITLE_ROWS), 1)
        return [Header(number, "", [x.strip() for x in row]) for number, row in top]


def _sheet_rows(
    file: File, header: Header, required: Sequence[int], numbers: list[int]
) -> Iterator[list[str]]:
    """Yield the rows beneath the header, and add the number of each to `numbers`."""
    from wardproof.files.tables.workbooks import sheet_rows

    spellings: dict[int, set[bool]] = {n: set() for n in required}
    for number, row in itertools.islice(enumerate(sheet_rows(*file), 1), header.line, None):
        if not is_row(cells := [x.strip() for x in row] + [""] * (header.width - len(row))):
            continue
        for n in required:
            if date := re.match(r"(\d{4})-\d\d-\d\d|\d\d?([/.-])\d\d?\2\d\d", cells[n]):
                spellings[n].add(bool(date[1]))
                if len(spellings[n]) > 1:
                    raise InputError(
                        f"{file.place}, row {number}, column {header.names[n]}: it mixes dates "
                        "with text that looks like dates, as when Excel has swapped day and month "
                        "in some. Export it again, with times written as 2024-03-31 14:05."
                    )
        numbers.append(number)
        yield cells
