"""Each side of each bound of SOFA, from Vincent et al.'s table."""

import pytest

from tests.annotation.sepsis.cases import MINUTE, event, infusion, sofa
from wardproof.schemas.ehr.events import Flag

BOUNDS = {
    ("coagulation", "Platelets"): {150: 0, 149: 1, 100: 1, 99: 2, 50: 2, 49: 3, 20: 3, 19: 4},
    ("liver", "Bilirubin_total"): {1.1: 0, 1.2: 1, 1.9: 1, 2: 2, 5.9: 2, 6: 3, 11.9: 3, 12: 4},
    ("renal", "Creatinine"): {1.1: 0, 1.2: 1, 1.9: 1, 2: 2, 3.4: 2, 3.5: 3, 4.9: 3, 5: 4},
    ("cns", "GCS"): {15: 0, 14: 1, 13: 1, 12: 2, 10: 2, 9: 3, 6: 3, 5: 4},
    ("cardiovascular", "MAP"): {70: 0, 69: 1},
}
TUBE = [event("OxygenDevice", hour, detail="invasive") for hour in (8, 12)]


@pytest.mark.parametrize(("part", "concept"), BOUNDS)
def test_bounds(part, concept):
    wanted = BOUNDS[part, concept]
    assert {value: sofa(part, event(concept, 10, value)).get(10, 0) for value in wanted} == wanted


def test_a_finding_counts_from_its_hour_for_24_hours():
    assert list(sofa("cardiovascular", event("MAP", 10, 60))) == list(range(10, 34))
    assert list(sofa("cardiovascular", event("MAP", 10 + MINUTE, 60))) == list(range(11, 35))
    assert list(sofa("cardiovascular", event("MAP", -20, 60))) == [1, 2, 3]
    assert not sofa("cardiovascular", event("MAP", 10, 2, flags=Flag.IMPLAUSIBLE))


def test_a_lab_stands_until_the_next_and_a_gcs_for_72_hours():
    def until(second):
        return max(
            sofa("liver", event("Bilirubin_total", 1, 3), event("Bilirubin_total", second, 1))
        )

    assert [until(10), until(60)] == [24, 59]
    assert max(sofa("cns", event("GCS", 1, 8))) == 72


def test_respiration_needs_a_recent_fio2_and_for_3_or_4_a_ventilator():
    def points(pao2, *more, fio2_at=10):
        rows = (event("PaO2", 10, pao2), event("FiO2", fio2_at, 0.35), *more)
        return sofa("respiration", *rows).get(10, 0)

    pressures = (140, 139, 105, 104, 70, 69, 35, 34)
    assert [points(pao2, *TUBE) for pao2 in pressures] == [0, 1, 1, 2, 2, 3, 3, 4]
    assert [points(pao2) for pao2 in pressures] == [0, 1, 1, 2, 2, 2, 2, 2]
    assert [points(69, fio2_at=hour) for hour in (6 - MINUTE, 6, 10 + MINUTE)] == [0, 2, 0]
    assert points(69, event("Ventilation", 9, until=11)) == 3
    opening = [event("OxygenDevice", hour, detail="tracheostomy") for hour in (8, 12)]
    modes = [event("VentilatorMode", hour, detail="invasive") for hour in (8, 12)]
    assert [points(69, *opening), points(69, *opening, *modes)] == [2, 3]
    assert points(69, *TUBE, event("OxygenDevice", 9, detail="oxygen")) == 2


def test_infusions_score_by_drug_and_rate_if_they_run_as_an_hour_ends():
    wanted = {("dopamine", 5): 2, ("dopamine", 5.1): 3, ("dopamine", 15): 3, ("dopamine", 15.1): 4}
    wanted |= {("norepinephrine", 0.1): 3, ("epinephrine", 0.11): 4, ("dobutamine", 20): 2}
    wanted |= {("vasopressin", 1): 0, ("norepinephrine", 0): 0, ("epinephrine", float("nan")): 3}
    points = {
        (drug, rate): sofa("cardiovascular", infusion(9.5, 10, rate, drug)).get(10, 0)
        for drug, rate in wanted
    }
    assert points == wanted
    assert not sofa("cardiovascular", infusion(9, 10 - MINUTE))


def test_a_missing_part_of_the_gcs_is_the_last_for_under_6_hours():
    def points(hour):
        return sofa("cns", event("GCS_motor", 10, 4), event("GCS_eye", hour, 2))[16]

    assert [points(16 - MINUTE), points(16)] == [2, 1]
    assert not sofa(
        "cns", event("GCS_motor", 10, 1), event("GCS_verbal", 10, 1, flags=Flag.INTUBATED)
    )
    assert not sofa("cns", event("GCS", 10, 3, flags=Flag.INTUBATED))


@pytest.mark.parametrize(("daily", "points"), [(500, 0), (499, 3), (200, 3), (199, 4)])
def test_urine_scores_once_it_spans_22_hours(daily, points):
    by_hour = sofa("renal", *(event("Urine", hour, daily / 24) for hour in range(1, 30)))
    assert (by_hour.get(21, 0), by_hour.get(22, 0)) == (0, points)
