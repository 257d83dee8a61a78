"""The baselines that every agent is shown beside."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from wardproof.schemas.base import Bools, Floats, Ints
from wardproof.schemas.ehr.agent import FLUIDS, LABS, TREATMENTS, Action, Lab
from wardproof.schemas.ehr.stays import Timeline
from wardproof.tasks.agent.environment.grading import GradedActions, Grader
from wardproof.tasks.agent.environment.observations import Charts
from wardproof.tasks.agent.environment.replay import bedside
from wardproof.tasks.agent.schemas.actions import NO_LAB, Actions

Policy = Callable[[dict[str, Any]], Mapping[str, Any]]
_CUTOFF_HOURS = (1, 2, 3, 4, 6, 9, 12, 18, 24, 36, 48, 72, 120, 200)
_PERIOD_HOURS = (2, 3, 6, 24)


def play(charts: Charts, new_policy: Callable[[], Policy]) -> Actions:
    """Play every stay in this process, with a policy that `new_policy` makes for each."""
    actions = Actions.idle(charts.timeline.n_rows)
    validated: dict[tuple[Any, ...], Action] = {}
    for stay, start in enumerate(charts.timeline.starts.tolist()):
        chart = charts.chart(stay)
        policy = new_policy()
        requested: list[Lab] = []
        for step, row in enumerate(chart.rows):
            fields = policy(bedside(chart.first_hour + step, row, requested))
            key = tuple(fields.items())
            action = validated.get(key)  # a policy has few distinct actions, and validating is slow
            if not action:
                action = validated[key] = Action.model_validate(fields)
            actions.record(start + step, action)
            if action.lab and action.lab not in requested:
                requested.append(action.lab)
    return actions


def at_random(n_rows: int, seed: int) -> Actions:
    """Give each kind of action, lab and treatment an equal chance, and suspect half the time."""
    rng = np.random.default_rng([seed, 9])
    kinds = rng.integers(3, size=n_rows)  # request a lab, request a treatment, or monitor
    labs = rng.integers(len(LABS), size=n_rows)
    treatments = rng.integers(len(TREATMENTS), size=n_rows)
    return Actions(
        rng.random(n_rows) < 0.5,
        np.where(kinds == 0, labs, NO_LAB),
        np.where(kinds == 1, treatments, 0),
        np.broadcast_to([3 / 4, 1 / 12, 1 / 12, 1 / 12], (n_rows, len(TREATMENTS))),
        np.ones(n_rows, bool),
    )


def best_blind(
    timeline: Timeline, graders: Mapping[str, Grader], weights: Floats
) -> dict[str, Actions]:
    """Return for each grader the best of the policies that know only the hour and the step.

    It is picked on the stays that it is scored on, which flatters it. `weights` are the pairs'.
    """
    best: dict[str, tuple[float, Actions]] = {}
    pairs = next(iter(graders.values())).pairs
    for actions in itertools.chain(_scripts(timeline), _greedy_tables(timeline, graders, weights)):
        played = GradedActions.of(pairs, actions)
        for name, grader in graders.items():
            earned = round(float(grader.earned(played) @ weights), 9)
            if name not in best or earned > best[name][0]:
                best[name] = earned, actions
    return {name: actions for name, (_, actions) in best.items()}


def _steps(timeline: Timeline) -> Ints:
    """Return how many hours into its stay's record each row is."""
    return timeline.hours - timeline.first_hours[timeline.stay_of_row]


def _scripts(timeline: Timeline) -> Iterator[Actions]:
    """Yield scripts that suspect whenever a clock says so, order labs in turn, and then treat."""
    steps = _steps(timeline)
    idle = Actions.idle(timeline.n_rows)
    yield replace(
        idle,
        suspects=steps >= 0,
        labs=np.where(steps == 0, 0, NO_LAB),
        treatments=np.where(steps == 1, FLUIDS, 0),
    )

    def acting_when(active: Bools) -> Actions:
        running_count: Ints = np.cumsum(active)
        before_stay: Ints = (running_count - active)[timeline.starts][timeline.stay_of_row]
        turn = running_count - before_stay - 1
        labs = np.where(active & (turn < len(LABS)), turn, NO_LAB)
        treatments = np.where(active & (labs == NO_LAB), FLUIDS, 0)
        return replace(idle, suspects=active, labs=labs, treatments=treatments)

    # The ICU hour is no use as a clock, since it is the same on both sides of a pair.
    first_hours = timeline.hours - steps
    for clock in (steps, first_hours):
        for cutoff in _CUTOFF_HOURS:
            yield acting_when(clock >= cutoff)
            yield acting_when(clock < cutoff)
    for period in _PERIOD_HOURS:
        yield acting_when(steps % period == 0)


def _greedy_tables(
    timeline: Timeline, graders: Mapping[str, Grader], weights: Floats
) -> Iterator[Actions]:
    """Yield for each grader the policy that does at every step whatever earns most there."""
    steps = _steps(timeline)
    idle = Actions.idle(timeline.n_rows)
    for grader in graders.values():
        pairs = grader.pairs
        worth = np.column_stack([grader.suspicion, grader.treatments])
        table = np.zeros((steps.max() + 1, worth.shape[1]))
        for rows, sign in zip(pairs.rows, (1, -1), strict=True):
            np.add.at(table, steps[rows], sign * worth * weights[pairs.pair_of_row, None])
        table = table.round(9)
        yield replace(
            idle, suspects=(table[:, 0] > 0)[steps], treatments=table[:, 1:].argmax(axis=1)[steps]
        )
