"""Turn the export's ids into numbers that mean nothing outside one import."""

from collections.abc import Sequence

from wardproof.cohort.ehr.etl.stays import SourceStay
from wardproof.cohort.ehr.readers.base import IDS, Feed
from wardproof.files.duckdb import Database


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
        self._tables = {}
        for name, own in pairs.items():
            owners: dict[str, int | None] = {}
            for x, patient in own:  # an id that two patients share says nothing by itself
                owners[x] = None if x in owners else self.patients[patient]
            self.keys[name] = {x: n for n, x in enumerate(owners)}
            rows = ((x, n, owners[x]) for x, n in self.keys[name].items())
            self._tables[name] = db.load({"id": "string", "key": "int32", "owner": "int32"}, rows)
        self.bare = db.view(
            " UNION ".join(
                f"SELECT {_bare(name, 'id')} AS near, owner FROM {table}"
                for name, table in self._tables.items()
            )
        )

    def resolved(self, feed: Feed, rows: str) -> str:
        """Return these rows with their ids tidied and looked up.

        `person` is the patient. A row that has none has `near`, to look for in `bare`.
        """
        given = [x for x in ("patient", "stay", "encounter") if x in feed.given]
        tidied = ", ".join(f"id_of({x}) AS {x}" for x in IDS)
        joins = " ".join(f"LEFT JOIN {self._tables[x]} {x}s ON {x}s.id = r.{x}" for x in given)
        keys = ", ".join(f"{x + 's.key' if x in given else 'NULL'} AS {x}_key" for x in IDS)
        owner = " ".join(f"WHEN r.{x} IS NOT NULL THEN {x}s.owner" for x in given)
        near = " ".join(f"WHEN r.{x} IS NOT NULL THEN {_bare(x, f'r.{x}')}" for x in given)
        return f"""
            SELECT r.*, {keys}, CASE {owner} END AS person,
                CASE WHEN person IS NOT NULL THEN NULL {near} END AS near
            FROM (SELECT * REPLACE ({tidied}) FROM {rows}) r {joins}"""


def _bare(name: str, column: str) -> str:
    return f"hash('{name}', ltrim({column}, '0'))"
