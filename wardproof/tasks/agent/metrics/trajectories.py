"""A log of decisions, and the two tables that off-policy estimates learn from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from wardproof.metrics.bootstrap import ratio
from wardproof.schemas.base import Bools, Floats, Ints, Texts
from wardproof.schemas.ehr.stays import spans

_PRIOR_ROWS = 20  # a cell's value is drawn to its state's, and that to the mean, as by so many
_SWEEPS = 50
_RAKINGS = 8
_LEAST_CHANCE = 1e-9


@dataclass(frozen=True)
class Trajectories:
    """A log of episodes: the state and action at each decision, and the reward at the end.

    `states` and `actions` count from 0 and have a row per decision, episode by episode. The other
    fields have one per episode, which may hold no decision. A reward is from 0 to 1. `weights` are
    sampling weights.
    """

    states: Ints
    actions: Ints
    lengths: Ints
    rewards: Floats
    patient_ids: Texts
    weights: Floats

    @cached_property
    def of_row(self) -> Ints:
        """The episode that each decision belongs to."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @cached_property
    def steps(self) -> Ints:
        """Each decision's position in its episode, from 0."""
        return spans(np.zeros_like(self.lengths), self.lengths)

    @cached_property
    def patients(self) -> Ints:
        """Each episode's patient, as a number from 0."""
        return np.unique(self.patient_ids, return_inverse=True)[1]

    def taken(self, table: Floats) -> Floats:
        """Return each row's entry for the action that was logged."""
        return table[np.arange(len(table)), self.actions]

    def by_step(self, per_row: Floats, ended: Floats | float) -> Floats:
        """Return a row per step and a column per episode. In the last row, all have ended."""
        table = np.full((self.lengths.max(initial=0) + 1, len(self.lengths)), ended, np.float64)
        table[self.steps, self.of_row] = per_row
        return table

    def cell_totals(self, per_row: Floats, n_actions: int) -> Floats:
        """Sum a value by state and action."""
        size = (self.states.max(initial=0) + 1) * n_actions
        totals = np.bincount(self.states * n_actions + self.actions, per_row, size)
        return totals.astype(np.float64).reshape(-1, n_actions)


def logged_policy(log: Trajectories, n_actions: int, guess: Floats | None = None) -> Floats:
    """Return each row's chance of each action, so that a state's chances add up to its counts.

    Definition: iterative proportional fitting, from a `guess` at each row's chances. With no guess
    that gives the weighted share of the state's rows that took each action.
    It is neither smoothed nor cross-fitted, so an action that was never taken in a state keeps
    the 0 that says so.
    """
    weights = log.weights[log.of_row]
    counts = log.cell_totals(weights, n_actions)
    chances = np.ones((len(weights), n_actions)) if guess is None else guess.clip(min=_LEAST_CHANCE)
    for _ in range(1 if guess is None else _RAKINGS):
        expected = [np.bincount(log.states, weights * column, len(counts)) for column in chances.T]
        chances *= np.nan_to_num(ratio(counts, np.column_stack(expected)))[log.states]
        chances /= chances.sum(axis=1, keepdims=True)
    return chances


def action_values(log: Trajectories, target: Floats, *, seed: int) -> Floats:
    """Return, for each row and action, the reward to expect if `target` is followed after it.

    Definition: tabular fitted Q evaluation. Each half of the patients gets the other half's table,
    since one that has seen a row's reward would hide that row's error from the interval.
    Edge cases: an action that the other half never took has the value of its state.
    """
    halves = np.random.default_rng([seed, 1]).permutation(log.patients.max() + 1) % 2
    first = halves[log.patients] == 0
    tables = np.array([_fitted_q_table(log, target, half) for half in (first, ~first)])
    return np.asarray(tables[first[log.of_row].astype(np.int64), log.states])


def _fitted_q_table(log: Trajectories, target: Floats, among: Bools) -> Floats:
    """Return the value of each state and action, learned from the episodes in `among`."""
    n_actions = target.shape[1]
    weights = among * log.weights / log.weights.mean()
    per_row = weights[log.of_row]
    last = log.steps == log.lengths[log.of_row] - 1
    counts = log.cell_totals(per_row, n_actions)
    rewards = log.cell_totals(per_row * last * log.rewards[log.of_row], n_actions)
    rows, next_actions = np.nonzero(target[1:] * (per_row * ~last)[:-1, None])
    cells = (
        log.states[rows] * n_actions + log.actions[rows],
        log.states[rows + 1] * n_actions + next_actions,
    )
    transitions = sparse.csr_array(
        (per_row[rows] * target[rows + 1, next_actions], cells), (counts.size, counts.size)
    )
    mean = weights @ log.rewards / weights.sum()
    table = np.full(counts.shape, mean)
    for _ in range(_SWEEPS):
        totals = rewards + (transitions @ table.ravel()).reshape(counts.shape)
        of_state = (totals.sum(axis=1) + _PRIOR_ROWS * mean) / (counts.sum(axis=1) + _PRIOR_ROWS)
        table = (totals + _PRIOR_ROWS * of_state[:, None]) / (counts + _PRIOR_ROWS)
    return table
