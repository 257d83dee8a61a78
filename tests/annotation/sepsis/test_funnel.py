"""Where each stay falls out of a definition, and when the result is not believable."""

import numpy as np
import pytest

from tests.annotation.sepsis.cases import WORDS, course, culture, doses, event, events_of
from wardproof.annotation.sepsis import labelling
from wardproof.annotation.sepsis.definitions import DEFINITIONS
from wardproof.schemas.ehr.events import Events
from wardproof.schemas.ehr.funnel import STEPS

WELL = [event("Creatinine", 1, 0.8)]
FAILING = [*WELL, event("Creatinine", 90, 0.8), event("Creatinine", 102, 2.5)]
STAYS = {
    "well": WELL,
    "uncultured": [*course(101, 96), *FAILING],
    "one dose": [*doses(101), *WELL],
    "swabbed": [culture(1, "screening"), *WELL],
    "untreated": [culture(100), *FAILING],
    "unpaired": [culture(2), *course(200, 96), *FAILING],
    "short": [culture(100), *doses(101), *FAILING],
    "no organ": [culture(100), *course(101, 96), *WELL],
    "no results": [],
    "septic": [culture(100), *course(101, 96), *FAILING],
}


def derived(definition, counts, **stay):
    each = [events_of(STAYS[name], **stay) for name, count in counts.items() for _ in range(count)]
    for index, events in enumerate(each):
        events.rows["stay"] = index
    rows, admissions = (
        np.concatenate([getattr(events, field) for events in each])
        for field in ("rows", "admissions")
    )
    return labelling.derive(Events(rows, admissions, WORDS), DEFINITIONS[definition])


@pytest.mark.parametrize(
    ("definition", "counts"),
    [
        ("physionet2019", [25, 22, 18, 13, 7]),
        ("cdc-ase", [25, 22, 18, 13, 7]),
        ("mimic", [25, 22, 18, 18, 12]),
    ],
)
def test_each_step_counts_the_stays_that_met_every_step_before(definition, counts):
    names = ("well", "uncultured", "untreated", "unpaired", "short", "no organ", "septic")
    result = derived(definition, {name: count for count, name in enumerate(names, 1)})
    assert [getattr(result.funnel, step) for step in STEPS] == counts
    assert (result.funnel.stays, result.funnel.treated_without_culture) == (28, 2)
    assert result.funnel.septic == result.labels.septic.sum() == counts[-1]
    assert ((result.why_not_septic == "") == result.labels.septic).all()


def test_each_stay_says_where_it_fell_out():
    wanted = {
        "well": "no blood culture",
        "uncultured": "treated, but no blood culture",
        "untreated": "a blood culture, but no intravenous antibiotic, or only before the ICU stay",
        "unpaired": "no antibiotic was started close in time to a blood culture",
        "short": "antibiotics stopped before 72 hours",
        "no organ": "infection was suspected, but SOFA did not rise by 2 at that time",
        "septic": "",
    }
    result = derived("physionet2019", dict.fromkeys(wanted, 1))
    assert result.why_not_septic.tolist() == list(wanted.values())


def test_sepsis_after_the_icu_meets_every_step_and_an_excluded_stay_has_no_reason():
    late, brief = (derived("physionet2019", {"septic": 1}, hours=hours) for hours in (50, 5))
    assert (late.funnel.organ_rise, late.funnel.septic) == (1, 0)
    assert late.why_not_septic[0].startswith("sepsis began over 6 hours after")
    assert brief.why_not_septic[0] == ""


@pytest.mark.parametrize(
    ("counts", "doubts"),
    [
        ({"well": 30, "septic": 8, "short": 4, "uncultured": 3, "one dose": 10}, {}),
        ({"uncultured": 9}, {}),
        ({"well": 18, "septic": 2}, {"few_cultures": (18, 20)}),
        ({"well": 17, "septic": 2}, {}),
        ({"uncultured": 10, "septic": 15}, {"courses_without_culture": (10, 25)}),
        ({"uncultured": 10, "septic": 16}, {}),
        ({"one dose": 14, "septic": 6}, {"treated_without_culture": (14, 20)}),
        ({"untreated": 14, "septic": 6}, {"few_treated": (14, 20)}),
        ({"unpaired": 14, "septic": 6}, {"few_paired": (14, 20)}),
        ({"short": 12, "septic": 3}, {"short_courses": (12, 15)}),
        ({"no results": 10, "septic": 10}, {"few_organ_results": (10, 20)}),
        ({"no organ": 12, "septic": 3}, {"few_organ_rises": (12, 15)}),
        ({"septic": 17, "well": 3}, {"nearly_all_septic": (17, 20)}),
        (
            {"well": 175, "untreated": 9, "unpaired": 9, "short": 9, "no organ": 7, "septic": 1},
            {"hardly_any_septic": (209, 210)},
        ),
    ],
)
def test_a_result_is_doubted_for_what_the_export_lacks(counts, doubts):
    assert {
        warning.kind: (warning.stays, warning.of)
        for warning in derived("physionet2019", counts).warnings
    } == doubts


def test_screening_swabs_with_no_treatment_raise_no_doubt():
    assert derived("mimic", {"swabbed": 30, "septic": 5}).warnings == []
