"""Turn the export's ids into numbers that mean nothing outside one import."""

from collections.abc import Sequence

from wardproof.cohort.icu.export.stays import SourceStay
from wardproof.cohort.icu.readers.base import IDS, Feed
from wardproof.tables.database import Database


class Ids:
    """A row needs only one of its three ids.

    `bare` is a table of each stay's ids, hashed without their leading zeros, and their `owner`.
    """

    def __init__(self, db: Database, stays: Sequence[SourceStay]) -> None:
        self.patients = {x: n for n, x in enumerate(dict.fromkeys(x.patient for x in stays))}
        pairs = {
            "patient": {(x.patient, x.patient) for x in stays},
            "encounter": {(x.encounter, x.patient) for x in stays if x.encounter},
            "stay": {(own, x.patient) for x in stays for own in x.ids},
        }
        self.keys: dict[str, dict[str, int]] = {}
        everyone = []
        for name, own in pairs.items():
            owners: dict[str, int | None] = {"": None}  # an enum cannot be empty
            for x, patient in own:  # an id that two patients share says nothing by itself
                owners[x] = None if x in owners else self.patients[patient]
            self.keys[name] = {x: n for n, x in enumerate(owners) if x}
            rows = ((x, n, owner) for n, (x, owner) in enumerate(owners.items()))
            table = db.load({"id": "string", "key": "int32", "owner": "int32"}, rows)
            # A cast and a list are three times as fast as a join, which copies each wide row.
            db.run(f"""
                CREATE TYPE {name}_id AS ENUM (SELECT id FROM {table} ORDER BY key);
                SET VARIABLE {name}_owners = (SELECT list(owner ORDER BY key) FROM {table})""")
            everyone.append(f"SELECT {_bare(name, 'id')} AS near, owner FROM {table} WHERE key > 0")
        self.bare = db.view(" UNION ".join(everyone))

    def resolved(self, feed: Feed, rows: str) -> str:
        """Return these rows with their ids tidied and looked up.

        `person` is the patient. A row that has none has `near`, to look for in `bare`.
        """
        given = [x for x in ("patient", "stay", "encounter") if x in feed.given]
        tidied = ", ".join(f"id_of({x}) AS {x}" for x in IDS)
        keys = ", ".join(f"enum_code(try_cast({x} AS {x}_id))::INT AS {x}_key" for x in IDS)
        owner = " ".join(
            f"WHEN {x} IS NOT NULL THEN getvariable('{x}_owners')[{x}_key + 1]" for x in given
        )
        near = " ".join(f"WHEN {x} IS NOT NULL THEN {_bare(x, x)}" for x in given)
        return f"""
            SELECT *, CASE WHEN person IS NULL THEN CASE {near} END END AS near
            FROM (SELECT *, CASE {owner} END AS person
                FROM (SELECT *, {keys} FROM (SELECT * REPLACE ({tidied}) FROM {rows})))"""


def _bare(name: str, column: str) -> str:
    return f"hash('{name}', ltrim({column}, '0'))"
