"""What every kind of event has in common: its patient, its encounter, its code and its status."""

from dataclasses import dataclass, replace

from wardproof.cohort.ehr.readers.base import Feed, make_feed
from wardproof.cohort.ehr.readers.fhir.meanings import Meanings
from wardproof.cohort.ehr.readers.fhir.resources import Resources
from wardproof.cohort.ehr.readers.fhir.stays import Encounters
from wardproof.cohort.ehr.reasons import Reason
from wardproof.files.duckdb import literal
from wardproof.schemas.ehr.mapping import ExportMapping, Holds

PERSON = "coalesce(p.person, target(t.subject, 'Patient'))"


@dataclass(frozen=True)
class EventReader:
    """Makes feeds of resources, joined to their patients and encounters.

    `people` is the name of `People.table`.
    """

    resources: Resources
    mapping: ExportMapping
    meanings: Meanings
    people: str
    encounters: Encounters

    def joins(self) -> str:
        """Return the SQL that gives an event `t` its patient `p` and its encounter `e`."""
        return f"""
            LEFT JOIN {self.people} p ON p.key = target(t.subject, 'Patient')
            LEFT JOIN {self.encounters.table} e ON e.key = target(t.encounter, 'Encounter')"""

    def feed(
        self, kind: str, rows: str, holds: Holds, clauses: str = "", /, **field_sql: str
    ) -> Feed:
        """Make a feed of rows `t`. A `dropped` that is given applies to those that still stand."""
        common = {
            "patient": PERSON,
            "encounter": "coalesce(e.admission, target(t.encounter, 'Encounter'))",
            "stay": "e.stay",
        }
        field_sql["dropped"] = (
            f"coalesce(t.drop_reason, if(p.gone, '{Reason.DELETED}', NULL), "
            f"if(withdrawn(t.status), '{Reason.WITHDRAWN}', NULL), "
            f"{field_sql.get('dropped', 'NULL')})"
        )
        for field in ("time", "end", "available"):
            if field in field_sql:
                field_sql[field] = f"whole_date({field_sql[field]})"
        table = replace(self.resources[kind], view=rows)
        return make_feed(
            self.resources.db, kind, table, holds, f"{self.joins()} {clauses}", **common | field_sql
        )

    def concept_fields(self, concept: str, standards: str = "") -> dict[str, str]:
        """Return the SQL for a concept's code, name and standard codes.

        A code or name that the mapping lists comes first.
        """
        code = f"code_of({concept})"
        name = f"title({concept})"
        if self.mapping.codes:
            listed = ", ".join(literal(key.strip().lower()) for key in self.mapping.codes)
            is_listed = f"lambda item: lower(trim(item)) IN [{listed}]"
            code = f"coalesce(list_filter(codes_of({concept}), {is_listed})[1], {code})"
            name = f"coalesce(list_filter(titles({concept}), {is_listed})[1], {name})"
        standards = standards or f"standards({concept})"
        return {"code": code, "name": name, "standard": f"array_to_string({standards}, ' ')"}
