"""The MEDS reader, on the published MIMIC-IV demo and on small invented exports."""

import json
import random

import numpy as np
import pandas as pd
import pytest

from tests.exports import at, built, charted, dropped, events_of, hourly_frame
from tests.support import real_data
from wardproof.annotation.sepsis import labelling
from wardproof.annotation.sepsis.definitions import DEFINITIONS
from wardproof.cohort.ehr.readers.detect import detect_format
from wardproof.cohort.ehr.readers.meds import NO_ACTION
from wardproof.cohort.ehr.readers.meds_codes import parse_code, standard_codes
from wardproof.cohort.ehr.reasons import Reason
from wardproof.schemas.ehr.events import HOUR, Flag, flagged
from wardproof.schemas.ehr.variables import CONTEXT, VITALS


def published():
    folder = real_data("mimic4-demo-meds", "doi:10.13026/t2y8-ea41")
    assert detect_format(folder) == "meds"
    return folder


def counts(cohort, concept, field="detail"):
    words = np.array(cohort.events.words)[cohort.events.of(concept)[field]]
    return pd.Series(words).value_counts().to_dict()


def onsets(cohort):
    return labelling.derive(cohort.events, DEFINITIONS["mimic"]).labels.onset_hours


def test_meds_gives_the_same_hourly_vitals_and_context(mimic):
    cohort = built(published(), "meds")
    names = [*VITALS, *CONTEXT]
    pd.testing.assert_frame_equal(hourly_frame(cohort)[names], hourly_frame(mimic)[names])
    assert sum(table.rows for table in cohort.intake.tables[1:]) == 916_166
    assert cohort.intake.no_result_time == cohort.intake.values
    assert counts(cohort, "Vasopressor") == counts(mimic, "Vasopressor")
    volumes = (np.sort(imported.events.of("Fluid")["value"]) for imported in (cohort, mimic))
    np.testing.assert_allclose(*volumes, atol=0.01)
    scores = [
        labelling.hourly_sofa(imported.events, DEFINITIONS["mimic"]) for imported in (cohort, mimic)
    ]
    for part in ("coagulation", "liver", "cns", "renal"):
        assert scores[0][part].sum() == scores[1][part].sum()
    # Its orders name no admission, and it has only the ICU's cultures.
    septic = [
        {
            link["stay"]
            for link, onset in zip(imported.links, onsets(imported), strict=True)
            if np.isfinite(onset)
        }
        for imported in (cohort, mimic)
    ]
    assert len(septic[0] & septic[1]) > 20


def event(hour, code, value=None, **more):
    return {"subject_id": 1, "time": pd.Timestamp(at(hour)), "code": code} | (
        {"numeric_value": value} | more
    )


def write_meds(folder, *rows, name="MIMIC-IV", described=None):
    """Write an invented patient's ICU stay of 100 hours."""
    stay = [event(0, "ICU_ADMISSION//MICU"), event(100, "ICU_DISCHARGE//MICU")]
    (folder / "data/train").mkdir(parents=True)
    (folder / "metadata").mkdir()
    table = pd.DataFrame([*stay, *rows]).astype({"numeric_value": "float32"})
    table.to_parquet(folder / "data/train/0.parquet")
    (folder / "metadata/dataset.json").write_text(json.dumps({"dataset_name": name}))
    if described:
        codes = [(code, *about) for code, about in described.items()]
        table = pd.DataFrame(codes, columns=["code", "description", "parent_codes"])
        table.to_parquet(folder / "metadata/codes.parquet")
    return folder


def meds(folder, *rows, **about):
    return built(write_meds(folder, *rows, **about), "meds")


def hours(cohort, concept, *fields):
    rows = events_of(cohort, "1", concept)
    return list(zip(*((rows[field] / HOUR).tolist() for field in fields), strict=True))


TAKEN = "LAB//SPECIMEN_COLLECTED//50912"
RESULT = "LAB//RESULT//50912//mg/dL"
CREATININE = dict.fromkeys((TAKEN, RESULT), ("Creatinine", ["LOINC/2160-0"]))


@pytest.mark.parametrize(
    "about", [{}, {"described": CREATININE}, {"described": CREATININE, "name": "Elsewhere"}]
)
def test_a_result_occurs_when_its_sample_was_taken_and_is_seen_when_it_is_ready(tmp_path, about):
    rows = [event(2, TAKEN), event(5, RESULT, 1.2), event(6, TAKEN), event(60, RESULT, 2)]
    cohort = meds(tmp_path, *rows, **about)
    assert hours(cohort, "Creatinine", "occurred", "available") == [(2, 5), (60, 60)]
    assert charted(cohort, "1", "Creatinine") == {5: pytest.approx(1.2), 60: 2}
    assert dropped(cohort, "measurements")[Reason.JOINED] == 2


