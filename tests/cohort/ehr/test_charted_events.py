"""Corrections, stops, limits, copies and deaths, as a clinician reads them in an export."""

import shutil

import pytest

from tests.exports import (
    MAPPING,
    at,
    built,
    charted,
    dropped,
    events_of,
    imported,
    place_of,
    row,
    stay,
    write_export,
)
from wardproof.cohort.ehr.reasons import Reason
from wardproof.schemas.ehr.events import HOUR, Flag, flagged
from wardproof.schemas.errors import InputError

RATE = ("Norepinephrine", 0.05, "mcg/kg/min")
SALINE = "Sodium chloride 0.9%"
LIMITS = {
    "<20": (20, Flag.BELOW),
    "LESS THAN 5": (5, Flag.BELOW),
    "Greater than 1 000": (1000, Flag.ABOVE),
    "&gt; 900": (900, Flag.ABOVE),
    "<=20": (20, 0),
    "less than or equal to 20": (20, 0),
    "≥900": (900, 0),
}
STOPS = {
    "same minute": [row("", 12, *RATE, action="Rate Verify"), row("", 12, RATE[0], 0, RATE[2])],
    "stop shows its rate": [row("", 12, *RATE, action="Stopped"), row("", 12, *RATE)],
    "completed": [row("", 12, RATE[0], action="Infusion Completed")],
    "ended": [row("", 12, *RATE, action="Infusion ended")],
    "planned end": [row("", 11, *RATE, end=at(40)), row("", 12, RATE[0], action="Paused")],
    "record of a run": [row("", 11, *RATE, end=at(12), action="Stopped")],
    "off": [row("", 12, RATE[0], "OFF", RATE[2], action="Rate Change")],
    "bag change": [
        *(row("", 11, *RATE, action=action) for action in ("Stopped", "New Bag")),
        row("", 11.5, RATE[0], action="MAR Hold"),
        row("", 12, RATE[0], action="Stopped"),
    ],
    "stronger bag": [
        row("", 11, "Norepinephrine 16 mg", "0.3 mcg/kg/min", RATE[2], action="New Bag"),
        row("", 11.1, RATE[0], action="Stopped"),
        row("", 12, "Norepinephrine 16 mg", action="Stopped"),
    ],
    "new order": [
        row("", 11, *RATE, order="b"),
        row("", 11.1, RATE[0], action="Stopped"),
        row("", 12, RATE[0], action="Stopped", order="b"),
    ],
    "other name": [row("", 12, "Levophed", action="Stopped")],
    "stand-in end": [row("", 11, *RATE, end="1900-01-01 00:00"), row("", 12, RATE[0], 0)],
}
DEATHS = {
    "timed": ({"died": at(19.5)}, 20),
    "dated": ({"died": "2024-05-07"}, 39),
    "midnight": ({"died": "2024-05-07 00:00:00"}, 39),
    "dated, and discharged": ({"died": "2024-05-07", "left": at(20)}, 20),
    "by outcome": ({"outcome": "expired", "left": at(20)}, 20),
    "after the ICU": ({"died": at(60), "left": at(60)}, 48),
    "survived": ({"outcome": "home", "left": at(20)}, 48),
}


