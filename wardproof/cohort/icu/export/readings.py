"""Read every mapped row of a feed into `readings`: typed, converted, and free of the export's text.

Ids become places in the list of stays. Times are still true ones.
"""

from collections.abc import Sequence
from dataclasses import replace

from wardproof.cohort.icu.export import clocks
from wardproof.cohort.icu.export.clocks import Clock
from wardproof.cohort.icu.export.coding import KEY, Coded
from wardproof.cohort.icu.export.conversions import COLUMNS, Conversion, conversions
from wardproof.cohort.icu.export.ids import Ids
from wardproof.cohort.icu.export.stays import ROUNDED_ID
from wardproof.cohort.icu.readers.base import IDS, KEYS, Feed
from wardproof.cohort.icu.reasons import Reason
from wardproof.cohort.icu.vocabulary.words import INTUBATED, PATTERNS, Words
from wardproof.schemas import concepts as c
from wardproof.schemas.errors import InputError
from wardproof.schemas.events import Flag
from wardproof.schemas.mapping import ExportMapping
from wardproof.tables.database import Database, literal, literals

TOO_LARGE = 100_000  # an implausible number this large could be a record number or a date
_COMMA = (
    "the comma could mark decimals or thousands. Say which mark is the decimal one in the "
    "mapping, as `decimal: comma` or `decimal: point`"
)
_OFF_SCALE = "the score is off its scale. Give the lowest and highest in the mapping, as `scale`"
_FEWEST_TO_JUDGE = 20
_BOLUS_SECONDS = 300
_TIMES = ("time", "end", "available")


