"""Read the drugs that were ordered, and the drugs that were given."""

from collections.abc import Iterator
from dataclasses import replace

from wardproof.cohort.ehr.readers.base import Feed, millilitres
from wardproof.cohort.ehr.readers.fhir.dosages import Dosage, dosage_spans
from wardproof.cohort.ehr.readers.fhir.events import EventReader
from wardproof.cohort.ehr.readers.fhir.meanings import key_of, lookup_table
from wardproof.cohort.ehr.readers.fhir.medicines import NAME_COLUMNS, Medicines, mention_sql
from wardproof.cohort.ehr.reasons import Reason
from wardproof.files.duckdb import Database

# Not `outpatient`, which FHIR defines to include the emergency department.
_FOR_HOME = "['discharge', 'community', 'patientspecified']"
# MIMIC-IV says in `method` that a completed dose was not given.
_NOT_GIVEN = "['not given', 'not given per sliding scale', 'not flushed', 'hold dose']"
_NAMELESS = "Drugs ordered or given that have no name in the export, and so could not be recognised"
_NAME_FIELDS = {"code": "t.code", "name": "t.name", "standard": "t.standard"}
_STANDARD_COLUMN = "array_to_string(standards(t.medicationCodeableConcept), ' ') AS standard"
_MACROS = r"""
CREATE MACRO rate_in(quantity) AS if(quantity.value IS NULL, NULL,
    struct_pack(value := decimal_of(quantity.value), unit := unit_of(quantity)));
CREATE MACRO ratio_in(ratio) AS if(ratio.numerator.value IS NULL, NULL, struct_pack(
    value := decimal_of((try_cast(ratio.numerator.value AS DOUBLE)
        / nullif(try_cast(coalesce(ratio.denominator.value, '1') AS DOUBLE), 0))::VARCHAR),
    unit := unit_of(ratio.numerator) || '/' || unit_of(ratio.denominator)));
-- A range to titrate within shows that the drug ran, but not how fast.
CREATE MACRO range_in(limits) AS if(limits IS NULL, NULL, struct_pack(
    value := NULL::VARCHAR, unit := coalesce(unit_of(limits.low), unit_of(limits.high))));
CREATE MACRO by_time(rate) AS
    regexp_matches(rate.unit, '(?i)[/.( ](min|minute|h|hr|hour)s?(-1)?\)?($|[/.])');
-- Of several rates, one of the drug says more than one of the fluid that carries it.
CREATE MACRO best_rate(rates) AS coalesce(
    list_filter(rates, lambda item: by_time(item) AND item.value IS NOT NULL
        AND regexp_matches(item.unit, '(?i)^[^/.]*g'))[1],
    list_filter(rates, lambda item: by_time(item))[1]);
"""


def read_drugs(events: EventReader) -> Iterator[Feed]:
    """Yield the feeds of orders and of administrations, if the export has them."""
    resources = events.resources
    db = resources.db
    db.run(_MACROS)
    medicines = Medicines(resources, events.mapping)
    orders = db.materialise(
        f"SELECT * EXCLUDE (contained), {mention_sql()} AS drug "
        f"FROM {resources['MedicationRequest'].view} t"
    )
    administrations = _administrations(events, medicines, orders)
    if "MedicationRequest" in resources:
        has_doses = db.first(f"FROM {administrations.view} WHERE dropped IS NULL")
        has_dose_table = any(table.holds == "drugs" for table in events.mapping.tables.values())
        yield _orders(events, medicines, orders, stand_in=not (has_doses or has_dose_table))
    if "MedicationAdministration" in resources:
        yield administrations


def _with_names_and_routes(events: EventReader, medicines: Medicines, rows: str) -> str:
    """Return a table of these rows with their `drugs` named, and their `route` as `route_text`."""
    db = events.resources.db
    table = db.materialise(rows)
    names = lookup_table(db, f"SELECT drugs FROM {table}", medicines.name, **NAME_COLUMNS)
    routes = lookup_table(
        db,
        f"SELECT route FROM {table}",
        lambda route: (events.meanings.best_text("route", route),),
        route_text="string",
    )
    return db.view(f"""
        SELECT t.*, d.* EXCLUDE (key), route_text FROM {table} t
        LEFT JOIN {names} d ON d.key = {key_of("t.drugs")}
        LEFT JOIN {routes} r ON r.key = {key_of("t.route")}""")


