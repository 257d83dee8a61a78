"""FHIR, OMOP and MEDS as their specifications allow, in shapes that the MIMIC demo never has."""

import json

import pandas as pd
import pytest

from wardproof.schemas.events import HOUR

from ..exports import at, built, charted, events_of


def when(hours):
    return at(hours).replace(" ", "T") + "-04:00"


def coded(system, *codes, **more):
    return {"coding": [{"system": f"http://{system}", "code": x} for x in codes], **more}


def amount(value, unit):
    return {"value": value, "code": unit, "system": "http://unitsofmeasure.org"}


def observation(hours, *codes, **more):
    return {"code": coded("loinc.org", *codes), "effectiveDateTime": when(hours)} | more


def spell(place, start, end):
    period = {"start": when(start), "end": when(end)}
    return {"location": {"reference": f"Location/{place}"}, "period": period}


@pytest.fixture(scope="module")
def fhir(tmp_path_factory):
    critical = {"text": "Critical Care Medicine"}
    whole = {"period": {"start": when(-10), "end": when(200)}}
    arterial = {"contained": [{"id": "s", "type": coded("snomed.info/sct", "122552005")}]}
    infusion = {"medicationCodeableConcept": {"text": "Norepinephrine 4 mg/250 mL"}}
    zosyn = {"medicationCodeableConcept": {"text": "Zosyn in dextrose(iso-os)"}}
    resources = {
        "Patient": [{"id": "a", "birthDate": "1950", "deceasedDateTime": "2024-09"}],
        "Location": [
            {"id": "icu", "name": "MICU"},
            {"id": "ward", "name": "Ward"},
            {"id": "bed", "name": "Bed 4", "partOf": {"reference": "Location/icu"}},
        ],
        "Encounter": [
            whole
            | {
                "id": "in",
                "serviceType": critical,
                "location": [spell("ward", -10, 0), spell("bed", 0, 20)],
            },
            whole | {"id": "clinic", "class": {"code": "AMB"}, "type": [critical]},
        ],
        "Observation": [
            observation(1, "2708-6", "59408-5", valueQuantity=amount(95, "%")),
            observation(2, "2160-0", valueQuantity=amount(88.4, "umol/L"), issued=when(3.5)),
            observation(2, "2160-0", valueQuantity=amount(9, "mg/dL"), status="entered-in-error"),
            observation(2, "33914-3", valueQuantity=amount(60, "mL/min/{1.73_m2}")),
            observation(2, "9267-6", valueCodeableConcept={"text": "No eye opening"}),
            observation(
                5,
                "11557-6",
                valueQuantity=amount(30, "mm[Hg]"),
                specimen={"reference": "#s"},
                **arterial,
            ),
        ],
        "DiagnosticReport": [observation(6, "600-7")],
        "MedicationRequest": [
            zosyn | {"authoredOn": when(7), "dispenseRequest": {"validityPeriod": whole["period"]}},
            zosyn | {"authoredOn": "2015-03"},
        ],
        "MedicationAdministration": [
            infusion
            | {"effectiveDateTime": when(2)}
            | {"dosage": {"dose": amount(0.3, "ug/(kg.min)"), "rateQuantity": amount(20, "mL/h")}},
            infusion | {"effectiveDateTime": when(4), "status": "stopped"},
            zosyn
            | {
                "effectiveDateTime": when(8),
                "dosage": {"route": coded("snomed.info/sct", "47625008")},
            },
        ],
    }
    folder = tmp_path_factory.mktemp("fhir")
    for kind, own in resources.items():
        common = {"resourceType": kind, "subject": {"reference": "urn:uuid:a"}}
        (folder / f"{kind}.ndjson").write_text("".join(json.dumps(common | x) + "\n" for x in own))
    return built(folder, "fhir")


def test_a_fhir_stay_is_its_spell_in_an_icu_bed(fhir):
    assert fhir.stays.timeline.lengths.tolist() == [20]
    assert [charted(fhir, "a", x)[1] for x in ("Unit1", "HospAdmTime", "Age")] == [1, -10, 74]