class Readings:
    """`words` are all the texts that an event can have."""

    def __init__(
        self,
        db: Database,
        mapping: ExportMapping,
        clock: Clock,
        ids: Ids,
        words: Sequence[str],
    ) -> None:
        self._db, self._mapping, self._clock = db, mapping, clock
        self._words = Words(mapping.words)
        self.ids = ids
        db.run(f"""
            CREATE TYPE word AS ENUM {literals(words)};
            CREATE TYPE reason AS ENUM {literals(Reason)};
            CREATE TABLE readings (feed INT2, n INT8, kind INT4, part INT1, patient INT4,
                near UINT64, encounter INT4, stay INT4, concept word, detail word, route word,
                value DOUBLE, "at" DOUBLE, local DOUBLE, ended DOUBLE, local_end DOUBLE,
                available DOUBLE, specimen UINT32, flags UINT16, per_kg BOOL, arterial BOOL,
                comma BOOL, dotted BOOL, dropped reason, fault INT2)""")

    def add(self, number: int, feed: Feed, coded: Sequence[Coded]) -> None:
        ordered = feed.holds == "drug_orders"
        rules = [
            y for x in coded if x.target for y in conversions(x, self._mapping, ordered=ordered)
        ]
        if not rules:
            return
        db, clock = self._db, self._clock.within(feed.spelling)
        db.reading = feed.table.place
        fault = self._insert(number, feed, rules, replace(clock, iso_only=True))
        if fault and fault[1].endswith(clocks.UNORDERED):
            db.run(f"DELETE FROM readings WHERE feed = {number}")
            order = clock.dates or clocks.date_order(db, feed.view, _TIMES)
            fault = self._insert(number, feed, rules, replace(clock, dates=order))
        if fault := fault or self._fault_of_the_whole(number, feed):
            raise InputError(f"{feed.table.locate(fault[0])}, {fault[1]}.")

    def _insert(
        self, number: int, feed: Feed, rules: Sequence[Conversion], clock: Clock
    ) -> tuple[int, str] | None:
        """Return the row and the message of the first fault, if there is one."""
        db, readings = self._db, {x.reading for x in rules}
        rows = ((n, *x) for n, x in enumerate(rules))
        table = db.load({"kind": "int32"} | COLUMNS, rows)
        faults = self._faults(feed, rules, clock)
        cases = " ".join(f"WHEN {test} THEN {n}" for n, test in enumerate(faults.values()))
        times = [
            f"{clock.parsed(f'f.{x}') if x in feed.given else _NEVER} AS t_{x}" for x in _TIMES
        ]
        mark = literal(feed.spelling.decimal or self._mapping.decimal)
        db.run(f"""
            INSERT INTO readings
            WITH mapped AS (
                SELECT * EXCLUDE ({", ".join(KEYS)}), {KEY} AS key FROM {feed.view}
                WHERE key IN (SELECT key FROM {table})),
            picked AS (
                SELECT f.* EXCLUDE (key, weight), e.*, {", ".join(times)},
                    {self._cell(rules)} AS entry,
                    CASE WHEN reading = 'word' THEN lower(tidy(coalesce(f.text, f.value))) END
                        AS said,
                    try_cast(replace(f.weight, ',', '.') AS DOUBLE) AS weight,
                    (hash(f.specimen_id) % 4294967295 + 1) * (f.specimen_id <> '')::INT AS specimen
                FROM ({self.ids.resolved(feed, "mapped")}) f JOIN {table} e USING (key)),
            parsed AS (
                SELECT *,
                    number_of(CASE WHEN reading NOT IN ('none', 'word') THEN entry END, {mark})
                    AS number, {clock.instant("t_time")} AS start, {clock.latest("t_end")} AS stop,
                    {self._word(rules) if "word" in readings else "NULL"} AS worded
                FROM picked),
            converted AS (SELECT *, {_VALUE} AS amount FROM parsed)
            SELECT {number}, n, kind, part, person, near, encounter_key, stay_key,
                try_cast(concept AS word), coalesce(worded, detail), route, amount,
                start, {clock.local("t_time")}, if(stop < start, start, stop),
                if(stop < start, {clock.local("t_time")}, {clock.local("t_end")}),
                greatest({clock.latest("t_time")}, {clock.latest("t_available")}), specimen,
                {self._flags(feed, clock)}, per_kg OR coalesce(weight, 0) > 1, arterial,
                number.comma, number.dotted, {_dropped()},
                CASE WHEN dropped IS NULL THEN CASE {cases} END END
            FROM converted""")
        found = db.first(
            f"SELECT n, fault FROM readings WHERE feed = {number} AND fault >= 0 ORDER BY n"
        )
        return found and (found[0], list(faults)[found[1]])

    def _faults(self, feed: Feed, rules: Sequence[Conversion], clock: Clock) -> dict[str, str]:
        faults = {f"{x}: {ROUNDED_ID}": f"rounded_id({x})" for x in IDS if x in feed.given}
        own = {"value: " + _COMMA: "number.unsure"}
        for name in (x for x in _TIMES if x in feed.given):
            own |= {f"{name}: {x}": test for x, test in clock.faults(f"t_{name}").items()}
        for fault in {x.fault for x in rules if x.fault}:
            own[f"unit: {fault}"] = f"fault = {literal(fault)} AND number.value <> 0"
        if feed.incumbent:
            own[f"score: {_OFF_SCALE}"] = "number.value NOT BETWEEN low AND high"
        return faults | {x: f"person IS NOT NULL AND ({test})" for x, test in own.items()}

    def _cell(self, rules: Sequence[Conversion]) -> str:
        """Return the SQL of the text that holds the number."""
        text = "f.value"
        if swaps := [
            f"WHEN concept = {literal(name)} AND lower(tidy(f.value)) = {literal(x)} THEN "
            f"{literal(y)}"
            for name in {x.concept for x in rules if x.reading != "word"}
            for x, y in self._words.own.get(name, {}).items()
        ]:
            text = f"CASE {' '.join(swaps)} ELSE f.value END"
        return rf"""CASE
            WHEN e.part = 1 THEN cell(split_part({text}, '/', 1))
            WHEN e.part = 2 THEN cell(split_part(split_part({text}, '/', 2), '(', 1))
            WHEN reading <> 'gcs' THEN cell({text})
            WHEN concept IN ('GCS', 'GCS_verbal')
                AND regexp_matches(lower(coalesce(f.text, {text})), '{INTUBATED}') THEN '0'
            ELSE regexp_replace(cell({text}), '^(\d+)[^\d.,].*', '\1') END"""

    def _word(self, rules: Sequence[Conversion]) -> str:
        cases = []
        for name in sorted({x.concept for x in rules if x.reading == "word"}):
            own = self._words.own.get(name, {})
            tests = [f"WHEN said = {literal(x)} THEN {literal(y)}" for x, y in own.items()]
            for word, pattern in PATTERNS[name].items():
                tests.append(f"WHEN regexp_matches(said, {literal(pattern)}) THEN {literal(word)}")
            cases.append(f"WHEN concept = '{name}' THEN CASE {' '.join(tests)} END")
        return f"CASE {' '.join(cases)} END"

    def _flags(self, feed: Feed, clock: Clock) -> str:
        tests = {
            Flag.DATE_ONLY: "NOT t_time.timed",
            Flag.NO_RESULT_TIME: "t_available.wall IS NULL",
            Flag.IMPLAUSIBLE: _IMPLAUSIBLE,
            Flag.CENSORED: "number.censored",
            Flag.CONVERTED: "amount <> number.value",
            Flag.OTHER_SCALE: f"(reading = 'celsius' AND {_FAHRENHEIT}) "
            f"OR (reading = 'fahrenheit' AND {_CELSIUS})",
            Flag.ENDS_FIRST: "stop < start",
            Flag.CLOCK_CHANGE: clock.unsure("t_time"),
            Flag.OTHER_STAY: "stay IS NOT NULL",
            Flag.OTHER_ADMISSION: str("encounter" in feed.given),
        }
        return " + ".join(["flags", *(f"if({test}, {flag}, 0)" for flag, test in tests.items())])

    def _fault_of_the_whole(self, number: int, feed: Feed) -> tuple[int, str] | None:
        """Find what no one row shows, but would make the cohort wrong."""
        db, own = self._db, f"FROM readings WHERE feed = {number}"
        if found := db.first(
            f"SELECT n {own} AND near IN (SELECT near FROM {self.ids.bare} "
            f"WHERE owner NOT IN (SELECT patient {own} AND patient >= 0)) ORDER BY n"
        ):
            return found[0], (
                "id: it matches a stay's only without leading zeros, which Excel removes. Export "
                "the tables again, with ids as text"
            )
        ((rows, first, matched, commas, dotted),) = db.run(
            f"SELECT count(*), min(n), count(patient), bool_or(comma), min(n) FILTER (dotted) {own}"
        )
        if rows >= _FEWEST_TO_JUDGE and not matched and feed.holds == "measurements":
            return first, "id: no row's matches a stay. Check that both tables have the same kind"
        if feed.table.is_text and commas and dotted is not None:
            return dotted, (
                "value: other rows have decimal commas, so this point could mark thousands. Save "
                "the file with one decimal mark, and none for thousands"
            )
        odd = (
            f"flags & {Flag.IMPLAUSIBLE} > 0 OR dropped IN "
            f"{literals((Reason.NO_NUMBER, Reason.NO_WORD))}"
        )
        found = db.first(f"""
            SELECT min(n) FILTER ({odd}), min(concept) {own} AND (dropped IS NULL OR {odd})
            AND patient >= 0 GROUP BY kind
            HAVING count(*) >= {_FEWEST_TO_JUDGE} AND 2 * count(*) FILTER ({odd}) > count(*)
            ORDER BY 1""")
        return found and (
            found[0],
            f"value: like most with its code, it is no plausible {found[1]}. In the mapping, "
            "correct what the code stands for or its unit, explain its `words`, or `ignore` it",
        )


