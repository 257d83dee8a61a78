"""OMOP and MEDS as their specifications allow, in shapes that the MIMIC demo never has."""

import pandas as pd

from tests.exports import at, built, charted, events_of
from wardproof.schemas.ehr.events import HOUR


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
    assert [charted(omop, "1", name) for name in ("Lactate", "pH", "Confused")] == [
        {29: 4},
        {},
        {1: 1},
    ]
    assert pd.isna(events_of(omop, "1", "Vasopressor")["value"]).tolist() == [True]


def test_meds_with_its_own_markers_and_no_order_ids(tmp_path):
    start = "INFUSION_START//norepinephrine"
    end = "INFUSION_END//norepinephrine"
    rows = [(0, "UNIT_IN//MICU", None, None), (90, "UNIT_OUT", None, None)]
    rows += [(1, "LOINC/8867-4", 70, None), (2, "LAB//CHEM//CREAT", 176.8, "umol/L")]
    rows += [(hour, start, rate, "mcg/kg/min") for hour, rate in ((2, 0.1), (3, 0.3), (80, 0.1))]
    rows += [(hour, end, None, None) for hour in (4, 82)]
    table = pd.DataFrame(rows, columns=["time", "code", "numeric_value", "unit"])
    table.assign(subject_id=1, time=pd.to_datetime(table.time.map(at))).to_parquet(
        tmp_path / "0.parquet"
    )
    markers = {"icu_in": "UNIT_IN", "icu_out": "UNIT_OUT"}
    meds = built(tmp_path, "meds", markers=markers, codes={"LAB//CHEM//CREAT": "Creatinine"})
    assert [charted(meds, "1", name) for name in ("HR", "Creatinine")] == [{1: 70}, {2: 2}]
    assert (events_of(meds, "1", "Vasopressor")["ended"] / HOUR).tolist() == [3, 4, 82]
