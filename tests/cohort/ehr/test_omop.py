"""The OMOP reader, on the published MIMIC-IV demo and on small invented exports."""

import numpy as np
import pandas as pd
import pytest

from tests.cohort.ehr import rewritten
from tests.cohort.ehr.omop_exports import DETAIL, PERSON, VISIT, measurement, omop, write_omop
from tests.exports import at, built, charted, dropped, events_of, hourly_frame
from tests.support import real_data
from wardproof.cohort.ehr.readers import omop as omop_reader
from wardproof.cohort.ehr.readers.detect import detect_format
from wardproof.cohort.ehr.reasons import Reason
from wardproof.schemas.ehr.events import HOUR, Flag, flagged
from wardproof.schemas.ehr.variables import VITALS


def published():
    folder = real_data("mimic4-demo-omop", "doi:10.13026/p1f5-7x35")
    assert detect_format(folder) == "omop"
    return folder


def counts(cohort, concept, field="detail"):
    words = np.array(cohort.events.words)[cohort.events.of(concept)[field]]
    return pd.Series(words).value_counts().to_dict()


def test_omop_measurements_give_the_same_hourly_values(mimic, mimic_demo, tmp_path):
    rewritten.to_omop(mimic_demo, published(), tmp_path / "omop")
    cohort = built(tmp_path / "omop", "omop")
    ours = hourly_frame(cohort)
    theirs = hourly_frame(mimic)
    # It was made from an earlier release, with other unit moves. Most stays are the same.
    hours = [frame.groupby("intime").size() for frame in (ours, theirs)]
    same = hours[0].index[hours[0].eq(hours[1].reindex(hours[0].index))]
    assert len(same) > 125
    vitals = [name for name in rewritten.NAMES if name in VITALS]
    pd.testing.assert_frame_equal(ours.loc[same, vitals], theirs.loc[same, vitals])
    # With no result time, each lab is in the hour that it was drawn.
    assert cohort.intake.labs_with_no_result_time == cohort.intake.lab_values > 1500
    labs = rewritten.observations(mimic_demo).query("name == 'Creatinine'")
    assert set(cohort.events.of("Creatinine")["value"]) <= set(labs.valuenum.astype(float))
    assert len(cohort.events.of("PaCO2")) == pytest.approx(len(mimic.events.of("PaCO2")), rel=0.05)
    people = pd.read_csv(tmp_path / "omop/person.csv.gz", dtype=str)
    assert {link["patient"] for link in cohort.links} == set(people.person_id)
    assert counts(cohort, "Antimicrobial").keys() == {"vancomycin", "cefepime", "ceftriaxone"}


CEFTRIAXONE = 1777806
NOREPINEPHRINE = 1321341
GIVEN = 32818
ORDERED = 32838


def drug(concept, hour, until=None, kind=GIVEN, **more):
    start = at(hour)
    end = at(hour if until is None else until)
    row = {"person_id": 1, "visit_occurrence_id": 5, "drug_concept_id": concept}
    row |= {"drug_exposure_start_date": start[:10], "drug_exposure_start_datetime": start}
    row |= {"drug_exposure_end_date": end[:10], "drug_exposure_end_datetime": end}
    return row | {"drug_type_concept_id": kind, "route_concept_id": 4171047} | more


def concept(number, name, vocabulary="RxNorm", code="1"):
    row = {"concept_id": number, "concept_name": name}
    return row | {"vocabulary_id": vocabulary, "concept_code": code}


def hours(rows, field="occurred"):
    return (rows[field] / HOUR).round(2).tolist()