_NEVER = "NULL::STRUCT(wall DOUBLE, shift INT, timed BOOL, unordered BOOL)"
_FAHRENHEIT, _CELSIUS = "number.value BETWEEN 77 AND 113", "number.value BETWEEN 25 AND 45"
# What is converted is rounded, so that 6 an hour is exactly 0.1 a minute.
_VALUE = f"""CASE
    WHEN reading = 'fio2' THEN CASE
        WHEN number.value BETWEEN 20 AND 100 THEN round(number.value / 100, 9)
        WHEN number.value BETWEEN low AND high THEN number.value END
    WHEN (reading = 'celsius' AND {_FAHRENHEIT}) OR (reading = 'fahrenheit' AND NOT {_CELSIUS})
        THEN round((number.value - 32) / 1.8, 6)
    WHEN reading = 'rate' AND number.value <= 0 THEN 0
    WHEN reading = 'rate' AND NOT per_kg AND weight > 1
        THEN round(number.value * factor / weight, 9)
    WHEN factor = 1 THEN number.value
    ELSE round(number.value * factor, if(reading = 'rate', 9, 6)) END"""
_IMPLAUSIBLE = f"""(coalesce(amount, number.value) NOT BETWEEN low AND high AND NOT
    (concept IN ('GCS', 'GCS_verbal') AND amount = {c.INTUBATED}))"""


def _dropped() -> str:
    measured = "reading NOT IN ('none', 'word', 'rate', 'amount')"
    lasted = f"coalesce(stop - start > {_BOLUS_SECONDS}, false)"
    tests = {
        Reason.NO_PATIENT: "person IS NULL",
        Reason.NO_TIME: f"start IS NULL AND concept <> '{c.ESRD}'",
        Reason.NO_VALUE: f"if(reading = 'word', said IS NULL, {measured} AND entry IS NULL)",
        Reason.NO_WORD: "reading = 'word' AND worded IS NULL",
        Reason.NO_NUMBER: f"{measured} AND number.value IS NULL",
        Reason.NO_INFUSION: f"reading = 'amount' AND NOT {lasted}",
        Reason.NO_SCALE: "reading = 'fio2' AND amount IS NULL",
        Reason.HUGE: f"abs(number.value) >= {TOO_LARGE} AND reading NOT IN ('score', 'amount') "
        f"AND ({_IMPLAUSIBLE} OR isinf(high))",
    }
    cases = " ".join(f"WHEN {test} THEN {literal(x)}" for x, test in tests.items())
    return f"CASE WHEN dropped IS NOT NULL THEN dropped {cases} END"
