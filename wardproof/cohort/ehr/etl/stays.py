"""The export's ICU stays, still identified: checked, completed and joined across transfers."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from math import inf
from typing import Any

from wardproof.cohort.attributes import UNKNOWN
from wardproof.cohort.ehr.etl.questions import Questions
from wardproof.cohort.ehr.etl.stay_rows import (
    Moment,
    Row,
    StayWords,
    error_at,
    fill_in,
    left_out,
    rows_of,
)
from wardproof.cohort.ehr.etl.timestamps import Clock
from wardproof.cohort.ehr.readers.base import STAY_TIMES, Export, StayFeed
from wardproof.cohort.ehr.reasons import Reason
from wardproof.files.duckdb import Database
from wardproof.schemas.ehr.events import DAY, HOUR
from wardproof.schemas.ehr.import_summary import TableCount
from wardproof.schemas.ehr.mapping import NOT_ICU, ExportMapping
from wardproof.schemas.errors import InputError

TRANSFER_GAP = HOUR
MAX_HOURS = 20_000
POOLED_AGE = 100  # what the challenge's data give for 90 and over
_STAND_IN = 1000 * DAY  # a death so long before a stay, such as 1900-01-01, stands for none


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
    attributes: dict[str, str]
    last_move: float  # when its last spell began
    next_move: float = inf  # when the patient's next spell did, in any unit


def read_stays(
    db: Database, export: Export, mapping: ExportMapping, clock: Clock, questions: Questions
) -> tuple[list[SourceStay], list[TableCount]]:
    """Return the stays in order of patient and admission, and the count of each table's rows."""
    words, feed = StayWords(mapping, questions), export.stays
    spells = list(rows_of(db, feed, clock))
    if not spells:
        raise InputError(f"{feed.table.place} has no row for a stay. Export it again.")
    dropped = left_out(feed, spells)
    wanted = [row for row in spells if not row.get("left_out")]
    if not wanted:
        filters = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items() if count)
        raise InputError(
            f"No row of {feed.table.place} passes the mapping's filter on stays: {filters}. "
            "A filter takes exact words. Correct `only` or `skip` under `stays`."
        )
    rows = []
    for row in wanted:
        if reason := _why_no_icu(row, feed, words):
            dropped[reason] += 1
        else:
            rows.append(row)
    counts = [fill_in(rows, x, own, list(rows_of(db, own, clock))) for x, own in export.facts]
    joined = list(_joined([_stay(row, feed, words, mapping) for row in rows]))
    if not joined:
        questions.refuse(all_of_them=True)
        raise InputError(
            f"{feed.table.place} holds no ICU stay. If its ICUs have names such as 4 West, list "
            "them in the mapping under `words: care_unit`."
        )
    if not (stays := list(_begun_alive(joined))):
        raise InputError(
            f"Every stay in {feed.table.place} begins after its patient's recorded death. Check "
            "the columns that the mapping gives for `death`, `hospital_out` and `icu_in`."
        )
    _find_next_moves(stays, spells)
    if len(rows) > len(joined):
        dropped[Reason.JOINED] = len(rows) - len(joined)
    if len(joined) > len(stays):
        dropped[Reason.AFTER_DEATH] = len(joined) - len(stays)
    count = TableCount(
        name=feed.name,
        rows=len(spells),
        kept=len(stays),
        dropped=dropped,
        unread_columns=feed.table.unread,
    )
    return stays, [count, *counts]


def _begun_alive(stays: Iterable[SourceStay]) -> Iterator[SourceStay]:
    """Leave out each stay that begins after a death that any of its patient's stays records.

    Either a record is wrong, or this is an organ donor's care. A bare date is that day's end.
    """
    for _, group in itertools.groupby(stays, key=lambda x: x.patient):
        own = list(group)
        ends = (x.death or (x.hospital_out if x.outcome == "died" else None) for x in own)
        deaths = [x.or_days_end.latest for x in ends if x]
        for stay in own:
            if not any(0 <= stay.icu_in.instant - x < _STAND_IN for x in deaths):
                yield stay


def _find_next_moves(stays: Iterable[SourceStay], spells: Iterable[Row]) -> None:
    moves = defaultdict(list)
    for row in (x for x in spells if x["icu_in"]):
        moves[row["patient"]].append(row["icu_in"].instant)
    for stay in stays:
        later = (x for x in moves[stay.patient] if x > stay.last_move)
        stay.next_move = min(later, default=inf)


def _why_no_icu(row: Row, feed: StayFeed, words: StayWords) -> Reason | None:
    """Look up a row's care unit, and return why the row is no ICU stay, if it is none."""
    unit = row["unit"] = words.meaning(feed, row, "care_unit")
    if feed.units == "all" or (feed.units == "choose" and row["stay"]):
        return None
    if feed.units == "insist" and not row["care_unit"] and row["icu_in"]:
        raise error_at(
            feed,
            row["n"],
            "care_unit",
            "empty, so the row may or may not be an ICU stay. Fill it in, or `skip` the row",
        )
    if unit is None and feed.units == "choose":
        return Reason.UNKNOWN_UNIT if row["care_unit"] else Reason.NO_ICU
    return Reason.NO_ICU if unit == NOT_ICU else None


def _stay(row: Row, feed: StayFeed, words: StayWords, mapping: ExportMapping) -> SourceStay:
    def refuse(name: str, fault: str) -> InputError:
        table, n = row["places"].get(name, (feed, row["n"]))
        return error_at(table, n, name, fault)

    if row["fault"]:
        raise error_at(*row["fault"])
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
    try:
        age = _age(row)
    except ValueError:
        name = "birth_date" if row["birth_date"] else "age"
        raise refuse(name, "it gives no age in years. Correct it, or leave it empty") from None
    weight = re.fullmatch(r"\d{1,3}([.,]\d+)?", row["weight_kg"] or "")
    attributes = {x: words.meaning(feed, row, x) or UNKNOWN for x in ("sex", "race")}
    attributes["unit"] = {NOT_ICU: "other ICU"}.get(row["unit"], row["unit"] or UNKNOWN)
    return SourceStay(
        row["patient"],
        row["encounter"],
        [row["stay"]] if row["stay"] else [],
        **{x: row[x] for x in STAY_TIMES if x != "birth_date"},
        age=age,
        weight=float(weight[0].replace(",", ".")) if weight else None,
        outcome=words.meaning(feed, row, "outcome") or UNKNOWN,
        attributes=attributes | dict(_groups(row, mapping)),
        last_move=start.instant,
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
            ends = [x for x in (stay.icu_out, spell.icu_out) if x]
            goes_on = not spell.icu_out and spell.last_move > stay.last_move
            stay.icu_out = None if goes_on or not ends else max(ends)
            stay.last_move = spell.last_move
            stay.ids += [x for x in spell.ids if x not in stay.ids]
            _add_facts(stay, spell)
        yield stay


def _add_facts(stay: SourceStay, spell: SourceStay) -> None:
    """The first spell says how a stay began, and the last how it ended, where they say."""
    stay.hospital_in, stay.weight = (
        stay.hospital_in or spell.hospital_in,
        stay.weight or spell.weight,
    )
    stay.age = spell.age if stay.age is None else stay.age
    stay.attributes |= {x: y for x, y in spell.attributes.items() if stay.attributes[x] == UNKNOWN}
    stay.hospital_out, stay.death = (
        spell.hospital_out or stay.hospital_out,
        spell.death or stay.death,
    )
    stay.outcome = stay.outcome if spell.outcome == UNKNOWN else spell.outcome
