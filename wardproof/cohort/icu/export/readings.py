"""Read every mapped row of a feed into `readings`: typed, converted, and free of the export's text.

Ids become places in the list of stays. Times are still true ones.
"""

from collections.abc import Sequence
from dataclasses import replace

from wardproof.cohort.icu.export import clocks, values
from wardproof.cohort.icu.export.clocks import Clock
from wardproof.cohort.icu.export.coding import KEY, Coded
from wardproof.cohort.icu.export.conversions import COLUMNS, Conversion, conversions
from wardproof.cohort.icu.export.doubts import first_doubt
from wardproof.cohort.icu.export.ids import Ids
from wardproof.cohort.icu.export.stay_rows import ROUNDED_ID
from wardproof.cohort.icu.readers.base import IDS, KEYS, Feed
from wardproof.cohort.icu.reasons import Reason
from wardproof.cohort.icu.vocabulary.words import Words
from wardproof.schemas.errors import InputError
from wardproof.schemas.events import Flag
from wardproof.schemas.mapping import ExportMapping
from wardproof.tables.database import Database, literal, literals
from wardproof.tables.large import unnumbered

_COMMA = (
    "value: the comma could mark decimals or thousands. Say which mark is the decimal one in the "
    "mapping, as `decimal: comma` or `decimal: point`"
)
_OFF_SCALE = "score: it is off its scale. Give the lowest and highest in the mapping, as `scale`"
_NO_ID = "patient: it is empty, as merged cells leave it. Fill it in, or remove the row"
_TIMES = ("time", "end", "available")
_NEVER = "NULL::STRUCT(wall DOUBLE, shift INT, timed BOOL, unordered BOOL)"


class Readings:
    """`words` are all the texts that an event can have."""

    def __init__(
        self, db: Database, mapping: ExportMapping, clock: Clock, ids: Ids, words: Sequence[str]
    ) -> None:
        self._db, self._mapping, self._clock, self._ids = db, mapping, clock, ids
        self._words = Words(mapping.words)
        db.run(f"""
            CREATE TYPE word AS ENUM {literals(words)};
            CREATE TYPE reason AS ENUM {literals(Reason)};
            CREATE TABLE readings (feed INT2, n INT8, kind INT4, part INT1, patient INT4,
                near UINT64, encounter INT4, stay INT4, concept word, detail word, route word,
                value DOUBLE, "at" DOUBLE, local DOUBLE, ended DOUBLE, local_end DOUBLE,
                available DOUBLE, released DOUBLE,
                at_midnight BOOL, released_at_midnight BOOL, specimen UINT32,
                flags UINT32, per_kg BOOL, arterial BOOL, comma BOOL, dotted BOOL, dropped reason,
                fault INT2)""")

    def add(self, number: int, feed: Feed, coded: Sequence[Coded]) -> None:
        rules = [y for x in coded if x.target for y in conversions(x, feed, self._mapping)]
        if not rules:
            return
        db, clock = self._db, self._clock.within(feed.spelling)
        db.reading = feed.table.place
        with unnumbered(db):
            fault = self._insert(number, feed, rules, replace(clock, iso_only=True))
        if not (fault or first_doubt(db, number, feed, self._ids)):
            return
        # The quick way met times in another spelling, or a fault whose row must now be found.
        db.run(f"DELETE FROM readings WHERE feed = {number}")
        order = clock.dates or clocks.date_order(db, feed.view, _TIMES)
        fault = self._insert(number, feed, rules, replace(clock, dates=order))
        if fault := fault or first_doubt(db, number, feed, self._ids):
            raise InputError(f"{feed.table.locate(fault[0])}, {fault[1]}.")

    def _insert(
        self, number: int, feed: Feed, rules: Sequence[Conversion], clock: Clock
    ) -> tuple[int, str] | None:
        """Return the row and the message of the first fault, if there is one."""
        db, faults = self._db, _faults(feed, rules, clock)
        table = db.load({"kind": "int32"} | COLUMNS, ((n, *x) for n, x in enumerate(rules)))
        cases = " ".join(f"WHEN {test} THEN {n}" for n, test in enumerate(faults.values()))
        times = (
            f"{clock.parsed(f'f.{x}') if x in feed.given else _NEVER} AS t_{x}" for x in _TIMES
        )
        mark = literal(feed.spelling.decimal or self._mapping.decimal)
        taken, ended = clock.local("t_time"), clock.local("t_end")
        db.run(f"""
            INSERT INTO readings
            WITH mapped AS (
                SELECT * EXCLUDE ({", ".join(KEYS)}), {KEY} AS key FROM {feed.view}
                WHERE key IN (SELECT key FROM {table})),
            picked AS (
                SELECT f.* EXCLUDE (key, weight), e.*, {", ".join(times)},
                    {values.explained(rules, self._words)} AS meant,
                    CASE WHEN reading = 'word' THEN lower(tidy(coalesce(text, value))) END AS said,
                    try_cast(replace(f.weight, ',', '.') AS DOUBLE) AS weight,
                    (hash(f.specimen_id) % 4294967295 + 1) * (f.specimen_id <> '')::INT AS specimen
                FROM ({self._ids.resolved(feed, "mapped")}) f JOIN {table} e USING (key)),
            marked AS (SELECT *, {values.intubated("meant")} AS intubated FROM picked),
            entered AS (SELECT *, {values.entry("meant")} AS entry FROM marked),
            parsed AS (
                SELECT *, {values.worded(rules, self._words)} AS worded,
                    number_of(if(reading IN ('none', 'word'), NULL, entry), {mark}) AS number,
                    {clock.instant("t_time")} AS start, {clock.latest("t_end")} AS stop
                FROM entered),
            converted AS (SELECT *, {values.AMOUNT} AS amount FROM parsed)
            SELECT {number}, n, kind, part, person, near, encounter_key, stay_key,
                try_cast(concept AS word), coalesce(worded, detail), route, amount,
                start, {taken}, if(stop < start, start, stop), if(stop < start, {taken}, {ended}),
                greatest({clock.latest("t_time")}, {clock.latest("t_available")}),
                {clock.latest("t_available")},
                {clock.is_midnight("t_time")}, {clock.is_midnight("t_available")}, specimen,
                {_flags(feed, clock)}, per_kg OR coalesce(weight, 0) > 1, arterial,
                number.comma, number.dotted, {values.DROPPED},
                CASE WHEN dropped IS NULL THEN CASE {cases} END END
            FROM converted""")
        faulty = f"SELECT n, fault FROM readings WHERE feed = {number} AND fault >= 0 ORDER BY n"
        found = db.first(faulty)
        return found and (found[0], list(faults)[found[1]])


