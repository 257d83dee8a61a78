"""The NDJSON files of a FHIR bulk export, as a typed view for each kind of resource."""

import itertools
import re
from collections import defaultdict
from functools import partial
from pathlib import Path

from wardproof.cohort.icu.layouts import NDJSON
from wardproof.cohort.icu.readers.names import numbered
from wardproof.schemas.errors import InputError
from wardproof.tables.database import Database, literal
from wardproof.tables.large import ROWS_IN_A_FILE, Table
from wardproof.tables.sources import files_under
from wardproof.tables.text_files import File, open_text

_MAX_RESOURCE = 16 * 2**20


def _struct(texts: str, **others: str) -> str:
    fields = dict.fromkeys(texts.split(), "VARCHAR") | others
    return "STRUCT(" + ", ".join(f'"{name}" {kind}' for name, kind in fields.items()) + ")"


_CODING = _struct("system code display")
_CONCEPT = _struct("text", coding=f"{_CODING}[]")
_REFERENCE, _PERIOD = _struct("reference display"), _struct("start end")
_QUANTITY = _struct("value comparator unit code system")
_IDENTIFIERS = f"{_struct('system value')}[]"
_VALUE = {"valueQuantity": _QUANTITY, "valueCodeableConcept": _CONCEPT}
_VALUE |= dict.fromkeys(("valueString", "valueInteger"), "VARCHAR")
_EVENT = {"status": "VARCHAR", "subject": _REFERENCE, "encounter": _REFERENCE}
_EFFECTIVE = {"effectiveDateTime": "VARCHAR", "effectivePeriod": _PERIOD}
_DRUG = {"medicationCodeableConcept": _CONCEPT, "medicationReference": _REFERENCE}
_DRUG |= {"contained": f"{_struct('id', code=_CONCEPT)}[]"}

# The elements that are read. No other is ever parsed into a value.
_ELEMENTS = {
    "Patient": dict.fromkeys(("gender", "birthDate", "deceasedDateTime"), "VARCHAR")
    | {"extension": _struct("url", extension=_struct("url", valueCoding=_CODING) + "[]") + "[]"},
    "Location": {"name": "VARCHAR", "type": f"{_CONCEPT}[]", "partOf": _REFERENCE},
    "Encounter": _EVENT
    | {
        "class": _CODING,
        "identifier": _IDENTIFIERS,
        "type": f"{_CONCEPT}[]",
        "serviceType": _CONCEPT,
        "partOf": _REFERENCE,
        "period": _PERIOD,
        "location": f"{_struct('status', location=_REFERENCE, period=_PERIOD)}[]",
        "hospitalization": _struct("", dischargeDisposition=_CONCEPT),
    },
    "Observation": _EVENT
    | _EFFECTIVE
    | _VALUE
    | dict.fromkeys(("effectiveInstant", "issued"), "VARCHAR")
    | {"code": _CONCEPT, "category": f"{_CONCEPT}[]", "specimen": _REFERENCE}
    | {"contained": f"{_struct('id', type=_CONCEPT)}[]"}
    | {"component": f"{_struct('', code=_CONCEPT, **_VALUE)}[]"},
    "Specimen": _EVENT
    | {"type": _CONCEPT, "receivedTime": "VARCHAR"}
    | {"collection": _struct("collectedDateTime", collectedPeriod=_PERIOD, bodySite=_CONCEPT)},
    "Medication": {"code": _CONCEPT, "identifier": _IDENTIFIERS}
    | {"ingredient": f"{_struct('', itemReference=_REFERENCE, itemCodeableConcept=_CONCEPT)}[]"},
    "MedicationRequest": _EVENT
    | _DRUG
    | dict.fromkeys(("intent", "authoredOn", "doNotPerform"), "VARCHAR")
    | {"identifier": _IDENTIFIERS}
    | {
        "dispenseRequest": _struct("", validityPeriod=_PERIOD),
        "dosageInstruction": _struct(
            "",
            route=_CONCEPT,
            timing=_struct("", event="VARCHAR[]", repeat=_struct("", boundsPeriod=_PERIOD)),
        )
        + "[]",
    },
    "MedicationAdministration": _EVENT
    | _DRUG
    | _EFFECTIVE
    | {"context": _REFERENCE, "request": _REFERENCE, "category": _CONCEPT}
    | {
        "dosage": _struct(
            "",
            route=_CONCEPT,
            method=_CONCEPT,
            dose=_QUANTITY,
            rateQuantity=_QUANTITY,
            rateRatio=_struct("", numerator=_QUANTITY, denominator=_QUANTITY),
        )
    },
    "Procedure": _EVENT
    | {"code": _CONCEPT, "performedDateTime": "VARCHAR", "performedPeriod": _PERIOD},
    "DiagnosticReport": _EVENT | _EFFECTIVE | {"code": _CONCEPT},
    "Condition": _EVENT | {"code": _CONCEPT, "verificationStatus": _CONCEPT},
}


def open_resources(db: Database, source: Path) -> dict[str, Table]:
    """A kind that the export lacks has no rows, and no `locators`."""
    paths: dict[str, list[Path]] = defaultdict(list)
    found = [x for x in files_under(source) if x.name.lower().endswith(NDJSON)]
    for file in numbered(found, "NDJSON"):
        with open_text(file) as text:
            first = next(
                (x for x in iter(lambda: text.readline(_MAX_RESOURCE), "") if x.strip()), ""
            )
        if first:
            paths[_kind(db, file, first)].append(file.path)
    if absent := [x for x in ("Patient", "Encounter") if x not in paths]:
        raise InputError(
            f"The export has no {absent[0]} resources. Give the folder of a bulk export, with "
            "one kind of resource in each .ndjson file."
        )
    return {kind: _table(db, kind, numbered(paths[kind], f"{kind}.ndjson")) for kind in _ELEMENTS}


def _kind(db: Database, file: File, line: str) -> str:
    ((kind,),) = db.run(f"SELECT try({literal(line)} ->> 'resourceType')")
    if not re.fullmatch(r"[A-Za-z]+", kind or ""):
        raise InputError(f"{file.place}, line 1: no FHIR resource. Write one on each line.")
    return str(kind)


def _table(db: Database, kind: str, files: list[File]) -> Table:
    columns = {"resourceType": "VARCHAR", "id": "VARCHAR"} | _ELEMENTS[kind]
    empty = ", ".join(f'NULL::{x} AS "{name}"' for name, x in columns.items())
    selects = [f"(SELECT {empty}, 0::BIGINT AS n LIMIT 0)"]
    for number, file in enumerate(files):
        path = db.link(file.path, file.place, ".gz" * (file.path.suffix.lower() == ".gz"))
        selects.append(f"""
            SELECT * EXCLUDE (ordinality), {number * ROWS_IN_A_FILE} + ordinality AS n
            FROM read_json({path}, format = 'newline_delimited', columns = {columns},
                maximum_object_size = {_MAX_RESOURCE}) WITH ORDINALITY
            WHERE if(resourceType = '{kind}', true, error({path} || ' in line ' || ordinality))""")
    locators = [partial(_line, file) for file in files]
    return Table(db.view(" UNION ALL ".join(selects)), f"{kind}.ndjson", locators)


def _line(file: File, row: int) -> str:
    with open_text(file) as text:
        lines = (number for number, line in enumerate(text, 1) if line.strip())
        return f"{file.place}, line {next(itertools.islice(lines, row - 1, None), row)}"
