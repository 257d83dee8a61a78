"""FHIR R4, as a bulk export."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from wardproof.cohort.icu.readers.base import Export, Feed, StayFeed, feed, stay_feed
from wardproof.cohort.icu.readers.fhir_files import open_resources
from wardproof.cohort.icu.reasons import Reason
from wardproof.schemas.mapping import ExportMapping, Holds
from wardproof.tables.database import Database
from wardproof.tables.large import Table

_MACROS = r"""
CREATE MACRO target(x) AS
    nullif(regexp_extract(x.reference, '([^/:#]+)(/_history/.*)?$', 1), '');
CREATE MACRO code_of(c) AS coalesce(c.coding[1].code, c.text);
CREATE MACRO title(c) AS
    coalesce(c.text, list_any_value(list_transform(c.coding, lambda x: x.display)));
CREATE MACRO said(c) AS coalesce(title(c), code_of(c));
CREATE MACRO standards(c) AS array_to_string(list_transform(c.coding, lambda x: CASE
    WHEN x.system = 'http://loinc.org' THEN 'loinc:'
    WHEN contains(x.system, 'snomed') THEN 'snomed:'
    WHEN contains(lower(x.system), 'icd') THEN 'icd:'
    WHEN contains(x.system, 'mimic') AND regexp_full_match(x.code, '\d{5,6}') THEN 'mimic:'
    END || x.code), ' ');
