"""Finish the readings that depend on other rows, and end the stays that have no discharge."""

from collections.abc import Sequence

from wardproof.cohort.icu.export.ids import Ids
from wardproof.cohort.icu.export.stays import MAX_HOURS, SourceStay
from wardproof.cohort.icu.reasons import Reason
from wardproof.schemas.concepts import CULTURE, FLUID, MEASURES, VASOPRESSOR
from wardproof.schemas.drugs import SOFA_VASOPRESSORS
from wardproof.schemas.events import DAY, HOUR, Flag
from wardproof.schemas.variables import LABS
from wardproof.tables.database import Database, literal, literals

INFUSION_HOURS = 12  # how long a rate with no end is taken to run, unless another follows
SILENT_HOURS = 48  # a stay with no discharge time ends before so long a silence
_WEIGHED_WITHIN = 30 * DAY
_FEWEST_TO_JUDGE = 10
_PROMPT = 6 * HOUR  # a result that takes longer does not keep a stay open
_SAMPLED = (*(x for x in LABS if x != "FiO2"), "PaO2", "eGFR", CULTURE)
_KEPT = "dropped IS NULL"


def complete(
    db: Database, stays: Sequence[SourceStay], ids: Ids, *, midnight_means_no_time: bool
) -> None:
    _dates(db, midnight_means_no_time)
    _gases(db)
    db.run(
        f"UPDATE readings SET dropped = {literal(Reason.NEAR)} WHERE near IN (SELECT near FROM "
        f"{ids.bare})"
    )
    _rates(db, stays, ids)
    _flows(db)


def _dates(db: Database, midnight_means_no_time: bool) -> None:
    """Find the midnights that are only dates, stored as times, and release each at its day's end.

    They are those of a code whose times are nearly all midnight, and the samples of a patient whose
    times for that test all are. Where the format writes midnight for an unknown time, so is any
    sample that is its test's only one that day.
    """
    test, fewest = "feed, patient, concept, test", 2
    if midnight_means_no_time:
        test, fewest = f"{test}, floor(local / {DAY})", 1
    sampled = f'concept IN {literals(_SAMPLED)} AND coalesce(released <= "at", true)'
    by_patient = f"""{sampled} AND ({test}) IN (
        SELECT ({test}) FROM readings WHERE concept IN {literals(_SAMPLED)}
        GROUP BY {test} HAVING bool_and(at_midnight) AND count(DISTINCT "at") >= {fewest})"""
    db.run(f"""
        UPDATE readings
        SET available = greatest(available, "at" + {DAY - 1}), flags = flags | {Flag.DATE_ONLY}
        WHERE at_midnight AND ({_mostly("at_midnight")} OR ({by_patient}));
        UPDATE readings SET available = greatest(available, released + {DAY - 1})
        WHERE released_at_midnight AND {_mostly("released_at_midnight")}""")


def _mostly(column: str) -> str:
    """Return the SQL that says if this is true of nine in ten rows of a row's code."""
    return f"""(feed, kind) IN (SELECT (feed, kind) FROM readings GROUP BY feed, kind
        HAVING count({column}) >= {_FEWEST_TO_JUDGE} AND avg({column}::INT) >= 0.9)"""


def _gases(db: Database) -> None:
    """A gas with no specimen of its own takes that of its sample, or else of its moment."""
    sample = """(patient, coalesce(specimen, 0), if(specimen > 0, 0, "at"))"""
    db.run(f"""
        UPDATE readings SET dropped = '{Reason.VENOUS}'
        WHERE arterial IS NULL AND {_KEPT} AND {sample} NOT IN (
            SELECT {sample} FROM readings WHERE concept = 'SpecimenType' AND {_KEPT}
            GROUP BY 1 HAVING bool_and(detail = 'arterial'))""")


