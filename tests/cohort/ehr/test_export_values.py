"""What becomes of an export's values and times. Each case is a patient of one export."""

import os
import time

import numpy as np
import pytest

from tests.exports import MAPPING, at, charted, dropped, events_of, imported, place_of, row, stay
from wardproof.schemas.ehr.events import HOUR, Flag, flagged

LONG_IDS = ("9007199254740992001", "9007199254740992002", "007", "07")
# The code, value and unit in the export, then the variable and value that a vendor gets.
CONVERSIONS = [
    ("Temp", "98.6", "°F", "Temp", 37),
    ("Temp", "101.3", "C", "Temp", 38.5),
    ("Temp", "37.2", "degF", "Temp", 37.2),
    ("8310-5", "38.5", "Cel", "Temp", 38.5),
    ("Creatinine", "176.8", "µmol/L", "Creatinine", 2),
    ("Bilirubin_total", "34.2", "umol/l", "Bilirubin_total", 2),
    ("Bilirubin_total", "<0.2", "mg/dL", "Bilirubin_total", 0.2),
    ("Glucose", "10", "mmol/L", "Glucose", 180.16),
    ("Lactate", "18.016", "mg/dL", "Lactate", 2),
    ("Magnesium", "1", "mmol/L", "Magnesium", 2.431),
    ("Hgb", "120", "g/L", "Hgb", 12),
    ("Hct", "0.41", "L/L", "Hct", 41),
    ("Platelets", "250000", "/uL", "Platelets", 250),
    ("WBC", "7.5", "x10^9/L", "WBC", 7.5),
    ("TroponinI", "40", "ng/L", "TroponinI", 0.04),
    ("2019-8", "5", "kPa", "PaCO2", 37.5031),
    ("O2Sat", "97%", "", "O2Sat", 97),
    ("SBP/DBP", "120/80 (93)", "", "SBP", 120),
    ("SBP/DBP", "120/80 (93)", "", "DBP", 80),
    ("HR", "900", "bpm", "HR", 900),
    ("Na", "140", "mmol/L", "Sodium", 140),
]


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    plain = (
        "late",
        "median",
        "fio2",
        "gas",
        "rates",
        "text",
        "urine",
        "dated",
        "coma",
        "stopped",
        *LONG_IDS,
    )
    stays = [
        *(stay(mrn) for mrn in (*plain, *(f"unit{index}" for index in range(len(CONVERSIONS))))),
        stay("open", out=""),
        stay("spring", **{"in": "2024-03-09 22:00", "out": "2024-03-10 08:00"}),
        stay("autumn", **{"in": "2024-11-02 22:00", "out": "2024-11-03 08:00"}),
        stay("moved", 10, unit="SICU"),
        stay("moved", 30, **{"in": at(10.2)}),
        stay("moved", 90, **{"in": at(30), "unit": "Ward 5"}),
        stay("left", out=""),
        stay("left", 90, **{"in": at(12), "unit": "Ward 5"}),
        stay("overlap", 10, born=""),
        stay("overlap", out="", **{"in": at(9.9)}),
        stay("again", 10),
        stay("again", 40, **{"in": at(30)}),
        stay("eighty-nine", born="1934-05-07"),
        stay("ninety", born="1934-05-06", sex="male", unit="Cardiac ICU"),
    ]
    labs = [
        row("late", 1, "Lactate", 4, "mmol/L", resulted=at(3.5)),
        row("late", -2, "WBC", 15, resulted=at(0.5)),
        row("late", -2, "Platelets", 90, resulted=at(-1)),
        row("late", 47, "Potassium", 4, resulted=at(48.1)),
        row("late", 5, "pH", 7.3, resulted=at(4)),
        row("late", "2024-05-06", "Chloride", 100),
        *(
            row("median", hour, "HR", value)
            for hour, value in ((0, 1), (0.1, 60), (0.5, 200), (1, 70))
        ),
        *(row("median", hour, "HR", value) for hour, value in ((1 + 1 / 3600, 80), (2, 91))),
        *(row("fio2", hour, "FiO2", value) for hour, value in enumerate((0.4, 40, 4), 1)),
        *(
            row("gas", hour, "pO2", 40 + hour, "mmHg", specimen=specimen)
            for hour, specimen in enumerate(("Arterial", "Venous", "Mixed venous", ""), 1)
        ),
        row("text", 1, "HR", "see note"),
        row("text", 2, "HR", "5551234567"),
        row("text", 3, "Creatinine", 90, "mg/dL", specimen="Urine"),
        row("text", "", "HR", 80),
        row("text", 1, "OxygenDevice", "None"),
        row("text", 2, "OxygenDevice", "Venti mask "),
        row("text", 2, "GCS_verbal", "1 - No Response-ETT"),
        row("text", 3, "GCS_verbal", "4 = Confused"),
        *(row("urine", 1, "Urine", volume, "mL") for volume in (50, 50, 70)),
        *(row(mrn, 1, "HR", 60 + index) for index, mrn in enumerate(LONG_IDS)),
        *(row(f"unit{index}", 1, *conversion[:3]) for index, conversion in enumerate(CONVERSIONS)),
        *(row("open", hour, "HR", 70) for hour in (1, 30.5, 5000)),
        row("spring", "2024-03-10 04:00", "HR", 70),
        row("spring", "2024-03-10 02:30", "Resp", 20),
        row("autumn", "2024-11-03 04:00", "HR", 70),
        row("autumn", "2024-11-03 01:30", "Resp", 20),
        row("autumn", "2024-11-03T01:30:00-04:00", "SBP", 120),
        *(row("left", hour, "HR", 70) for hour in range(1, 90)),
        *(row("dated", "2024-05-07 00:00:00", "BUN", 10, "mg/dL") for _ in range(10)),
        *(
            row("coma", *cells)
            for cells in ((1, "GCS", "10T"), (2, "GCS", "3T"), (3, "GCS_motor", "Extension"))
        ),
        *(
            row("coma", *cells)
            for cells in ((4, "GCS_eye", "Opens spontaneously"), (5, "GCS_motor", 6))
        ),
        row("overlap", 40, "HR", 70),
        row("overlap", 2, "pH", 7.3, resulted=at(240)),
        *(row("dated", "2024-05-07T04:00:00Z", "Calcium", 9, "mg/dL") for _ in range(10)),
        *(row("dated", 20, "Hct", 30, resulted="2024-05-07 00:00:00") for _ in range(10)),
        row("rates", 0, "Weight", 80, "kg"),
        row("nobody", 1, "HR", 70),
    ]
    rates = [(0.1, "mcg/kg/min"), (6, "mcg/kg/hr"), (8, "mcg/min"), (0.48, "mg/h"), (5, "mL/h")]
    drugs = [
        row("rates", hour, "Levophed drip", *rate, route="IV") for hour, rate in enumerate(rates, 1)
    ]
    drugs += [row("rates", 30, "epinephrine", 1, "mg", route="IV")]
    drugs += [row("stopped", 1, "Dopamine", 3, "mcg/kg/min", action="New Bag")]
    drugs += [row("stopped", 3, "Dopamine", action="Stopped")]
    drugs += [
        row("stopped", 1, "Cefepime", action=action)
        for action in ("MAR Hold", "Patient Refused", "Given")
    ]
    return imported(
        tmp_path_factory.mktemp("export"),
        stays,
        labs,
        drugs,
        tables=MAPPING["tables"] | {"drugs": MAPPING["tables"]["drugs"] | {"action": "action"}},
        codes={"pO2": "PaO2", "Na": "Sodium"},
        variables={"Sodium": "mmol/L"},
        words={"care_unit": {"Ward 5": "not ICU"}},
    )


