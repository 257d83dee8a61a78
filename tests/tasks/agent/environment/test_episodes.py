import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.agents import context_of, scores_of, ward_of
from tests.support import labels_of, timeline_of
from wardproof.reference.staged.policy import Staged
from wardproof.schemas.ehr.agent import LABS, LEVELS, VARIABLES, Action
from wardproof.schemas.ehr.care import Care
from wardproof.tasks.agent.environment.env import OutOfTurn, SepsisEnvironment
from wardproof.tasks.agent.environment.episodes import PracticePairs, WholeStays
from wardproof.tasks.agent.environment.observations import Charts
from wardproof.tasks.agent.metrics.baselines import play
from wardproof.tasks.risk.metrics.reference import ReferenceStandard
from wardproof.tasks.risk.schemas.plan import RiskPlan

WAIT = Action(action_type="monitor")


def lab(name, **fields):
    return Action(action_type="request_lab", lab_type=name, **fields)


def treat(name):
    return Action(action_type="request_treatment", treatment_type=name)


def filled(n_rows, **values):
    return {name: np.resize(values.get(name, np.nan), n_rows).astype(float) for name in VARIABLES}


def whole(timeline, values, treated=True):
    return SepsisEnvironment(WholeStays(Charts(timeline, values), treated=treated))


def test_a_lab_shows_once_requested_and_only_its_latest_result():
    nan = np.nan
    values = filled(5, Lactate=[nan, nan, 3, nan, 5], WBC=[14, nan, nan, nan, nan], HR=[135, nan])
    env = whole(timeline_of([5], 3), values)
    seen = [env.reset(), *map(env.step, (lab("lactate"), WAIT, lab("wbc"), WAIT, WAIT))]
    assert [(step.hour, step.labs, step.lab_ages) for step in seen[:5]] == [
        (3, {}, {}),
        (4, {"lactate": None}, {"lactate": None}),
        (5, {"lactate": 3}, {"lactate": 0}),
        (6, {"lactate": 3, "wbc": 14}, {"lactate": 1, "wbc": 3}),
        (7, {"lactate": 5, "wbc": 14}, {"lactate": 0, "wbc": 4}),
    ]
    assert {
        (step.vitals["HR"], step.severity_proxy, step.reward, step.practice) for step in seen
    } == {(135, 3, None, None)}
    assert [step.done for step in seen] == [False] * 5 + [True]
    assert (env.state.step_count, env.state.requested_labs) == (5, ["lactate", "wbc"])
    with pytest.raises(OutOfTurn, match="Call reset"):
        env.step(WAIT)


@given(st.integers(0, 10_000))
@settings(max_examples=25)
def test_a_stays_future_and_other_stays_change_nothing_sent_before(seed):
    reference, values, _ = ward_of(seed, 3)
    timeline = reference.timeline
    rng = np.random.default_rng(seed)
    kept = rng.integers(1, timeline.lengths[1] + 1)
    after = rng.integers(0, 9)
    other = timeline_of([2, kept + after], [1, timeline.first_hours[1]])
    changed = {
        name: np.r_[rng.random(2), column[timeline.slice(1)][:kept], rng.random(after)]
        for name, column in values.items()
    }

    def sent(env):
        first = env.reset(episode=1, episode_id="a", task="hard"), env.state
        return [first, *((env.step(lab(LABS[step % 6])), env.state) for step in range(kept - 1))]

    assert sent(whole(timeline, values)) == sent(whole(other, changed))


def test_a_cohort_without_treatments_offers_easy_and_says_why():
    with pytest.raises(OutOfTurn, match="The others need a cohort with treatments"):
        whole(timeline_of([2]), filled(2), treated=False).reset(task="medium")


@pytest.mark.parametrize("task", LEVELS)
@pytest.mark.parametrize("seed", range(4))
def test_practice_step_by_step_adds_up_to_the_reports_score(task, seed):
    reference, values, care = ward_of(seed)
    env = SepsisEnvironment(PracticePairs(reference, values, care))
    ends = []
    for number in range(len(env.episodes)):
        seen = env.reset(task=task, episode=number)
        agent = Staged()
        total = 0
        assert (seen.reward, seen.practice) == (None, None)
        while not seen.done:
            seen = env.step(Action(**agent.act(seen.model_dump())))
            total += seen.reward
        assert seen.practice.total_reward == pytest.approx(total)
        ends.append((seen.practice.earned, seen.practice.best))
    earned, best = np.sum(ends, axis=0)
    actions = play(Charts(reference.timeline, values), lambda: Staged().act)
    assert earned / best == pytest.approx(
        scores_of(context_of(reference, values, care), actions)[task]
    )
    assert earned


def test_the_dense_reward_has_each_term_where_it_belongs():
    values = filled(12, MAP=[80, 80, 60, 60, 60, 60], HR=[135, 80, 80, 80, 80, 80])
    reference = ReferenceStandard(timeline_of([6, 6]), labels_of([4, np.nan]), RiskPlan())
    care = Care(np.resize([0, 0, 0, 0, 1, 1], 12), np.array([1.0, 0]))
    env = SepsisEnvironment(PracticePairs(reference, values, care))
    script = [treat("vasopressors")] * 2 + [lab("lactate", suspect_sepsis=True)] * 3
    signs = []
    for number in (0, 1):
        env.reset(task="hard", episode=number)
        steps = [env.step(action).practice for action in (*script, treat("combination"))]
        signs.append([{name: np.sign(term) for name, term in step.terms.items()} for step in steps])
    septic, other = sorted(signs, key=lambda episode: "survival" in episode[-1])
    unsafe = {"unsafe_escalation": -1, "graded_escalation": -1, "novelty": 1}
    timely = {"early_suspicion": 1, "priority_labs": 1}
    assert septic == [
        unsafe | {"progress": 1},
        unsafe | {"repeated_action": -1},
        timely | {"novelty": 1},
        timely | {"duplicate_lab": -1},
        timely | {"duplicate_lab": -1, "under_treatment": -1},
        {"priority_labs": 1, "treatment_match": 1, "novelty": 1, "death": -1},
    ]
    assert other[-1] == {"priority_labs": -1, "treatment_match": -1, "novelty": 1, "survival": 1}