def _rates(db: Database, stays: Sequence[SourceStay], ids: Ids) -> None:
    """Divide by the nearest weight where a rate is not for each kg, and end open infusions.

    A stop ends whatever was running, even a rate of the same minute or one with a later end.
    """
    given = db.load(
        {"patient": "int32", "at": "double", "value": "double"},
        ((ids.patients[x.patient], x.icu_in.instant, x.weight) for x in stays if x.weight),
    )
    running = f"concept = '{VASOPRESSOR}' AND {_KEPT}"
    db.run(f"""
        UPDATE readings SET value = round(value / kg, 9) FROM (
            SELECT r.rowid AS id, arg_min(w.value, (abs(w.at - r.at), w.value)) AS kg
            FROM readings r LEFT JOIN (
                FROM {given} UNION ALL SELECT patient, "at", value FROM readings
                WHERE concept = 'Weight' AND {_KEPT} AND flags & {Flag.IMPLAUSIBLE} = 0
            ) w ON w.patient = r.patient AND abs(w.at - r.at) < {_WEIGHED_WITHIN}
            WHERE {running} AND NOT per_kg AND r.value > 0 GROUP BY 1
        ) WHERE rowid = id;
        UPDATE readings SET flags = flags | {Flag.NO_RATE}
        WHERE {running} AND value IS NULL AND detail IN {literals(SOFA_VASOPRESSORS)};
        UPDATE readings SET ended = "at" + runs, local_end = local + runs FROM (
            SELECT rowid AS id, least({INFUSION_HOURS * HOUR},
                lead("at") OVER (
                    PARTITION BY patient, detail ORDER BY "at", coalesce(value = 0, false), value
                ) - "at") AS runs
            FROM readings WHERE {running}
        ) WHERE rowid = id AND ended IS NULL AND value IS DISTINCT FROM 0;
        UPDATE readings SET ended = stopped, local_end = local + (stopped - "at") FROM (
            SELECT r.rowid AS id, s.at AS stopped
            FROM (SELECT rowid, * FROM readings WHERE {running}) r
            ASOF JOIN (FROM readings WHERE {running} AND value = 0 AND ended IS NULL) s
                ON s.patient = r.patient AND s.detail = r.detail AND s.at > r.at
        ) WHERE rowid = id AND ended > stopped""")


def _flows(db: Database) -> None:
    """A fluid's rate with no end holds an hour's volume so far. Cut that at the next rate or stop.

    It is not taken to run longer, for a bolus is charted as a high rate, and often never stopped.
    """
    db.run(f"""
        UPDATE readings SET ended = "at" + runs, value = round(value * runs / {HOUR}, 3) FROM (
            SELECT rowid AS id, if(bool_or(value = 0) OVER (PARTITION BY patient, test, "at"), 0,
                least({HOUR}, min("at") OVER (PARTITION BY patient, detail ORDER BY "at"
                    RANGE BETWEEN 1 FOLLOWING AND {HOUR} FOLLOWING) - "at")) AS runs
            FROM readings WHERE concept = '{FLUID}' AND flags & {Flag.FLOW} > 0 AND {_KEPT}
        ) WHERE rowid = id AND ended IS NULL AND value > 0""")


def lengths(db: Database, stays: Sequence[SourceStay], ids: Ids) -> list[float]:
    """Return each stay's seconds in the ICU.

    With no discharge time, a stay runs to its last measurement: the last that is filed under it,
    or the last before a long silence. It ends by the next move, hospital discharge or death.
    """
    unended = []
    for n, stay in enumerate(stays):
        if not stay.icu_out:
            start = stay.icu_in.instant
            known = (x.or_days_end.latest for x in (stay.hospital_out, stay.death) if x)
            ends = [x for x in known if x > start]
            limit = min(start + MAX_HOURS * HOUR, stay.next_move, *ends)
            key = ids.keys["stay"][stay.ids[-1]] if stay.ids else None
            unended.append((n, ids.patients[stay.patient], key, start, limit))
    types = {"i": "int32", "patient": "int32", "key": "int32", "start": "double", "cap": "double"}
    found = db.run(f"""
        SELECT i, max(least(cap, if(available - "at" <= {_PROMPT}, available, "at")) - start) FROM (
            SELECT *, max(gap) OVER (PARTITION BY i ORDER BY "at") AS longest FROM (
                SELECT i, "at", available, start, cap, stay = key AS own,
                    "at" - lag("at", 1, start) OVER (PARTITION BY i ORDER BY "at") AS gap
                FROM readings JOIN {db.load(types, unended)} USING (patient)
                WHERE "at" >= start AND "at" <= cap
                    AND concept IN {literals(MEASURES)} AND {_KEPT}))
        WHERE own OR longest <= {SILENT_HOURS * HOUR} GROUP BY i""")
    last = dict(found)
    return [
        x.icu_out.instant - x.icu_in.instant if x.icu_out else last.get(n, 0)
        for n, x in enumerate(stays)
    ]
