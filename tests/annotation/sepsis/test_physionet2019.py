"""Worked cases on each side of every boundary of `physionet2019`."""

import pytest

from tests.annotation.sepsis.cases import MINUTE, course, culture, doses, event, events_of, labelled
from wardproof.annotation.sepsis import labelling
from wardproof.annotation.sepsis.definitions import DEFINITIONS
from wardproof.schemas.ehr.events import Flag


def rise(hour):
    return event("Creatinine", hour, 2.5)


def onset(*rows, **stay):
    return labelled("physionet2019", *rows, **stay)[0]


def test_the_label_keeps_its_evidence():
    result = labelled(
        "physionet2019", culture(50.25), *course(52), rise(55.5), event("MAP", 40, 60)
    )
    assert result == (
        51,
        "",
        {"onset_at": 50.25, "suspicion_at": 50.25, "drug": "cefepime", "route": "intravenous"}
        | {"drug_at": 52, "culture": "blood", "culture_at": 50.25, "organ_at": 56}
        | {"organs": "cardiovascular +1; renal +2", "sofa": 3, "sofa_before": 0},
    )


@pytest.mark.parametrize(
    ("drug", "wanted"),
    [(172, 100), (172 + MINUTE, None), (100, 100), (76, 76), (76 - MINUTE, None)],
)
def test_a_drug_pairs_from_24_hours_before_the_culture_to_72_after(drug, wanted):
    assert onset(culture(100), *course(drug), rise(min(drug, 100) + 2)) == wanted


@pytest.mark.parametrize(
    ("hour", "wanted"), [(75, None), (76, 76), (112, 100), (112 + MINUTE, None)]
)
def test_the_rise_is_from_24_hours_before_suspicion_to_12_after(hour, wanted):
    assert onset(culture(100), *course(101), rise(hour)) == wanted


@pytest.mark.parametrize(
    ("drugs", "stay", "septic"),
    [
        (course(101, 72), {}, True),
        (course(101, 72 - MINUTE), {}, False),
        (doses(101, 131, 161, 191), {}, True),
        (doses(101, 131 + MINUTE, 161, 191), {}, False),
        (doses(101, 125) + doses(149, 173, drug="meropenem"), {}, True),
        (course(101, route="enteral"), {}, False),
        (course(101, drug="micafungin"), {}, False),
        (doses(101, 110), {"ended": 140, "outcome": "died"}, True),
        (doses(101, 110), {"ended": 140 + MINUTE, "outcome": "died"}, False),
        (doses(101, 110), {"ended": 120, "outcome": "transfer"}, False),
        (course(20, 200), {}, False),
        (course(20, 200) + doses(101, drug="vancomycin"), {}, True),
        (
            [event("Antimicrobial", 101, detail="cefepime", route="intravenous", until=173)],
            {},
            True,
        ),
    ],
)
def test_the_course_is_72_hours_of_intravenous_antibacterials(drugs, stay, septic):
    assert onset(culture(100), *drugs, rise(105), **stay) == (100 if septic else None)


def test_only_a_blood_culture_counts():
    assert onset(culture(100, "urine"), *course(101), rise(105)) is None


@pytest.mark.parametrize(
    ("findings", "septic"),
    [
        ([event("Creatinine", 105, 1.9)], False),
        ([event("Creatinine", 82, 1.9), event("Platelets", 105, 140)], True),
        (
            [event("Creatinine", hour, 1.9) for hour in (81, 100)] + [event("Platelets", 105, 140)],
            False,
        ),
        ([rise(hour) for hour in range(10, 200, 12)], False),
        ([rise(hour) for hour in range(5, 200, 25)], False),  # a late sample is no rise
        ([rise(hour) for hour in range(10, 200, 12)] + [event("Creatinine", 105, 5)], True),
    ],
)
def test_sofa_must_rise_by_2_within_24_hours(findings, septic):
    assert onset(culture(100), *course(101), *findings) == (100 if septic else None)


@pytest.mark.parametrize(
    ("hour", "wanted", "excluded"), [(-9, -9, True), (4 - MINUTE, 4, True), (4, 4, False)]
)
def test_an_onset_in_the_first_4_hours_is_excluded(hour, wanted, excluded):
    onset_hour, reason, _ = labelled("physionet2019", culture(hour), *course(5), rise(hour + 2))
    assert (onset_hour, reason) == (wanted, "onset before 4 hours in the ICU" if excluded else "")


def test_a_stay_under_8_hours_is_excluded():
    reasons = [labelled("physionet2019", hours=hours)[1] for hours in (8 - MINUTE, 8)]
    assert reasons == ["under 8 hours in the ICU", ""]


@pytest.mark.parametrize(("hours", "last"), [(400, 336), (50, 50)])
def test_sepsis_that_labels_no_hour_before_the_cut_or_discharge_does_not_count(hours, last):
    onsets = [
        onset(culture(hour), *course(hour), rise(hour), hours=hours)
        for hour in (last + 6, last + 7)
    ]
    assert onsets == [last + 6, None]


def test_a_course_that_ended_long_before_the_icu_does_not_count():
    assert [onset(culture(hour), *course(hour), rise(hour)) for hour in (-102, -103)] == [
        -102,
        None,
    ]


def test_an_earlier_culture_never_takes_sepsis_away():
    assert onset(culture(40), culture(100), *course(101), rise(102)) == 100


def test_a_bare_date_could_be_that_days_end_and_leaves_the_onset_unknown():
    def septic_and_timed(hour):
        events = events_of([culture(84, flags=Flag.DATE_ONLY), *course(101), rise(hour)])
        labels = labelling.derive(events, DEFINITIONS["physionet2019"]).labels
        return bool(labels.septic[0]), bool(labels.onset_known[0])

    assert [septic_and_timed(80), septic_and_timed(120), septic_and_timed(121)] == [
        (True, True),
        (True, False),
        (False, False),
    ]


def order(start, until=None):
    flags = Flag.ORDER + Flag.NO_END * (until is None)
    return event(
        "Antimicrobial", start, detail="cefepime", route="intravenous", until=until, flags=flags
    )


def test_orders_count_only_where_doses_that_could_count_are_lacking():
    case = (culture(100), order(101, 200), rise(102))
    assert onset(*case) == onset(*case, *doses(101, route="unknown")) == 100
    assert onset(*case, *doses(101)) is None


def test_orders_with_no_end_are_refused():
    events = events_of([culture(100), order(101), rise(102)])
    assert "no end" in labelling.why_inapplicable(events, DEFINITIONS["physionet2019"])
    assert labelling.why_inapplicable(events, DEFINITIONS["mimic"]) is None
    assert {"vasopressors", "liver"} < set(labelling.missing_inputs(events, DEFINITIONS["mimic"]))
