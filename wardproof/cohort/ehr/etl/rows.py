"""Read every mapped row of a feed into `readings`, typed and converted.

Ids become places in the list of stays. Times are still true ones. The export's own text is only in
`said`, which goes no further.
"""

from collections.abc import Sequence
from dataclasses import replace

from wardproof.cohort.ehr.etl import answers, timestamps, values
from wardproof.cohort.ehr.etl.code_mapping import KEY, Coded
from wardproof.cohort.ehr.etl.conversions import COLUMNS, Conversion, as_row, conversions
from wardproof.cohort.ehr.etl.ids import Ids
from wardproof.cohort.ehr.etl.plausibility import first_doubt
from wardproof.cohort.ehr.etl.questions import Question, Questions
from wardproof.cohort.ehr.etl.stay_rows import ROUNDED_ID
from wardproof.cohort.ehr.etl.timestamps import Clock
from wardproof.cohort.ehr.readers.base import IDS, KEYS, Feed
from wardproof.cohort.ehr.reasons import Reason
from wardproof.cohort.ehr.vocabulary.words import Words
from wardproof.files.duckdb import Database, literal, literals
from wardproof.files.tables.large import unnumbered
from wardproof.schemas.ehr.events import DAY, Flag
from wardproof.schemas.ehr.mapping import CHOICES, ExportMapping
from wardproof.schemas.errors import InputError

_COMMA = (
    "value: the comma could mark decimals or thousands. Say which mark is the decimal one in the "
    "mapping, as `decimal: comma` or `decimal: point`"
)
_POINT = (
    "value: the point could mark decimals or thousands. Say which mark is the decimal one in the "
    "mapping, as `decimal: comma` or `decimal: point`"
)
_OFF_SCALE = "score: it is off its scale. Give the lowest and highest in the mapping, as `scale`"
_NO_ID = "patient: it is empty, as merged cells leave it. Fill it in, or remove the row"
_STAND_IN = 1000 * DAY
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
            CREATE TYPE status AS ENUM {literals(("", *CHOICES["status"]))};
            CREATE TABLE readings (feed INT2, n INT8, kind INT4, part INT1, patient INT4,
                near UINT64, encounter INT4, stay INT4, concept word, detail word, route word,
                value DOUBLE, "at" DOUBLE, local DOUBLE, ended DOUBLE, local_end DOUBLE,
                available DOUBLE, released DOUBLE,
                at_midnight BOOL, released_at_midnight BOOL, specimen UINT32,
                flags UINT32, per_kg BOOL, arterial BOOL, comma BOOL, dotted BOOL, dropped reason,
                test UINT32, status status, starts BOOL, said VARCHAR, asked BOOL, fault INT2)""")

    def add(self, number: int, feed: Feed, coded: Sequence[Coded], questions: Questions) -> None:
        """Read a feed, and add to `questions` what it has of no known meaning."""
        rules = [y for x in coded if x.target for y in conversions(x, feed, self._mapping)]
        if not rules:
            return
        db, clock = self._db, self._clock.within(feed.spelling)
        db.reading = feed.table.place
        with unnumbered(db):
            fault = self._insert(number, feed, rules, replace(clock, iso_only=True))
        asked = self._settle(number, feed, rules)
        if fault or any(x.refuses for x, *_ in asked) or first_doubt(db, number, feed, self._ids):
            # The quick way met times in another spelling, or a fault whose row must now be found.
            db.run(f"DELETE FROM readings WHERE feed = {number}")
            order = clock.dates or timestamps.date_order(db, feed.view, _TIMES)
            fault = self._insert(number, feed, rules, replace(clock, dates=order))
            asked = self._settle(number, feed, rules)
            if fault := fault or first_doubt(db, number, feed, self._ids):
                raise InputError(f"{feed.table.locate(fault[0])}, {fault[1]}.")
        for question, first_row, rows in asked:
            questions.add(feed.name, feed.table, question, first_row, rows)

    def _settle(
        self, number: int, feed: Feed, rules: Sequence[Conversion]
    ) -> list[tuple[Question, int, int]]:
        """Look up the feed's answers. Return each question, its first row and its count of rows."""
        found = self._db.run(
            f"SELECT kind, min(n), count(*) FROM readings WHERE feed = {number} AND asked "
            "GROUP BY kind ORDER BY kind"
        )
        asked = [
            (question, first_row, rows)
            for kind, first_row, rows in found
            for question in (*rules[kind].questions, rules[kind].unit_question)
            if question
        ]
        if any(x.reading in ("word", "gcs", "rate", "amount") for x in rules):
            asked += answers.look_up(self._db, number, self._words, refusing=feed.local)
        return asked

    def _insert(
        self, number: int, feed: Feed, rules: Sequence[Conversion], clock: Clock
    ) -> tuple[int, str] | None:
        """Return the row and the message of the first fault, if there is one."""
        db, faults = self._db, _faults(feed, clock)
        table = db.load({"kind": "int32"} | COLUMNS, ((n, *as_row(x)) for n, x in enumerate(rules)))
        # As a list, and not a subquery, these pick the rows before any value is worked out.
        keys = ", ".join(f"{key}::UBIGINT" for key in sorted({x.key for x in rules}))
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
                WHERE key IN ({keys})),
            picked AS (
                SELECT f.* EXCLUDE (key, weight), e.*, {", ".join(times)},
                    {values.explained(rules, self._words)} AS meant,
                    try_cast(replace(f.weight, ',', '.') AS DOUBLE) AS weight,
                    (hash(f.specimen_id) % 4294967295 + 1) * (f.specimen_id <> '')::INT AS specimen
                FROM ({self._ids.resolved(feed, "mapped")}) f JOIN {table} e USING (key)),
            entered AS (
                SELECT * REPLACE ({_unless_stand_in("t_end")}, {_unless_stand_in("t_available")}),
                    {values.entry("meant")} AS entry, {values.SAID} AS said
                FROM picked),
            parsed AS (
                SELECT *,
                    number_of(if(reading IN ('none', 'word'), NULL, entry), {mark}) AS number,
                    {clock.instant("t_time")} AS start, {clock.latest("t_end")} AS stop
                FROM entered),
            ending AS (
                SELECT * REPLACE (if({feed.local} AND {values.RATE_IN_WORDS}, entry, said) AS said),
                    {values.HALTED} AS halted
                FROM parsed),
            converted AS (SELECT *, {values.AMOUNT} AS amount FROM ending)
            SELECT {number}, n, kind, part, person, near, encounter_key, stay_key,
                try_cast(concept AS word), detail, route, amount,
                start, {taken}, if(stop < start, start, stop), if(stop < start, {taken}, {ended}),
                greatest({clock.latest("t_time")}, {clock.latest("t_available")}),
                {clock.latest("t_available")},
                {clock.is_midnight("t_time")}, {clock.is_midnight("t_available")}, specimen,
                {_flags(feed, clock)}, per_kg OR coalesce(weight, 0) > 1, arterial,
                number.comma, number.dotted, {values.DROPPED}, test, status, starts, said,
                person IS NOT NULL AND (questions OR {values.UNIT_ASKED}),
                CASE WHEN dropped IS NULL THEN CASE {cases} END END
            FROM converted""")
        faulty = f"SELECT n, fault FROM readings WHERE feed = {number} AND fault >= 0 ORDER BY n"
        found = db.first(faulty)
        return found and (found[0], list(faults)[found[1]])


def _unless_stand_in(time: str) -> str:
    """Take as none a result time or end that is years from its row's, such as 1900-01-01."""
    return f"if(abs({time}.wall - t_time.wall) > {_STAND_IN}, NULL, {time}) AS {time}"


