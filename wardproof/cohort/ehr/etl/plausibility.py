"""Faults that no one row of a feed shows, but that would make the cohort wrong."""

from wardproof.cohort.ehr.etl.ids import Ids
from wardproof.cohort.ehr.etl.stay_rows import LOST_ZEROS
from wardproof.cohort.ehr.readers.base import Feed
from wardproof.cohort.ehr.reasons import Reason
from wardproof.files.duckdb import Database, literal
from wardproof.schemas.ehr.events import Flag

_FEWEST_TO_JUDGE = 20


def first_doubt(db: Database, number: int, feed: Feed, ids: Ids) -> tuple[int, str] | None:
    """Return a row that shows such a fault, and the message."""
    own = f"FROM readings WHERE feed = {number}"
    lost = f"SELECT near FROM {ids.bare} WHERE owner NOT IN (SELECT patient {own} AND patient >= 0)"
    if found := db.first(f"SELECT n {own} AND near IN ({lost}) ORDER BY n"):
        return found[0], f"id: {LOST_ZEROS}"
    ((rows, first, matched, commas, dotted),) = db.run(
        f"SELECT count(*), min(n), count(patient), bool_or(comma), min(n) FILTER (dotted) {own}"
    )
    if rows >= _FEWEST_TO_JUDGE and not matched and feed.holds == "measurements":
        return first, "id: no row's matches a stay. Check that both tables have the same kind"
    if commas and dotted is not None:
        return dotted, (
            "value: other rows have decimal commas, so this point could mark thousands. Say which "
            "mark is the decimal one in the mapping, as `decimal: comma` or `decimal: point`"
        )
    unread = literal(Reason.NO_NUMBER)
    odd = f"(flags & {Flag.IMPLAUSIBLE} > 0 AND NOT coalesce(asked, false)) OR dropped = {unread}"
    found = db.first(f"""
        SELECT min(n) FILTER ({odd}), min(concept) {own} AND (dropped IS NULL OR {odd})
        AND patient >= 0 GROUP BY kind
        HAVING count(*) >= {_FEWEST_TO_JUDGE} AND 2 * count(*) FILTER ({odd}) > count(*)
        ORDER BY 1""")
    return found and (
        found[0],
        f"value: like most with its code, it is no plausible {found[1]}, or no number. In the "
        "mapping, correct what the code stands for or its unit, explain its `words`, or "
        "`ignore` it",
    )