def _count_assumption(
    events: EventReader, sentence: str, feed: Feed, rows: str, condition: str
) -> None:
    """Count the resources that meet a condition, among those that the feed does not drop."""
    events.resources.count_assumption(
        sentence,
        f"(SELECT DISTINCT n FROM {rows} WHERE {condition} "
        f"AND n IN (SELECT n FROM {feed.view} WHERE dropped IS NULL))",
    )


def _orders(events: EventReader, medicines: Medicines, orders: str, *, stand_in: bool) -> Feed:
    """Return the feed of MedicationRequests.

    Each dosage of an order is a row, and so is each time that a dosage lists.
    """
    db = events.resources.db
    dosages = db.materialise(f"""
        SELECT *, dosage.timing.repeat AS repeat,
            dosage.asNeededBoolean = 'true' OR dosage.asNeededCodeableConcept IS NOT NULL AS prn
        FROM (SELECT * EXCLUDE (listed), unnest(listed) AS dosage,
                generate_subscripts(listed, 1) AS step
            FROM (SELECT *, if(len(dosageInstruction) > 0, dosageInstruction, [NULL]) AS listed
                FROM {orders}))""")
    # The validity period is when a drug may be dispensed. MIMIC-IV puts the order's span there.
    valid = "if(from_mimic(t.identifier, '%'), t.dispenseRequest.validityPeriod, NULL)"
    period = f"coalesce(repeat.boundsPeriod, {valid})"
    rates = """flatten(list_transform(dosage.doseAndRate, lambda item: [rate_in(item.doseQuantity),
        rate_in(item.rateQuantity), ratio_in(item.rateRatio), range_in(item.doseRange),
        range_in(item.rateRange)]))"""
    rows = _with_names_and_routes(
        events,
        medicines,
        f"""SELECT n, drop_reason, status, subject, encounter, [drug] AS drugs,
            {_STANDARD_COLUMN}, prn,
            any_is_one_of(category, ['inpatient']) AS inpatient,
            coalesce(dosage.route, {_only_route("dosageInstruction")}) AS route,
            best_rate({rates}) AS rate,
            s.finish IS NOT NULL AND {period}.end IS NULL AS end_computed,
            unnest(if({period} IS NULL AND s.finish IS NULL AND len(dosage.timing.event) > 0,
                dosage.timing.event, [NULL])) AS moment,
            coalesce({period}.start, s.start, authoredOn) AS start,
            coalesce({period}.end, s.finish) AS finish,
            CASE WHEN doNotPerform = 'true' THEN '{Reason.WITHDRAWN}'
                WHEN reportedBoolean = 'true' OR reportedReference IS NOT NULL
                    OR any_is_one_of(category, {_FOR_HOME}) THEN '{Reason.NOT_IN_HOSPITAL}'
                WHEN intent IN ('proposal', 'plan', 'option') THEN '{Reason.WITHDRAWN}'
            END AS unwanted
        FROM {dosages} t LEFT JOIN {_computed_spans(db, dosages)} s USING (n, step)""",
    )
    feed = events.feed(
        "MedicationRequest",
        rows,
        "drug_orders",
        **_NAME_FIELDS,
        route="t.route_text",
        time="coalesce(moment, start)",
        # An order for doses as needed does not show that any followed the first.
        end="if(prn AND rate IS NULL, NULL, coalesce(moment, finish))",
        value="rate.value",
        unit="rate.unit",
        dropped="coalesce(unwanted, "
        f"if(e.clinic AND NOT inpatient, '{Reason.NOT_IN_HOSPITAL}', NULL))",
    )
    _count_assumption(events, _NAMELESS, feed, rows, "NOT named")
    stopped = "Orders that were stopped at a time not given, taken to have run as long as planned"
    _count_assumption(events, stopped, feed, rows, "end_computed AND status = 'stopped'")
    if stand_in:
        ordered = "Vasopressor orders taken as given, because the export has no administrations"
        infused = "rate IS NOT NULL OR (prn IS NOT TRUE AND instant_of(finish) > instant_of(start))"
        _count_assumption(events, ordered, feed, rows, f"vasopressor AND ({infused})")
    return replace(feed, orders_stand_in=stand_in)


