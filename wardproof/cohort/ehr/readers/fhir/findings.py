"""Observations, specimens, reports, procedures and conditions."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from wardproof.cohort.ehr.readers.base import Feed
from wardproof.cohort.ehr.readers.fhir.codes import GCS_POINTS
from wardproof.cohort.ehr.readers.fhir.elements import FINDING_ELEMENTS, contained
from wardproof.cohort.ehr.readers.fhir.events import PERSON, EventReader
from wardproof.cohort.ehr.readers.fhir.meanings import decided, key_of
from wardproof.cohort.ehr.reasons import Reason
from wardproof.cohort.ehr.vocabulary.codes import ANY_BLOOD, STANDARD_CODES
from wardproof.files.duckdb import literal, literals
from wardproof.schemas.ehr import concepts as c
from wardproof.schemas.ehr.mapping import PRESSURES

_PULSE_OXIMETRY = "loinc:59408-5"
_SATURATIONS = ("loinc:2708-6", "loinc:20564-1")


def read_findings(events: EventReader) -> Iterator[Feed]:
    resources = events.resources
    samples = _Samples(events)
    if "Observation" in resources:
        yield _observations(events, samples)
    if "Specimen" in resources:
        yield from _specimens(events)
    if "Procedure" in resources:
        # Of a procedure, an ICD code is from the list of procedures, whatever its system is called.
        standards = "list_transform(standards(t.code), lambda x: replace(x, 'icd:', 'icd10pcs:'))"
        yield events.feed(
            "Procedure",
            resources["Procedure"].view,
            "measurements",
            **events.coded("t.code", standards),
            time="coalesce(t.performedDateTime, t.performedPeriod.start)",
            end="t.performedPeriod.end",
        )
    if "DiagnosticReport" in resources:
        yield events.feed(
            "DiagnosticReport",
            resources["DiagnosticReport"].view,
            "measurements",
            f"LEFT JOIN {samples.table} s ON s.key = target(t.specimen[1], 'Specimen')",
            **events.coded("t.code"),
            time="coalesce(t.effectiveDateTime, t.effectivePeriod.start, s.collected)",
            specimen="coalesce(s.word, t.specimen[1].display)",
        )
    if "Condition" in resources:
        yield _conditions(events)


def _collected(specimen: str) -> str:
    collection = f"{specimen}.collection"
    return f"coalesce({collection}.collectedDateTime, {collection}.collectedPeriod.start)"


def _sample(specimen: str) -> str:
    return f"struct_pack(type := {specimen}.type, site := {specimen}.collection.bodySite)"


class _Samples:
    """`table` gives each Specimen's `key` its `word`, and `words` gives any `_sample` its own."""

    def __init__(self, events: EventReader) -> None:
        self._meanings, resources = events.meanings, events.resources
        db = resources.db
        own = db.keep(
            f"SELECT id, identifier, {_sample('t')} AS sample, {_collected('t')} AS collected "
            f"FROM {resources.latest('Specimen')} t"
        )
        samples = f"SELECT sample FROM {own}"
        if resources.any_contains("Observation"):
            samples += f"""
                UNION ALL SELECT {_sample("inside")} FROM (
                    SELECT {contained("Specimen", "t.specimen")} AS inside
                    FROM {resources["Observation"].view} t)"""
        self.words = decided(db, samples, self._word, word="string")
        self.table = resources.keyed(
            f"(SELECT id, identifier, collected, word FROM {own} "
            f"LEFT JOIN {self.words} ON key = {key_of('sample')})"
        )

    def _word(self, sample: dict[str, Any]) -> tuple[str | None]:
        """Where the type says only that it is blood, the site may say from which vessel."""
        meanings = self._meanings
        text = meanings.text("specimen", sample["type"])
        vessel = meanings.of_concept("specimen", sample["site"])
        plain = not text or meanings.of_text("specimen", text) == "blood"
        return (vessel if plain and vessel in ("arterial", "venous") else text,)


