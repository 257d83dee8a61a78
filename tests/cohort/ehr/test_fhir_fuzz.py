"""The FHIR reader on resources that lack any of their elements."""

import random

from tests.cohort.ehr import test_fhir_events as events
from tests.cohort.ehr import test_fhir_stays as stays
from tests.cohort.ehr.fhir_exports import encounter, in_icu, patient, to, write_resources
from wardproof.cohort.ehr.etl.build import open_source
from wardproof.schemas.ehr.mapping import ExportMapping


def thinned(value, rng):
    """Return a resource with some of its elements emptied or set to null."""
    if isinstance(value, list):
        return [None if rng.random() < 0.1 else thinned(element, rng) for element in value]
    if not isinstance(value, dict):
        return value
    return {
        name: rng.choice([None, type(element)()]) if rng.random() < 0.12 else thinned(element, rng)
        for name, element in value.items()
    }


def test_no_missing_element_stops_the_reader_or_loses_a_resource_uncounted(tmp_path):
    rng = random.Random(3)
    originals = [resource for resource, *_ in (*events.FINDINGS.values(), *events.ORDERS.values())]
    originals += (events.NAMED | events.RATES | events.NOT_GIVEN | events.PRESSORS).values()
    originals += [*events.SPECIMENS, *events.MEDICATIONS, *stays.LOCATIONS]
    originals += [
        encounter(who, **elements)
        for who, (encounters, _) in stays.CASES.items()
        for elements in encounters
    ]
    originals += [
        encounter("b", hospitalization={"dischargeDisposition": disposition})
        for disposition, _ in stays.OUTCOMES.values()
    ]
    links = [{"type": "replaces", "other": to("Patient/c")}]
    originals += [patient("b", link=links, extension=[stays.us_core("race", "2106-3")])] * 3
    resources = in_icu("a")
    for copy in range(20):
        for original in originals:
            thin = thinned(original, rng) | {"resourceType": original["resourceType"]}
            resources.append(thin | ({"id": f"{original.get('id')}{copy}"} if copy % 2 else {}))
    write_resources(tmp_path, resources)
    with open_source(tmp_path, "fhir", ExportMapping()) as (db, export):
        assert db.run(f"FROM {export.stays.view} WHERE patient = 'a'")
        rows = {feed.name: {row[0] for row in db.run(f"FROM {feed.view}")} for feed in export.feeds}
    for kind in ("Observation", "Condition", "MedicationRequest", "MedicationAdministration"):
        assert len(rows[kind]) == sum(item["resourceType"] == kind for item in resources)