CREATE MACRO withdrawn(x) AS x IN ('entered-in-error', 'cancelled', 'not-done', 'draft', 'refuted');
"""
_ICU = "(?i)intensive care|critical care|\\bICU\\b|encounter-icu"
Resources = Mapping[str, Table]


def read(db: Database, source: Path, _: ExportMapping) -> Export:
    db.run(_MACROS)
    resources = open_resources(db, source)
    encounters = db.keep(f"""
        SELECT *, regexp_matches(concat_ws(' ', said(serviceType),
            list_transform(type, lambda x: said(x)), list_transform(identifier, lambda x: x.system)
            ), '{_ICU}') AS icu, coalesce(target(partOf), id) AS admission
        FROM {resources["Encounter"].view}
        WHERE (withdrawn(status) OR status = 'planned') IS NOT TRUE
        QUALIFY row_number() OVER (PARTITION BY id ORDER BY n) = 1""")
    visits = replace(resources["Encounter"], view=encounters)
    hospital = stay_feed(
        db,
        visits,
        "",
        "all",
        encounter="id",
        hospital_in="period.start",
        hospital_out="period.end",
        outcome="said(hospitalization.dischargeDisposition)",
    )
    facts = [("encounter", hospital), ("patient", _patients(db, resources["Patient"]))]
    events = _Events(db, resources, encounters)
    feeds = [x for x in (*events.findings(), *events.drugs()) if x.table.locators]
    return Export(_stays(db, visits, resources["Location"]), feeds, facts)


def _stays(db: Database, visits: Table, locations: Table) -> StayFeed:
    """ICU stays are the encounters that say so, or with none, the spells in ICU locations."""
    places = f"""(SELECT id AS place_id, min(concat_ws(' ', name,
        if(list_has_any(list_transform(type, lambda x: code_of(x)), ['ICU', 'PEDICU', 'CCU']),
            '(ICU)', NULL))) AS place FROM {locations.view} GROUP BY 1)"""
    given = {"patient": "target(subject)", "encounter": "admission"}
    given["care_unit"] = "coalesce(place, spell.location.display)"
    joined = f"LEFT JOIN {places} ON place_id = target(spell.location)"
    if db.first(f"FROM {visits.view} WHERE icu"):
        first = "list_sort(list_transform(location, lambda x: (x.period.start, x)))[1][2]"
        rows = replace(visits, view=f"(SELECT *, {first} AS spell FROM {visits.view} WHERE icu)")
        times = {"icu_in": "period.start", "icu_out": "period.end", "stay": "id"}
        return stay_feed(db, rows, joined, "all", **given | times)
    rows = replace(visits, view=f"(SELECT *, unnest(location) AS spell FROM {visits.view})")
    alone = "if(len(location) = 1, period, NULL)"
    return stay_feed(
        db,
        rows,
        f"{joined} WHERE coalesce(spell.status, '') NOT IN ('planned', 'reserved')",
        "choose",
        **given,
        icu_in=f"coalesce(spell.period, {alone}).start",
        icu_out=f"coalesce(spell.period, {alone}).end",
    )


def _patients(db: Database, patients: Table) -> StayFeed:
    def category(kind: str) -> str:
        return (
            f"list_filter(list_filter(extension, lambda x: suffix(x.url, 'us-core-{kind}'))[1]"
            ".extension, lambda x: x.url = 'ombCategory')[1].valueCoding"
        )

    return stay_feed(
        db,
        patients,
        "",
        "all",
        patient="id",
        sex="gender",
        birth_date="(birthDate || '-01-01')[:10]",
        death="deceasedDateTime",
        race=f"if({category('ethnicity')}.code = '2135-2', 'hispanic', {category('race')}.display)",
    )


class _Events:
    def __init__(self, db: Database, resources: Resources, encounters: str) -> None:
        self._db, self._resources, self._encounters = db, resources, encounters

    def _feed(
        self, table: Table, holds: Holds, concept: str, rest: str = "", /, **given: str
    ) -> Feed:
        link = "coalesce(t.context, t.encounter)" if holds == "drugs" else "t.encounter"
        common = {
            "patient": "target(t.subject)",
            "encounter": f"coalesce(e.admission, target({link}))",
            "stay": "if(e.icu, e.id, NULL)",
            "code": f"code_of({concept})",
            "name": f"title({concept})",
            "standard": f"standards({concept})",
            "dropped": f"if(withdrawn(t.status), '{Reason.WITHDRAWN}', NULL)",
        }
        joined = f"LEFT JOIN {self._encounters} e ON e.id = target({link}) {rest}"
        name = table.place.removesuffix(".ndjson")
        return feed(self._db, name, table, holds, joined, **common | given)

    def findings(self) -> Iterator[Feed]:
        specimens = self._resources["Specimen"]
        yield self._observations(specimens)
        collected = "coalesce(t.collection.collectedDateTime, t.collection.collectedPeriod.start)"
        # MIMIC-IV's list of specimen types is that of its microbiology laboratory.
        micro = "coalesce(contains(t.type.coding[1].system, 'mimic-spec-type-desc'), false)"
        taken = {"time": f"coalesce({collected}, t.receivedTime)"}
        others = self._feed(specimens, "measurements", "t.type", f"WHERE NOT {micro}", **taken)
        cultures = self._feed(specimens, "cultures", "t.type", f"WHERE {micro}", **taken)
        yield from (others, replace(cultures, name="Specimen (microbiology)"))
        yield self._feed(
            self._resources["Procedure"],
            "measurements",
            "t.code",
            time="coalesce(t.performedDateTime, t.performedPeriod.start)",
            end="t.performedPeriod.end",
        )
        yield self._feed(
            self._resources["Condition"],
            "diagnoses",
            "t.code",
            dropped=f"if(withdrawn(code_of(t.verificationStatus)), '{Reason.WITHDRAWN}', NULL)",
        )

    def _observations(self, specimens: Table) -> Feed:
        """Each component is a row, and so is the observation's own value."""
        table = self._resources["Observation"]
        own = "struct_pack(code, valueQuantity, valueCodeableConcept, valueString, valueInteger)"
        bare = "valueQuantity IS NULL AND valueString IS NULL AND len(component) > 0"
        parts = f"unnest(if({bare}, component, list_prepend({own}, component))) AS part"
        text = "coalesce(part.valueString, said(part.valueCodeableConcept))"
        quantity = "coalesce(part.valueQuantity.comparator, '') || part.valueQuantity.value"
        # FHIR's vital signs give pulse oximetry the code of an arterial sample's saturation.
        vital = "list_contains(list_transform(t.category, lambda x: code_of(x)), 'vital-signs')"
        return self._feed(
            replace(table, view=f"(SELECT *, {parts} FROM {table.view})"),
            "measurements",
            "part.code",
            f"LEFT JOIN (SELECT id, min(said(type)) AS sample FROM {specimens.view} GROUP BY 1) s "
            "ON s.id = target(t.specimen)",
            standard=f"if({vital}, replace(standards(part.code), ':2708-6', ':59408-5'), "
            "standards(part.code))",
            time="coalesce(effectiveDateTime, effectiveInstant, effectivePeriod.end, "
            "effectivePeriod.start)",
            available="issued",
            value=f"coalesce({quantity}, part.valueInteger, {text})",
            text=text,
            unit="coalesce(part.valueQuantity.code, part.valueQuantity.unit)",
            specimen="coalesce(sample, t.specimen.display)",
            specimen_id="target(t.specimen)",
        )

    def drugs(self) -> Iterator[Feed]:
        requests, medicines = self._resources["MedicationRequest"], self._medicines()
        contained = "list_filter(t.contained, lambda x: x.id = target(t.medicationReference))[1]"
        concept = f"coalesce(t.medicationCodeableConcept, {contained}.code)"
        named = f"coalesce(title({concept}), m.title, t.medicationReference.display)"
        joined = f"LEFT JOIN {medicines} m ON m.id = target(t.medicationReference)"
        code = f"coalesce(code_of({concept}), m.code, {named})"
        route = "said(t.dosageInstruction[1].route)"
        period = (
            "coalesce(t.dosageInstruction[1].timing.repeat.boundsPeriod, "
            "t.dispenseRequest.validityPeriod)"
        )
        yield self._feed(
            requests,
            "drug_orders",
            concept,
            joined,
            code=code,
            name=named,
            route=route,
            time=f"coalesce({period}.start, t.authoredOn)",
            end=f"{period}.end",
            dropped="if(withdrawn(t.status) OR t.doNotPerform = 'true' OR "
            f"t.intent IN ('proposal', 'plan', 'option'), '{Reason.WITHDRAWN}', NULL)",
        )
        ordered = self._db.keep(
            f"SELECT t.id, min({named}) AS title, min({route}) AS route "
            f"FROM {requests.view} t {joined} GROUP BY 1"
        )
        rate, ratio = "t.dosage.rateQuantity", "t.dosage.rateRatio"
        per = (
            f"try_cast({ratio}.numerator.value AS DOUBLE) / try_cast({ratio}.denominator.value AS "
            "DOUBLE)"
        )
        above, below, own, dose = (
            f"coalesce({x}.code, {x}.unit)"
            for x in (f"{ratio}.numerator", f"{ratio}.denominator", rate, "t.dosage.dose")
        )
        yield self._feed(
            self._resources["MedicationAdministration"],
            "drugs",
            concept,
            f"{joined} LEFT JOIN {ordered} o ON o.id = target(t.request)",
            code=f"coalesce({code}, o.title)",
            name=f"coalesce({named}, o.title)",
            route="coalesce(said(t.dosage.route), o.route, "
            "if(contains(said(t.category), '(IV)'), 'intravenous', NULL))",
            time="coalesce(t.effectiveDateTime, t.effectivePeriod.start)",
            end="t.effectivePeriod.end",
            value=f"coalesce({rate}.value, ({per})::VARCHAR)",
            unit=f"coalesce({own}, {above} || '/' || {below}, {dose})",
            dropped="if(withdrawn(t.status) OR t.status = 'on-hold' OR regexp_matches("
            f"said(t.dosage.method), '(?i)^(not |hold)'), '{Reason.WITHDRAWN}', NULL)",
        )

    def _medicines(self) -> str:
        """Return each Medication's code and name. One with no name has its ingredients'."""
        view = self._resources["Medication"].view
        name = (
            "coalesce(title(code), list_filter(identifier, lambda x: suffix(x.system, "
            "'name'))[1].value)"
        )
        return self._db.keep(f"""
            WITH own AS (SELECT id, code_of(code) AS coded, {name} AS title, ingredient
                FROM {view}),
            mixed AS (
                SELECT m.id, string_agg(coalesce(title(m.part.itemCodeableConcept), own.title),
                    ' + ' ORDER BY own.title) AS parts
                FROM (SELECT id, unnest(ingredient) AS part FROM own) m
                LEFT JOIN own ON own.id = target(m.part.itemReference) GROUP BY 1)
            SELECT id, min(coded) AS code, min(coalesce(own.title, parts)) AS title
            FROM own LEFT JOIN mixed USING (id) GROUP BY 1""")