def test_the_demo_with_its_labs_split_as_the_etl_now_does_gives_the_same_hourly_labs(
    mimic, mimic_demo, tmp_path
):
    old = pd.concat(map(pd.read_parquet, sorted(published().glob("data/*/*.parquet"))))
    labs = pd.read_csv(mimic_demo / "hosp/labevents.csv.gz", parse_dates=["charttime", "storetime"])
    item = labs.itemid.astype(str)
    taken = labs[["subject_id"]].assign(
        time=labs.charttime, code="LAB//SPECIMEN_COLLECTED//" + item
    )
    results = labs[["subject_id"]].assign(
        time=labs.storetime,
        code="LAB//RESULT//" + item + "//" + labs.valueuom.fillna("UNK"),
        numeric_value=labs.valuenum,
        text_value=labs.value,
    )
    write_meds(tmp_path)
    rows = pd.concat([old[old.code.str.match("ICU_|HOSPITAL_|MEDS_")], taken, results])
    rows.to_parquet(tmp_path / "data/train/0.parquet", index=False)
    cohort = built(tmp_path, "meds")
    names = ["Creatinine", "Platelets", "Lactate", "BUN", "WBC"]
    pd.testing.assert_frame_equal(hourly_frame(cohort)[names], hourly_frame(mimic)[names])
    ours, theirs = (len(imported.events.of("PaO2")) for imported in (cohort, mimic))
    assert ours == pytest.approx(theirs, rel=0.02)


def test_two_samples_that_wait_together_give_two_results(tmp_path):
    rows = [event(2, TAKEN), event(3, TAKEN), event(4, RESULT, 1), event(5, RESULT, 2)]
    cohort = meds(tmp_path, *rows)
    assert hours(cohort, "Creatinine", "occurred", "available") == [(3, 4), (5, 5)]
    assert not flagged(cohort.events.of("Creatinine"), Flag.REPLACED).any()


def test_a_censored_result_keeps_its_side(tmp_path):
    cohort = meds(tmp_path, event(1, "LAB//RESULT//51265//K/uL", 20, text_value="<20"))
    assert flagged(events_of(cohort, "1", "Platelets"), Flag.BELOW).tolist() == [True]


@pytest.mark.parametrize(
    ("starts", "stops", "spans"),
    [
        ((1, 50), (10, 60), [(1, 10), (50, 60)]),
        ((1, 5), (10, 20), [(1, 10), (5, 20)]),
        ((1, 50), (60,), [(1, 1), (50, 60)]),
        ((5, 50), (1, 10), [(5, 10), (50, 50)]),
        ((1, 10), (10, 20), [(1, 10), (10, 20)]),
    ],
)
def test_an_order_ends_only_at_a_stop(tmp_path, starts, stops, spans):
    rows = [event(hour, "MEDICATION//START//Vancomycin", route="IV") for hour in starts]
    cohort = meds(tmp_path, *rows, *(event(hour, "MEDICATION//STOP//Vancomycin") for hour in stops))
    assert hours(cohort, "Antimicrobial", "occurred", "ended") == spans


@pytest.mark.parametrize(
    ("code", "doses"),
    [
        ("MEDICATION//Vancomycin//Administered", 1),
        ("MEDICATION//Vancomycin//Delayed Administered", 1),
        ("MEDICATION//Vancomycin", 1),
        ("MEDICATION//Vancomycin//1 g", 1),
        ("MEDICATION//GIVEN//Vancomycin", 1),
        ("RxNorm/11124", 1),
        ("MEDICATION//Vancomycin//Not Given", 0),
        ("MEDICATION//Vancomycin//Hold Dose", 0),
        ("MEDICATION//Vancomycin//Refused", 0),
        ("MEDICATION//Vancomycin//Not Confirmed", 0),
        ("MEDICATION//CANCELLED//Vancomycin", 0),
    ],
)
def test_a_dose_counts_only_if_it_was_given(tmp_path, code, doses):
    described = {"RxNorm/11124": ("vancomycin", [])}
    cohort = meds(tmp_path, event(1, code), name="Elsewhere", described=described)
    assert len(cohort.events.of("Antimicrobial")) == doses


@pytest.mark.parametrize(
    ("dose", "other", "hour", "doses"),
    [
        ("MEDICATION//Vancomycin//Administered", "MEDICATION//Vancomycin//Canceled Entry", 1, 0),
        ("MEDICATION//Vancomycin", "MEDICATION//Vancomycin//Canceled Entry", 1, 0),
        ("MEDICATION//GIVEN//Vancomycin", "MEDICATION//CANCELLED//Vancomycin", 1, 0),
        ("MEDICATION//Vancomycin//Administered", "MEDICATION//Vancomycin//Canceled Entry", 9, 1),
        ("MEDICATION//Vancomycin//Administered", "MEDICATION//Cefepime//Canceled Entry", 1, 1),
        ("MEDICATION//Vancomycin//Administered", "MEDICATION//Vancomycin//Not Given", 1, 1),
    ],
)
def test_a_cancellation_takes_back_the_dose_of_its_drug_and_time(
    tmp_path, dose, other, hour, doses
):
    cohort = meds(tmp_path, event(1, dose), event(hour, other), name="Elsewhere")
    assert len(cohort.events.of("Antimicrobial")) == doses
    assert dropped(cohort, "treatments").get(Reason.CANCELLED, 0) == 1 - doses