def _faults(feed: Feed, rules: Sequence[Conversion], clock: Clock) -> dict[str, str]:
    """Return the SQL that detects each. Other patients' rows are at fault only in their ids."""
    faults = {f"{x}: {ROUNDED_ID}": f"rounded_id({x})" for x in IDS if x in feed.given}
    if feed.local and "patient" in feed.given:
        faults[_NO_ID] = "coalesce(patient, encounter, stay) IS NULL AND t_time.wall IS NOT NULL"
    own = {_COMMA: "number.unsure"}
    for name in (x for x in _TIMES if x in feed.given):
        own |= {f"{name}: {x}": test for x, test in clock.faults(f"t_{name}").items()}
    for fault in {x.fault for x in rules if x.fault}:
        own[fault] = f"fault = {literal(fault)}" + " AND number.value <> 0" * fault.startswith(
            "unit"
        )
    if feed.incumbent:
        own[_OFF_SCALE] = "number.value NOT BETWEEN low AND high"
    return faults | {x: f"person IS NOT NULL AND ({test})" for x, test in own.items()}


def _flags(feed: Feed, clock: Clock) -> str:
    tests = {
        Flag.DATE_ONLY: "NOT t_time.timed",
        Flag.NO_RESULT_TIME: "t_available.wall IS NULL",
        Flag.IMPLAUSIBLE: values.IMPLAUSIBLE,
        Flag.CENSORED: "number.censored",
        Flag.CONVERTED: "amount <> number.value",
        Flag.OTHER_SCALE: values.OTHER_SCALE,
        Flag.INTUBATED: "intubated",
        Flag.ENDS_FIRST: "stop < start",
        Flag.NO_END: f"stop IS NULL AND {feed.holds == 'drug_orders'}",
        Flag.CLOCK_CHANGE: clock.unsure("t_time"),
        # These two are settled for each stay that the row belongs to.
        Flag.OTHER_STAY: "stay IS NOT NULL",
        Flag.OTHER_ADMISSION: str("encounter" in feed.given),
    }
    return " + ".join(["flags", *(f"if({test}, {flag}, 0)" for flag, test in tests.items())])