def test_a_value_appears_in_the_hour_that_it_became_available_and_never_sooner(cohort):
    assert charted(cohort, "late", "Lactate") == {4: 4}  # drawn at 10:00, resulted at 12:30
    assert events_of(cohort, "late", "Lactate")["occurred"].tolist() == [HOUR]
    assert charted(cohort, "late", "WBC") == {1: 15}
    assert charted(cohort, "late", "Platelets") == charted(cohort, "late", "Potassium") == {}
    assert charted(cohort, "late", "pH") == {5: 7.3}
    assert charted(cohort, "late", "Chloride") == {15: 100}


def test_an_hour_holds_the_median_from_just_after_its_start_to_its_end(cohort):
    assert charted(cohort, "median", "HR") == {1: 70, 2: 85.5}


def test_fio2_is_a_fraction_or_a_flag(cohort):
    assert charted(cohort, "fio2", "FiO2") == {1: 0.4, 2: 0.4}
    assert cohort.intake.variables["FiO2"].implausible == 1


@pytest.mark.parametrize(
    "index", range(len(CONVERSIONS)), ids=[" ".join(conversion[:3]) for conversion in CONVERSIONS]
)
def test_units(cohort, index):
    assert charted(cohort, f"unit{index}", CONVERSIONS[index][3]) == {
        1: pytest.approx(CONVERSIONS[index][4])
    }


def test_only_an_arterial_gas_is_a_pao2(cohort):
    assert events_of(cohort, "gas", "PaO2")["value"].tolist() == [41]


def test_infusion_rates_agree_in_any_unit_and_run_until_the_next(cohort):
    rates = events_of(cohort, "rates", "Vasopressor")
    np.testing.assert_array_equal(rates["value"], [0.1, 0.1, 0.1, 0.1, np.nan])
    assert (rates["ended"] / HOUR).tolist() == [2, 3, 4, 5, 17]
    assert dropped(cohort, "drugs") == {
        "a vasopressor that is no infusion": 1,
        "cancelled, or not given": 2,
    }


