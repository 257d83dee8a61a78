"""Finish the readings that depend on other rows, and end the stays that have no discharge."""

from collections.abc import Sequence

from wardproof.cohort.ehr.etl import infusions
from wardproof.cohort.ehr.etl.ids import Ids
from wardproof.cohort.ehr.etl.stays import MAX_HOURS, SourceStay
from wardproof.cohort.ehr.reasons import Reason
from wardproof.cohort.ehr.vocabulary.entries.bedside import MACHINES, MODES_OF_TUBES_TOO
from wardproof.cohort.ehr.vocabulary.words import texts_in
from wardproof.files.duckdb import Database, literal, literals
from wardproof.schemas.ehr.concepts import CULTURE, MEASURES
from wardproof.schemas.ehr.events import DAY, HOUR, Flag
from wardproof.schemas.ehr.mapping import word_key
from wardproof.schemas.ehr.variables import LABS

SILENT_HOURS = 48  # a stay with no discharge time ends before so long a silence
_ONE_MOMENT, _MODE_STANDS = HOUR // 4, 5 * HOUR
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
    _ventilators(db)
    infusions.finish(db, stays, ids)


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


def _ventilators(db: Database) -> None:
    """Take a device that names only the machine as a mask, where its mode of that moment is one."""

    def said(concept: str, listed: str) -> str:
        found = db.run(
            f"SELECT DISTINCT said FROM readings WHERE concept = '{concept}' AND {_KEPT}"
        )
        wanted = set(map(word_key, texts_in(listed)))
        return literals(["", *(x for (x,) in found if word_key(x) in wanted)])

    db.run(f"""
        UPDATE readings SET detail = 'non-invasive' FROM (
            SELECT d.id FROM (
                SELECT rowid AS id, patient, "at" FROM readings WHERE concept = 'OxygenDevice'
                AND detail = 'invasive' AND said IN {said("OxygenDevice", MACHINES)}) d
            ASOF JOIN (FROM readings WHERE concept = 'VentilatorMode' AND {_KEPT}) m
                ON m.patient = d.patient AND m.at <= d.at + {_ONE_MOMENT}
            WHERE d.at - m.at <= {_MODE_STANDS} AND m.detail = 'non-invasive'
                AND m.said NOT IN {said("VentilatorMode", MODES_OF_TUBES_TOO)}
        ) WHERE rowid = id""")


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
