"""The elements of each kind of resource that are read, and SQL macros for FHIR's data types."""

import json

from wardproof.files.duckdb import literal
from wardproof.files.tables.cells import THREE_DECIMALS

# An element's shape is an SQL type, a list of one shape, or an object's shapes by name.
Shape = str | list["Shape"] | dict[str, "Shape"]


def _object(texts: str = "", /, **others: Shape) -> dict[str, Shape]:
    """Return the shape of an object. `texts` names its plain elements, with spaces between."""
    return {**dict.fromkeys(texts.split(), "VARCHAR"), **others}


def sql_type(shape: Shape) -> str:
    """Return the DuckDB type of a shape."""
    if isinstance(shape, dict):
        members = ", ".join(f'"{name}" {sql_type(member)}' for name, member in shape.items())
        return f"STRUCT({members})"
    return shape if isinstance(shape, str) else f"{sql_type(shape[0])}[]"


_CODING = _object("system code display")
_CONCEPT = _object("text", coding=[_CODING])
_IDENTIFIER = _object("system value")
_REFERENCE = _object("reference type display", identifier=_IDENTIFIER)
_PERIOD = _object("start end")
_QUANTITY = _object("value comparator unit code system")
_RATIO = _object(numerator=_QUANTITY, denominator=_QUANTITY)
_RANGE = _object(low=_QUANTITY, high=_QUANTITY)

_EVENT = _object("status", subject=_REFERENCE, encounter=_REFERENCE)
_EFFECTIVE = _object("effectiveDateTime", effectivePeriod=_PERIOD)
_FINDING = _object(
    "valueString valueInteger valueBoolean",
    code=_CONCEPT,
    valueQuantity=_QUANTITY,
    valueCodeableConcept=_CONCEPT,
    valueRatio=_RATIO,
    dataAbsentReason=_CONCEPT,
)
FINDING_ELEMENTS = tuple(_FINDING)
_DRUG = _object(
    medicationCodeableConcept=_CONCEPT, medicationReference=_REFERENCE, contained=["JSON"]
)
_RATE = _object(rateQuantity=_QUANTITY, rateRatio=_RATIO)
_REPEAT = _object(
    "count frequency period periodUnit",
    boundsPeriod=_PERIOD,
    boundsDuration=_QUANTITY,
    boundsRange=_RANGE,
)
_DOSAGE = _object(
    "sequence asNeededBoolean",
    asNeededCodeableConcept=_CONCEPT,
    route=_CONCEPT,
    timing=_object(event=["VARCHAR"], repeat=_REPEAT),
    doseAndRate=[_RATE | _object(doseQuantity=_QUANTITY, doseRange=_RANGE, rateRange=_RANGE)],
)
# What other resources refer to may be named by an identifier in place of its id.
_IDENTIFIED = _object(identifier=[_IDENTIFIER])

# No other element is ever parsed into a value.
ELEMENTS: dict[str, dict[str, Shape]] = {
    "Patient": _IDENTIFIED
    | _object(
        "active gender birthDate deceasedDateTime",
        extension=[_object("url", extension=[_object("url valueString", valueCoding=_CODING)])],
        link=[_object("type", other=_REFERENCE)],
    ),
    "Location": _IDENTIFIED
    | _object("name", type=[_CONCEPT], physicalType=_CONCEPT, partOf=_REFERENCE),
    "Encounter": _IDENTIFIED
    | _object(
        "status",
        subject=_REFERENCE,
        type=[_CONCEPT],
        serviceType=_CONCEPT,
        partOf=_REFERENCE,
        period=_PERIOD,
        location=[_object("status", location=_REFERENCE, period=_PERIOD)],
        hospitalization=_object(dischargeDisposition=_CONCEPT),
        contained=["JSON"],
    )
    | {"class": _CODING},
    "Observation": _EVENT
    | _EFFECTIVE
    | _FINDING
    | _object(
        "effectiveInstant issued",
        category=[_CONCEPT],
        specimen=_REFERENCE,
        component=[_FINDING],
        contained=["JSON"],
    ),
    "Specimen": _IDENTIFIED
    | _EVENT
    | _object(
        "receivedTime",
        type=_CONCEPT,
        collection=_object("collectedDateTime", collectedPeriod=_PERIOD, bodySite=_CONCEPT),
    ),
    "Medication": _IDENTIFIED
    | _object(
        code=_CONCEPT, ingredient=[_object(itemReference=_REFERENCE, itemCodeableConcept=_CONCEPT)]
    ),
    "MedicationRequest": _IDENTIFIED
    | _EVENT
    | _DRUG
    | _object(
        "intent authoredOn doNotPerform reportedBoolean",
        reportedReference=_REFERENCE,
        category=[_CONCEPT],
        dispenseRequest=_object(validityPeriod=_PERIOD),
        dosageInstruction=[_DOSAGE],
    ),
    "MedicationAdministration": _EVENT
    | _DRUG
    | _EFFECTIVE
    | _object(
        context=_REFERENCE,
        request=_REFERENCE,
        category=_CONCEPT,
        dosage=_RATE | _object(route=_CONCEPT, method=_CONCEPT, dose=_QUANTITY),
    ),
    "Procedure": _EVENT | _object("performedDateTime", code=_CONCEPT, performedPeriod=_PERIOD),
    "DiagnosticReport": _EVENT | _EFFECTIVE | _object(code=_CONCEPT, specimen=[_REFERENCE]),
    "Condition": _EVENT
    | _object(
        "onsetDateTime recordedDate abatementDateTime",
        onsetPeriod=_PERIOD,
        code=_CONCEPT,
        category=[_CONCEPT],
        clinicalStatus=_CONCEPT,
        verificationStatus=_CONCEPT,
    ),
    "OperationOutcome": _object(issue=[_object("severity")]),
    "Bundle": _object(
        "timestamp",
        entry=[
            _object(
                request=_object("method url"),
                response=_object("lastModified"),
                resource=_object("resourceType"),
            )
        ],
    ),
}