def test_a_drugs_type_says_whether_it_was_given_ordered_or_neither(tmp_path):
    given = [32818, 38000180, 581373]
    ordered = [32833, 32838, 38000177]
    untyped = [32817, 0, ""]
    # A list, an old list, self-reports, dispensing, claims, a bill and a discharge summary.
    neither = [32830, 38000178, 32865, 44787730, 32825, 38000175, 32869, 32810, 32821, 32824]
    kinds = [*given, *ordered, *untyped, *neither]
    cohort = omop(
        tmp_path,
        drug_exposure=[drug(CEFTRIAXONE, hour, 40, kind) for hour, kind in enumerate(kinds)],
    )
    rows = events_of(cohort, "1", "Antimicrobial")
    assert hours(rows) == list(range(9))
    assert hours(rows[flagged(rows, Flag.ORDER)]) == [3, 4, 5]
    assert dropped(cohort, "drug_exposure (given)") == {Reason.NOT_IN_HOSPITAL: len(neither)}
    assert cohort.intake.oddities[omop_reader.UNTYPED] == 3


def test_rows_that_name_no_visit_belong_to_the_admission_of_their_time(tmp_path):
    labs = [measurement(3024929, 1, 40, 8848, visit_occurrence_id="")]
    drugs = [drug(CEFTRIAXONE, 1), drug(CEFTRIAXONE, 2, visit_occurrence_id="")]
    rows = omop(tmp_path, measurement=labs, drug_exposure=drugs).events.rows
    assert flagged(rows, Flag.OTHER_ADMISSION).tolist() == [False] * 3


def test_a_clinics_prescription_is_no_treatment_in_hospital(tmp_path):
    clinic = VISIT | {"visit_occurrence_id": 4, "visit_concept_id": 9202}
    rows = [drug(CEFTRIAXONE, -48, 600, ORDERED, visit_occurrence_id=4)]
    cohort = omop(tmp_path, visit_occurrence=[clinic, VISIT], drug_exposure=rows)
    assert dropped(cohort, "drug_exposure (ordered)") == {Reason.NOT_IN_HOSPITAL: 1}


@pytest.mark.parametrize("end", ["", at(2), f"{at(2)[:10]} 00:00:00", f"{at(2)[:10]}T00:00:00.000"])
def test_a_rate_whose_end_only_repeats_its_start_runs_until_the_next(tmp_path, end):
    rate = {"quantity": 0.2, "dose_unit_source_value": "mcg/kg/min"}
    rows = [drug(NOREPINEPHRINE, 2, **rate, drug_exposure_end_datetime=end)]
    cohort = omop(tmp_path, drug_exposure=[*rows, drug(NOREPINEPHRINE, 5, 7, **rate)])
    assert hours(events_of(cohort, "1", "Vasopressor"), "ended") == [5, 7]


@pytest.mark.parametrize(("other", "counted"), [(CEFTRIAXONE, []), (0, [2])])
def test_ordered_vasopressors_count_only_if_no_doses_are_recorded(tmp_path, other, counted):
    rows = [drug(NOREPINEPHRINE, 2, 20, ORDERED), drug(other, 3, drug_source_value="a vaccine")]
    cohort = omop(tmp_path, drug_exposure=rows)
    assert hours(events_of(cohort, "1", "Vasopressor")) == counted
    assert cohort.intake.oddities.get(omop_reader.ORDERS_STAND_IN, 0) == len(counted)


def test_a_drug_is_known_by_any_of_its_names(tmp_path):
    names = [
        concept(11, "cefepime 2 G"),
        concept(12, "water"),
        concept(13, "Zosyn in water", "NDC"),
    ]
    rows = [drug(11, 1), drug(12, 2, drug_source_concept_id=13)]
    rows += [drug(12, 3, drug_source_value="MEROPENEM 1 G"), drug(14, 4, drug_source_value="0042")]
    cohort = omop(tmp_path, concept=names, drug_exposure=rows)
    assert set(counts(cohort, "Antimicrobial")) == {
        "cefepime",
        "piperacillin-tazobactam",
        "meropenem",
    }
    assert cohort.intake.oddities[omop_reader.UNNAMED] == 1


