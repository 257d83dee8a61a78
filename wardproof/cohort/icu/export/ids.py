"""Turn the export's ids into numbers that mean nothing outside one import."""

from collections.abc import Sequence

from wardproof.cohort.icu.export.stays import SourceStay
from wardproof.cohort.icu.readers.base import IDS, Feed
from wardproof.tables.database import Database


class Ids:
    """A row needs only one of its three ids.

    After `joins`, `resolved` gives its `person`, or the one that it is `near` but for zeros.
    """

    def __init__(self, db: Database, stays: Sequence[SourceStay]) -> None:
        self.patients = {x: n for n, x in enumerate(dict.fromkeys(x.patient for x in stays))}
        owners = {
            "patient": {(x.patient, x.patient) for x in stays},
            "encounter": {(x.encounter, x.patient) for x in stays if x.encounter},
            "stay": {(own, x.patient) for x in stays for own in x.ids},
        }
        self.has_stays = bool(owners["stay"])
        self.keys: dict[str, dict[str, int]] = {}
        joins = []
        for name, pairs in owners.items():
            owner: dict[str, int | None] = {}
            for own, patient in pairs:  # an id that two patients share says nothing by itself
                owner[own] = None if own in owner else self.patients[patient]
            self.keys[name] = {own: n for n, own in enumerate(owner)}
            types = {"id": "string", f"{name}_key": "int32", f"{name}_of": "int32"}
            table = db.load(types, ((x, n, owner[x]) for x, n in self.keys[name].items()))
            joins.append(f"LEFT JOIN {table} ON {table}.id = {name}_id")
            bare = (
                f"SELECT ltrim(id, '0') AS bare, min({name}_of) AS {name}_near FROM {table} GROUP "
                "BY 1"
            )
            joins.append(
                f"LEFT JOIN ({bare}) b_{name} ON b_{name}.bare = "
                f"CASE WHEN {name}_key IS NULL THEN ltrim({name}_id, '0') END"
            )
        self.joins = " ".join(joins)
        self.resolved = (
            "if(patient_id IS NULL, coalesce(stay_of, encounter_of), patient_of) AS person, "
            "CASE WHEN person IS NULL THEN if(patient_id IS NULL, "
            "coalesce(stay_near, encounter_near), patient_near) END AS near"
        )

    def columns(self, feed: Feed) -> str:
        return ", ".join(
            f"{f'id_of(f.{x})' if x in feed.given else 'NULL::VARCHAR'} AS {x}_id" for x in IDS
        )