def test_a_stop_ends_an_infusion_and_a_held_dose_is_no_dose(cohort):
    rates = events_of(cohort, "stopped", "Vasopressor")
    assert (rates["value"].tolist(), rates["ended"][0]) == ([3, 0], 3 * HOUR)
    assert len(events_of(cohort, "stopped", "Antimicrobial")) == 1


def test_dates_that_are_stored_as_midnights_are_seen_at_the_days_end(cohort):
    assert [list(charted(cohort, "dated", name)) for name in ("BUN", "Calcium", "Hct")] == [
        [39]
    ] * 3


def test_each_dropped_row_has_its_reason(cohort):
    assert dropped(cohort, "labs") == {
        "a gas not known to be arterial": 3,
        "outside the stay": 79,
        "a sample that is not blood": 1,
        "an FiO2 that fits neither scale": 1,
        "its patient has no ICU stay": 1,
        "no time": 1,
        "not a number": 1,
        "too large to be a measurement": 1,
        "urine that repeats another row": 1,
    }
    assert cohort.intake.variables["HR"].implausible == 3


def test_words_give_the_bedside_signs(cohort):
    assert charted(cohort, "text", "OnOxygen") == {1: 0, 2: 1}
    assert charted(cohort, "text", "Confused") == {2: 0, 3: 1}
    assert charted(cohort, "coma", "Confused") == {1: 0, 2: 1, 3: 1, 4: 1, 5: 0}
    devices = events_of(cohort, "text", "OxygenDevice")["detail"]
    assert [cohort.events.words[device] for device in devices] == ["room air", "oxygen"]


def test_a_stay_with_no_discharge_time_keeps_its_hours(cohort):
    assert charted(cohort, "open", "HR") == {1: 70, 31: 70}
    assert max(charted(cohort, "open", "ICULOS")) == 31
    assert charted(cohort, "overlap", "Age") == dict.fromkeys(range(1, 41), 64)
    assert max(charted(cohort, "left", "ICULOS")) == 12  # it ends as the next spell begins


def test_hours_across_a_change_of_the_clocks_are_true_ones(cohort):
    assert [max(charted(cohort, mrn, "ICULOS")) for mrn in ("spring", "autumn")] == [9, 11]
    assert [list(charted(cohort, mrn, "HR")) for mrn in ("spring", "autumn")] == [[5], [7]]
    assert [list(charted(cohort, "autumn", name)) for name in ("SBP", "Resp")] == [[4], [5]]
    assert [count for text, count in cohort.intake.oddities.items() if "clocks" in text] == [2]
    assert not flagged(cohort.events.rows, Flag.CLOCK_CHANGE).any()  # it would give the date


def test_the_hosts_time_zone_changes_nothing(tmp_path, monkeypatch):
    stays = [stay("a", **{"in": "2024-03-30 22:00", "out": "2024-03-31 08:00"})]
    labs = [row("a", "2024-03-31T08:00:00Z", "HR", 70), row("a", "2024-03-31 05:00", "HR", 80)]
    with monkeypatch.context() as patch:
        patch.setitem(os.environ, "TZ", "Europe/Berlin")
        time.tzset()
        pulses = charted(imported(tmp_path, stays, labs), "a", "HR")
    time.tzset()
    assert pulses == {6: 70, 7: 80}


def test_ids_with_leading_zeros_or_19_digits_stay_apart(cohort):
    assert [charted(cohort, mrn, "HR")[1] for mrn in LONG_IDS] == [60, 61, 62, 63]


def test_a_transfer_is_one_stay_and_a_readmission_two(cohort):
    timeline = cohort.stays.timeline
    assert max(charted(cohort, "moved", "ICULOS")) == 30
    assert [charted(cohort, "moved", name)[1] for name in ("Unit1", "Unit2")] == [0, 1]
    again = [index for index, link in enumerate(cohort.links) if link["patient"] == "again"]
    assert timeline.lengths[again].tolist() == [10, 10]
    assert len(set(timeline.patient_ids[again])) == 1
    assert dropped(cohort, "ICU stays") == {"not in an ICU": 2, "joined to another row": 2}


def test_ages_over_89_are_pooled(cohort):
    assert [charted(cohort, mrn, "Age")[1] for mrn in ("eighty-nine", "ninety")] == [89, 100]
    assert charted(cohort, "ninety", "Gender")[1] == 1
    assert charted(cohort, "ninety", "Unit1") == {}
    assert cohort.stays.attributes["unit"][place_of(cohort, "ninety")] == "cardiac"
