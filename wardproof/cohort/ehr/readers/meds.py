"""The Medical Event Data Standard: one stream of timed codes, in Parquet shards."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from wardproof.cohort.ehr.readers.base import Export, Feed, StayFeed, feed, millilitres, stay_feed
from wardproof.cohort.ehr.readers.cells import date_if_midnight, number_or_text
from wardproof.cohort.ehr.readers.finder import open_parts, refuse_table_history
from wardproof.cohort.ehr.readers.meds_codes import Code, parse_code, standard_codes
from wardproof.cohort.ehr.readers.names import numbered
from wardproof.cohort.ehr.reasons import Reason
from wardproof.cohort.ehr.vocabulary.drug_names import drug_named
from wardproof.files.duckdb import Database, literal
from wardproof.files.sources import files_under
from wardproof.files.tables.large import LargeTable, headings, open_table
from wardproof.schemas.ehr.concepts import VASOPRESSOR
from wardproof.schemas.ehr.mapping import ExportMapping, Holds, Markers
from wardproof.schemas.errors import InputError

ORDERS_STAND_IN = "Vasopressor orders taken as given, because the export has no administrations"
NO_ACTION = "Antimicrobial and vasopressor rows whose code does not say if given, taken as given"
# Beyond the standard's own columns, those that its MIMIC-IV and OMOP pipelines add.
_OPTIONAL = (
    *("numeric_value", "text_value", "hadm_id", "icustay_id", "unit", "route", "race"),
    *("order_id", "poe_id", "ordercategorydescription", "end"),
)
_RESULT_HOURS = 24  # a result is not matched to a sample that was taken longer before


def read(db: Database, source: Path, mapping: ExportMapping) -> Export:
    root = _root(source)
    table = _shards(db, root)
    codes, assumptions = _codes(db, root / "metadata", table)
    feeds = _feeds(db, table, codes, orders_stand_in=ORDERS_STAND_IN in assumptions)
    return Export(_stays(db, table, mapping.markers), feeds, (), assumptions)


def _root(source: Path) -> Path:
    """Return the folder that holds `data`. An ETL leaves it beside its own working files."""
    inner = [x.parent for x in source.glob("*/data") if (x.parent / "metadata").is_dir()]
    return inner[0] if len(inner) == 1 and not (source / "data").is_dir() else source


def _shards(db: Database, root: Path) -> LargeTable:
    data = root / "data" if (root / "data").is_dir() else root
    refuse_table_history(data, "data")
    shards = [
        x for x in files_under(data) if x.suffix.lower() == ".parquet" and not _aside(x, data)
    ]
    if not shards:
        raise InputError("The export has no Parquet file. Give the folder that holds `data`.")
    files = numbered(shards, "data")
    columns = headings(db, files[0])
    before_0_3_3 = "patient_id" in columns and "subject_id" not in columns
    subject = "patient_id" if before_0_3_3 else "subject_id"
    required = {"subject_id": subject, "time": "time", "code": "code"}
    return open_parts(db, data, files, required, _OPTIONAL)


def _aside(path: Path, data: Path) -> bool:
    """Return whether a file is metadata, or in a folder that Spark keeps for itself."""
    return any(x in ("metadata", "_temporary") for x in path.relative_to(data).parts)


def _is_mimic(db: Database, about: Path) -> bool:
    if not about.exists():
        return False
    db.files_read.add(about)
    with about.open("rb") as file:
        return bool(re.search(rb'(?i)"dataset_name"\s*:\s*"mimic.?(iv|4)', file.read(2**20)))


def _codes(db: Database, metadata: Path, table: LargeTable) -> tuple[str, Counter[str]]:
    """Return a table of what each code means, and count the rows of which something is assumed.

    Where infusions are recorded with their starts and ends, other rows of vasopressors in
    MIMIC-IV are the nurses' record of the same.
    """
    described = "SELECT NULL::TEXT AS code, NULL::TEXT AS description, NULL::TEXT AS parent_codes"
    if (path := metadata / "codes.parquet").exists():
        files, more = numbered([path], "metadata/codes.parquet"), ["description", "parent_codes"]
        described = f"FROM {open_table(db, files, {'code': 'code'}, more).view}"
    mimic = _is_mimic(db, metadata / "dataset.json")
    db.reading = table.place
    found = db.run(f"""
        SELECT code, min(uses), min(description),
            string_agg(parent_codes, ' ' ORDER BY parent_codes)
        FROM (SELECT code, count(*) AS uses FROM {table.view} WHERE code IS NOT NULL GROUP BY 1)
        LEFT JOIN ({described}) USING (code) GROUP BY code""")
    parsed = {code: parse_code(code) for code, *_ in found}
    given = [x for x in parsed.values() if x.feed == "treatments"]
    infusions = mimic and any(x.step for x in given)
    rows, assumptions = [], Counter[str]()
    for code, uses, description, parents in found:
        own, dropped = parsed[code], None
        drug = None
        if own.feed in ("treatments", "drug_orders"):
            drug = drug_named(description or "") or drug_named(own.drug or code)
        pressor = drug is not None and drug.concept == VASOPRESSOR
        if own.step in ("end", "collected"):
            dropped = Reason.JOINED
        elif pressor and infusions and not own.step:
            dropped = Reason.COPY
        elif pressor and not given:
            assumptions[ORDERS_STAND_IN] += uses
        elif drug and not (own.step or own.action or own.route):
            assumptions[NO_ACTION] += uses
        standard = standard_codes(code, own, parents, mimic=mimic)
        rows.append((code, description, standard, dropped, *own))
    names = ("code", "description", "standard", "dropped", *Code._fields)
    return db.load(dict.fromkeys(names, "string"), rows), assumptions


def _stays(db: Database, table: LargeTable, markers: Markers) -> StayFeed:
    """A stay ends at its first discharge, unless another admission comes first."""
    prefixes = dict(markers) | {"birth": "MEDS_BIRTH", "death": "MEDS_DEATH", "sex": "GENDER//"}
    kind = " ".join(f"WHEN code ^@ {literal(x)} THEN '{name}'" for name, x in prefixes.items())
    marks = db.keep(f"""
        SELECT *, CASE {kind} WHEN code ^@ 'SEX//' THEN 'sex' END AS kind,
            nullif(nullif(regexp_extract(code, '//(.*)', 1), ''), 'UNK') AS detail
        FROM {table.view} WHERE kind IS NOT NULL""")

    def spells(start: str, end: str) -> str:
        return f"""(
            SELECT *, if(lead(kind) OVER w = '{end}', lead(time) OVER w, NULL) AS ended,
                if(ended IS NOT NULL, lead(detail) OVER w, NULL) AS outcome
            FROM {marks} WHERE kind IN ('{start}', '{end}')
            WINDOW w AS (PARTITION BY subject_id, icustay_id, hadm_id ORDER BY time, kind DESC)
            QUALIFY kind = '{start}')"""

    facts = f"""(SELECT subject_id, min(time) FILTER (kind = 'birth') AS born,
        min(time) FILTER (kind = 'death') AS died, min(detail) FILTER (kind = 'sex') AS sex
        FROM {marks} GROUP BY 1)"""
    return stay_feed(
        db,
        replace(table, view=spells("icu_in", "icu_out")),
        f"""LEFT JOIN {facts} USING (subject_id)
        LEFT JOIN {spells("hospital_in", "hospital_out")} h ON h.subject_id = t.subject_id AND
            coalesce(h.hadm_id = t.hadm_id, h.time <= t.time AND coalesce(h.ended > t.time, true))
        QUALIFY row_number() OVER (PARTITION BY t.n ORDER BY h.time DESC) = 1""",
        "ICU stays",
        patient="t.subject_id",
        encounter="t.hadm_id",
        stay="t.icustay_id",
        icu_in="t.time",
        icu_out="t.ended",
        care_unit="t.detail",
        hospital_in="h.time",
        hospital_out="h.ended",
        outcome="h.outcome",
        race="h.race",
        birth_date="born",
        death=date_if_midnight("died"),
        sex="sex",
    )


def _feeds(db: Database, table: LargeTable, codes: str, *, orders_stand_in: bool) -> list[Feed]:
    links = {"encounter": "hadm_id", "stay": "icustay_id"}
    usual = {x: f"t.{y}" for x, y in links.items() if y in table.present} | {
        "patient": "t.subject_id",
        "time": "t.time",
        "code": "t.code",
        "name": "coalesce(c.description, c.drug)",
        "standard": "c.standard",
        "dropped": "c.dropped",
        "unit": "coalesce(t.unit, c.unit)",
        "value": number_or_text("t.numeric_value", "t.text_value"),
        "text": "t.text_value",
    }

    def rows_of(name: str, holds: Holds, rows: LargeTable, rest: str = "", **given: str) -> Feed:
        chosen = f"coalesce(c.feed, 'measurements') = '{name}'"
        rest = f"LEFT JOIN {codes} c ON c.code = t.code {rest} WHERE {chosen}"
        columns = usual | given
        if holds == "drug_orders":  # MIMIC-IV's name no admission, so their time must tell it
            columns.pop("encounter", None)
        return feed(db, name, rows, holds, rest, **columns)

    rest, times = "", {}
    if db.first(f"FROM {codes} WHERE step = 'result'"):
        rest = (
            f"LEFT JOIN {_samples(db, table, codes)} s ON s.subject_id = t.subject_id "
            "AND s.code = t.code AND s.time = t.time"
        )
        times = {
            "time": "coalesce(s.taken, t.time)",
            "available": "if(c.step = 'result', t.time, NULL)",
        }
    lasting = replace(table, view=_with_ends(db, table, codes))
    drugs = {
        "end": "ended",
        "volume": "infused",
        "carrier": "ordercategorydescription NOT IN ('Continuous IV', 'Bolus')",
        "route": "coalesce(t.route, "
        "if(ordercategorydescription = 'Non Iv Meds', 'enteral', c.route))",
        "action": "c.action",
    }
    orders = rows_of("drug_orders", "drug_orders", lasting, **drugs)
    return [
        rows_of("measurements", "measurements", table, rest, **times),
        replace(orders, orders_stand_in=orders_stand_in),
        rows_of("treatments", "drugs", lasting, **drugs),
        rows_of("procedures", "measurements", lasting, end="ended"),
        rows_of("diagnoses", "diagnoses", table),
    ]


def _samples(db: Database, table: LargeTable, codes: str) -> str:
    """Return a table of when each result's sample was `taken`.

    No id links the two. A result takes its test's latest sample, so it is never dated too early.
    A sample has one result: a second would look like a correction of the first.
    """
    steps = db.keep(f"""
        SELECT DISTINCT subject_id, code, time, step, item, try_cast(time AS TIMESTAMP) AS moment
        FROM {table.view} JOIN {codes} USING (code) WHERE step IN ('collected', 'result')""")
    return db.keep(f"""
        SELECT r.subject_id, r.code, r.time, s.time AS taken
        FROM (FROM {steps} WHERE step = 'result') r
        ASOF JOIN (FROM {steps} WHERE step = 'collected') s
            ON s.subject_id = r.subject_id AND s.item = r.item AND s.moment <= r.moment
        WHERE r.moment - s.moment <= INTERVAL {_RESULT_HOURS} HOURS
        QUALIFY rank() OVER (PARTITION BY s.subject_id, s.item, s.moment ORDER BY r.moment) = 1""")


def _with_ends(db: Database, table: LargeTable, codes: str) -> str:
    """Return the drugs and procedures, each start with when it `ended` and the mL `infused`.

    Where an order's starts and ends pair off in turn, they do so even if they overlap. Otherwise
    a start has an end only if that comes next.
    """
    rows = db.keep(f"""
        SELECT t.*, step, {millilitres("numeric_value", "t.unit")} AS amount,
            dense_rank() OVER (ORDER BY subject_id, order_id, poe_id, feed, item) AS course,
            row_number() OVER (
                PARTITION BY subject_id, order_id, poe_id, feed, item, step ORDER BY time, n
            ) AS turn
        FROM {table.view} t JOIN {codes} USING (code)
        WHERE feed IN ('drug_orders', 'treatments', 'procedures')""")
    return db.keep(f"""
        WITH ends AS (
            SELECT n, time, amount, course, turn FROM {rows} WHERE step = 'end'
        ), in_turn AS (
            SELECT s.n, e.n AS end_n, bool_and(coalesce(s.time <= e.time, false))
                OVER (PARTITION BY course) AS paired_off
            FROM (FROM {rows} WHERE step = 'start') s FULL JOIN ends e USING (course, turn)
        ), following AS (
            SELECT n, lead(n) OVER (PARTITION BY course ORDER BY time, step, n) AS next_n
            FROM {rows} WHERE step IS NOT NULL
        )
        SELECT t.* EXCLUDE (step), coalesce(e.time, t."end") AS ended, e.amount AS infused
        FROM {rows} t LEFT JOIN in_turn USING (n) LEFT JOIN following USING (n)
        LEFT JOIN ends e
            ON e.n = CASE paired_off WHEN true THEN end_n WHEN false THEN next_n END""")
