"""Urine scores by what was charted, never by what was not."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.annotation.sepsis.cases import course, culture, event, labelled, sofa
from wardproof.schemas.ehr.events import Flag


def urine(hours, volume):
    return [event("Urine", hour, volume) for hour in hours]


def renal(*rows):
    return sofa("renal", *rows)


def reversal(hour, volume):
    return event("Urine", hour, -volume, flags=Flag.IMPLAUSIBLE)


@pytest.mark.parametrize(
    "rows",
    [
        urine(range(23, 80), 70),
        urine([23], 70),
        urine([23], 0) + urine(range(24, 80), 70),
        urine([1], 300) + urine(range(26, 80), 70),
        urine([1], 300) + urine([26], 70),
        urine([*range(1, 30), *range(40, 80)], 25),
        urine([*range(1, 20), 30, *range(40, 80)], 25),
        urine([*range(1, 30), 54], 70),
        urine(range(1, 30), 70),
        urine([4, 8, 12, 16, 40, 44, 48], 100),
    ],
)
def test_an_uncharted_stretch_is_not_anuria(rows):
    assert renal(*rows) == {}
    assert labelled("physionet2019", culture(30), *course(31), *rows)[0] is None


@given(st.integers(1, 79), st.integers(3, 60), st.integers(21, 200))
def test_a_normal_flow_never_scores_whatever_stretch_is_left_out(start, missing, hourly):
    hours = [hour for hour in range(1, 80) if not start <= hour < start + missing]
    assert renal(*urine(hours, hourly)) == {}


@pytest.mark.parametrize("every", [1, 2, 4, 8, 12, 24])
@pytest.mark.parametrize(("daily", "points"), [(0, 4), (150, 4), (400, 3), (600, None)])
def test_oliguria_scores_however_often_it_is_charted(every, daily, points):
    by_hour = renal(*urine(range(every, 80, every), daily / 24 * every))
    assert {by_hour.get(hour) for hour in range(24, 81)} == {points}


@pytest.mark.parametrize("back_at", [36, 44, 52])
def test_a_gap_in_oliguria_is_no_recovery_from_which_sofa_could_rise(back_at):
    by_hour = renal(*urine([*range(1, 30), *range(back_at, 80)], 5))
    assert by_hour == dict.fromkeys(range(22, 81), 4)


def test_oliguria_that_is_first_charted_late_scores_after_a_day_of_entries():
    assert min(renal(*urine(range(23, 80), 5))) == 45


def test_a_zero_after_a_zero_says_that_the_hours_between_were_dry():
    assert renal(*urine(range(1, 11), 200), *urine([11, 23, 34], 0))[34] == 4


def test_what_was_collected_after_a_gap_counts_in_full():
    assert not renal(*urine([*range(1, 10), *range(21, 30)], 5), *urine([20], 900))


@pytest.mark.parametrize("instilled_at", [29.5, 30, 36, 36.5])
def test_irrigant_that_is_charted_apart_from_its_drainage_is_not_anuria(instilled_at):
    drained = [event("Urine", hour, 30 + 500 * (30 < hour <= 36)) for hour in range(1, 80)]
    assert renal(*drained, event("Irrigant", instilled_at, 3000)) == {}


def test_irrigant_that_drains_does_not_hide_oliguria():
    irrigant = [event("Irrigant", hour, 500) for hour in range(1, 80)]
    assert renal(*urine(range(1, 80), 505), *irrigant) == dict.fromkeys(range(22, 81), 4)


@pytest.mark.parametrize(
    "slip",
    [
        [event("Urine", 10.5, 900), reversal(10.6, 900)],
        [event("Urine", 10.5, 900), reversal(10.5, 900)],
        [event("Urine", 10.5, 900), reversal(15.2, 900)],
        [event("Urine", 10.5, 900), reversal(10.6, 891)],
        [event("Urine", 10.5, 900, flags=Flag.REPLACED)],
    ],
)
def test_a_volume_that_was_reversed_or_corrected_is_not_counted(slip):
    assert renal(*urine(range(1, 80), 5), *slip) == dict.fromkeys(range(22, 81), 4)


def test_a_reversal_of_nothing_takes_no_urine_away():
    assert renal(*urine(range(1, 80), 30), reversal(30.5, 900)) == {}
