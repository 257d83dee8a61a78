"""The export's ICU stays, still identified: checked, completed and joined across transfers."""

import datetime as dt
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from wardproof.cohort.attributes import UNKNOWN
from wardproof.cohort.icu.export.clocks import Clock, date_order
from wardproof.cohort.icu.readers.base import IDS, STAY_TIMES, Export, StayFeed
from wardproof.cohort.icu.reasons import Reason
from wardproof.cohort.icu.vocabulary.words import Words
from wardproof.schemas.errors import InputError
from wardproof.schemas.events import DAY, HOUR
from wardproof.schemas.intake import TableCount
from wardproof.schemas.mapping import NOT_ICU, ExportMapping
from wardproof.tables.database import Database, literal
from wardproof.tables.large import refuse_bad_rows

TRANSFER_GAP = HOUR
MAX_HOURS = 20_000
POOLED_AGE = 100  # what the challenge's data give for 90 and over
ROUNDED_ID = (
    "the id was rounded, as Excel does past 15 digits. Export it again, with the column as text"
)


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
    def reading(self) -> dt.datetime:
        return dt.datetime(1970, 1, 1) + dt.timedelta(seconds=self.local)


@dataclass
class SourceStay:
    patient: str
    encounter: str | None
    ids: list[str]  # one for each spell that it was joined from
    icu_in: Moment
    icu_out: Moment | None
    hospital_in: Moment | None
    hospital_out: Moment | None
    death: Moment | None
    age: float | None
    weight: float | None
    outcome: str
    attributes: dict[str, str] = field(default_factory=dict)


Row = dict[str, Any]


def read_stays(
    db: Database, export: Export, mapping: ExportMapping, clock: Clock
) -> tuple[list[SourceStay], TableCount]:
    words, feed = Words(mapping.words), export.stays
    rows = list(_icu_rows(_rows(db, feed, clock), feed, words))
    ((total,),) = db.run(f"SELECT count(*) FROM {feed.view}")
    for row in rows:
        row.setdefault("places", {})
    for key, facts in export.facts:
        wanted, found = {row[key] for row in rows} - {None}, dict[str, Row]()
        for fact in _rows(db, facts, clock):
            if fact[key] in wanted:
                found.setdefault(fact[key], fact)
        for row in rows:
            own = found.get(row[key], {})
            for name in (x for x in own if row.get(x) is None and own[x] is not None):
                row[name], row["places"][name] = own[name], (facts, own["n"])
    stays = list(_joined([_stay(row, feed, words, mapping) for row in rows]))
    if not stays:
        raise InputError(
            f"{feed.table.place} holds no ICU stay. If its ICUs have names such as 4 West, list "
            "them in the mapping under `words: care_unit`."
        )
    dropped = Counter({Reason.NO_ICU: total - len(rows), Reason.JOINED: len(rows) - len(stays)})
    count = TableCount(
        name="ICU stays",
        rows=total,
        kept=len(stays),
        dropped=+dropped,
        unread_columns=feed.table.unread,
    )
    return stays, count


def clock_of(db: Database, export: Export, mapping: ExportMapping, *, strict: bool) -> Clock:
    """With `strict`, times that have no offset need the mapping's time zone."""
    zone = mapping.timezone
    clock = Clock(zone, zone or export.stays.spelling.timezone, mapping.dates)
    if zone:
        return clock
    db.reading = export.stays.table.place
    ((shift,),) = db.run(f"SELECT min({clock.parsed('icu_in')}.shift) FROM {export.stays.view}")
    naive = shift is None and not strict and not clock.local_zone
    return replace(clock, shift=shift, as_written=naive)


def _rows(db: Database, feed: StayFeed, clock: Clock) -> Iterator[Row]:
    """Yield each row. A cell that cannot be read is an error only if its row is used."""
    db.reading, clock = feed.table.place, clock.within(feed.spelling)
    names = [row[0] for row in db.run(f"DESCRIBE {feed.view}")]
    times = [x for x in STAY_TIMES if db.first(f"FROM {feed.view} WHERE {x} IS NOT NULL")]
    refuse_bad_rows(db)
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
        yield row | {"fault": fault and _error(feed, row["n"], *fault)}


def _error(feed: StayFeed, n: int, name: str, fault: str) -> InputError:
    return InputError(f"{feed.table.locate(n)}, {name}: {fault}.")


def _icu_rows(rows: Iterator[Row], feed: StayFeed, words: Words) -> Iterator[Row]:
    for row in rows:
        unit = row["unit"] = _care_unit(row["care_unit"], words)
        if unit is None and feed.units == "insist" and row["care_unit"]:
            raise _error(
                feed,
                row["n"],
                "care_unit",
                "not known to be an ICU. List each such unit in the mapping under `words: "
                f"care_unit`, as MICU, SICU, other ICU or {NOT_ICU}; `mapping draft` finds them",
            )
        if feed.units == "all" or (unit != NOT_ICU and (unit or feed.units == "insist")):
            yield row