def test_a_routes_concept_decides_and_else_its_source_value(tmp_path):
    routes = [(4170113, "line 2"), (4167540, "tube"), (4263689, "TP"), (0, "IM")]
    rows = [
        drug(CEFTRIAXONE, hour, route_concept_id=concept, route_source_value=source_value)
        for hour, (concept, source_value) in enumerate(routes)
    ]
    events = omop(tmp_path, drug_exposure=rows).events
    meanings = [events.words[word] for word in events.of("Antimicrobial")["route"]]
    assert meanings == ["intravenous", "enteral", "eye, ear or skin", "intramuscular"]


@pytest.mark.parametrize(
    ("cells", "side"),
    [
        ({"value_as_number": 20, "operator_concept_id": 4171756}, Flag.BELOW),
        ({"value_as_number": 20, "operator_concept_id": 4172704}, Flag.ABOVE),
        ({"value_as_number": 20, "value_source_value": "<20"}, Flag.BELOW),
        ({"value_source_value": "20", "operator_concept_id": 4171756}, Flag.BELOW),
        ({"value_source_value": "< 20", "operator_concept_id": 4171756}, Flag.BELOW),
        ({"value_as_number": 20, "operator_concept_id": 4172703}, 0),
    ],
)
def test_a_censored_result_keeps_its_side(tmp_path, cells, side):
    cohort = omop(tmp_path, measurement=[measurement(3024929, 1, unit=8848) | cells])
    ((value, flags),) = events_of(cohort, "1", "Platelets")[["value", "flags"]].tolist()
    assert (value, flags & (Flag.BELOW | Flag.ABOVE)) == (20, side)


def test_a_unit_is_its_concept_or_else_its_source_value(tmp_path):
    rows = [measurement(3025315, 1, 170, 8739), measurement(46236952, 1, 70, 720870)]
    rows += [measurement(3024929, 1, 90_000, 8647), measurement(3027801, 1, 10, 44777602)]
    rows += [measurement(3016723, 1, 88.4, 0, unit_source_value="umol/L")]
    names = [concept(8739, "pound (US)", "UCUM", "[lb_us]")]
    cohort = omop(tmp_path, measurement=rows, concept=names)
    expected = {"Weight": 77.11, "eGFR": 70, "Platelets": 90, "PaO2": 75.01, "Creatinine": 1}
    assert {
        concept: round(cohort.events.of(concept)["value"][0], 2) for concept in expected
    } == expected


def test_an_answer_may_be_a_concept(tmp_path):
    rows = [measurement(3009094, 1, value_as_concept_id=21)]
    cohort = omop(tmp_path, measurement=rows, concept=[concept(21, "Confused", "LOINC")])
    assert events_of(cohort, "1", "GCS_verbal")["value"].tolist() == [4]


@pytest.mark.parametrize(
    ("cells", "outcome"),
    [
        ({"discharged_to_concept_id": 0}, "other"),
        ({"discharge_to_concept_id": 8863}, "other"),
        ({"discharged_to_concept_id": 0, "discharged_to_source_value": "Expired"}, "died"),
        ({"discharged_to_concept_id": 0, "visit_type_concept_id": 32220}, "unknown"),
        ({"discharge_to_concept_id": 38004279}, "transfer"),
        ({"discharged_to_concept_id": 8546}, "hospice"),
        ({"discharged_to_concept_id": ""}, "unknown"),
    ],
)
def test_where_a_patient_went(tmp_path, cells, outcome):
    events = omop(tmp_path, visit_occurrence=[VISIT | cells]).events
    assert events.words[events.admissions["outcome"][0]] == outcome


@pytest.mark.parametrize(
    ("left", "died"),
    [
        ("2024-05-08 00:00:00", "2024-05-08 14:00:00"),
        ("2024-05-08 14:00:00", "2024-05-08T00:00:00"),
        ("2024-05-08 14:00:00", "2024-05-08 00:00:00.000"),
    ],
)
def test_a_discharge_or_death_at_midnight_is_only_a_date(tmp_path, left, died):
    visit = VISIT | {"visit_end_datetime": left, "discharged_to_concept_id": 0}
    deaths = [{"person_id": 1, "death_datetime": died}]
    events = omop(tmp_path, visit_occurrence=[visit], death=deaths).events
    assert events.words[events.admissions["outcome"][0]] == "died"
    assert hours(events.admissions, "ended") == [53]