def _faults(feed: Feed, clock: Clock) -> dict[str, str]:
    """Return the SQL that detects each. Other patients' rows are at fault only in their ids."""
    faults = {f"{x}: {ROUNDED_ID}": f"rounded_id({x})" for x in IDS if x in feed.given}
    if feed.local and "patient" in feed.given:
        faults[_NO_ID] = "coalesce(patient, encounter, stay) IS NULL AND t_time.wall IS NOT NULL"
    own = {_COMMA: "number.unsure"}
    for name in (x for x in _TIMES if x in feed.given):
        own |= {f"{name}: {x}": test for x, test in clock.faults(f"t_{name}").items()}
    if feed.local:
        own[_POINT] = values.POINT_FOR_THOUSANDS
    if feed.incumbent:
        own[_OFF_SCALE] = "number.value NOT BETWEEN low AND high"
    return faults | {x: f"person IS NOT NULL AND ({test})" for x, test in own.items()}


def _flags(feed: Feed, clock: Clock) -> str:
    tests = {
        Flag.DATE_ONLY: "NOT t_time.timed",
        Flag.NO_RESULT_TIME: "t_available.wall IS NULL",
        Flag.IMPLAUSIBLE: values.IMPLAUSIBLE,
        Flag.CENSORED: "number.censored",
        Flag.BELOW: "number.side = '<'",
        Flag.ABOVE: "number.side = '>'",
        Flag.CONVERTED: "amount <> number.value",
        Flag.OTHER_SCALE: values.OTHER_SCALE,
        Flag.ENDS_FIRST: "stop < start",
        Flag.NO_END: f"stop IS NULL AND {feed.holds == 'drug_orders'}",
        Flag.CLOCK_CHANGE: clock.unsure("t_time"),
        # These two are settled for each stay that the row belongs to.
        Flag.OTHER_STAY: "stay IS NOT NULL",
        Flag.OTHER_ADMISSION: str("encounter" in feed.given),
    }
    return " + ".join(["flags", *(f"if({test}, {flag}, 0)" for flag, test in tests.items())])