def _care_unit(name: str | None, words: Words) -> str | None:
    """A reader may add, in brackets, the kind of unit that the export's own code gives."""
    own = (name or "").rpartition(" (")[0]
    return words.sort("care_unit", own if own.lower() in words.own.get("care_unit", ()) else name)


def _stay(row: Row, feed: StayFeed, words: Words, mapping: ExportMapping) -> SourceStay:
    def refuse(name: str, fault: str) -> InputError:
        table, n = row["places"].get(name, (feed, row["n"]))
        return _error(table, n, name, fault)

    if row["fault"]:
        raise row["fault"]
    start, end = row["icu_in"], row["icu_out"]
    if not row["patient"]:
        raise refuse("patient", "it is empty. Fill it in, or remove the row if it is a note")
    if not start:
        raise refuse("icu_in", "it is empty. Fill it in, or remove the row if it is a note")
    for name in ("icu_in", "icu_out"):
        if row[name] and not row[name].timed:
            raise refuse(name, "a date with no time of day. Add it, as 00:00 if it is midnight")
    if end and not 0 <= end.instant - start.instant <= MAX_HOURS * HOUR:
        raise refuse("icu_out", f"before icu_in, or over {MAX_HOURS:,} hours after. Correct it")
    if row["sex"] and not words.sort("sex", row["sex"]):
        raise refuse("sex", "a word that is not known. List it in the mapping under `words: sex`")
    try:
        age = _age(row)
    except ValueError:
        name = "birth_date" if row["birth_date"] else "age"
        raise refuse(name, "it gives no age in years. Correct it, or leave it empty") from None
    weight = re.fullmatch(r"\d{1,3}([.,]\d+)?", row["weight_kg"] or "")
    attributes = {x: words.sort(x, row[x]) or UNKNOWN for x in ("sex", "race")}
    attributes["unit"] = {NOT_ICU: "other ICU"}.get(row["unit"], row["unit"] or UNKNOWN)
    return SourceStay(
        row["patient"],
        row["encounter"],
        [row["stay"]] if row["stay"] else [],
        **{x: row[x] for x in STAY_TIMES if x != "birth_date"},
        age=age,
        weight=float(weight[0].replace(",", ".")) if weight else None,
        outcome=words.sort("outcome", row["outcome"]) or UNKNOWN,
        attributes=attributes | dict(_groups(row, mapping)),
    )


def _groups(row: Mapping[str, Any], mapping: ExportMapping) -> Iterator[tuple[str, str]]:
    for table in (mapping.patients, mapping.encounters, mapping.stays):
        for name, grouping in table.groups.items() if table else ():
            labels = {x.strip().lower(): y for x, y in grouping.values.items()}
            value = row.get(f"group_{name}")
            yield name, labels.get(value.lower(), "other") if value else UNKNOWN


def _age(row: Row) -> float | None:
    """Return whole years at ICU admission, with 90 and over pooled."""
    if born := row["birth_date"]:
        then, now = born.reading, row["icu_in"].reading
        years = now.year - then.year - ((now.month, now.day) < (then.month, then.day))
    elif row["age"]:
        given = re.fullmatch(r"(>=?|≥)? ?(\d{1,3})([.,]\d+)? ?(\+|y[a-z. ]*)?", row["age"].lower())
        if not given or (given[1] and int(given[2]) < 89):
            raise ValueError
        years = int(given[2]) + bool(given[1])
    else:
        return None
    if years < 0:
        raise ValueError
    return POOLED_AGE if years > 89 else int(years)


def _joined(spells: list[SourceStay]) -> Iterator[SourceStay]:
    """A move between ICUs, or a repeated row, is one stay. Its unit is the first.

    Spells with different ids must touch. Others may be `TRANSFER_GAP` apart.
    """
    spells.sort(key=lambda x: (x.patient, x.icu_in.instant, x.icu_out is None))
    for _, own in itertools.groupby(spells, key=lambda x: x.patient):
        stay, *later = own
        for spell in later:
            gap = spell.icu_in.instant - (stay.icu_out or stay.icu_in).instant
            named_apart = spell.ids and spell.ids[0] not in stay.ids
            allowed = 0 if named_apart else TRANSFER_GAP
            if gap > allowed or (gap >= 0 and spell.encounter != stay.encounter):
                yield stay
                stay = spell
                continue
            stay.ids += [x for x in spell.ids if x not in stay.ids]
            ends = [x for x in (stay.icu_out, spell.icu_out) if x]
            goes_on = not spell.icu_out and gap >= 0
            stay.icu_out = None if goes_on or not ends else max(ends)
        yield stay
