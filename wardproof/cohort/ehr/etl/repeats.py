"""Find the readings that repeat another, and those that a later result corrects."""

from collections.abc import Iterable, Sequence

from wardproof.cohort.ehr.readers.base import Feed
from wardproof.cohort.ehr.reasons import Reason
from wardproof.files.duckdb import Database, literal, literals
from wardproof.files.tables.large import ROWS_IN_A_FILE
from wardproof.schemas.ehr.concepts import FLUID, MEASURES
from wardproof.schemas.ehr.events import Flag

_VOLUMES = ("Urine", "Irrigant")  # two of one time are two volumes, unless one says otherwise
_SAMPLE = 'feed, patient, concept, test, "at"'
_NO_RESULT = (Reason.NO_NUMBER, Reason.NO_VALUE)


def drop_copies(db: Database, feeds: Sequence[Feed]) -> None:
    """Count once what would otherwise add up twice, or weigh twice in an hour's median."""
    _drop_all_but_first(
        db,
        Reason.REPEATED,
        f"concept IN {literals(_VOLUMES)}",
        'row_number() OVER (PARTITION BY patient, concept, test, "at", value ORDER BY available)',
    )
    same = 'PARTITION BY patient, concept, test, "at", ended, available, value'
    fluid = f"concept = '{FLUID}'"
    local = _among(n for n, x in enumerate(feeds) if x.local)
    in_order = f"row_number() OVER ({same} ORDER BY feed, n)"
    _drop_all_but_first(db, Reason.COPY, f"{fluid} AND {local}", in_order)
    # Another file of the same table. A standard format's are large, so only its fluids are checked.
    in_parts = _among(n for n, x in enumerate(feeds) if len(x.table.locators) > 1)
    by_file = f"rank() OVER ({same}, detail, route, said, feed ORDER BY n // {ROWS_IN_A_FILE})"
    _drop_all_but_first(db, Reason.COPY, f"{in_parts} AND ({fluid} OR {local})", by_file)


def _among(feeds: Iterable[int]) -> str:
    return f"list_contains({list(feeds)}::INT2[], feed)"


def _drop_all_but_first(db: Database, reason: Reason, among: str, place: str) -> None:
    db.run(f"""
        UPDATE readings SET dropped = {literal(reason)} WHERE rowid IN (
            SELECT rowid FROM readings WHERE {among} AND dropped IS NULL QUALIFY {place} > 1)""")


def mark_corrected(db: Database, added_variables: Sequence[str]) -> None:
    """Flag each result that a later one of the same test and sample replaces, and say when.

    It is replaced by another value that was released later, or whose status says that it is a
    correction. It is withdrawn by a correction with no number, or by a withdrawal that has its
    value, or that has none and came later.
    """
    measured = f"concept IN {literals((*MEASURES, *added_variables))} AND patient IS NOT NULL"
    usable = (
        f"{measured} AND (dropped IS NULL OR status = 'withdrawn' "
        f"OR (status = 'corrected' AND dropped IN {literals(_NO_RESULT)}))"
    )
    versions = db.keep(f"""
        SELECT rowid AS id, * FROM readings WHERE {usable} AND ({_SAMPLE}) IN (
            SELECT ({_SAMPLE}) FROM readings
            WHERE {usable} AND (released IS NOT NULL OR status <> '')
            GROUP BY {_SAMPLE} HAVING count(*) > 1 OR bool_or(status = 'corrected'))""")
    # On a bare date, two results are two samples, unless their ids say otherwise.
    one_sample = (
        f"if(old.specimen > 0 AND new.specimen > 0, old.specimen = new.specimen, "
        f"old.flags & {Flag.DATE_ONLY} = 0)"
    )
    db.run(f"""
        UPDATE readings SET flags = flags | {Flag.REPLACED}, ended = replaced FROM (
            SELECT old.id, min(new.available) AS replaced
            FROM {versions} old JOIN {versions} new USING ({_SAMPLE})
            WHERE old.dropped IS NULL AND new.available >= old.available AND {one_sample} AND CASE
                WHEN new.status = 'withdrawn'
                    THEN coalesce(new.value = old.value, new.released > old.released)
                WHEN new.status = 'corrected' AND old.status <> 'corrected' THEN true
                ELSE new.released > old.released AND new.value IS DISTINCT FROM old.value
                    AND (new.status = 'corrected' OR old.concept NOT IN {literals(_VOLUMES)}) END
            GROUP BY old.id
        ) WHERE rowid = id""")
