"""A tube makes the verbal score unknown, and a mask is not a tube."""

import pytest

from tests.annotation.sepsis.cases import MINUTE, course, culture, event, labelled, sofa
from wardproof.schemas.ehr.events import Flag


def device(kind, *hours):
    return [event("OxygenDevice", hour, detail=kind) for hour in hours]


def mode(*hours, kind="invasive"):
    return [event("VentilatorMode", hour, detail=kind) for hour in hours]


def total(hour):
    return [event("GCS", hour, 11)]


def parts(hour):
    return [
        event(f"GCS_{part}", hour, points)
        for part, points in (("eye", 4), ("verbal", 1), ("motor", 6))
    ]


@pytest.mark.parametrize("gcs", [total, parts])
@pytest.mark.parametrize(
    ("airway", "points"),
    [
        (device("invasive", 20), 0),
        (device("invasive", 16, 24), 0),
        (device("invasive", 20 + 5 * MINUTE), 0),
        (device("invasive", 10), 0),
        (mode(18, 22), 0),
        ([event("Ventilation", 2, until=30)], 0),
        (device("tracheostomy", 20) + mode(20), 0),
        (device("tracheostomy", 16, 20) + mode(16.1, 20.4), 0),
        (device("tracheostomy", 18, 19, 20, 21) + mode(18, 22), 0),
        (device("invasive", 16, 24) + mode(18, kind="non-invasive"), 0),
        (device("oxygen", 19.75) + mode(20, 24), 0),
        (device("tracheostomy", 16, 19), 0),
        ([], 2),
        (device("invasive", 21), 2),
        (device("invasive", 2), 2),
        (device("invasive", 16) + device("oxygen", 19), 2),
        (device("invasive", 16) + device("room air", 20), 2),
        ([*device("invasive", 10), event("GCS", 14, 15)], 2),
        ([event("Ventilation", 2, until=19)], 2),
        (device("tracheostomy", 12) + device("room air", 16), 2),
        (device("non-invasive", 20) + mode(20), 2),
    ],
)
def test_a_gcs_scores_only_if_the_patient_could_have_spoken(gcs, airway, points):
    assert sofa("cns", *airway, *gcs(20)).get(20, 0) == points


def test_a_verbal_score_that_names_a_tube_explains_the_total_beside_it():
    assert not sofa("cns", *total(20), event("GCS_verbal", 20, 1, flags=Flag.INTUBATED))


def test_a_tubed_verbal_score_is_not_carried_past_extubation():
    rows = (*device("invasive", 18), *parts(18), *device("oxygen", 19), event("GCS_eye", 20, 3))
    assert set(sofa("cns", *rows).values()) == {1}


def hypoxia(*support):
    """Return the respiration score, and whether the CDC finds new ventilation."""
    gas = (event("FiO2", 32, 0.6), event("PaO2", 33, 80))
    organs = labelled("cdc-ase", culture(30), *course(31, 96), *support)[2]["organs"]
    return sofa("respiration", *gas, *support)[33], organs


@pytest.mark.parametrize("kind", ["non-invasive", "high flow", "oxygen", "room air"])
@pytest.mark.parametrize("minutes", [0, 10, -10])
def test_a_mask_or_cannula_beside_a_ventilator_mode_is_not_a_tube(kind, minutes):
    modes = mode(*(hour + minutes * MINUTE for hour in (28, 32, 36)))
    assert hypoxia(*device(kind, 28, 32, 36), *modes) == (2, "")


def test_a_mask_stays_on_between_its_entries():
    assert hypoxia(*device("non-invasive", 28, 36), *mode(*range(28, 40))) == (2, "")


@pytest.mark.parametrize(
    "support",
    [
        mode(28, 32, 36),
        device("oxygen", 20, 40) + mode(28, 32, 36),
        device("non-invasive", 28) + device("invasive", 32, 36) + mode(28, 32, 36),
        device("non-invasive", 28) + device("invasive", 33.2) + mode(28, 32.9, 36),
    ],
)
def test_a_ventilator_with_no_mask_is_still_invasive(support):
    assert hypoxia(*support) == (3, "ventilation")
