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


def valued(log, target, behaviour=None):
    """These logs hide nothing, so the intervals are tested without that allowance."""
    return policy_value(log, target, behaviour, resamples=100, seed=0, hidden_odds_ratio=1)


def both(found):
    return found.weighted_importance_sampling, found.doubly_robust


def test_the_dynamics_give_the_published_values(world):
    assert [round(world.value(x), 4) for x in (world.clinicians, world.optimal)] == [0.7818, 0.8751]


@pytest.mark.parametrize("known", [True, False])
def test_the_optimal_policy_is_not_estimable_from_1000_episodes(world, known):
    log = world.log(1000, seed=0)
    found = valued(log, world.optimal[log.states], world.clinicians[log.states] if known else None)
    assert (found.not_estimable, [x.value for x in both(found)]) == ("few_alike", [None, None])
    assert found.effective_sample_size < 70
    assert found.logged.low < 0.7818 < found.logged.high


@pytest.mark.parametrize("known", [True, False])
def test_a_policy_between_the_two_is_recovered(world, known):
    log, policy = world.log(20_000, seed=0), world.between(0.1)
    found = valued(log, policy[log.states], world.clinicians[log.states] if known else None)
    for estimate in both(found):
        assert estimate.value == pytest.approx(world.value(policy), abs=0.015)
        assert estimate.low < world.value(policy) < estimate.high


def two_steps(n=20_000, treated=(0.2, 0.7)):
    """The sick, in state 1, are treated more and fare worse. Each treatment adds 0.15 to survival.

    So survival is 0.45 if none is treated, and 0.75 if all are treated twice.
    """
    rng = np.random.default_rng(3)
    sick = rng.integers(2, size=(n, 1))
    actions = (rng.random((n, 2)) < np.array(treated)[sick]) * 1
    survived = rng.random(n) < 0.65 - 0.4 * sick[:, 0] + 0.15 * actions.sum(axis=1)
    states = np.hstack([sick, 2 + sick + 2 * actions[:, :1]])
    ids = np.arange(n).astype(str)
    return Trajectories(
        states.ravel(), actions.ravel(), np.full(n, 2), survived * 1.0, ids, np.ones(n)
    )


def treating(log, chance):
    return np.tile([1.0 - chance, chance], (len(log.states), 1))


@pytest.mark.parametrize(("chance", "truth"), [(0, 0.45), (1, 0.75)])
def test_both_estimators_undo_confounding_by_the_state(chance, truth):
    log = two_steps()
    for estimate in both(valued(log, treating(log, chance))):
        assert estimate.low < truth < estimate.high < estimate.low + 0.07


def one_step(cells):
    """Return a log with one state, from the number of patients with each action and reward."""
    actions, rewards = np.repeat(list(cells), list(cells.values()), axis=0).T
    n = len(actions)
    ids = np.arange(n).astype(str)
    return Trajectories(np.zeros(n, int), actions, np.ones(n, int), rewards * 1.0, ids, np.ones(n))


def test_the_allowance_moves_the_odds_of_those_who_were_treated_otherwise():
    """Of the untreated, 80% lived. The other 40% of patients have odds of 4 x 1.5, or 4 / 1.5."""
    log = one_step({(0, 1): 480, (0, 0): 120, (1, 1): 200, (1, 0): 200})
    weighed = Reweighted.of(log, treating(log, 0))
    assert weighed.confounding(1.5, 0) == pytest.approx(0.4 * (6 / 7 - 0.8))
    assert weighed.confounding(1 / 1.5, 0) == pytest.approx(0.4 * (8 / 11 - 0.8))
    assert weighed.confounding(1, 0) == pytest.approx(0)


def test_by_default_an_interval_holds_the_truth_though_clinicians_knew_who_was_frail():
    """Treatment does nothing, so survival is 0.77. The treated had 1.4 times the odds of death."""
    log = one_step({(0, 1): 8000, (0, 0): 2000, (1, 1): 7400, (1, 0): 2600})
    assert all(x.low > 0.77 for x in both(valued(log, treating(log, 0))))
    for estimate in both(policy_value(log, treating(log, 0), resamples=100, seed=0)):
        assert 0.75 < estimate.low < 0.77 < estimate.high < 0.84


def test_the_doubly_robust_estimate_survives_a_wrong_behaviour_policy():
    log = two_steps()
    found = valued(log, treating(log, 1), treating(log, 0.5))
    assert found.weighted_importance_sampling.high < 0.7
    assert found.doubly_robust.value == pytest.approx(0.75, abs=0.02)


def test_weights_that_do_not_add_up_are_refused():
    log = two_steps()
    assert valued(log, treating(log, 1), treating(log, 0.7)).not_estimable == "unbalanced"


