"""What a clinician passes over in a chart: artefacts, corrected results and time after death."""

import pytest

from tests.annotation.sepsis.cases import (
    MINUTE,
    course,
    culture,
    event,
    events_of,
    infusion,
    labelled,
    sofa,
)
from wardproof.annotation.chart_review import flowsheet
from wardproof.annotation.sepsis import labelling
from wardproof.annotation.sepsis.chart import charts
from wardproof.annotation.sepsis.definitions import DEFINITIONS
from wardproof.cohort.ehr.vocabulary.measures import MEASURES
from wardproof.schemas.ehr.events import Flag

BELOW = Flag.CENSORED | Flag.BELOW
ABOVE = Flag.CENSORED | Flag.ABOVE
INFECTED = (culture(30), *course(31, 96))
BOTH = pytest.mark.parametrize("definition", ["physionet2019", "cdc-ase"])


def series(concept, values, every):
    """The second value is at hour 32."""
    return [event(concept, 32 + (index - 1) * every, value) for index, value in enumerate(values)]


@pytest.mark.parametrize(
    ("values", "minutes", "scores"),
    [
        ((85, 12, 85), 5, False),
        ((85, 12, 85), 240, False),
        ((85, 25, 85), 60, False),
        ((85, 35, 85), 5, False),
        ((85, 35, 85), 60, True),
        ((85, 50, 85), 5, True),
        ((85, 12, 14, 85), 5, True),
        ((85, 25, 45, 85), 5, True),
        ((85, 12), 5, True),
    ],
)
def test_a_flushed_line_scores_nothing_and_a_collapse_does(values, minutes, scores):
    assert bool(sofa("cardiovascular", *series("MAP", values, minutes * MINUTE))) == scores


def test_an_artefact_is_found_at_the_start_beside_a_cuff_and_when_filed_twice():
    normal = event("MAP", 32.1, 85)
    assert not sofa("cardiovascular", event("MAP", 32, 12), normal)
    assert not sofa("cardiovascular", event("MAP", 32.1, 12), normal)
    assert not sofa("cardiovascular", *[event("MAP", 32, 12)] * 2, normal)


@BOTH
@pytest.mark.parametrize(
    ("concept", "values", "hours", "septic"),
    [
        ("Platelets", (250, 0, 250), 2, False),
        ("Platelets", (250, 4, 240), 24, False),
        ("Platelets", (250, 40, 35), 2, True),
        ("Platelets", (250, 60, 250), 24, True),
        ("Platelets", (250, 4), 2, True),
        ("Creatinine", (0.8, 8, 0.8), 3, False),
        ("Creatinine", (0.8, 8, 0.9), 24, False),
        ("Creatinine", (0.8, 0.1, 0.8), 3, False),
        ("Creatinine", (0.8, 3.5, 3.9), 6, True),
        ("Creatinine", (0.8, 2.4, 1), 24, True),
        ("Bilirubin_total", (0.6, 16, 0.7), 6, False),
        ("Bilirubin_total", (0.6, 4, 3), 6, True),
    ],
)
def test_a_lone_impossible_result_is_no_sepsis(definition, concept, values, hours, septic):
    onset = labelled(definition, *INFECTED, *series(concept, values, hours))[0]
    assert (onset is not None) == septic


def test_a_gas_that_the_oximeter_or_its_neighbours_contradict_scores_nothing():
    def points(*rows):
        return sofa("respiration", event("FiO2", 30, 0.21), *rows).get(32, 0)

    venous = event("PaO2", 32, 32)
    assert [points(venous, event("O2Sat", 32.2, saturation)) for saturation in (98, 70)] == [0, 2]
    assert [points(*series("PaO2", (95, 32, after), 0.5)) for after in (95, 45)] == [0, 2]
    gas = event("PaO2", 32, 95)
    assert [points(gas, *series("FiO2", (0.21, 1, after), 5 * MINUTE)) for after in (0.21, 1)] == [
        0,
        2,
    ]
    assert points(gas, event("FiO2", 32, 5, flags=Flag.IMPLAUSIBLE)) == 0


@pytest.mark.parametrize(
    ("part", "concept", "limit", "side", "points"),
    [
        ("coagulation", "Platelets", 20, BELOW, 4),
        ("coagulation", "Platelets", 150, BELOW, 1),
        ("coagulation", "Platelets", 100, ABOVE, 0),
        ("liver", "Bilirubin_total", 1.2, BELOW, 0),
        ("liver", "Bilirubin_total", 2, BELOW, 0),
        ("liver", "Bilirubin_total", 12, ABOVE, 4),
        ("renal", "Creatinine", 1.2, BELOW, 0),
        ("renal", "Creatinine", 5, ABOVE, 4),
        ("respiration", "PaO2", 150, BELOW, 2),
        ("respiration", "PaO2", 100, ABOVE, 0),
        ("cardiovascular", "MAP", 70, BELOW, 1),
        ("cns", "GCS", 6, BELOW, 4),
    ],
)
def test_a_censored_value_earns_the_points_that_are_certain(part, concept, limit, side, points):
    rows = (event("FiO2", 10, 0.5), event(concept, 10, limit, flags=side))
    assert sofa(part, *rows).get(10, 0) == points


@BOTH
def test_a_corrected_result_is_never_used(definition):
    def onset(flags):
        rows = (event("Creatinine", 1, 0.8), event("Creatinine", 32, 2.4, flags=flags))
        return labelled(definition, *INFECTED, *rows)[0]

    assert [onset(0), onset(Flag.REPLACED)] == [30, None]


@BOTH
@pytest.mark.parametrize(
    "rows",
    [
        [culture(30), *course(31), infusion(34, 40)],
        [culture(30), *course(31), event("Creatinine", 1, 1), event("Creatinine", 33.5, 4)],
        [culture(34), *course(31), infusion(29.5, 40)],
        [culture(30), *course(34), infusion(29.5, 40)],
    ],
)
def test_nothing_after_death_starts_sepsis(definition, rows):
    onsets = [labelled(definition, *rows, ended=hour, outcome="died")[0] for hour in (33.2, 36)]
    assert onsets == [None, 30]


def test_sofa_ends_in_the_hour_of_death_but_for_mimic_code():
    events = events_of([event("MAP", 20.8, 20)], hours=72, ended=20.5, outcome="died")
    ours, theirs = (
        labelling.hourly_sofa(events, DEFINITIONS[name]) for name in ("physionet2019", "mimic")
    )
    assert (ours["hour"].max(), ours["sofa"].max()) == (21, 0)
    assert (len(theirs["hour"]), theirs["sofa"].max()) == (73, 1)


def test_a_stay_is_as_long_as_the_patient_lived():
    assert labelled("physionet2019", ended=7, outcome="died")[1] == "under 8 hours in the ICU"


def test_a_reader_sees_signs_and_lone_values_but_no_corrected_result_or_score_after_death():
    rows = [
        event("Platelets", 2, 900, flags=Flag.REPLACED),
        *series("Platelets", (250, 4, 250), 2),
        event("Platelets", 40, 20, flags=BELOW),
    ]
    (chart,) = charts(events_of(rows, hours=72, ended=50, outcome="died"))
    sheet = flowsheet.from_events(chart, {name: measure.unit for name, measure in MEASURES.items()})
    shown = {row.get("label"): row for section in sheet["sections"] for row in section["rows"]}
    assert shown["Platelets"]["values"] == [250, 4, 250, 20]
    assert shown["Platelets"]["signs"] == {"3": "<"}
    assert sheet["recorded"] == (0, 50)
    assert len(shown["Total"]["points"]) == 50
