"""The baselines that every agent is shown beside."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from wardproof.schemas.base import Bools, Floats, Ints
from wardproof.schemas.ehr.agent import FLUIDS, LABS, TREATMENTS, Action, Lab
from wardproof.schemas.ehr.stays import Timeline
from wardproof.tasks.agent.environment.grading import Grader, Played
from wardproof.tasks.agent.environment.observations import Charts
from wardproof.tasks.agent.environment.replay import bedside
from wardproof.tasks.agent.schemas.actions import NO_LAB, Actions

Policy = Callable[[dict[str, Any]], Mapping[str, Any]]
_CUTS = (1, 2, 3, 4, 6, 9, 12, 18, 24, 36, 48, 72, 120, 200)
_PERIODS = (2, 3, 6, 24)


def play(charts: Charts, begin: Callable[[], Policy]) -> Actions:
    """Play every stay in this process, with a policy that `begin` makes for each."""
    actions = Actions.idle(charts.timeline.n_rows)
    checked: dict[tuple[Any, ...], Action] = {}
    for stay, start in enumerate(charts.timeline.starts.tolist()):
        chart, policy = charts.chart(stay), begin()
        requested: list[Lab] = []
        for step, row in enumerate(chart.rows):
            fields = policy(bedside(chart.first_hour + step, row, requested))
            if not (action := checked.get(key := tuple(fields.items()))):
                action = checked[key] = Action.model_validate(fields)
            actions.record(start + step, action)
            if action.lab and action.lab not in requested:
                requested.append(action.lab)
    return actions


def at_random(n_rows: int, seed: int) -> Actions:
    """Give each kind of action, lab and treatment an equal chance, and suspect half the time."""
    rng = np.random.default_rng([seed, 9])
    kinds, labs, treatments = (
        rng.integers(n, size=n_rows) for n in (3, len(LABS), len(TREATMENTS))
    )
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
    for actions in itertools.chain(_scripts(timeline), _tables(timeline, graders, weights)):
        played = Played.of(pairs, actions)
        for name, grader in graders.items():
            earned = round(float(grader.earned(played) @ weights), 9)
            if name not in best or earned > best[name][0]:
                best[name] = earned, actions
    return {name: actions for name, (_, actions) in best.items()}


def _steps(timeline: Timeline) -> Ints:
    return timeline.hours - timeline.first_hours[timeline.stay_of_row]


def _scripts(timeline: Timeline) -> Iterator[Actions]:
    """Each suspects whenever a clock says so, orders the labs in turn, and then treats."""
    steps, idle = _steps(timeline), Actions.idle(timeline.n_rows)
    script = {"labs": np.where(steps == 0, 0, NO_LAB), "treatments": FLUIDS * (steps == 1)}
    yield replace(idle, suspects=steps >= 0, **script)

    def when(active: Bools) -> Actions:
        so_far = np.cumsum(active)
        turn = so_far - (so_far - active)[timeline.starts][timeline.stay_of_row] - 1
        labs = np.where(active & (turn < len(LABS)), turn, NO_LAB)
        return replace(idle, suspects=active, labs=labs, treatments=FLUIDS * (active & (labs < 0)))

    for clock in (steps, timeline.hours - steps):  # the hour alone is the same on both sides
        for cut in _CUTS:
            yield from map(when, (clock >= cut, clock < cut))
    yield from (when(steps % n == 0) for n in _PERIODS)


def _tables(
    timeline: Timeline, graders: Mapping[str, Grader], weights: Floats
) -> Iterator[Actions]:
    """Each does at every step whatever earns most there, over all pairs."""
    steps, idle = _steps(timeline), Actions.idle(timeline.n_rows)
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
