"""The elements of each kind of resource that are read, and SQL macros for FHIR's data types."""

import json

from wardproof.files.duckdb import literal
from wardproof.files.tables.cells import THREE_DECIMALS

Shape = str | list["Shape"] | dict[str, "Shape"]


def _of(texts: str = "", /, **others: Shape) -> dict[str, Shape]:
    """Return the shape of an object. `texts` names its plain elements, with spaces between."""
    return {**dict.fromkeys(texts.split(), "VARCHAR"), **others}


def sql_type(shape: Shape) -> str:
    if isinstance(shape, dict):
        return "STRUCT(" + ", ".join(f'"{x}" {sql_type(y)}' for x, y in shape.items()) + ")"
    return shape if isinstance(shape, str) else f"{sql_type(shape[0])}[]"


_CODING = _of("system code display")
_CONCEPT = _of("text", coding=[_CODING])
_IDENTIFIER = _of("system value")
_REFERENCE = _of("reference type display", identifier=_IDENTIFIER)
_PERIOD = _of("start end")
_QUANTITY = _of("value comparator unit code system")
_RATIO = _of(numerator=_QUANTITY, denominator=_QUANTITY)
_RANGE = _of(low=_QUANTITY, high=_QUANTITY)

_EVENT = _of("status", subject=_REFERENCE, encounter=_REFERENCE)
_EFFECTIVE = _of("effectiveDateTime", effectivePeriod=_PERIOD)
_FINDING = _of(
    "valueString valueInteger valueBoolean",
    code=_CONCEPT,
    valueQuantity=_QUANTITY,
    valueCodeableConcept=_CONCEPT,
    valueRatio=_RATIO,
    dataAbsentReason=_CONCEPT,
)
FINDING_ELEMENTS = tuple(_FINDING)
_DRUG = _of(medicationCodeableConcept=_CONCEPT, medicationReference=_REFERENCE, contained=["JSON"])
_RATE = _of(rateQuantity=_QUANTITY, rateRatio=_RATIO)
_REPEAT = _of(
    "count frequency period periodUnit",
    boundsPeriod=_PERIOD,
    boundsDuration=_QUANTITY,
    boundsRange=_RANGE,
)
_DOSAGE = _of(
    "sequence asNeededBoolean",
    asNeededCodeableConcept=_CONCEPT,
    route=_CONCEPT,
    timing=_of(event=["VARCHAR"], repeat=_REPEAT),
    doseAndRate=[_RATE | _of(doseQuantity=_QUANTITY, doseRange=_RANGE, rateRange=_RANGE)],
)
# What other resources refer to may be named by an identifier in place of its id.
_NAMED = _of(identifier=[_IDENTIFIER])

