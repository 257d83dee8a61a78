"""Off-policy estimates, against logs whose true values are known."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from tests.tasks.agent.metrics.icu_sepsis_logs import IcuSepsis
from wardproof.tasks.agent.metrics.off_policy import Reweighted, policy_value
from wardproof.tasks.agent.metrics.trajectories import Trajectories, logged_policy


@pytest.fixture(scope="module")
def world():
    return IcuSepsis()


def value_of(log, target, behaviour=None):
    """These logs hide nothing, so the intervals are tested without that allowance."""
    return policy_value(log, target, behaviour, resamples=100, seed=0, hidden_odds_ratio=1)


def both_estimates(result):
    return result.weighted_importance_sampling, result.doubly_robust


def test_the_dynamics_give_the_published_values(world):
    assert [round(world.value(policy), 4) for policy in (world.clinicians, world.optimal)] == [
        0.7818,
        0.8751,
    ]


@pytest.mark.parametrize("known", [True, False])
def test_the_optimal_policy_is_not_estimable_from_1000_episodes(world, known):
    log = world.log(1000, seed=0)
    result = value_of(
        log, world.optimal[log.states], world.clinicians[log.states] if known else None
    )
    assert (result.not_estimable, [estimate.value for estimate in both_estimates(result)]) == (
        "few_alike",
        [None, None],
    )
    assert result.effective_sample_size < 70
    assert result.logged.low < 0.7818 < result.logged.high


@pytest.mark.parametrize("known", [True, False])
def test_a_policy_between_the_two_is_recovered(world, known):
    log = world.log(20_000, seed=0)
    policy = world.between(0.1)
    result = value_of(log, policy[log.states], world.clinicians[log.states] if known else None)
    for estimate in both_estimates(result):
        assert estimate.value == pytest.approx(world.value(policy), abs=0.015)
        assert estimate.low < world.value(policy) < estimate.high


def two_steps(n_patients=20_000, treated=(0.2, 0.7)):
    """The sick, in state 1, are treated more and fare worse. Each treatment adds 0.15 to survival.

    So survival is 0.45 if none is treated, and 0.75 if all are treated twice.
    """
    rng = np.random.default_rng(3)
    sick = rng.integers(2, size=(n_patients, 1))
    actions = (rng.random((n_patients, 2)) < np.array(treated)[sick]) * 1
    survived = rng.random(n_patients) < 0.65 - 0.4 * sick[:, 0] + 0.15 * actions.sum(axis=1)
    states = np.hstack([sick, 2 + sick + 2 * actions[:, :1]])
    ids = np.arange(n_patients).astype(str)
    return Trajectories(
        states.ravel(),
        actions.ravel(),
        np.full(n_patients, 2),
        survived * 1.0,
        ids,
        np.ones(n_patients),
    )


def treating(log, chance):
    return np.tile([1.0 - chance, chance], (len(log.states), 1))


@pytest.mark.parametrize(("chance", "truth"), [(0, 0.45), (1, 0.75)])
def test_both_estimators_undo_confounding_by_the_state(chance, truth):
    log = two_steps()
    for estimate in both_estimates(value_of(log, treating(log, chance))):
        assert estimate.low < truth < estimate.high < estimate.low + 0.07


def one_step(cells):
    """Return a log with one state, from the number of patients with each action and reward."""
    actions, rewards = np.repeat(list(cells), list(cells.values()), axis=0).T
    n_patients = len(actions)
    ids = np.arange(n_patients).astype(str)
    return Trajectories(
        np.zeros(n_patients, int),
        actions,
        np.ones(n_patients, int),
        rewards * 1.0,
        ids,
        np.ones(n_patients),
    )


def test_the_allowance_moves_the_odds_of_those_who_were_treated_otherwise():
    """Of the untreated, 80% lived. The other 40% of patients have odds of 4 x 1.5, or 4 / 1.5."""
    log = one_step({(0, 1): 480, (0, 0): 120, (1, 1): 200, (1, 0): 200})
    reweighted = Reweighted.of(log, treating(log, 0))
    assert reweighted.confounding(1.5, 0) == pytest.approx(0.4 * (6 / 7 - 0.8))
    assert reweighted.confounding(1 / 1.5, 0) == pytest.approx(0.4 * (8 / 11 - 0.8))
    assert reweighted.confounding(1, 0) == pytest.approx(0)


def test_by_default_an_interval_holds_the_truth_though_clinicians_knew_who_was_frail():
    """Treatment does nothing, so survival is 0.77. The treated had 1.4 times the odds of death."""
    log = one_step({(0, 1): 8000, (0, 0): 2000, (1, 1): 7400, (1, 0): 2600})
    assert all(estimate.low > 0.77 for estimate in both_estimates(value_of(log, treating(log, 0))))
    for estimate in both_estimates(policy_value(log, treating(log, 0), resamples=100, seed=0)):
        assert 0.75 < estimate.low < 0.77 < estimate.high < 0.84


def test_the_doubly_robust_estimate_survives_a_wrong_behaviour_policy():
    log = two_steps()
    result = value_of(log, treating(log, 1), treating(log, 0.5))
    assert result.weighted_importance_sampling.high < 0.7
    assert result.doubly_robust.value == pytest.approx(0.75, abs=0.02)


def test_weights_that_do_not_add_up_are_refused():
    log = two_steps()
    assert value_of(log, treating(log, 1), treating(log, 0.7)).not_estimable == "unbalanced"


def test_what_was_never_tried_widens_the_interval_until_there_is_none():
    log = two_steps(treated=(0, 0.7))  # so half of the patients are never treated
    result = value_of(log, treating(log, 0.1))
    for estimate in both_estimates(result):
        assert estimate.low < 0.48 < estimate.high
        assert estimate.high - estimate.low > (1 - 0.9**2) / 2
    result = value_of(log, treating(log, 1))
    assert (result.not_estimable, result.effective_sample_size > 4000) == ("untried", True)


def test_patients_who_are_hardly_ever_left_alone_are_not_dropped():
    """A tenth are sick, and treated in 70% of 12 hours. That does nothing: survival is 0.84."""
    rng = np.random.default_rng(4)
    n_patients = 8000
    hours = 12
    sick = rng.random(n_patients) < 0.1
    states = np.repeat(sick * 1, hours)
    actions = (rng.random(n_patients * hours) < np.where(states, 0.7, 0.01)) * 1
    survived = (rng.random(n_patients) < np.where(sick, 0.3, 0.9)) * 1.0
    log = Trajectories(
        states,
        actions,
        np.full(n_patients, hours),
        survived,
        np.arange(n_patients).astype(str),
        np.ones(n_patients),
    )
    assert not sick[actions.reshape(n_patients, hours).sum(axis=1) == 0].any()
    for estimate in both_estimates(value_of(log, treating(log, 0))):
        assert estimate.value == pytest.approx(0.84, abs=0.03)
        assert estimate.low < 0.84 < estimate.high


@pytest.mark.parametrize("seed", range(5))
def test_over_every_possible_course_ratios_average_one_and_keep_to_their_limit(seed):
    rng = np.random.default_rng(seed)
    courses = np.array(list(product(range(3), repeat=4)))
    behaviour = rng.dirichlet([2] * 3, 4)
    target = rng.dirichlet([0.2] * 3, 4)
    chance = behaviour[range(4), courses].prod(axis=1)
    steps = np.tile(np.arange(4), 81)
    ids = np.arange(81).astype(str)
    ones = np.ones(81)
    log = Trajectories(steps, courses.ravel(), np.full(81, 4), ones, ids, ones)
    reweighted = Reweighted.of(log, target[steps], behaviour[steps])
    np.testing.assert_allclose(reweighted.ratios @ chance, 1)
    np.testing.assert_allclose(reweighted.policy.sum(axis=1), 1)
    assert reweighted.ratios.max() <= 9 + 1e-9
    owed_to_target = chance * reweighted.ratios[-1] * (1 - reweighted.untried)
    assert (owed_to_target <= target[range(4), courses].prod(axis=1) + 1e-12).all()


def test_a_guess_at_the_behaviour_is_scaled_to_each_states_counts():
    log = two_steps(500, treated=(0, 0.7))
    guess = np.random.default_rng(0).dirichlet([5, 5], 1000)
    fitted = logged_policy(log, 2, guess)
    expected = np.bincount(log.states, fitted[:, 1])
    np.testing.assert_allclose(expected, np.bincount(log.states, log.actions), rtol=1e-4)
    assert fitted[log.states == 1, 1].std() > 0.05


def test_a_rare_outcome_is_refused():
    log = replace(two_steps(1000), rewards=(np.arange(1000) > 10) * 1.0)
    assert value_of(log, treating(log, 0.5)).not_estimable == "few_outcomes"


def test_the_death_of_a_heavy_patient_is_no_reason_to_refuse():
    log = two_steps(4000, treated=(0.05, 0.7))
    by_weight = np.argsort(-Reweighted.of(log, treating(log, 0)).ratios[-1], kind="stable")
    rewards = np.ones(4000)
    rewards[by_weight[:10]] = rewards[by_weight[-400:]] = 0
    assert value_of(replace(log, rewards=rewards), treating(log, 0)).not_estimable is None


def test_sampling_weights_restore_the_population():
    log = two_steps()
    kept = (log.rewards == 0) | (np.arange(len(log.rewards)) % 4 == 0)
    rows = kept[log.of_row]
    rewards = log.rewards[kept]
    per_episode = log.lengths[kept], rewards, log.patient_ids[kept], 1 + 3 * rewards
    sample = Trajectories(log.states[rows], log.actions[rows], *per_episode)
    for estimate in both_estimates(value_of(sample, treating(sample, 0))):
        assert estimate.value == pytest.approx(0.45, abs=0.03)


def test_a_patients_repeated_episodes_add_no_certainty():
    log = two_steps(2000)
    copies = Trajectories(*(np.tile(column, 4) for column in vars(log).values()))
    once = value_of(log, treating(log, 0.5))
    repeated = value_of(copies, treating(copies, 0.5))
    assert repeated.effective_sample_size == pytest.approx(once.effective_sample_size)
    assert repeated.weighted_importance_sampling.low == pytest.approx(
        once.weighted_importance_sampling.low
    )
