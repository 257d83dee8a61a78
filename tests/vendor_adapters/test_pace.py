"""Time limits under the default policy, on a simulated clock."""

import math

import numpy as np
import pytest

from tests.support import timeline_of
from tests.vendor_adapters.simulated import VARIABLES, Simulated, simulate
from wardproof.schemas.ehr.stays import Stays
from wardproof.vendor_adapters.pace import Pace, Timing, TimingHistory

MINUTE, HOUR, ODD_PULSE = 60, 3600, 13


def stays_of(count, odd=()):
    """Stays of one length have no audit copies, so each is handed over in one shard only."""
    timeline = timeline_of([40] * count)
    pulse = np.where(np.isin(timeline.stay_of_row, odd), ODD_PULSE, 80.0)
    return Stays(timeline, dict.fromkeys(VARIABLES, pulse), {})


def vendor(seconds_for, *, start_up=1, at_the_end=True):
    return Simulated(lambda file: file.risk, at_the_end, start_up, seconds_for)


def spins_on_odd_stays(file):
    return math.inf if file.hr[0] == ODD_PULSE else 0.01


def faults(run):
    return {fault.cause: fault.stays for fault in run.record.faults}


@pytest.mark.parametrize(("count", "minutes"), [(3, 80), (40, 110), (400, 112), (8000, 140)])
def test_a_vendor_that_always_spins_is_stopped_within_hours(count, minutes):
    run, seconds = simulate(vendor(lambda file: math.inf), stays_of(count))
    assert seconds / MINUTE == pytest.approx(minutes, abs=1)
    assert faults(run) == {"timed_out": 2, "given_up": count - 2}


@pytest.mark.parametrize("at_the_end", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_finding_one_stay_that_spins_does_not_multiply_the_wait(at_the_end, seed):
    model = vendor(spins_on_odd_stays, at_the_end=at_the_end)
    run, seconds = simulate(model, stays_of(8000, odd=[7]), seed)
    assert faults(run) == {"timed_out": 1}
    assert np.flatnonzero(run.causes).tolist() == [7]
    assert seconds < 2 * HOUR  # of which the first container, if its pace is unknown, takes one


def test_a_shard_with_many_stays_that_spin_is_given_up():
    run, seconds = simulate(vendor(spins_on_odd_stays), stays_of(2000, odd=range(200)))
    assert faults(run).keys() == {"timed_out", "given_up"}
    assert seconds < 4 * 4.5 * HOUR


@pytest.mark.parametrize(
    ("start_up", "each"), [(55 * MINUTE, 0.01), (55 * MINUTE, 20), (1, 30), (1, 5 * MINUTE)]
)
@pytest.mark.parametrize("count", [3, 40, 2000])
def test_a_slow_model_that_writes_at_the_end_loses_nothing(start_up, each, count):
    if each * count / 4 > 20 * HOUR:
        count //= 4  # the policy's `timeout` still bounds a shard
    run, seconds = simulate(vendor(lambda file: each, start_up=start_up), stays_of(count))
    assert (faults(run), np.isnan(run.outputs.risk).sum()) == ({}, 0)
    assert seconds < 2 * (4 * start_up + each * count) + 2 * HOUR


@pytest.mark.parametrize("seed", range(5))
def test_a_model_whose_pace_varies_a_hundredfold_loses_nothing(seed):
    model = vendor(lambda file: file.rng.choice([1, 100], p=[0.7, 0.3]))
    assert faults(simulate(model, stays_of(1000), seed)[0]) == {}


def test_limits_follow_the_work_and_the_pace():
    unknown, known = Pace(600), Pace(600, TimingHistory((Timing(work=1, seconds=100),)))
    assert [unknown.limit(work, alone=False) for work in (0.5, 2, 50)] == [2100, 3000, 3600]
    assert [known.limit(work, alone=False) for work in (0.5, 2, 50)] == [460, 860, 3600 + 3200]
    assert (unknown.limit(3, alone=True), known.limit(3, alone=True)) == (5400, 3000 + 1200)
