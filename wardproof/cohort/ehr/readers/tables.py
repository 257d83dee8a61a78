"""A hospital's own tables, long or wide, as its mapping lays them out."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from wardproof.cohort.ehr.readers import base
from wardproof.cohort.ehr.readers.base import (
    EVENT_FIELDS,
    STAY_FIELDS,
    Export,
    Feed,
    Filter,
    StayFeed,
)
from wardproof.cohort.ehr.readers.cancellations import with_cancellations
from wardproof.cohort.ehr.readers.names import numbered, shown
from wardproof.cohort.ehr.reasons import Reason
from wardproof.files.duckdb import Database, literal, literals
from wardproof.files.sources import files_under
from wardproof.files.tables.large import LargeTable, open_table
from wardproof.files.tables.text_files import File
from wardproof.schemas.ehr.mapping import (
    EventTable,
    ExportMapping,
    Facts,
    ScoreTable,
    Source,
    folded,
)
from wardproof.schemas.errors import InputError

Headings = Mapping[str, str | tuple[str, ...] | None]
_COMPARISON = re.compile(r"^\s*([<>≤≥=]|!=|\*)|\*$|^\d+ ?(\+|\.\. ?\d+)$")


def read(db: Database, source: Path, mapping: ExportMapping) -> Export:
    if not mapping.stays or not mapping.tables:
        raise InputError(
            "--format tables needs a --mapping that has `stays` and `tables`. To start one, run "
            "`wardproof mapping draft SOURCE --out mapping.yaml`."
        )
    stays = facts(db, source, "stays", mapping.stays)
    units: Literal["all", "insist"] = "insist" if mapping.stays.care_unit else "all"
    return Export(replace(stays, name="ICU stays", units=units), [])


def additions(db: Database, source: Path, mapping: ExportMapping, export: Export) -> Export:
    """Add the mapping's tables and logged scores, which may come with any format."""
    laid_out = (_events(db, source, name, x) for name, x in mapping.tables.items())
    tables = (with_cancellations(db, x, mapping) for x in laid_out)
    scores = (_scores(db, source, name, x) for name, x in mapping.incumbents.items())
    more = {"encounter": mapping.encounters, "patient": mapping.patients}
    own = [(key, facts(db, source, f"{key}s", x)) for key, x in more.items() if x]
    return replace(export, feeds=[*export.feeds, *tables, *scores], facts=[*own, *export.facts])


def facts(db: Database, source: Path, name: str, layout: Facts) -> StayFeed:
    groups = {f"group_{x}": grouping.column for x, grouping in layout.groups.items()}
    headings = {x: getattr(layout, x, None) for x in STAY_FIELDS} | groups
    table, given, filters = _open(db, source, name, layout, headings)
    given["left_out"] = _first_failed(filters)
    view = db.view(base.select([*STAY_FIELDS, *groups, "left_out"], given, f"{table.view} t"))
    return StayFeed(view, table, name, spelling=layout, local=True, filters=filters)


def _events(db: Database, source: Path, name: str, layout: EventTable) -> Feed:
    wide = {f"wide_{n}": heading for n, heading in enumerate(layout.columns)}
    headings = {x: getattr(layout, x, None) for x in EVENT_FIELDS} | {"weight": layout.weight_kg}
    headings["specimen_id"] = layout.specimen_id or layout.order_id  # either groups a code's rows
    table, given, filters = _open(db, source, name, layout, headings | wide)
    for field, text in layout.fixed.items():
        given[field] = f"coalesce(tidy({given.get(field, 'NULL::VARCHAR')}), {literal(text)})"
    rows = f"{table.view} t"
    if wide:
        codes, cells = ", ".join(map(literal, wide.values())), ", ".join(given[x] for x in wide)
        rows = (
            f"(SELECT *, unnest([{codes}]) AS heading, unnest([{cells}]) AS entry FROM {rows}) t "
            "WHERE cell(entry) IS NOT NULL OR tidy(entry) = 'None'"
        )
        given |= {"code": "heading", "value": "entry"}
    return _feed(db, name, table, layout, given, filters, rows)


def _scores(db: Database, source: Path, name: str, layout: ScoreTable) -> Feed:
    headings = {x: getattr(layout, x) for x in (*base.IDS, "time")} | {"value": layout.score}
    table, given, filters = _open(db, source, name, layout, headings)
    own = _feed(db, f"scores of {name}", table, layout, given, filters, f"{table.view} t")
    return replace(own, incumbent=name)


