"""Small FHIR bulk exports of invented patients. Times are hours since `START`."""

import json
from collections import defaultdict

from tests.exports import at, built, events_of
from wardproof.schemas.ehr.events import HOUR

LOINC = "http://loinc.org"
SNOMED = "http://snomed.info/sct"


def when(hours):
    return at(hours).replace(" ", "T") + "-04:00"


def period(start, end=None):
    return {"start": when(start)} | ({} if end is None else {"end": when(end)})


def coded(system, *codes, **more):
    return {"coding": [{"system": system, "code": code} for code in codes], **more}


def amount(value, unit, **more):
    return {"value": value, "code": unit, "system": "http://unitsofmeasure.org", **more}


def to(reference):
    return {"reference": reference}


def resource(kind, who=None, /, **elements):
    """An element that is given as None is left out."""
    all_elements = {"resourceType": kind, "subject": who and to(f"Patient/{who}")} | elements
    return {name: value for name, value in all_elements.items() if value is not None}


def patient(who, **more):
    return resource("Patient", **{"id": who, "gender": "female", "birthDate": "1960-02-03"} | more)


def spell(place, start=None, end=None, **more):
    """`place` is a reference, or else a name."""
    location = {"location": {"display": place} if isinstance(place, str) else place}
    return location | ({} if start is None else {"period": period(start, end)}) | more


def encounter(who, *spells, **more):
    usual = {"id": f"e-{who}", "status": "finished", "class": {"code": "IMP"}}
    usual |= {"period": period(0, 240), "location": list(spells) or None}
    return resource("Encounter", who, **usual | more)


def in_icu(*people):
    return [
        item for who in people for item in (patient(who), encounter(who, spell("MICU", 0, 200)))
    ]


def observation(who, hours, code, value=None, unit="", **more):
    usual = {"status": "final", "effectiveDateTime": when(hours)}
    usual |= {"code": coded(LOINC, code) if isinstance(code, str) else code}
    usual |= {"valueQuantity": None if value is None else amount(value, unit)}
    return resource("Observation", who, **usual | more)


def platelets(who, value, **more):
    return observation(who, 5, "777-3", value, "10*3/uL", **{"id": f"o-{who}"} | more)


def deletion(*urls, **more):
    entries = [{"request": {"method": "DELETE", "url": url}} for url in urls]
    return resource("Bundle", type="transaction", entry=entries, **more)


def write_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def write_resources(folder, resources):
    kinds = defaultdict(list)
    for item in resources:
        kinds[item["resourceType"]].append(item)
    for kind, items in kinds.items():
        write_lines(folder / ("deleted" if kind == "Bundle" else "") / f"{kind}.ndjson", items)


def imported(folder, resources, **settings):
    write_resources(folder, resources)
    return built(folder, "fhir", **settings)


def values(cohort, who, concept):
    return events_of(cohort, who, concept)["value"].tolist()


def courses(cohort, who, concept="Antimicrobial"):
    """Return the name, first hour and last hour of each event."""
    rows = events_of(cohort, who, concept)
    return [
        (cohort.events.words[row["detail"]], row["occurred"] / HOUR, row["ended"] / HOUR)
        for row in rows
    ]


def stays_of(cohort, who):
    """Return the hours and the unit of each of a patient's stays, shortest first."""
    stays = zip(
        cohort.links, cohort.stays.timeline.lengths, cohort.stays.attributes["unit"], strict=True
    )
    return sorted((hours, unit) for link, hours, unit in stays if link["patient"] == who)


def assumed(cohort, words):
    """Return the count of the one remark in the report that has these words."""
    (count,) = [rows for text, rows in cohort.intake.oddities.items() if words in text] or [0]
    return count
