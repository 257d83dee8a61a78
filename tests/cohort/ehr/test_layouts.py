"""An export's format is told from the names of its files."""

import pytest

from wardproof.cohort.ehr.readers.detect import detect_format


@pytest.mark.parametrize(
    ("names", "format"),
    [
        ("PERSON/part-0.csv VISIT_OCCURRENCE/year=2024/part-0.csv", "omop"),
        ("cdm.person.csv cdm.visit_occurrence.csv", "omop"),
        ("person_000.csv visit_occurrence_000.csv", "omop"),
        ("icu/ICUSTAYS.csv.gz icu/chartevents_01.csv.gz", "mimic4"),
        ("data/0.parquet metadata/codes.parquet", "meds"),
        ("MEDS_cohort/data/0.parquet MEDS_cohort/metadata/codes.parquet pre_MEDS/a.csv", "meds"),
        ("001.full/Patient.ndjson.gz 001.full/log.ndjson", "fhir"),
        ("stays.csv person.csv log.ndjson", "tables"),
        ("p1.psv", None),
    ],
)
def test_the_names_of_the_files_tell_the_format(tmp_path, names, format):
    for name in names.split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert detect_format(tmp_path) == format