def _feed(
    db: Database,
    name: str,
    table: LargeTable,
    layout: Source,
    given: dict[str, str],
    filters: Sequence[Filter],
    rows: str,
) -> Feed:
    given["dropped"] = f"if({_first_failed(filters)} IS NULL, NULL, '{Reason.LEFT_OUT}')"
    view = db.view(base.select(EVENT_FIELDS, given, rows))
    own = Feed(name, view, table, frozenset(given), spelling=layout, local=True, filters=filters)
    if isinstance(layout, EventTable):
        return replace(own, holds=layout.holds, codes=layout.codes | layout.columns)
    return own


def _open(
    db: Database, source: Path, name: str, layout: Source, headings: Headings
) -> tuple[LargeTable, dict[str, str], list[Filter]]:
    """Return the table, the SQL of each field, and its filters."""
    columns: dict[str, str] = {}

    def column(heading: str) -> str:
        return columns.setdefault(heading, f"column_{len(columns)}")

    given = {
        field: column(x) if isinstance(x, str) else _joined([column(part) for part in x])
        for field, x in headings.items()
        if x
    }
    rules = [
        (f"{setting}: {heading}", setting == "only", _as_filtered(column(heading)), words)
        for setting, own in (("only", layout.only), ("skip", layout.skip))
        for heading, words in own.items()
    ]
    files = list(_files(source, name, layout))
    table = open_table(db, files, {alias: heading for heading, alias in columns.items()})
    return table, given, [_filter(db, table, name, *rule) for rule in rules]


def _as_filtered(column: str) -> str:
    return f"lower(coalesce(id_of({column}), tidy({column}), ''))"


def _filter(
    db: Database,
    table: LargeTable,
    name: str,
    label: str,
    only: bool,
    cell: str,
    words: Sequence[str],
) -> Filter:
    listed = f"{cell} IN {literals(map(folded, words))}"
    found = {x for (x,) in db.run(f"SELECT DISTINCT {cell} FROM {table.view} WHERE {listed}")}
    unmatched = [x for x in words if folded(x) not in found]
    if any(map(_COMPARISON.search, unmatched)):
        raise InputError(
            f"The filter `{label}` of {name} has a comparison or a pattern, which no row of "
            f"{table.place} holds as its text. A filter takes only exact words: list them, or "
            "filter the rows as you export them."
        )
    return Filter(label, listed if only else f"NOT {listed}", unmatched)


def _first_failed(filters: Sequence[Filter]) -> str:
    cases = " ".join(f"WHEN NOT ({x.passes}) THEN {literal(x.reason)}" for x in filters)
    return f"CASE {cases} END" if cases else "NULL"


def _joined(columns: list[str]) -> str:
    """Join a date to its time of day. Excel gives the one a midnight, and the other a date."""
    if len(columns) == 1:
        return columns[0]
    date = rf"regexp_replace(cell({columns[0]}), '[ T](0?0:00(:00(\.0+)?)?|12:00(:00)? AM)$', '')"
    clocks = (rf"regexp_replace(cell({x}), '^(1899|1900|1970)-\S+ ', '')" for x in columns[1:])
    clock = f"concat_ws(' ', {', '.join(clocks)})"
    whole = rf"regexp_matches({clock}, '^\d+[-/.]\w+[-/.]\d+[ T]')"  # it has its date already
    return f"CASE WHEN {whole} THEN {clock} WHEN {date} > '' THEN {date} || ' ' || {clock} END"


def _files(source: Path, name: str, layout: Source) -> Iterator[File]:
    place = shown(layout.file, f"The file of {name}") if layout.file else "The export"
    if layout.sheet:
        place += f", {shown(f'sheet {layout.sheet}', f'the sheet of {name}')}"
    if not layout.file:
        if source.is_dir():
            raise InputError(
                f"The export is a folder, but the mapping gives no `file` for {name}. "
                "Add it to the mapping, or import the one file that the mapping was made for."
            )
        yield File(source, place, layout.sheet)
        return
    folder = source if source.is_dir() else source.parent
    if (folder / layout.file).is_file():
        paths = [folder / layout.file]
    else:
        names = {x: x.relative_to(folder).as_posix().lower() for x in files_under(source)}
        paths = [x for x, own in names.items() if fnmatchcase(own, layout.file.lower())]
    if not paths:
        raise InputError(
            f"{place} is not in the export. Correct `file` under {name} in the mapping."
        )
    yield from numbered(paths, place, layout.sheet)
