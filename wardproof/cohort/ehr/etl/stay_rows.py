"""The rows of a table of stays, typed, and filled in from the tables of patients and admissions."""

import datetime as dt
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from wardproof.cohort.ehr.etl.questions import Question, Questions
from wardproof.cohort.ehr.etl.timestamps import Clock, date_order
from wardproof.cohort.ehr.readers.base import IDS, STAY_TIMES, Export, StayFeed
from wardproof.cohort.ehr.reasons import Reason
from wardproof.cohort.ehr.vocabulary.words import Words
from wardproof.files.duckdb import Database, literal
from wardproof.schemas.ehr.events import DAY
from wardproof.schemas.ehr.import_summary import ExportFormat, TableCount
from wardproof.schemas.ehr.mapping import ExportMapping
from wardproof.schemas.errors import InputError

ROUNDED_ID = (
    "the id was rounded, as Excel does past 15 digits. Export it again, with the column as text"
)
LOST_ZEROS = (
    "it matches a stay's only without leading zeros, which Excel removes. Export the tables "
    "again, with ids as text"
)
# By field. `fault` and `places` say where a bad cell is, and each that was filled in.
Row = dict[str, Any]


class Moment(NamedTuple):
    """In seconds since 1970. `local` is what the hospital's clocks read."""

    instant: float
    latest: float
    local: float
    timed: bool

    @property
    def day(self) -> int:
        return int(self.local // DAY)

    @property
    def or_days_end(self) -> "Moment":
        """The same, but a midnight is a bare date, lest a stay be cut as its last day begins."""
        if self.local % DAY:
            return self
        return self._replace(latest=self.instant + DAY - 1, timed=False)

    @property
    def reading(self) -> dt.datetime:
        return dt.datetime(1970, 1, 1) + dt.timedelta(seconds=self.local)


class StayWords:
    """Looks up the words of stays, and notes each that is not known."""

    def __init__(self, mapping: ExportMapping, questions: Questions) -> None:
        words = Words(mapping.words)
        self._local, self._coded = cache(words.meaning), cache(words.meaning_of_coded)
        self._questions = questions

    def meaning(self, feed: StayFeed, row: Row, field: str) -> str | None:
        if not (text := row[field]):
            return None
        table, n = row["places"].get(field, (feed, row["n"]))
        if not (found := (self._local if table.local else self._coded)(field, text)):
            question = Question(field, text, refuses=table.local)
            self._questions.add(table.name, table.table, question, n, 1)
        return found


def clock_of(db: Database, export: Export, mapping: ExportMapping, format: ExportFormat) -> Clock:
    """A hospital's own times need offsets or its time zone. FHIR's always have offsets."""
    zone = mapping.timezone
    clock = Clock(zone, zone or export.stays.spelling.timezone, mapping.dates)
    if zone:
        return clock
    db.reading = export.stays.table.place
    ((shift,),) = db.run(f"SELECT min({clock.parsed('icu_in')}.shift) FROM {export.stays.view}")
    naive = shift is None and format not in ("tables", "fhir") and not clock.local_zone
    return replace(clock, shift=shift, as_written=naive)


def rows_of(db: Database, feed: StayFeed, clock: Clock) -> Iterator[Row]:
    """Yield each row. A cell that cannot be read is an error only if its row is used."""
    db.reading, clock = feed.table.place, clock.within(feed.spelling)
    names = [row[0] for row in db.run(f"DESCRIBE {feed.view}")]
    times = [x for x in STAY_TIMES if db.first(f"FROM {feed.view} WHERE {x} IS NOT NULL")]
    order = clock.dates or (date_order(db, feed.view, times) if times else None)
    clock = replace(clock, dates=order)
    cells = {x: f'cell("{x}")' for x in names} | {x: f"id_of({x})" for x in IDS} | {"n": "n"}
    faults = {x: {ROUNDED_ID: f"rounded_id({x})"} for x in IDS}
    for name in times:
        t = f"{name}_read"
        cells[name] = f"[{clock.instant(t)}, {clock.latest(t)}, {clock.local(t)}, {t}.timed::INT]"
        faults[name] = (clock if name != "birth_date" else Clock("UTC")).faults(t)
    faults["birth_date"] = faults.get("birth_date", {}) | {
        "a year of two digits could be in either century. Write all four": (
            r"NOT regexp_matches(cell(birth_date), '\d{4}')"
        )
    }
    cases = " ".join(
        f"WHEN {test} THEN [{literal(name)}, {literal(fault)}]"
        for name, own in faults.items()
        for fault, test in own.items()
    )
    parsed = "".join(f", {clock.parsed(x)} AS {x}_read" for x in times)
    query = (
        f"SELECT CASE {cases} END, {', '.join(cells.values())} FROM (SELECT *{parsed} FROM "
        f"{feed.view})"
    )
    for fault, *values in db.run(f"{query} ORDER BY n"):
        row = dict(zip(cells, values, strict=True))
        for name in times:
            row[name] = None if None in row[name] else Moment(*row[name])
        yield row | {"fault": fault and (feed, row["n"], *fault), "places": {}}


def error_at(feed: StayFeed, n: int, name: str, fault: str) -> InputError:
    return InputError(f"{feed.table.locate(n)}, {name}: {fault}.")


def left_out(feed: StayFeed, rows: Sequence[Row]) -> Counter[str]:
    """Count the rows that each of the mapping's filters leaves out, even if it leaves out none."""
    counts = Counter({x.reason: 0 for x in feed.filters})
    counts.update(row["left_out"] for row in rows if row.get("left_out"))
    return counts


def fill_in(rows: Sequence[Row], key: str, feed: StayFeed, given: Sequence[Row]) -> TableCount:
    """Give each row what it lacks from the fact with the same `key`, and count the facts."""
    facts = [x for x in given if not x.get("left_out")]
    wanted, found, used = {row[key] for row in rows} - {None}, dict[str, Row](), 0
    for fact in (x for x in facts if x[key] in wanted):
        first, used = found.setdefault(fact[key], fact), used + 1
        if differs := [x for x in fact if x not in ("n", "fault") and fact[x] != first[x]]:
            fault = f"an earlier row of this {key} says otherwise. Give each {key} one row"
            raise error_at(feed, fact["n"], differs[0], fault)
    unmatched = {x.lstrip("0") for x in wanted - found.keys()}
    for fact in (x for x in facts if x[key] and x[key] not in wanted):
        if fact[key].lstrip("0") in unmatched:
            raise error_at(feed, fact["n"], key, LOST_ZEROS)
    for row in rows:
        own = found.get(row[key], {})
        for name in (x for x in own if row.get(x) is None and own[x] is not None):
            row[name], row["places"][name] = own[name], (feed, own["n"])
    dropped = Counter({Reason.NO_STAY: len(facts) - used, Reason.JOINED: used - len(found)})
    return TableCount(
        name=feed.name,
        rows=len(given),
        kept=len(found),
        dropped={**left_out(feed, given), **+dropped},
        unread_columns=feed.table.unread,
    )