# No other element is ever parsed into a value.
ELEMENTS: dict[str, dict[str, Shape]] = {
    "Patient": _NAMED
    | _of(
        "active gender birthDate deceasedDateTime",
        extension=[_of("url", extension=[_of("url valueString", valueCoding=_CODING)])],
        link=[_of("type", other=_REFERENCE)],
    ),
    "Location": _NAMED | _of("name", type=[_CONCEPT], physicalType=_CONCEPT, partOf=_REFERENCE),
    "Encounter": _NAMED
    | _of(
        "status",
        subject=_REFERENCE,
        type=[_CONCEPT],
        serviceType=_CONCEPT,
        partOf=_REFERENCE,
        period=_PERIOD,
        location=[_of("status", location=_REFERENCE, period=_PERIOD)],
        hospitalization=_of(dischargeDisposition=_CONCEPT),
        contained=["JSON"],
    )
    | {"class": _CODING},
    "Observation": _EVENT
    | _EFFECTIVE
    | _FINDING
    | _of(
        "effectiveInstant issued",
        category=[_CONCEPT],
        specimen=_REFERENCE,
        component=[_FINDING],
        contained=["JSON"],
    ),
    "Specimen": _NAMED
    | _EVENT
    | _of(
        "receivedTime",
        type=_CONCEPT,
        collection=_of("collectedDateTime", collectedPeriod=_PERIOD, bodySite=_CONCEPT),
    ),
    "Medication": _NAMED
    | _of(code=_CONCEPT, ingredient=[_of(itemReference=_REFERENCE, itemCodeableConcept=_CONCEPT)]),
    "MedicationRequest": _NAMED
    | _EVENT
    | _DRUG
    | _of(
        "intent authoredOn doNotPerform reportedBoolean",
        reportedReference=_REFERENCE,
        category=[_CONCEPT],
        dispenseRequest=_of(validityPeriod=_PERIOD),
        dosageInstruction=[_DOSAGE],
    ),
    "MedicationAdministration": _EVENT
    | _DRUG
    | _EFFECTIVE
    | _of(
        context=_REFERENCE,
        request=_REFERENCE,
        category=_CONCEPT,
        dosage=_RATE | _of(route=_CONCEPT, method=_CONCEPT, dose=_QUANTITY),
    ),
    "Procedure": _EVENT | _of("performedDateTime", code=_CONCEPT, performedPeriod=_PERIOD),
    "DiagnosticReport": _EVENT | _EFFECTIVE | _of(code=_CONCEPT, specimen=[_REFERENCE]),
    "Condition": _EVENT
    | _of(
        "onsetDateTime recordedDate abatementDateTime",
        onsetPeriod=_PERIOD,
        code=_CONCEPT,
        category=[_CONCEPT],
        clinicalStatus=_CONCEPT,
        verificationStatus=_CONCEPT,
    ),
    "OperationOutcome": _of(issue=[_of("severity")]),
    "Bundle": _of(
        "timestamp",
        entry=[
            _of(
                request=_of("method url"),
                response=_of("lastModified"),
                resource=_of("resourceType"),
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
CREATE MACRO target(x, kind) AS CASE
    WHEN x.reference IS NOT NULL THEN id_in(x.reference, kind)
    WHEN suffix(coalesce(x.type, kind), kind)
    THEN '?' || coalesce(x.identifier.system || '|', '') || x.identifier.value END;

CREATE MACRO code_of(c) AS coalesce(c.coding[1].code, c.text);
CREATE MACRO title(c) AS
    coalesce(c.text, list_any_value(list_transform(c.coding, lambda x: x.display)));
CREATE MACRO said(c) AS coalesce(title(c), code_of(c));
CREATE MACRO titles(c) AS list_prepend(c.text, list_transform(c.coding, lambda x: x.display));
CREATE MACRO codes_of(c) AS list_transform(c.coding, lambda x: x.code);
CREATE MACRO is_one_of(c, words) AS coalesce(list_has_any(
    list_transform(list_concat(codes_of(c), titles(c)), lambda x: lower(x)), words), false);
CREATE MACRO any_is_one_of(concepts, words) AS
    coalesce(list_bool_or(list_transform(concepts, lambda c: is_one_of(c, words))), false);

-- The prefix that our vocabulary has for a coding's system, whether that is a URL or an OID.
CREATE MACRO system_of(x) AS CASE
    WHEN contains(lower(x.system), '//loinc.org') OR suffix(x.system, '2.16.840.1.113883.6.1')
    THEN 'loinc'
    WHEN contains(lower(x.system), 'snomed') OR suffix(x.system, '2.16.840.1.113883.6.96')
    THEN 'snomed'
    WHEN regexp_matches(x.system, '(?i)icd|2\.16\.840\.1\.113883\.6\.(2|3|4|42|90|103)$')
    THEN 'icd'
    WHEN contains(x.system, 'mimic') AND regexp_full_match(x.code, '\d{{5,6}}') THEN 'mimic'
    END;
CREATE MACRO standards(c) AS list_filter(
    list_transform(c.coding, lambda x: system_of(x) || ':' || x.code), lambda y: y IS NOT NULL);

CREATE MACRO unit_of(q) AS
    if(contains(q.system, 'unitsofmeasure'), coalesce(q.code, q.unit), coalesce(q.unit, q.code));
-- The point of a JSON number never marks thousands. A fourth decimal shows that.
CREATE MACRO decimal_of(x) AS if(regexp_matches(x, '{THREE_DECIMALS}'), x || '0', x);
CREATE MACRO whole_date(x) AS if(strlen(x) >= 10, x, NULL);
CREATE MACRO instant_of(x) AS try_cast(x AS TIMESTAMPTZ);
CREATE MACRO from_mimic(ids, kind) AS
    coalesce(list_bool_or(list_transform(ids, lambda x: x.system LIKE '%mimic%' || kind)), false);
CREATE MACRO withdrawn(status) AS
    coalesce(status, '') IN ('entered-in-error', 'cancelled', 'not-done', 'draft', 'preparation');
"""
