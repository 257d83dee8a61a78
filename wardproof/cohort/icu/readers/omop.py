"""The OMOP Common Data Model, 5.3 or 5.4, with a file or a folder of files for each table."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from wardproof.cohort.icu.readers.base import Export, Feed, StayFeed, feed, stay_feed
from wardproof.cohort.icu.readers.finder import Tables
from wardproof.cohort.icu.vocabulary.codes import OMOP_ICUS, OMOP_ROUTES, OMOP_UNITS
from wardproof.schemas.mapping import ExportMapping, Holds
from wardproof.tables.database import Database, literal, literals
from wardproof.tables.large import Table, open_table

_SEXES = {8507: "male", 8532: "female"}
_RACES = {8527: "white", 8516: "black", 8515: "asian", 8657: "alaska", 8557: "pacific"}
_OUTCOMES = {4216643: "died", 8546: "hospice", 8717: "acute hospital"}
_OPERATORS = {4171756: "<", 4171754: "<", 4172704: ">", 4171755: ">"}
_ORDER_TYPES = literals(map(str, (32838, 32833, 38000177)))


def read(db: Database, source: Path, _: ExportMapping) -> Export:
    tables = Tables(db, source, "omop")
    concepts = _concepts(db, tables)
    stays, facts = _stays(db, tables, concepts)
    return Export(
        replace(stays, units="choose"), list(_Events(db, tables, concepts).feeds()), facts
    )


def _word(column: str, words: Mapping[int, str]) -> str:
    cases = " ".join(f"WHEN '{x}' THEN {literal(y)}" for x, y in words.items())
    return f"CASE id_of({column}) {cases} END"


def _when(prefix: str) -> str:
    return f"coalesce(cell({prefix}_datetime), {prefix}_date)"


def _dated(*prefixes: str) -> str:
    return " ".join(f"{x}_date {x}_datetime" for x in prefixes)


def _stays(
    db: Database, tables: Tables, concepts: str
) -> tuple[StayFeed, list[tuple[str, StayFeed]]]:
    """ICU spells are rows of `visit_detail`, or with no such table whole visits."""
    went = "discharge_to_concept_id discharged_to_concept_id discharge_to_source_value"
    visits = tables.need(
        "visit_occurrence",
        "visit_occurrence_id person_id visit_concept_id",
        f"{_dated('visit_start', 'visit_end')} care_site_id {went} discharged_to_source_value",
    )
    details = tables.get(
        "visit_detail",
        "visit_detail_id visit_occurrence_id person_id visit_detail_concept_id",
        f"{_dated('visit_detail_start', 'visit_detail_end')} care_site_id",
    )
    details = details if details and db.first(f"FROM {details.view}") else None
    kind = "visit_detail" if details else "visit"
    sites = tables.or_empty("care_site", "care_site_id", "care_site_name")
    named = "if(regexp_matches(title, '(?i)intensive|critical care'), title, NULL)"
    unit = f"coalesce({_word(f'{kind}_concept_id', OMOP_ICUS)}, {named})"
    stays = stay_feed(
        db,
        details or visits,
        f"LEFT JOIN {sites} s ON id_of(s.care_site_id) = id_of(t.care_site_id) "
        f"LEFT JOIN {concepts} ON concept_id = id_of({kind}_concept_id)",
        "ICU stays",
        patient="person_id",
        encounter="visit_occurrence_id",
        icu_in=_when(f"{kind}_start"),
        icu_out=_when(f"{kind}_end"),
        care_unit=f"nullif(concat_ws(' ', care_site_name, '(' || {unit} || ')'), '')",
    )
    outcome = _word("coalesce(discharged_to_concept_id, discharge_to_concept_id)", _OUTCOMES)
    hospital = stay_feed(
        db,
        visits,
        "",
        "visit_occurrence",
        encounter="visit_occurrence_id",
        hospital_in=_when("visit_start"),
        hospital_out=_when("visit_end"),
        outcome=f"coalesce({outcome}, discharged_to_source_value, discharge_to_source_value)",
    )
    return stays, [("encounter", hospital), *(("patient", x) for x in _people(db, tables))]


def _people(db: Database, tables: Tables) -> Iterator[StayFeed]:
    more = "month_of_birth day_of_birth race_concept_id ethnicity_concept_id"
    people = tables.need("person", "person_id gender_concept_id year_of_birth", more)
    month, day = (f"coalesce(nullif(id_of({x}_of_birth), '0'), '1')" for x in ("month", "day"))
    hispanic = _word("ethnicity_concept_id", {38003563: "hispanic"})
    yield stay_feed(
        db,
        people,
        "",
        "person",
        patient="person_id",
        sex=_word("gender_concept_id", _SEXES),
        birth_date=f"id_of(year_of_birth) || '-' || {month} || '-' || {day}",
        race=f"coalesce({hispanic}, {_word('race_concept_id', _RACES)})",
    )
    if deaths := tables.get("death", "person_id", _dated("death")):
        death = f"replace({_when('death')}, ' 00:00:00', '')"
        yield stay_feed(db, deaths, "", "death", patient="person_id", death=death)


def _concepts(db: Database, tables: Tables) -> str:
    columns = ("concept_id", "concept_name", "vocabulary_id", "concept_code")
    if files := tables.files("(2b_)?concept"):  # the vocabulary's own files quote nothing
        view = open_table(db, files, {x: x for x in columns}, tabs_quoted=False).view
    else:
        view = db.load(dict.fromkeys(columns, "string"), [])
    return db.keep(f"""
        SELECT concept_id, min(concept_name) AS title,
            min(concept_code) FILTER (vocabulary_id = 'UCUM') AS ucum,
            min(CASE WHEN vocabulary_id IN ('LOINC', 'SNOMED') THEN vocabulary_id
                WHEN vocabulary_id ^@ 'ICD' THEN 'icd' END || ':' || concept_code) AS coded
        FROM {view} GROUP BY 1""")


class _Events:
    def __init__(self, db: Database, tables: Tables, concepts: str) -> None:
        self._db, self._tables, self._concepts = db, tables, concepts
        about = tables.or_empty("cdm_source", "cdm_source_name")
        self._mimic = bool(db.first(f"FROM {about} WHERE cdm_source_name ILIKE 'mimic_iv%'"))

    def feeds(self) -> Iterator[Feed]:
        values = "value_as_number value_as_concept_id unit_concept_id unit_source_value"
        for name in ("measurement", "observation"):
            more = (
                f"{values} value_source_value value_as_string operator_concept_id measurement_time"
            )
            if table := self._table(name, name, f"{_dated(name)} {more}"):
                yield self._measurements(name, table)
        dose = "route_concept_id route_source_value quantity dose_unit_source_value"
        times = _dated("drug_exposure_start", "drug_exposure_end")
        if drugs := self._table("drug_exposure", "drug", f"{times} {dose} drug_type_concept_id"):
            yield from self._drugs(drugs)
        if table := self._table("specimen", "specimen", _dated("specimen")):
            yield self._feed("specimen", table, "specimen", time=_when("specimen"))
        times = _dated("procedure", "procedure_end")
        if table := self._table("procedure_occurrence", "procedure", times):
            lasted = {"time": _when("procedure"), "end": _when("procedure_end")}
            yield self._feed("procedure_occurrence", table, "procedure", **lasted)
        if table := self._table("condition_occurrence", "condition", ""):
            yield self._feed("condition_occurrence", table, "condition", "diagnoses")

    def _table(self, name: str, stem: str, more: str) -> Table | None:
        optional = f"visit_occurrence_id {stem}_source_value {stem}_source_concept_id {more}"
        return self._tables.get(name, f"person_id {stem}_concept_id", optional)

    def _joined(self, alias: str, column: str) -> str:
        return (
            f"LEFT JOIN {self._concepts} {alias} ON {alias}.concept_id = nullif(id_of({column}), "
            "'0')"
        )

    def _feed(
        self,
        name: str,
        table: Table,
        stem: str,
        holds: Holds = "measurements",
        rest: str = "",
        /,
        **given: str,
    ) -> Feed:
        source, concept = f"tidy({stem}_source_value)", f"id_of({stem}_concept_id)"
        item = f"if(regexp_full_match({source}, '\\d{{5,6}}'), 'mimic:' || {source}, NULL)"
        standard = f"concat_ws(' ', 'omop:' || nullif({concept}, '0'), c.coded, s.coded)"
        if self._mimic and holds != "diagnoses":
            standard = f"coalesce({item}, {standard})"
        if "visit_occurrence_id" in table.present:
            given["encounter"] = "visit_occurrence_id"
        concepts = [
            self._joined("c", f"{stem}_concept_id"),
            self._joined("s", f"{stem}_source_concept_id"),
        ]
        return feed(
            self._db,
            name,
            table,
            holds,
            " ".join([*concepts, rest]),
            patient="person_id",
            code=f"coalesce({source}, {concept})",
            name="coalesce(c.title, s.title)",
            standard=standard,
            **given,
        )

    def _measurements(self, name: str, table: Table) -> Feed:
        text = "coalesce(cell(value_as_string), tidy(value_source_value), v.title)"
        untimed = f"coalesce(contains(cell({name}_datetime), '00:00:00'), true)"
        sign = f"coalesce({_word('operator_concept_id', _OPERATORS)}, '')"
        return self._feed(
            name,
            table,
            name,
            "measurements",
            f"{self._joined('u', 'unit_concept_id')} {self._joined('v', 'value_as_concept_id')}",
            time=f"if(cell(measurement_time) IS NOT NULL AND {untimed}, "
            f"{name}_date[:10] || ' ' || regexp_replace(measurement_time, '^\\d+-\\S+ ', ''), "
            f"{_when(name)})",
            value=f"coalesce({sign} || cell(value_as_number), {text})",
            text=text,
            unit=f"coalesce({_word('unit_concept_id', OMOP_UNITS)}, u.ucum, "
            "tidy(unit_source_value), "
            "'concept ' || nullif(id_of(unit_concept_id), '0'))",
        )

    def _drugs(self, table: Table) -> Iterator[Feed]:
        ordered = f"coalesce(id_of(drug_type_concept_id) IN {_ORDER_TYPES}, false)"
        kinds: dict[Holds, str] = {"drug_orders": ordered, "drugs": f"NOT {ordered}"}
        for holds, rows in kinds.items():
            yield self._feed(
                f"drug_exposure ({'ordered' if rows == ordered else 'given'})",
                table,
                "drug",
                holds,
                f"{self._joined('r', 'route_concept_id')} WHERE {rows}",
                time=_when("drug_exposure_start"),
                end="if(cell(drug_exposure_end_datetime) IS NULL AND drug_exposure_end_date = "
                f"drug_exposure_start_date, NULL, {_when('drug_exposure_end')})",
                route=f"coalesce({_word('route_concept_id', OMOP_ROUTES)}, "
                "tidy(route_source_value), r.title)",
                value="if(cell(dose_unit_source_value) IS NULL, NULL, quantity)",
                unit="dose_unit_source_value",
            )