def result(patient, value, released, code="Creatinine", time=1, **cells):
    resulted = "" if released is None else at(released)
    return row(patient, time, code, value, "mg/dL", resulted=resulted, **cells)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    labs = [
        *(result("later", value, released) for value, released in ((8, 2.2), (0.8, 4.5))),
        *(result("same hour", value, released) for value, released in ((8, 2.2), (0.8, 2.7))),
        *(
            result("by status", value, None, status=status)
            for value, status in ((0.8, "Corrected"), (8, "Final"))
        ),
        result("no result", 8, 2.2),
        result("no result", "Wrong tube", 2.5, status="Amended"),
        *(
            result("retracted", 8, released, status=status)
            for released, status in ((2.2, "Final"), (4.5, "In Error"))
        ),
        result("other order", 8, 2.2),
        result("other order", "", 1.5, status="Cancelled"),
        result("in error", 8, 2.2),
        result("in error", "In Error", 4.5, status="In Error"),
        result("no specimen", 8, 2.2, specimen="Blood"),
        result("no specimen", 0.8, 2.7),
        *(
            result("extreme", value, hour, time=hour)
            for hour, value in enumerate((">35", "12 CH", "4.2 H*"), 1)
        ),
        *(
            result("extreme", value, hour, time=hour)
            for hour, value in enumerate(("4.3 ↑", "2 mg/dL"), 4)
        ),
        *(row(mode, 1, "OxygenDevice", "Vent") for mode in ("NIV", "BiPAP", "SIMV")),
        *(row(mode, 1, "VentilatorMode", mode) for mode in ("NIV", "BiPAP", "SIMV")),
        *(
            result("two tubes", value, released, tube=released)
            for value, released in ((1, 2.2), (2, 2.7))
        ),
        *(
            result("one day", value, released, time="2024-05-06")
            for value, released in ((1, 2), (2, 9))
        ),
        *(
            row("voids", 1, "Urine", volume, "mL", resulted=at(volume / 100))
            for volume in (200, 300)
        ),
        *(row("artefact", 1, "HR", value) for value in (0, 80)),
        *(
            row("artefact", hour, "Platelets", value)
            for hour, value in ((1, 250), (2, 0), (3, 250))
        ),
        *(row(limit, 1, "Platelets", limit) for limit in LIMITS),
        *(
            result("stand-in", 1, None, time=hour) | {"resulted": value}
            for hour, value in enumerate(
                ("1900-01-01 00:00:00", "1753-01-01", "0001-01-01T00:00:00", "2099-12-31 00:00"), 1
            )
        ),
        *(result("midnights", 1, None, time=f"2024-05-0{day} 00:00:00") for day in (7, 8)),
        *(result("midnight draw", 1, None, time=hour) for hour in (9, 15)),
        row("sum", 1, "GCS", "4+5+6=15"),
        *(row(mrn, hour, "HR", 80) for mrn in DEATHS for hour in (19.2, 19.8)),
    ]
    drugs = [row(mrn, 10, *RATE, action="New Bag") for mrn in STOPS]
    drugs += [cells | {"mrn": mrn} for mrn, rows in STOPS.items() for cells in rows]
    drugs += [row("dose", 1, "Cefepime", route="IV", action="Infusion Completed")]
    drugs += [row("dose", 2, "Cefepime", 0, "g", route="IV", action="Given")]
    drugs += [
        row("flow", 1, SALINE, 999, "mL/h", action=action) for action in ("Rate Verify", "Stopped")
    ]
    patients = dict.fromkeys(cells["mrn"] for cells in labs + drugs)
    stays = [stay(mrn, **DEATHS.get(mrn, ({},))[0]) for mrn in patients]
    stays += [stay("old", born="1844-01-02 00:00:00")]
    tables = MAPPING["tables"]
    return imported(
        tmp_path_factory.mktemp("export"),
        stays,
        labs,
        drugs,
        stays=MAPPING["stays"] | {"death": "died", "hospital_out": "left", "outcome": "outcome"},
        tables={
            "labs": tables["labs"] | {"status": "status", "specimen_id": "tube"},
            "drugs": tables["drugs"] | {"action": "action", "order_id": "order"},
        },
    )


@pytest.mark.parametrize(
    ("patient", "vendors_see", "true_values"),
    [
        ("later", {3: 8, 5: 0.8}, [0.8]),
        ("same hour", {3: 0.8}, [0.8]),
        ("by status", {1: 0.8}, [0.8]),
        ("no result", {}, []),
        ("retracted", {3: 8}, []),
        ("other order", {3: 8}, [8]),
        ("in error", {3: 8}, []),
        ("no specimen", {3: 0.8}, [0.8]),
        ("two tubes", {3: 1.5}, [1, 2]),
        ("one day", {15: 1.5}, [1, 2]),
    ],
)
def test_a_correction_replaces_a_result_from_when_it_was_released(
    cohort, patient, vendors_see, true_values
):
    rows = events_of(cohort, patient, "Creatinine")
    assert rows["value"][~flagged(rows, Flag.REPLACED)].tolist() == true_values
    assert charted(cohort, patient, "Creatinine") == vendors_see


def test_two_volumes_of_urine_are_no_correction(cohort):
    assert not flagged(events_of(cohort, "voids", "Urine"), Flag.REPLACED).any()


def test_an_impossible_value_is_flagged_and_drags_no_median(cohort):
    assert charted(cohort, "artefact", "HR") == {1: 80}
    platelets = events_of(cohort, "artefact", "Platelets")
    assert flagged(platelets, Flag.IMPLAUSIBLE).tolist() == [False, True, False]


@pytest.mark.parametrize("text", LIMITS)
def test_a_censored_value_keeps_its_side(cohort, text):
    (event,) = events_of(cohort, text, "Platelets")
    assert (event["value"], event["flags"] & (Flag.BELOW | Flag.ABOVE)) == LIMITS[text]
    assert event["flags"] & Flag.CENSORED


