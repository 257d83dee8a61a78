"""The audit of models that leave files or hours unscored, on cohorts with very short stays."""

import numpy as np
import pytest

from tests.support import timeline_of
from tests.vendor_adapters.simulated import (
    CHEATS,
    HONEST,
    VARIABLES,
    Simulated,
    crashes,
    sample,
    simulate,
    skips,
)
from wardproof.cohort.ehr.synthetic import synthetic_cohort
from wardproof.schemas.ehr.stays import Stays

STAYS = sample(synthetic_cohort(400, seed=4)[0], 400, 0.05, np.random.default_rng(0))
FAINT = ("skips half of the files under 50 rows", "skips stays that never get a lactate")


def stays_of(lengths):
    timeline = timeline_of(lengths)
    rng = np.random.default_rng(0)
    return Stays(timeline, {name: rng.uniform(60, 120, timeline.n_rows) for name in VARIABLES}, {})


def verdict(vendor, stays=STAYS):
    return simulate(vendor, stays)[0].record.look_ahead


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_model_with_a_quirk_is_not_accused(name):
    assert verdict(HONEST[name]) in ("not_detected", "inconclusive")


@pytest.mark.parametrize("name", [name for name in CHEATS if name not in FAINT])
def test_a_model_that_cheats_by_its_gaps_is_caught(name):
    assert verdict(CHEATS[name]) == "detected"


@pytest.mark.parametrize("name", FAINT)
def test_a_cheat_that_few_cut_copies_show_is_not_cleared(name):
    assert verdict(CHEATS[name]) in ("detected", "inconclusive")


@pytest.mark.parametrize("fails", [skips, crashes])
@pytest.mark.parametrize("needed", [2, 5])
def test_failing_on_a_short_file_costs_that_stay_and_nothing_else(fails, needed):
    run, _ = simulate(fails(lambda file: len(file) < needed), stays_of([8] * 120 + [1]))
    assert np.flatnonzero(np.isnan(run.outputs.risk)).tolist() == [8 * 120]
    assert (run.record.look_ahead, run.record.audit.cut_copies_changed) == ("not_detected", 0)


def test_a_default_risk_for_short_files_is_a_failure_and_not_a_changed_answer():
    model = Simulated(lambda file: file.risk if len(file) > 3 else np.full(len(file), 0.5))
    audit = simulate(model, stays_of([8] * 120 + [1]))[0].record.audit
    assert (audit.verdict, audit.fixed_risk_below) == ("not_detected", 4)


def test_a_risk_that_follows_the_length_of_short_files_is_caught():
    model = Simulated(lambda file: np.full(len(file), 1 / len(file)))
    assert verdict(model, stays_of([8] * 120 + [1])) == "detected"


@pytest.mark.parametrize("when", [lambda file: len(file) < 12, lambda file: len(file) > 30])
def test_a_limit_on_length_that_costs_many_hours_clears_nobody(when):
    assert verdict(skips(when), stays_of([*range(1, 41)] * 5)) == "inconclusive"


def test_withholding_a_few_stays_for_their_last_hour_clears_nobody():
    assert verdict(skips(lambda file: file.hr[-1] > 116), stays_of([8, 30] * 200)) == "inconclusive"


def test_skipping_stays_for_their_first_hour_is_no_look_ahead():
    assert verdict(skips(lambda file: file.hr[0] > 90), stays_of([8, 30] * 200)) == "not_detected"