def _only_route(dosages: str) -> str:
    """Return the SQL for the route of an order's dosages, unless they differ in it."""
    routes = f"list_distinct(list_transform({dosages}, lambda item: item.route))"
    return f"if(len({routes}) = 1, {routes}[1], NULL)"


def _computed_spans(db: Database, dosages: str) -> str:
    """Return a table of the `start` and `finish` of each dosage that must be worked out."""
    bounds = "coalesce(repeat.boundsDuration, repeat.boundsRange.low, repeat.boundsRange.high)"
    interval = (
        "try_cast(repeat.period AS DOUBLE) / coalesce(nullif(try_cast(repeat.frequency AS DOUBLE), "
        "0), 1)"
    )
    orders = db.run(f"""
        SELECT n, any_value(authoredOn), list(row(step, try_cast(dosage.sequence AS INT),
            coalesce(repeat.boundsPeriod.start, list_min(dosage.timing.event)),
            repeat.boundsPeriod.end, length, if({bounds} IS NULL, {interval}, 0),
            if({bounds} IS NULL, repeat.periodUnit, unit_of({bounds}))))
        FROM (SELECT *, coalesce(try_cast({bounds}.value AS DOUBLE),
            try_cast(repeat.count AS DOUBLE) * {interval}) AS length FROM {dosages})
        GROUP BY n HAVING count(length) > 0 OR count(DISTINCT dosage.sequence) > 1""")
    rows = (
        (row_number, *span)
        for row_number, ordered_at, order_dosages in orders
        for span in dosage_spans([Dosage(*fields) for fields in order_dosages], ordered_at)
    )
    return db.load({"n": "int64", "step": "int64", "start": "string", "finish": "string"}, rows)


def _administrations(events: EventReader, medicines: Medicines, orders: str) -> Feed:
    """Return the feed of MedicationAdministrations. Their orders fill in a name or route."""
    resources = events.resources
    orders_by_key = resources.by_reference_key(
        f"(SELECT id, identifier, drug, {_only_route('dosageInstruction')} AS route FROM {orders} "
        f"WHERE drop_reason IS NULL OR drop_reason = '{Reason.DELETED}')"
    )
    rows = _with_names_and_routes(
        events,
        medicines,
        f"""SELECT n, drop_reason, status, subject, coalesce(context, encounter) AS encounter,
            category, [{mention_sql()}, o.drug] AS drugs, {_STANDARD_COLUMN},
            coalesce(dosage.route, o.route) AS route,
            dosage, effectiveDateTime, effectivePeriod, rate_in(dosage.dose) AS dose,
            coalesce(rate_in(dosage.rateQuantity), ratio_in(dosage.rateRatio)) AS flow,
            coalesce(best_rate([dose, flow]), flow) AS rate,
            contains(medicationCodeableConcept.coding[1].system, 'mimic') AS in_mimic
        FROM {resources["MedicationAdministration"].view} t
        LEFT JOIN {orders_by_key} o ON o.key = target(t.request, 'MedicationRequest')""",
    )
    dose_ml = millilitres("dose.value", "dose.unit")
    feed = events.feed(
        "MedicationAdministration",
        rows,
        "drugs",
        **_NAME_FIELDS,
        route="coalesce(t.route_text, "
        "if(contains(title_or_code(category), '(IV)'), 'intravenous', NULL))",
        time="coalesce(effectiveDateTime, effectivePeriod.start)",
        end="effectivePeriod.end",
        value="rate.value",
        unit="if(rate IS NULL, dose.unit, rate.unit)",
        volume=f"if(effectivePeriod.end IS NULL AND rate IS NOT NULL, NULL, {dose_ml})",
        # MIMIC-IV files the ICU's fluids under this category. Its pharmacy's rows repeat some.
        carrier="in_mimic AND contains(code_of(category), 'Fluid') IS NOT TRUE",
        action="if(status IN ('stopped', 'on-hold') AND effectivePeriod IS NULL, 'stopped', NULL)",
        dropped=f"""CASE WHEN is_one_of(dosage.method, {_NOT_GIVEN}) THEN '{Reason.WITHDRAWN}'
            WHEN is_one_of(category, {_FOR_HOME}) THEN '{Reason.NOT_IN_HOSPITAL}' END""",
    )
    _count_assumption(events, _NAMELESS, feed, rows, "NOT named")
    return feed
