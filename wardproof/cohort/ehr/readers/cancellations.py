"""Find the rows of a hospital's drug record that another of its rows cancels.

This is done on the table's own text, because an antimicrobial's dose is read no further, and the
dose tells a cancelled entry from the one that was charted in its place.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from wardproof.cohort.ehr.etl.timestamps import Clock, date_order
from wardproof.cohort.ehr.readers.base import EVENT_FIELDS, Feed
from wardproof.cohort.ehr.reasons import Reason
from wardproof.cohort.ehr.vocabulary.words import Words
from wardproof.files.duckdb import Database, literals
from wardproof.schemas.ehr.concepts import ANTIMICROBIAL, FLUID, VASOPRESSOR
from wardproof.schemas.ehr.events import HOUR
from wardproof.schemas.ehr.mapping import ExportMapping, folded, target_of

_FIELDS = ("action", "status")
_CONTENT = "hash({})".format(", ".join(f'"{x}"' for x in EVENT_FIELDS))
_DRUG = "hash(coalesce(id_of(patient), id_of(encounter), id_of(stay)), lower(tidy(code)), name)"
_DOSE = r"try_cast(replace(regexp_extract(value, '\d*[.,]?\d+'), ',', '.') AS DOUBLE)"


class _Entry(NamedTuple):
    """A row of the record. `drug` is the same for rows of one patient and code."""

    drug: int
    content: int  # the same for rows that agree in every cell
    at: float
    timed: bool
    entered: float | None
    order: str | None
    dose: float | None
    cancels: bool
    by_mapping: bool  # the analyst has said that its word cancels another row


def with_cancellations(db: Database, feed: Feed, mapping: ExportMapping) -> Feed:
    """Return the feed with `dropped` set for each cancelled row and each unclear cancellation."""
    if not feed.given.intersection(_FIELDS) or not (rows := _drug_rows(feed, mapping)):
        return feed
    db.reading = feed.table.place
    by_drug = itertools.groupby(_entries(db, feed, rows, mapping), key=lambda x: x.drug)
    if not (fates := dict(x for _, own in by_drug for x in _fates(list(own)))):
        return feed
    table = db.load({"content": "uint64", "fate": "string"}, fates.items())
    view = db.view(f"""
        SELECT t.* REPLACE (coalesce(fate, dropped) AS dropped)
        FROM {feed.view} t LEFT JOIN {table} ON content = {_CONTENT}""")
    return replace(feed, view=view)


def _drug_rows(feed: Feed, mapping: ExportMapping) -> str | None:
    """Return the SQL of the rows that may be of drugs. Among measurements, those are listed."""
    if feed.holds in ("drugs", "drug_orders"):
        return feed.view
    listed = [
        folded(code)
        for code, said in {**mapping.codes, **feed.codes}.items()
        if target_of(said, mapping.variables).concept in (ANTIMICROBIAL, VASOPRESSOR, FLUID)
    ]
    if not listed:
        return None
    among = " OR ".join(f"lower(tidy({x})) IN {literals(listed)}" for x in ("code", "name"))
    return f"(FROM {feed.view} WHERE {among})"


def _entries(db: Database, feed: Feed, rows: str, mapping: ExportMapping) -> list[_Entry]:
    """List each cancellation and the rows of its time or order, by drug and as they were made."""
    words = Words(mapping.words)
    used = db.run(f"SELECT DISTINCT hash(action, status), action, status FROM {rows}")
    marks = [
        (key, "withdrawn" in map(words.mapped, _FIELDS, said))
        for key, *said in used
        if any(_cancels(field, text, words) for field, text in zip(_FIELDS, said, strict=True))
    ]
    if not marks:
        return []
    dates = feed.spelling.dates or mapping.dates or date_order(db, rows, ("time", "available"))
    clock = Clock(dates=dates)
    entries = db.keep(f"""
        SELECT {_DRUG} AS drug, {_CONTENT} AS content, {clock.instant("t")} AS "at", t.timed,
            {clock.latest("made")} AS entered, id_of(specimen_id) AS "order", {_DOSE} AS dose,
            by_mapping IS NOT NULL AS cancels, coalesce(by_mapping, false) AS by_mapping, n
        FROM (SELECT *, {clock.parsed("time")} AS t, {clock.parsed("available")} AS made
            FROM {rows})
        LEFT JOIN {db.load({"mark": "uint64", "by_mapping": "bool"}, marks)}
            ON mark = hash(action, status)
        WHERE t.wall IS NOT NULL""")
    found = db.run(f"""
        SELECT * EXCLUDE (n) FROM {entries}
        WHERE hash(drug, "at") IN (SELECT hash(drug, "at") FROM {entries} WHERE cancels)
            OR hash(drug, "order") IN (
                SELECT hash(drug, "order") FROM {entries} WHERE cancels AND "order" IS NOT NULL)
        ORDER BY drug, "at", entered, n""")
    return [_Entry(*x) for x in found]


def _cancels(field: str, text: str | None, words: Words) -> bool:
    """Say if a word takes an entry back. `Not done`, of a dose, says only that it was not given."""
    if mapped := words.mapped(field, text):
        return mapped == "withdrawn"
    not_given = words.meaning("action", text) == "not given"
    return words.meaning(field, text) == "withdrawn" and not not_given


def _fates(entries: Sequence[_Entry]) -> Iterator[tuple[int, str]]:
    """Yield the rows of one patient's drug that are dropped. A cancellation takes one row."""
    standing = [x for x in entries if not x.cancels]
    taken = set()
    # One that gives its dose chooses first.
    for cancellation in sorted((x for x in entries if x.cancels), key=lambda x: not x.dose):
        if twins := [x for x in entries if _is_twin(x, cancellation)]:
            row = next((x for x in twins if x in standing and _fits(x, cancellation)), None)
        elif (row := _last_before(cancellation, standing)) and not cancellation.by_mapping:
            yield cancellation.content, Reason.UNCLEAR_CANCELLATION
            continue
        if row:
            standing.remove(row)
            taken.add(row.content)
    # A row that was entered twice and cancelled once stands.
    for content in taken - {x.content for x in standing}:
        yield content, Reason.CANCELLED


def _is_twin(row: _Entry, cancellation: _Entry) -> bool:
    """Say if the row is an entry of the same moment, and of no other order."""
    one_order = None in (row.order, cancellation.order) or row.order == cancellation.order
    return one_order and row.at == cancellation.at and row.timed and not row.cancels


def _fits(row: _Entry, cancellation: _Entry) -> bool:
    """Say if the row can be the cancelled one: it has no other dose, and was not entered later."""
    if cancellation.dose and row.dose != cancellation.dose:
        return False
    return not (row.entered and cancellation.entered and row.entered > cancellation.entered)


def _last_before(cancellation: _Entry, standing: Sequence[_Entry]) -> _Entry | None:
    """Return the row that a cancellation with no twin may be of: its order's last, or its day's.

    If the order went on, and had no entry in the hour before, it is of no other row.
    """
    if cancellation.order:
        own = [x for x in standing if x.order == cancellation.order]
    else:
        own = [x for x in standing if x.at == cancellation.at]
    before = [x for x in own if x.at <= cancellation.at]
    if not before or not _fits(last := before[-1], cancellation):
        return None
    return last if last is own[-1] or cancellation.at - last.at <= HOUR else None