def test_what_was_never_tried_widens_the_interval_until_there_is_none():
    log = two_steps(treated=(0, 0.7))  # so half of the patients are never treated
    found = valued(log, treating(log, 0.1))
    for estimate in both(found):
        assert estimate.low < 0.48 < estimate.high
        assert estimate.high - estimate.low > (1 - 0.9**2) / 2
    found = valued(log, treating(log, 1))
    assert (found.not_estimable, found.effective_sample_size > 4000) == ("untried", True)


def test_patients_who_are_hardly_ever_left_alone_are_not_dropped():
    """A tenth are sick, and treated in 70% of 12 hours. That does nothing: survival is 0.84."""
    rng, n, hours = np.random.default_rng(4), 8000, 12
    sick = rng.random(n) < 0.1
    states = np.repeat(sick * 1, hours)
    actions = (rng.random(n * hours) < np.where(states, 0.7, 0.01)) * 1
    survived = (rng.random(n) < np.where(sick, 0.3, 0.9)) * 1.0
    log = Trajectories(
        states, actions, np.full(n, hours), survived, np.arange(n).astype(str), np.ones(n)
    )
    assert not sick[actions.reshape(n, hours).sum(axis=1) == 0].any()
    for estimate in both(valued(log, treating(log, 0))):
        assert estimate.value == pytest.approx(0.84, abs=0.03)
        assert estimate.low < 0.84 < estimate.high


@pytest.mark.parametrize("seed", range(5))
def test_over_every_possible_course_ratios_average_one_and_keep_to_their_limit(seed):
    rng, courses = np.random.default_rng(seed), np.array(list(product(range(3), repeat=4)))
    behaviour, target = rng.dirichlet([2] * 3, 4), rng.dirichlet([0.2] * 3, 4)
    chance, steps = behaviour[range(4), courses].prod(axis=1), np.tile(np.arange(4), 81)
    ids, ones = np.arange(81).astype(str), np.ones(81)
    log = Trajectories(steps, courses.ravel(), np.full(81, 4), ones, ids, ones)
    found = Reweighted.of(log, target[steps], behaviour[steps])
    np.testing.assert_allclose(found.ratios @ chance, 1)
    np.testing.assert_allclose(found.policy.sum(axis=1), 1)
    assert found.ratios.max() <= 9 + 1e-9
    own = chance * found.ratios[-1] * (1 - found.untried)
    assert (own <= target[range(4), courses].prod(axis=1) + 1e-12).all()


def test_a_guess_at_the_behaviour_is_scaled_to_each_states_counts():
    log = two_steps(500, treated=(0, 0.7))
    guess = np.random.default_rng(0).dirichlet([5, 5], 1000)
    fitted = logged_policy(log, 2, guess)
    expected = np.bincount(log.states, fitted[:, 1])
    np.testing.assert_allclose(expected, np.bincount(log.states, log.actions), rtol=1e-4)
    assert fitted[log.states == 1, 1].std() > 0.05


def test_a_rare_outcome_is_refused():
    log = replace(two_steps(1000), rewards=(np.arange(1000) > 10) * 1.0)
    assert valued(log, treating(log, 0.5)).not_estimable == "few_outcomes"


def test_the_death_of_a_heavy_patient_is_no_reason_to_refuse():
    log = two_steps(4000, treated=(0.05, 0.7))
    by_weight = np.argsort(-Reweighted.of(log, treating(log, 0)).ratios[-1], kind="stable")
    rewards = np.ones(4000)
    rewards[by_weight[:10]] = rewards[by_weight[-400:]] = 0
    assert valued(replace(log, rewards=rewards), treating(log, 0)).not_estimable is None


def test_sampling_weights_restore_the_population():
    log = two_steps()
    kept = (log.rewards == 0) | (np.arange(len(log.rewards)) % 4 == 0)
    rows, rewards = kept[log.of_row], log.rewards[kept]
    per_episode = log.lengths[kept], rewards, log.patient_ids[kept], 1 + 3 * rewards
    sample = Trajectories(log.states[rows], log.actions[rows], *per_episode)
    for estimate in both(valued(sample, treating(sample, 0))):
        assert estimate.value == pytest.approx(0.45, abs=0.03)


def test_a_patients_repeated_episodes_add_no_certainty():
    log = two_steps(2000)
    copies = Trajectories(*(np.tile(x, 4) for x in vars(log).values()))
    once, repeated = (valued(x, treating(x, 0.5)) for x in (log, copies))
    assert repeated.effective_sample_size == pytest.approx(once.effective_sample_size)
    assert repeated.weighted_importance_sampling.low == pytest.approx(
        once.weighted_importance_sampling.low
    )