def test_fhir_observations(fhir):
    found = {x: charted(fhir, "a", x) for x in ("O2Sat", "SaO2", "Creatinine", "PaCO2")}
    assert found == {"O2Sat": {1: 95}, "SaO2": {}, "Creatinine": {4: 1}, "PaCO2": {5: 30}}
    assert [events_of(fhir, "a", x)["value"].tolist() for x in ("eGFR", "GCS_eye")] == [[60], [1]]
    assert events_of(fhir, "a", "Culture")["occurred"].tolist() == [6 * HOUR]


def test_fhir_drugs(fhir):
    rates, drugs = (events_of(fhir, "a", x) for x in ("Vasopressor", "Antimicrobial"))
    assert (rates["value"].tolist(), rates["ended"][0]) == ([0.3, 0], 4 * HOUR)
    assert (drugs["ended"] / HOUR).tolist() == [7, 8]
    assert [fhir.events.words[x] for x in drugs["route"]] == ["unknown", "intravenous"]


def test_omop_with_no_visit_details_or_vocabulary(tmp_path):
    tables = {
        "person": "person_id,gender_concept_id,year_of_birth\n1,8532,1950",
        "visit_occurrence": "visit_occurrence_id,person_id,visit_concept_id,visit_start_datetime,"
        f"visit_end_datetime\n5,1,32037,{at(0)},{at(48)}",
        "visit_detail": "visit_detail_id,visit_occurrence_id,person_id,visit_detail_concept_id",
        "measurement": "person_id,measurement_concept_id,measurement_date,measurement_datetime,"
        "measurement_time,value_as_number,unit_concept_id,measurement_source_value\n"
        "1,3047181,2024-05-07,2024-05-07 00:00:00,14:00:00,4,8753,\n"
        f"1,3015736,2024-05-06,{at(1)},,7,,pH\n1,3007194,2024-05-06,{at(1)},,9,,",
        "drug_exposure": "person_id,drug_concept_id,drug_source_value,quantity,"
        f"drug_exposure_start_datetime,drug_exposure_end_datetime\n1,0,Dopamine,250,{at(1)},{at(5)}",
    }
    for name, text in tables.items():
        (tmp_path / f"{name.upper()}.csv").write_text(text + "\n")
    omop = built(tmp_path, "omop")
    assert [charted(omop, "1", x) for x in ("Lactate", "pH", "Confused")] == [{29: 4}, {}, {1: 1}]
    assert pd.isna(events_of(omop, "1", "Vasopressor")["value"]).tolist() == [True]


def test_meds_with_its_own_markers_and_no_order_ids(tmp_path):
    start, end = "INFUSION_START//norepinephrine", "INFUSION_END//norepinephrine"
    rows = [(0, "UNIT_IN//MICU", None, None), (90, "UNIT_OUT", None, None)]
    rows += [(1, "LOINC/8867-4", 70, None), (2, "LAB//CHEM//CREAT", 176.8, "umol/L")]
    rows += [(t, start, x, "mcg/kg/min") for t, x in ((2, 0.1), (3, 0.3), (80, 0.1))]
    rows += [(t, end, None, None) for t in (4, 82)]
    table = pd.DataFrame(rows, columns=["time", "code", "numeric_value", "unit"])
    table.assign(subject_id=1, time=pd.to_datetime(table.time.map(at))).to_parquet(
        tmp_path / "0.parquet"
    )
    markers = {"icu_in": "UNIT_IN", "icu_out": "UNIT_OUT"}
    meds = built(tmp_path, "meds", markers=markers, codes={"LAB//CHEM//CREAT": "Creatinine"})
    assert [charted(meds, "1", x) for x in ("HR", "Creatinine")] == [{1: 70}, {2: 2}]
    assert (events_of(meds, "1", "Vasopressor")["ended"] / HOUR).tolist() == [3, 4, 82]
