"""What every kind of event has in common: its patient, its encounter, its code and its status."""

from dataclasses import dataclass, replace

from wardproof.cohort.ehr.readers.base import Feed, feed
from wardproof.cohort.ehr.readers.fhir.meanings import Meanings
from wardproof.cohort.ehr.readers.fhir.resources import Resources
from wardproof.cohort.ehr.readers.fhir.stays import Encounters
from wardproof.cohort.ehr.reasons import Reason
from wardproof.files.duckdb import literal
from wardproof.schemas.ehr.mapping import ExportMapping, Holds

PERSON = "coalesce(p.person, target(t.subject, 'Patient'))"


@dataclass(frozen=True)
class EventReader:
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

    def feed(self, kind: str, rows: str, holds: Holds, rest: str = "", /, **given: str) -> Feed:
        """Make a feed of rows `t`. A `dropped` that is given applies to those that still stand."""
        common = {
            "patient": PERSON,
            "encounter": "coalesce(e.admission, target(t.encounter, 'Encounter'))",
            "stay": "e.stay",
        }
        given["dropped"] = (
            f"coalesce(t.fate, if(p.gone, '{Reason.DELETED}', NULL), "
            f"if(withdrawn(t.status), '{Reason.WITHDRAWN}', NULL), {given.get('dropped', 'NULL')})"
        )
        given |= {x: f"whole_date({given[x]})" for x in ("time", "end", "available") if x in given}
        table = replace(self.resources[kind], view=rows)
        return feed(
            self.resources.db, kind, table, holds, f"{self.joins()} {rest}", **common | given
        )

    def coded(self, concept: str, standards: str = "") -> dict[str, str]:
        """Return a concept's code, name and standard codes. What the mapping lists comes first."""
        code, name = f"code_of({concept})", f"title({concept})"
        if self.mapping.codes:
            listed = ", ".join(literal(x.strip().lower()) for x in self.mapping.codes)
            first = f"list_filter({{}}({concept}), lambda x: lower(trim(x)) IN [{{}}])[1]".format
            code = f"coalesce({first('codes_of', listed)}, {code})"
            name = f"coalesce({first('titles', listed)}, {name})"
        standard = f"array_to_string({standards or f'standards({concept})'}, ' ')"
        return {"code": code, "name": name, "standard": standard}
