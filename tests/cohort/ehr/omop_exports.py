"""A small OMOP export of one invented patient, whose tables a test adds to or replaces."""

from tests.exports import at, built, write_csv

PERSON = {"person_id": 1, "gender_concept_id": 8532, "year_of_birth": 1950}
VISIT = {"visit_occurrence_id": 5, "person_id": 1, "visit_concept_id": 9201}
VISIT |= {"visit_start_datetime": at(-2), "visit_end_datetime": at(200)}
DETAIL = {"visit_detail_id": 7, "visit_occurrence_id": 5, "person_id": 1}
DETAIL |= {"visit_detail_concept_id": 32037}
DETAIL |= {"visit_detail_start_datetime": at(0), "visit_detail_end_datetime": at(48)}


def measurement(concept, hour, value="", unit="", **more):
    row = {"person_id": 1, "measurement_concept_id": concept, "measurement_datetime": at(hour)}
    return row | {"value_as_number": value, "unit_concept_id": unit} | more


def write_omop(folder, **tables):
    usual = {"person": [PERSON], "visit_occurrence": [VISIT], "visit_detail": [DETAIL]}
    for name, rows in (usual | tables).items():
        write_csv(folder / f"{name}.csv", (), rows)
    return folder


def omop(folder, **tables):
    return built(write_omop(folder, **tables), "omop")
