"""Simulated logs with known values, from the dynamics of the icu-sepsis package."""

from functools import cached_property
from importlib.metadata import distribution

import numpy as np

from wardproof.tasks.agent.metrics.trajectories import Trajectories

DEATH, SURVIVAL = 713, 714  # the states before these are a patient's


class IcuSepsis:
    def __init__(self):
        file = distribution("icu-sepsis").locate_file("icu_sepsis/envs/assets/dynamics.npz")
        with np.load(file) as arrays:
            self.moves = arrays["tx_mat"][:DEATH]
            self.starts = arrays["d_0"][:DEATH]
            self.clinicians = arrays["expert_policy"][:DEATH]

    def _state_values(self, policy):
        moves = np.einsum("sa,sat->st", policy, self.moves)
        return np.linalg.solve(np.eye(DEATH) - moves[:, :DEATH], moves[:, SURVIVAL])

    def value(self, policy):
        return self.starts @ self._state_values(policy)

    @cached_property
    def optimal(self):
        """By policy iteration."""
        policy = self.clinicians
        values = np.zeros(DEATH)
        while True:
            previous = values
            values = self._state_values(policy)
            if np.allclose(previous, values, rtol=0, atol=1e-9):
                break
            worth = self.moves @ np.append(values, [0, 1, 0])
            best = worth >= worth.max(axis=1, keepdims=True) - 1e-12  # ties, on any CPU
            policy = np.eye(worth.shape[1])[best.argmax(axis=1)]
        return policy

    def between(self, share):
        """The policy that takes the optimal action in this share of its decisions."""
        return share * self.optimal + (1 - share) * self.clinicians

    @cached_property
    def _outcomes(self):
        """Every state's possible actions and next states, on one line to draw from."""
        chances = self.clinicians[:, :, None] * self.moves
        chances /= chances.sum(axis=(1, 2), keepdims=True)
        _, actions, following = np.nonzero(chances)
        return chances[chances > 0].cumsum(), actions, following

    def log(self, episodes, seed):
        """Return what the clinicians do for so many patients."""
        rng = np.random.default_rng(seed)
        (line, actions, following) = self._outcomes
        states = rng.choice(DEATH, episodes, p=self.starts)
        running = np.arange(episodes)
        rows = []
        while len(running):
            drawn = np.searchsorted(line, states[running] + rng.random(len(running)))
            rows.append((running, states[running], actions[drawn]))
            states[running] = following[drawn]
            running = running[states[running] < DEATH]
        rows = np.hstack(rows)
        episode_of_row, visited, taken = rows[:, np.argsort(rows[0], kind="stable")]
        survived = (states == SURVIVAL) * 1.0
        ids = np.arange(episodes).astype(str)
        return Trajectories(
            visited, taken, np.bincount(episode_of_row), survived, ids, np.ones(episodes)
        )