def _observations(events: EventReader, samples: _Samples) -> Feed:
    """Each component is a row, and so is the observation itself, unless it only holds others."""
    panels = literals(x for x, target in STANDARD_CODES.items() if target.concept == PRESSURES)
    values = ", ".join(f"{x}::VARCHAR" for x in FINDING_ELEMENTS if x.startswith("value"))
    holder = (
        f"CASE WHEN len(component) > 0 THEN coalesce({values}) IS NULL AND (vital OR "
        f"len(list_filter(standards(code), lambda x: x IN {panels})) > 0) END"
    )
    own = f"struct_pack({', '.join(FINDING_ELEMENTS)})"
    rows = f"""(
        SELECT *, unnest(if({holder}, component, list_prepend({own}, component))) AS part FROM (
            SELECT *, any_is_one_of(category, ['vital-signs', 'vital signs']) AS vital,
                CASE WHEN prefix(specimen.reference, '#')
                    THEN {contained("Specimen", "specimen", "contained")} END AS inside
            FROM {events.resources["Observation"].view}))"""
    text = "coalesce(part.valueString, said(part.valueCodeableConcept), part.valueBoolean)"
    points = ", ".join(f"{literal(x)}: '{y}'" for x, y in GCS_POINTS.items())
    numbers = (
        "coalesce(part.valueQuantity.comparator, '') || decimal_of(part.valueQuantity.value)",
        "part.valueInteger",
        "part.valueRatio.numerator.value || '/' || part.valueRatio.denominator.value",
        "list_any_value(list_transform(codes_of(part.valueCodeableConcept), "
        f"lambda x: MAP {{{points}}}[x]))",
    )
    inside = f"CASE WHEN t.inside IS NOT NULL THEN {key_of(_sample('t.inside'))} END"
    return events.feed(
        "Observation",
        rows,
        "measurements",
        f"LEFT JOIN {samples.table} s ON s.key = target(t.specimen, 'Specimen') "
        f"LEFT JOIN {samples.words} w ON w.key = {inside}",
        **events.coded("part.code", _best_first("standards(part.code)")),
        time="coalesce(effectiveDateTime, effectiveInstant, effectivePeriod.end, "
        f"effectivePeriod.start, s.collected, {_collected('t.inside')})",
        available="issued",
        status="if(t.status IN ('amended', 'corrected'), 'corrected', NULL)",
        value=f"coalesce({', '.join(numbers)}, {text})",
        text=text,
        unit="coalesce(unit_of(part.valueQuantity), unit_of(part.valueRatio.numerator))",
        specimen="coalesce(s.word, w.word, t.specimen.display)",
        specimen_id="coalesce(s.id, target(t.specimen, 'Specimen'))",
        dropped=f"if(is_one_of(part.dataAbsentReason, ['not-performed']), '{Reason.WITHDRAWN}', "
        "NULL)",
    )


def _best_first(standards: str) -> str:
    """Return an observation's standard codes, with those that say the least last.

    FHIR's vital signs give pulse oximetry the code of a blood sample's saturation.
    """
    vague = literals(sorted(ANY_BLOOD))
    return f"""list_transform([{standards}], lambda codes: CASE
        WHEN list_contains(codes, '{_PULSE_OXIMETRY}')
            OR (t.vital AND list_has_any(codes, {list(_SATURATIONS)})) THEN ['{_PULSE_OXIMETRY}']
        WHEN len(codes) > 1 THEN list_concat(list_filter(codes, lambda x: x NOT IN {vague}),
            list_filter(codes, lambda x: x IN {vague}))
        ELSE codes END)[1]"""


def _specimens(events: EventReader) -> Iterator[Feed]:
    """MIMIC-IV's list of specimen types is that of its microbiology laboratory."""
    rows = events.resources["Specimen"].view
    micro = "coalesce(contains(t.type.coding[1].system, 'mimic-spec-type-desc'), false)"
    given = events.coded("t.type") | {"time": f"coalesce({_collected('t')}, t.receivedTime)"}
    yield events.feed("Specimen", rows, "measurements", f"WHERE NOT {micro}", **given)
    cultures = events.feed("Specimen", rows, "cultures", f"WHERE {micro}", **given)
    yield replace(cultures, name="Specimen (microbiology)")


def _conditions(events: EventReader) -> Feed:
    """Kidney failure on the problem list holds for each ICU admission from its onset to its end.

    Any other condition belongs to its own encounter.
    """
    given = events.coded("t.code")
    standard = [x for x, target in STANDARD_CODES.items() if target.concept == c.ESRD]
    listed = [x.strip().lower() for x, target in events.mapping.codes.items() if target == c.ESRD]
    names = (
        "list_concat(list_transform(standards(t.code), lambda x: replace(x, '.', '')), "
        "['icd:' || replace(code_of(t.code), '.', '')], codes_of(t.code), titles(t.code))"
    )
    known = ", ".join(literal(x.lower()) for x in (*standard, *listed))
    rows = f"""(
        SELECT *, (t.encounter IS NULL OR any_is_one_of(t.category, ['problem-list-item']))
            AND list_has_any(list_transform({names}, lambda x: lower(x)), [{known}])
            AND (t.abatementDateTime IS NOT NULL
                OR NOT is_one_of(t.clinicalStatus, ['inactive', 'resolved'])) AS lasting,
            coalesce(t.onsetDateTime, t.onsetPeriod.start, t.recordedDate, '')[:10] AS onset
        FROM {events.resources["Condition"].view} t)"""
    unproven = "is_one_of(t.verificationStatus, ['refuted', 'entered-in-error', 'differential'])"
    return events.feed(
        "Condition",
        rows,
        "diagnoses",
        f"""LEFT JOIN {events.encounters.icu_admissions} a
            ON a.person = if(t.lasting, {PERSON}, NULL) AND t.onset <= a.last_day
            AND coalesce(t.abatementDateTime, '9999') >= a.first_day""",
        **given,
        encounter="coalesce(a.admission, e.admission, target(t.encounter, 'Encounter'))",
        dropped=f"if({unproven}, '{Reason.WITHDRAWN}', NULL)",
    )