@pytest.mark.parametrize(("moved", "length"), [(50, 50), (70, 62.98)])
def test_a_spell_with_only_an_end_date_ends_at_that_days_next_move(tmp_path, moved, length):
    icu = DETAIL | {"visit_detail_end_datetime": "", "visit_detail_end_date": at(48)[:10]}
    ward = DETAIL | {"visit_detail_id": 8, "visit_detail_concept_id": 8870}
    ward |= {"visit_detail_start_date": at(moved)[:10], "visit_detail_start_datetime": at(moved)}
    cohort = omop(tmp_path, visit_detail=[icu, ward | {"visit_detail_end_datetime": at(90)}])
    assert hours(cohort.events.admissions, "length") == [length]
    assert cohort.intake.oddities[omop_reader.UNTIMED_END] == 1


def test_an_icu_is_told_by_its_site_concept_or_source_value_and_never_by_a_fragment(tmp_path):
    sites = [{"care_site_id": 1, "care_site_name": "4 West", "place_of_service_concept_id": 581379}]
    sites += [{"care_site_id": 2, "care_site_name": "5 East"}]
    units = [
        {"care_site_id": 1},
        {"visit_detail_source_value": "MICU"},
        {"care_site_id": 2, "visit_detail_concept_id": 4305366},
        {"visit_detail_concept_id": 31},
        {"visit_detail_concept_id": 763903},
        {"visit_detail_concept_id": 4149943},
    ]
    details = [
        DETAIL | {"person_id": person, "visit_detail_concept_id": 9201} | unit
        for person, unit in enumerate(units)
    ]
    whole = VISIT | {"person_id": 6, "visit_occurrence_id": 6, "visit_concept_id": 32037}
    cohort = omop(
        tmp_path,
        person=[PERSON | {"person_id": person_id} for person_id in range(7)],
        visit_occurrence=[VISIT, whole],
        visit_detail=details,
        care_site=sites,
        concept=[concept(31, "Intensive outpatient programme", "Visit")],
    )
    patients = [link["patient"] for link in cohort.links]
    unit_by_patient = dict(zip(patients, cohort.stays.attributes["unit"], strict=True))
    assert unit_by_patient == {
        "0": "other ICU",
        "1": "MICU",
        "2": "SICU",
        "4": "trauma",
        "5": "cardiac",
        "6": "other ICU",
    }


def test_ventilation_is_a_procedure_or_a_device_that_the_mapping_names(tmp_path):
    billed = {"person_id": 1, "procedure_concept_id": 41, "procedure_datetime": at(3)}
    tube = {"person_id": 1, "device_concept_id": 0, "device_source_value": "ETT"}
    tube |= {"device_exposure_start_datetime": at(9), "device_exposure_end_datetime": at(20)}
    names = [concept(41, "Respiratory Ventilation", "ICD10PCS", "5A1945Z")]
    write_omop(tmp_path, procedure_occurrence=[billed], device_exposure=[tube], concept=names)
    rows = built(tmp_path, "omop", codes={"ETT": "Ventilation"}).events.of("Ventilation")
    assert (hours(rows), hours(rows, "ended")) == ([3, 9], [3, 20])


def test_a_time_of_day_may_be_in_a_column_of_its_own(tmp_path):
    times = {"measurement_datetime": "2024-05-07T00:00:00", "measurement_time": "14:00"}
    cohort = omop(tmp_path, measurement=[measurement(3047181, 0, 4, 8753) | times])
    assert charted(cohort, "1", "Lactate") == {29: 4}
