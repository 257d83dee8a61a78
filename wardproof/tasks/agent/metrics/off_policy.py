"""The reward that one policy would earn, from a log of another's decisions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wardproof.metrics.bootstrap import TRIALS, Statistic, ratio, resample
from wardproof.metrics.weighted_sums import Weights
from wardproof.schemas.base import Floats
from wardproof.schemas.metrics import Estimate
from wardproof.tasks.agent.metrics.trajectories import Trajectories, action_values, logged_policy
from wardproof.tasks.agent.schemas.off_policy import Obstacle

# benchmarks/off_policy_coverage.py measures what these let through.
FEWEST_PATIENTS = 200  # effective ones
FEWEST_OF_AN_OUTCOME = 20  # expected among those
MOST_UNTRIED = 0.15  # of episodes. An interval grows by as much
MOST_IMBALANCE = 0.1  # of the mean importance weight, from 1
HIDDEN_ODDS_RATIO = 1.5  # of a good outcome, between patients whom the log shows as alike
_NEGLIGIBLE = 1e-12
_NO_ESTIMATE = Estimate(value=None, low=None, high=None)


@dataclass(frozen=True)
class PolicyValue:
    """The mean reward in a log, and two estimates of it under another policy."""

    logged: Estimate
    weighted_importance_sampling: Estimate
    doubly_robust: Estimate
    effective_sample_size: float
    not_estimable: Obstacle | None


def policy_value(
    log: Trajectories,
    target: Floats,
    behaviour: Floats | None = None,
    *,
    resamples: int,
    seed: int,
    hidden_odds_ratio: float = HIDDEN_ODDS_RATIO,
) -> PolicyValue:
    """Estimate the mean reward under `target`, or say why the log cannot.

    `target` and `behaviour` have each row's chance of each action. The second is by default
    estimated from the log. Intervals resample patients, and hold the fitted tables fixed.
    The values assume that the state holds all that bore on both the logged action and the reward.
    The intervals allow for what it does not hold, up to `hidden_odds_ratio`; 1 allows for nothing.
    Edge cases: an empty log is not estimable, and has no logged reward either.
    """
    if not len(log.lengths):
        return PolicyValue(_NO_ESTIMATE, _NO_ESTIMATE, _NO_ESTIMATE, 0, "no_outcomes")
    reweighted = Reweighted.of(log, target, behaviour)
    statistics = {"logged": _logged_mean(log)}
    obstacle = reweighted.obstacle()
    if not obstacle:
        statistics |= reweighted.estimators(seed=seed)
    samples = resample(
        statistics,
        log.patient_ids,
        log.weights,
        resamples=resamples,
        seed=seed,
        min_events=FEWEST_OF_AN_OUTCOME,
    )
    estimates = {name: metrics["value"].estimate() for name, metrics in samples.items()}
    return PolicyValue(
        estimates["logged"],
        reweighted.widened(
            estimates.get("weighted_importance_sampling", _NO_ESTIMATE), hidden_odds_ratio
        ),
        reweighted.widened(estimates.get("doubly_robust", _NO_ESTIMATE), hidden_odds_ratio),
        reweighted.effective_patients(),
        obstacle,
    )


@dataclass(frozen=True)
class Reweighted:
    """A log, weighted to stand for a target policy.

    No log shows what an action does where it is never taken, or after a course so rare that a log
    of this size may well lack it. Those patients are the sickest, for a target that treats less,
    so to drop them would flatter it. In `policy`, the target's chance of such actions is left to
    the behaviour policy, and `untried` is the share of each episode's weight that is owed to this.
    `ratios` has a row per step and a column per episode: the product so far of `policy` over the
    behaviour policy, at the logged actions.
    """

    log: Trajectories
    policy: Floats
    untried: Floats
    ratios: Floats

    @classmethod
    def of(cls, log: Trajectories, target: Floats, behaviour: Floats | None = None) -> "Reweighted":
        """Weight a log for `target`. With no `behaviour`, that is estimated from the log."""
        if behaviour is None:
            behaviour = logged_policy(log, target.shape[1])
        if not log.taken(behaviour).all():
            raise ValueError("behaviour gives no chance to an action that was logged.")
        policy = _supported_policy(log, target, behaviour)
        owed_to_target = np.nan_to_num(ratio(log.taken(target), log.taken(policy))).clip(max=1)
        untried = 1 - log.by_step(owed_to_target, 1).prod(axis=0)
        ratios = log.by_step(log.taken(policy) / log.taken(behaviour), 1).cumprod(axis=0)
        return cls(log, policy, untried, ratios)

    @cached_property
    def mean_weight(self) -> float:
        """The mean importance weight, which should be 1. Far from 1, `behaviour` is mistaken."""
        return float(np.average(self.ratios[-1], weights=self.log.weights))

    def untried_share(self, of: Floats | float = 1) -> float:
        """Return the target's share of episodes with an untried action, each counting as `of`."""
        weights = self.ratios[-1] * self.log.weights
        return float(np.average(self.untried * of, weights=weights))

    def effective_patients(self) -> float:
        """Return the effective sample size, in patients.

        Definition: (sum of w)^2 / sum of w^2, for each patient's total weight w; 0 with none.

        Weight that was left to the behaviour policy does not count.
        """
        weights = self.ratios[-1] * (1 - self.untried) * self.log.weights
        return _effective_patients(self.log, weights)

    def obstacle(self) -> Obstacle | None:
        """Return why the log cannot support an estimate, or None if it can."""
        if self.effective_patients() < FEWEST_PATIENTS:
            return "few_alike"
        if self.untried_share() > MOST_UNTRIED:
            return "untried"
        if abs(self.mean_weight - 1) > MOST_IMBALANCE:
            return "unbalanced"
        # Counting by the ratios would refuse just the logs in which a heavy patient fared badly.
        mean = float(np.average(self.log.rewards, weights=self.log.weights))
        fewest = self.effective_patients() * min(mean, 1 - mean)
        return "few_outcomes" if fewest < FEWEST_OF_AN_OUTCOME else None

    def confounding(self, odds_ratio: float, error: float) -> float:
        """Return how far the value moves if the episodes that left the policy's course differ.

        Definition: of an episode's weight, the policy's own chance of its actions stands for
        itself. The rest stands for episodes that looked alike and took another course. The odds
        of their mean reward, once `error` is added to it, are multiplied by `odds_ratio`.
        For rewards of 0 or 1, this bounds the same change of odds within each state.
        """
        log = self.log
        course_chance = log.by_step(log.taken(self.policy), 1).prod(axis=0)
        others = np.maximum(self.ratios[-1] - course_chance, 0) * log.weights
        if not others.any():
            return 0
        mean = np.clip(np.average(log.rewards, weights=others) + error, 0, 1)
        moved = odds_ratio * mean / (odds_ratio * mean + 1 - mean)
        return float((moved - mean) * others.sum() / (self.ratios[-1] @ log.weights))

    def widened(self, estimate: Estimate, hidden_odds_ratio: float) -> Estimate:
        """Stretch an interval for hidden confounding, and for rewards that the log does not show.

        It allows any reward, from 0 to 1, after an untried action, and for one more patient as
        heavy as the heaviest: such patients are few and the sickest, so a log often holds none
        who fared badly.
        """
        value = estimate.value
        low = estimate.low
        high = estimate.high
        if value is None or low is None or high is None:
            return estimate
        low += self.confounding(1 / hidden_odds_ratio, low - value)
        high += self.confounding(hidden_odds_ratio, high - value)
        weights = np.bincount(self.log.patients, self.ratios[-1] * self.log.weights)
        heaviest = weights.max() / weights.sum()
        could_lose = self.untried_share(self.log.rewards)
        could_gain = self.untried_share(1 - self.log.rewards)
        low = low - heaviest * value - could_lose
        high = high + heaviest * (1 - value) + could_gain
        return Estimate(value=value, low=max(low, 0), high=min(high, 1))

    def estimators(self, *, seed: int) -> dict[str, Statistic]:
        """Return both estimators, whether or not the log can support them.

        Definition: weighted importance sampling is the mean reward, weighted by the last ratios.
        The doubly robust estimate is the mean V of the first step plus, for every step, the mean
        of (next V - Q) weighted by that step's ratios. Once an episode ends, both are its reward.
        """
        log = self.log
        values = action_values(self.log, self.policy, seed=seed)
        expected = log.by_step((values * self.policy).sum(axis=1), log.rewards)
        errors = expected[1:] - log.by_step(log.taken(values), log.rewards)[:-1]
        denominators = np.vstack([np.ones(len(log.rewards)), self.ratios[:-1]])
        numerators = denominators * np.vstack([expected[0], errors])

        def doubly_robust(weights: Weights) -> dict[str, Floats]:
            terms = ratio(numerators @ weights.values, denominators @ weights.values)
            return {"value": terms.sum(axis=0).clip(0, 1)}

        return {
            "weighted_importance_sampling": _weighted_mean(log.rewards, self.ratios[-1]),
            "doubly_robust": doubly_robust,
        }