@pytest.mark.parametrize("patient", STOPS)
def test_a_stop_is_a_stop(cohort, patient):
    rates = events_of(cohort, patient, "Vasopressor")
    assert rates["ended"][rates["value"] != 0].max() == 12 * HOUR


def test_a_finished_dose_was_given_and_a_stopped_flow_gives_no_volume(cohort):
    assert len(events_of(cohort, "dose", "Antimicrobial")) == 1
    assert events_of(cohort, "flow", "Fluid")["value"].sum() == 0


@pytest.mark.parametrize("patient", DEATHS)
def test_time_ends_at_death(cohort, patient):
    assert cohort.stays.timeline.lengths[place_of(cohort, patient)] == DEATHS[patient][1]


def test_a_flagged_or_unmeasurably_high_result_is_a_result(cohort):
    results = events_of(cohort, "extreme", "Creatinine")
    assert results["value"].tolist() == [35, 12, 4.2, 4.3, 2]
    assert not flagged(results, Flag.IMPLAUSIBLE).any()


def test_a_ventilator_in_a_masks_mode_is_no_tube(cohort):
    devices = [
        events_of(cohort, mode, "OxygenDevice")["detail"][0] for mode in ("NIV", "BiPAP", "SIMV")
    ]
    assert [cohort.events.words[device] for device in devices] == [
        "non-invasive",
        "invasive",
        "invasive",
    ]


def test_a_stand_in_is_no_result_time(cohort):
    assert flagged(events_of(cohort, "stand-in", "Creatinine"), Flag.NO_RESULT_TIME).all()
    assert list(charted(cohort, "stand-in", "Creatinine")) == [1, 2, 3, 4]


def test_one_patients_midnights_are_dates_but_one_midnight_is_a_time(cohort):
    assert list(charted(cohort, "midnights", "Creatinine")) == [39]
    assert list(charted(cohort, "midnight draw", "Creatinine")) == [9, 15]


def test_a_sum_of_the_gcs_and_a_very_old_birth_date(cohort):
    assert events_of(cohort, "sum", "GCS")["value"].tolist() == [15]
    assert charted(cohort, "old", "Age")[1] == 100


def test_omop_writes_midnight_for_a_time_that_is_not_known(tmp_path):
    lactate = "1,3014111,2024-05-07,{},5.5,8753"
    tables = {
        "person": "person_id,gender_concept_id,year_of_birth\n1,8532,1950",
        "visit_occurrence": "visit_occurrence_id,person_id,visit_concept_id,visit_start_datetime,"
        f"visit_end_datetime\n5,1,32037,{at(0)},{at(48)}",
        "measurement": "person_id,measurement_concept_id,measurement_date,measurement_datetime,"
        f"value_as_number,unit_concept_id\n{lactate.format(at(2))}\n{lactate.format(at(15))}",
    }
    for name, text in tables.items():
        (tmp_path / f"{name}.csv").write_text(text + "\n")
    assert list(charted(built(tmp_path, "omop"), "1", "Lactate")) == [2, 39]


@pytest.mark.parametrize(
    ("cells", "meant"), [(("Platelets", "250.000", "/uL"), 250), (("WBC", "7.500", "/mm3"), 7.5)]
)
def test_a_point_that_may_mark_thousands_is_a_question(tmp_path, cells, meant):
    with pytest.raises(InputError, match="line 2, value: the point could mark decimals or thous"):
        imported(tmp_path, [stay("a")], [row("a", 1, *cells)])
    assert charted(built(tmp_path, decimal="comma"), "a", cells[0]) == {1: meant}


def test_a_second_copy_of_a_file_or_a_row_counts_once(tmp_path):
    labs = [row("a", 0.5, "HR", 60), row("a", 1, "Urine", 50, "mL")]
    drugs = [row("a", 1, SALINE, 200, "mL"), *[row("a", 2, SALINE, 300, "mL")] * 2]
    tables = {name: table | {"file": f"{name}*.csv"} for name, table in MAPPING["tables"].items()}
    write_export(tmp_path, [stay("a")], labs, drugs, tables=tables)
    for name in tables:
        shutil.copy(tmp_path / f"{name}.csv", tmp_path / f"{name} (1).csv")
    with (tmp_path / "labs.csv").open("a") as file:
        file.write(f"a,{at(1)},HR,100,,,,,\n")
    cohort = built(tmp_path)
    assert events_of(cohort, "a", "Fluid")["value"].tolist() == [200, 300]
    assert events_of(cohort, "a", "Urine")["value"].tolist() == [50]
    assert charted(cohort, "a", "HR") == {1: 80}
    assert dropped(cohort, "drugs") == {Reason.COPY: 4}
