"""Survival under an agent's treatments."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from tests.support import timeline_of
from wardproof.cohort.ehr.synthetic import synthetic_cohort
from wardproof.cohort.ehr.synthetic_care import synthetic_care
from wardproof.schemas.ehr.agent import VARIABLES
from wardproof.schemas.ehr.care import Care
from wardproof.schemas.ehr.stays import Timeline
from wardproof.tasks.agent.metrics.survival import ClinicianPractice, estimate_survival
from wardproof.tasks.agent.schemas.actions import Actions


def stays_of(lengths):
    ids = np.arange(len(lengths)).astype(str)
    timeline = Timeline(ids, ids, np.ones(len(ids), np.int64), np.array(lengths))
    return timeline, {name: np.full(timeline.n_rows, np.nan) for name in VARIABLES}


def test_an_action_is_set_against_the_next_hours_treatment_up_to_the_horizon():
    care = Care(np.array([0, 1, 2, 3, 0, 1, 1, 2, 3]), np.array([1, 0, np.nan, 0]))
    actions = Actions.idle(9)
    actions.treatments[:] = 2
    actions.valid[1] = False
    actions.probabilities[[1, 7]] = [0, 0.5, 0.495, 0]
    log, target, _ = ClinicianPractice.of(*stays_of([4, 1, 2, 2]), care, horizon=2).with_agent(
        actions
    )
    assert (log.lengths.tolist(), log.rewards.tolist()) == ([2, 0, 1], [0, 1, 1])
    assert log.actions.tolist() == [1, 2, 3]
    np.testing.assert_allclose(target, [[0, 0, 1, 0], [1, 0, 0, 0], [0, 100 / 199, 99 / 199, 0]])


def test_an_effect_is_found_though_the_sickest_were_treated_most():
    rng = np.random.default_rng(0)
    n_stays = 8000
    timeline, values = stays_of([2] * n_stays)
    low = rng.random(n_stays) < 0.5
    values["MAP"][::2] = np.where(low, 55, 85)
    given = np.zeros(2 * n_stays, np.int64)
    given[1::2] = rng.random(n_stays) < np.where(low, 0.8, 0.2)
    died = np.where(
        np.arange(n_stays) < 5, np.nan, rng.random(n_stays) < 0.3 + 0.4 * low - 0.2 * given[1::2]
    )
    fluids = replace(Actions.idle(2 * n_stays), treatments=np.ones(2 * n_stays, np.int64))
    result = estimate_survival(
        ClinicianPractice.of(timeline, values, Care(given, died)), fluids, resamples=100, seed=0
    )
    assert (result.stays, result.unknown_outcomes, result.not_estimable) == (n_stays - 5, 5, None)
    assert result.cell_patients == [np.sum(died == 1), np.sum(died == 0)]
    assert result.clinicians.value == pytest.approx(1 - np.nanmean(died))
    for estimate in (result.weighted_importance_sampling, result.doubly_robust):
        assert result.clinicians.high < estimate.low < 0.7 < estimate.high


@pytest.mark.parametrize(("sign", "usual", "spread"), [("MAP", 52, -4), ("Age", 60, 15)])
def test_treating_less_is_not_flattered_by_what_the_bands_do_not_show(sign, usual, spread):
    rng = np.random.default_rng(1)
    n_stays = 12_000
    timeline, values = stays_of([2] * n_stays)
    ill = rng.uniform(-1.5, 1.5, n_stays)
    values[sign][::2] = usual + spread * ill
    given = np.zeros(2 * n_stays, np.int64)
    given[1::2] = rng.random(n_stays) < expit(1.5 * ill)
    died = rng.random(n_stays) < 0.4 + 0.2 * ill  # whatever is given
    assert 1 - died[given[1::2] == 0].mean() > 0.67
    practice = ClinicianPractice.of(timeline, values, Care(given, died * 1.0))
    result = estimate_survival(practice, Actions.idle(2 * n_stays), resamples=100, seed=0)
    for estimate in (result.weighted_importance_sampling, result.doubly_robust):
        assert estimate.value == pytest.approx(0.6, abs=0.02)
        assert 0.5 < estimate.low < 0.6 < estimate.high < 0.7


def test_the_model_of_clinicians_uses_nothing_after_the_horizon():
    stays, labels = synthetic_cohort(60, seed=2)
    timeline = stays.timeline
    care = synthetic_care(stays, labels, seed=2)
    later = np.arange(timeline.n_rows) - timeline.starts[timeline.stay_of_row] >= 4
    changed = {name: np.where(later, 3 * column, column) for name, column in stays.values.items()}
    first, second = (
        ClinicianPractice.of(timeline, values, care, horizon=4)
        for values in (stays.values, changed)
    )
    np.testing.assert_allclose(first.chances, second.chances, atol=1e-9)
    np.testing.assert_allclose(first.chances.sum(axis=1), 1)


def test_nothing_is_estimated_without_outcomes():
    care = Care(np.zeros(5, np.int64), np.full(2, np.nan))
    result = estimate_survival(
        ClinicianPractice.of(*stays_of([2, 3]), care), Actions.idle(5), resamples=10, seed=0
    )
    assert (result.not_estimable, result.clinicians.value) == ("no_outcomes", None)


def test_probabilities_that_the_actions_belie_are_ignored():
    timeline = timeline_of([101] * 3)
    rows = 303
    values = dict.fromkeys(VARIABLES, np.full(rows, np.nan))
    care = Care(np.zeros(rows, int), np.zeros(3))
    chances = np.tile([0.75, 0, 0.25, 0], (rows, 1))
    for every, expected in ((4, 0.25), (1, 1)):
        treatments = 2 * (np.arange(rows) % every == 0)
        actions = replace(Actions.idle(rows), treatments=treatments, probabilities=chances)
        _, target, _ = ClinicianPractice.of(timeline, values, care).with_agent(actions)
        assert set(target[:, 2]) == {expected}
