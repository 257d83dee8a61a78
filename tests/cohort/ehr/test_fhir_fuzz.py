"""The FHIR reader on resources that lack any of their elements."""

import random

from tests.cohort.ehr import test_fhir_events as events
from tests.cohort.ehr import test_fhir_stays as stays
from tests.cohort.ehr.fhir_exports import encounter, in_icu, patient, to, write_resources
from wardproof.cohort.ehr.etl.build import opened
from wardproof.schemas.ehr.mapping import ExportMapping


def thinned(value, rng):
    """Return a resource with some of its elements emptied or set to null."""
    if isinstance(value, list):
        return [None if rng.random() < 0.1 else thinned(x, rng) for x in value]
    if not isinstance(value, dict):
        return value
    return {
        name: rng.choice([None, type(x)()]) if rng.random() < 0.12 else thinned(x, rng)
        for name, x in value.items()
    }


def test_no_missing_element_stops_the_reader_or_loses_a_resource_uncounted(tmp_path):
    rng = random.Random(3)
    whole = [x for x, *_ in (*events.FINDINGS.values(), *events.ORDERS.values())]
    whole += (events.NAMED | events.RATES | events.NOT_GIVEN | events.PRESSORS).values()
    whole += [*events.SPECIMENS, *events.MEDICATIONS, *stays.LOCATIONS]
    whole += [encounter(who, **x) for who, (own, _) in stays.CASES.items() for x in own]
    whole += [
        encounter("b", hospitalization={"dischargeDisposition": x})
        for x, _ in stays.OUTCOMES.values()
    ]
    links = [{"type": "replaces", "other": to("Patient/c")}]
    whole += [patient("b", link=links, extension=[stays.us_core("race", "2106-3")])] * 3
    resources = in_icu("a")
    for copy in range(20):
        for own in whole:
            thin = thinned(own, rng) | {"resourceType": own["resourceType"]}
            resources.append(thin | ({"id": f"{own.get('id')}{copy}"} if copy % 2 else {}))
    write_resources(tmp_path, resources)
    with opened(tmp_path, "fhir", ExportMapping()) as (db, export):
        assert db.run(f"FROM {export.stays.view} WHERE patient = 'a'")
        rows = {x.name: {row[0] for row in db.run(f"FROM {x.view}")} for x in export.feeds}
    for kind in ("Observation", "Condition", "MedicationRequest", "MedicationAdministration"):
        assert len(rows[kind]) == sum(x["resourceType"] == kind for x in resources)