def contained(kind: str, reference: str, resources: str = "t.contained") -> str:
    """Return the SQL for the resource inside another that a reference such as #3 points to."""
    return (
        f"json_transform(list_filter({resources}, lambda inside: '#' || (inside ->> 'id') = "
        f"{reference}.reference)[1], {literal(json.dumps(ELEMENTS[kind]))})"
    )


MACROS = rf"""
-- The id that a reference to this kind of resource gives. For one by identifier it is
-- ?SYSTEM|VALUE, and for one to another kind, or to a contained resource, null.
CREATE MACRO id_in(url, kind) AS CASE
    WHEN prefix(url, kind || '/') AND NOT contains(url, '/_history/') THEN url[strlen(kind) + 2:]
    WHEN contains(url, '?identifier=') THEN if(suffix(split_part(url, '?', 1), kind),
        '?' || try(url_decode(split_part(url, '?identifier=', 2))), NULL)
    WHEN regexp_extract(url, '([A-Za-z]+)/[^/]+(/_history/[^/]*)?$', 1) IN (kind, '')
    THEN nullif(regexp_extract(url, '(?:^|[/:])([^/:#]+)(/_history/[^/]*)?$', 1), '') END;
CREATE MACRO target(pointer, kind) AS CASE
    WHEN pointer.reference IS NOT NULL THEN id_in(pointer.reference, kind)
    WHEN suffix(coalesce(pointer.type, kind), kind)
    THEN '?' || coalesce(pointer.identifier.system || '|', '') || pointer.identifier.value END;

-- The codes and texts of a CodeableConcept.
CREATE MACRO code_of(concept) AS coalesce(concept.coding[1].code, concept.text);
CREATE MACRO title(concept) AS coalesce(
    concept.text, list_any_value(list_transform(concept.coding, lambda item: item.display)));
CREATE MACRO title_or_code(concept) AS coalesce(title(concept), code_of(concept));
CREATE MACRO titles(concept) AS
    list_prepend(concept.text, list_transform(concept.coding, lambda item: item.display));
CREATE MACRO codes_of(concept) AS list_transform(concept.coding, lambda item: item.code);
CREATE MACRO is_one_of(concept, words) AS coalesce(list_has_any(
    list_transform(list_concat(codes_of(concept), titles(concept)), lambda item: lower(item)),
    words), false);
CREATE MACRO any_is_one_of(concepts, words) AS coalesce(
    list_bool_or(list_transform(concepts, lambda concept: is_one_of(concept, words))), false);

-- The prefix that our vocabulary has for a coding's system, whether that is a URL or an OID.
CREATE MACRO system_of(item) AS CASE
    WHEN contains(lower(item.system), '//loinc.org') OR suffix(item.system, '2.16.840.1.113883.6.1')
    THEN 'loinc'
    WHEN contains(lower(item.system), 'snomed') OR suffix(item.system, '2.16.840.1.113883.6.96')
    THEN 'snomed'
    WHEN regexp_matches(item.system, '(?i)icd|2\.16\.840\.1\.113883\.6\.(2|3|4|42|90|103)$')
    THEN 'icd'
    WHEN contains(item.system, 'mimic') AND regexp_full_match(item.code, '\d{{5,6}}') THEN 'mimic'
    END;
CREATE MACRO standards(concept) AS list_filter(
    list_transform(concept.coding, lambda item: system_of(item) || ':' || item.code),
    lambda prefixed: prefixed IS NOT NULL);

CREATE MACRO unit_of(quantity) AS if(contains(quantity.system, 'unitsofmeasure'),
    coalesce(quantity.code, quantity.unit), coalesce(quantity.unit, quantity.code));
-- The point of a JSON number never marks thousands. A fourth decimal shows that.
CREATE MACRO decimal_of(raw) AS if(regexp_matches(raw, '{THREE_DECIMALS}'), raw || '0', raw);
CREATE MACRO whole_date(raw) AS if(strlen(raw) >= 10, raw, NULL);
CREATE MACRO instant_of(raw) AS try_cast(raw AS TIMESTAMPTZ);
CREATE MACRO from_mimic(ids, kind) AS coalesce(
    list_bool_or(list_transform(ids, lambda item: item.system LIKE '%mimic%' || kind)), false);
CREATE MACRO withdrawn(status) AS
    coalesce(status, '') IN ('entered-in-error', 'cancelled', 'not-done', 'draft', 'preparation');
"""