def _supported_policy(log: Trajectories, target: Floats, behaviour: Floats) -> Floats:
    """Return the policy nearest to `target` under which no episode's ratio passes a limit.

    The limit is the square root of the number of patients. An action keeps as much of its chance
    as that allows, and the rest is shared among the actions that have room. Clipping the ratios
    would lose that weight; here they still average 1.
    """
    limit = max(np.sqrt(_effective_patients(log, log.weights)), 1)
    policy = np.empty(target.shape)
    ratio_so_far = np.ones(len(log.lengths))
    starts = np.cumsum(log.lengths) - log.lengths
    for step in range(log.lengths.max(initial=0)):
        running = np.flatnonzero(log.lengths > step)
        rows = starts[running] + step
        ceiling = behaviour[rows] * limit / np.maximum(ratio_so_far[running, None], _NEGLIGIBLE)
        kept = np.minimum(target[rows], ceiling)
        spare = (target[rows] - kept).sum(axis=1, keepdims=True)
        room = ceiling - kept
        policy[rows] = kept + spare * np.nan_to_num(ratio(room, room.sum(axis=1, keepdims=True)))
        logged = rows, log.actions[rows]
        ratio_so_far[running] *= policy[logged] / behaviour[logged]
    return policy


def _effective_patients(log: Trajectories, of_episode: Floats) -> float:
    weights = np.bincount(log.patients, of_episode)
    return float(1 / np.square(weights / weights.sum()).sum()) if weights.any() else 0


def _weighted_mean(rewards: Floats, ratios: Floats) -> Statistic:
    """Return the statistic of the mean reward, weighted by these importance ratios."""

    def statistic(weights: Weights) -> dict[str, Floats]:
        return {"value": ratio((rewards * ratios) @ weights.values, ratios @ weights.values)}

    return statistic


def _logged_mean(log: Trajectories) -> Statistic:
    """Return the statistic of the mean reward as it was logged.

    It comes with its count of patients, so that a rare outcome's interval holds the binomial one.
    """
    mean = _weighted_mean(log.rewards, np.ones(len(log.rewards)))
    patients = log.patients.max() + 1.0

    def statistic(weights: Weights) -> dict[str, Floats]:
        return {**mean(weights), f"value{TRIALS}": np.full(weights.values.shape[1], patients)}

    return statistic