def test_a_dose_that_was_not_given_is_counted_as_such(tmp_path):
    rows = [event(1, "MEDICATION//Vancomycin//Not Given"), event(2, "MEDICATION//Vancomycin")]
    cohort = meds(tmp_path, *rows)
    assert dropped(cohort, "treatments") == {Reason.WITHDRAWN: 1}
    assert cohort.intake.oddities[NO_ACTION] == 1


def test_an_input_that_is_not_into_a_vein_is_enteral(tmp_path):
    code = "INFUSION_START//225798"
    rows = [
        event(index, code, ordercategorydescription=category)
        for index, category in enumerate(("Non Iv Meds", "Drug Push"))
    ]
    cohort = meds(tmp_path, *rows, described={code: ("vancomycin Injection", [])})
    assert counts(cohort, "Antimicrobial", "route") == {"enteral": 1, "intravenous": 1}


def test_an_infusion_counts_once_and_at_its_own_weight(tmp_path):
    cohort = meds(
        tmp_path,
        event(1, "MEDICATION//START//NORepinephrine", route="IV DRIP"),
        event(2, "MEDICATION//NORepinephrine//Started"),
        event(2, "INFUSION_START//221906", 8, unit="mcg/min"),
        event(2, "SUBJECT_WEIGHT_AT_INFUSION//KG", 80),
        event(4, "MEDICATION//NORepinephrine//Stopped"),
        event(6, "INFUSION_END//221906", 1.9, unit="mg"),
        event(9, "MEDICATION//STOP//NORepinephrine"),
    )
    assert hours(cohort, "Vasopressor", "occurred", "ended") == [(2, 6)]
    assert events_of(cohort, "1", "Vasopressor")["value"].tolist() == [0.1]


def test_vasopressor_orders_count_where_no_doses_are_recorded(tmp_path):
    rows = [
        event(hour, f"MEDICATION//{step}//Dopamine", route="IV")
        for hour, step in ((1, "START"), (9, "STOP"))
    ]
    assert hours(meds(tmp_path, *rows), "Vasopressor", "occurred", "ended") == [(1, 9)]


def test_bills_and_clinic_readings_are_no_events(tmp_path):
    described = {
        "PROCEDURE//ICD//10//5A1945Z": ("Respiratory Ventilation", ["ICD10PCS/5A1945Z"]),
        "PROCEDURE//ICD//10//XW03396": ("Introduction of Ceftolozane/Tazobactam", []),
        "DIAGNOSIS//ICD//9//79539": ("Other nonspecific positive culture findings", []),
        "HCPCS//Blood culture": ("Blood culture", []),
    }
    rows = [event(90, code) for code in (*described, "DIAGNOSIS//ICD//10//N186")]
    rows += [event(5, "eGFR", text_value="45"), event(5, "SUBJECT_FLUID_OUTPUT//226559//ml", 40)]
    rows += [event(3, "PROCEDURE//START//225792"), event(30, "PROCEDURE//END//225792")]
    cohort = meds(tmp_path, *rows, described=described)
    assert cohort.events.concepts == {"ESRD", "Urine", "Ventilation"}
    assert hours(cohort, "Ventilation", "occurred", "ended") == [(3, 30)]


def test_an_etls_own_folder_and_an_early_version_are_read(tmp_path):
    write_meds(tmp_path / "MEDS_cohort", event(1, "LAB//220045//bpm", 80))
    shard = tmp_path / "MEDS_cohort/data/train/0.parquet"
    pd.read_parquet(shard).rename(columns={"subject_id": "patient_id"}).to_parquet(shard)
    (tmp_path / "pre_MEDS").mkdir()
    pd.DataFrame({"other": [1]}).to_parquet(tmp_path / "pre_MEDS/patients.parquet")
    assert charted(built(tmp_path, "meds"), "1", "HR") == {1: 80}


def test_any_code_is_read_and_only_a_known_family_has_steps():
    chance = random.Random(15)
    parts = ["LAB", "MEDICATION", "PROCEDURE", "INFUSION_END", "START", "RESULT", "", "/", "7", "é"]
    for _ in range(2000):
        code = "//".join(chance.choices(parts, k=chance.randint(1, 5)))
        parsed = parse_code(code)
        assert parsed.step is None or (
            code.startswith(tuple(parts[:4])) and parsed.item is not None
        )
        assert standard_codes(code, parsed, None, mimic=False) == ""
