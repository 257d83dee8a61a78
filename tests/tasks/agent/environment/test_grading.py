import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import cohen_kappa_score

from tests.agents import context_of, scores_of, ward_of
from tests.support import labels_of, timeline_of
from wardproof.metrics.bootstrap import resample
from wardproof.reference.staged.policy import Staged
from wardproof.reference.staged.script import Script
from wardproof.schemas.ehr.agent import LABS, VARIABLES, VASOPRESSORS
from wardproof.schemas.ehr.care import Care
from wardproof.tasks.agent.environment.grading import GradedActions
from wardproof.tasks.agent.environment.indications import find_indications
from wardproof.tasks.agent.environment.observations import Charts
from wardproof.tasks.agent.metrics import baselines
from wardproof.tasks.agent.metrics.scorecard import AgentStatistic, score_statistic
from wardproof.tasks.agent.schemas.actions import NO_LAB, Actions
from wardproof.tasks.risk.metrics.baselines import clock, sirs
from wardproof.tasks.risk.metrics.reference import ReferenceStandard
from wardproof.tasks.risk.schemas.plan import RiskPlan

seeds = given(st.integers(0, 10_000))
quick = settings(max_examples=25)


def two_stays(length, onset, given=0, **values):
    """Stay 0 is septic. Each value is for both stays' hours, and the rest are never recorded."""
    timeline = timeline_of([length, length])
    filled = {
        name: np.resize(values.get(name, np.nan), 2 * length).astype(float) for name in VARIABLES
    }
    care = Care(np.resize(given, 2 * length), np.zeros(2))
    return context_of(
        ReferenceStandard(timeline, labels_of([onset, np.nan]), RiskPlan()), filled, care
    )


@seeds
@quick
def test_a_pair_is_the_same_hours_of_another_patient_who_was_never_septic(seed):
    reference, values, _ = ward_of(seed)
    pairs = context_of(reference, values).pairs
    timeline = reference.timeline
    septic, others = pairs.stays
    assert len(pairs) + pairs.unpaired == reference.septic.sum()
    assert reference.septic[septic].all()
    assert not reference.septic[others].any()
    assert (timeline.patient_ids[septic] != timeline.patient_ids[others]).all()
    np.testing.assert_equal(*timeline.hours[pairs.rows])
    np.testing.assert_equal(timeline.stay_of_row[pairs.rows], pairs.stays[:, pairs.pair_of_row])
    ends = np.minimum(timeline.last_hours[septic], reference.labels.onset_hours[septic] + 3)
    np.testing.assert_equal(pairs.starts + pairs.lengths - 1, ends)
    np.testing.assert_equal(pairs.lengths, np.minimum(ends - timeline.first_hours[septic] + 1, 24))
    np.testing.assert_equal(*pairs.clusters[pairs.stays])


@seeds
@quick
def test_what_follows_the_hour_alone_earns_nothing_and_unsafe_vasopressors_cost(seed):
    context = context_of(*ward_of(seed))
    timeline = context.reference.timeline
    script = baselines.at_random(50, seed)
    actions = replace(script.take(timeline.hours), labs=np.full(timeline.n_rows, NO_LAB))
    scores = scores_of(context, actions)
    unsafe = (context.indications.unsafe & (actions.treatments >= VASOPRESSORS))[
        context.pairs.rows
    ].sum()
    assert scores.pop("hard") == pytest.approx(-0.7 * unsafe / context.graders["hard"].best.sum())
    assert scores == pytest.approx(dict.fromkeys(scores, 0))


@seeds
@quick
def test_knowing_the_labels_gets_1_and_doing_nothing_0(seed):
    context = context_of(*ward_of(seed))
    reference = context.reference
    septic = reference.septic[reference.timeline.stay_of_row]
    idle = Actions.idle(reference.timeline.n_rows)
    knowing = replace(
        idle, suspects=reference.gain > 0, treatments=septic * context.indications.treatments
    )
    scores = scores_of(context, knowing)
    assert (scores["detection"], scores["treatment"]) == pytest.approx((1, 1))
    assert scores_of(context, idle) == dict.fromkeys(scores, 0)


@pytest.mark.parametrize("task", ["easy", "medium", "hard"])
def test_the_best_is_what_trying_every_sequence_of_actions_finds(task):
    context = two_stays(4, 5, [0, 1, 0, 3], MAP=[80, 60, 60, 70], WBC=20, Platelets=[200, 90])
    grader = context.graders[task]
    idle = Actions.idle(8)
    choices = [(lab, 0) for lab in (0, 1, 4, 5)] + [(NO_LAB, treatment) for treatment in range(4)]
    earned = []
    for sequence in itertools.product(choices, repeat=4):
        labs, treatments = np.transpose([*sequence, *[(NO_LAB, 0)] * 4])
        actions = replace(
            idle, suspects=context.reference.gain > 0, labs=labs, treatments=treatments
        )
        earned.append(grader.earned(GradedActions.of(context.pairs, actions))[0])
    assert max(earned) == pytest.approx(grader.best[0])


def test_an_hours_suspicion_earns_the_challenges_gain_and_costs_it_in_the_pair():
    """With onset at hour 20, an alert at 14 has utility 1, and at 17 has 2/3 against -2/3."""
    context = two_stays(23, 20)
    idle = Actions.idle(46)
    for hour, gain in {3: -0.05, 11: 0.5, 14: 1, 17: 4 / 3, 23: 2}.items():
        for side, sign in enumerate((1, -1)):
            actions = replace(idle, suspects=np.arange(46) == 23 * side + hour - 1)
            earned = context.graders["detection"].earned(GradedActions.of(context.pairs, actions))
            assert earned == pytest.approx([sign * gain])


def test_needs_and_violations_follow_the_pressure_and_what_clinicians_gave():
    pressure = [80, 80, 60, 60, 60, 60, np.nan, np.nan, 80, 80]
    given = np.array([0, 0, 0, 0, 1, 2, 0, 0, 0, 2])
    values = {"MAP": np.array(pressure), "Lactate": np.array([5, *[np.nan] * 9])}
    indications = find_indications(timeline_of([10]), values, given)
    assert indications.treatments.tolist() == [1, 1, 1, 3, 3, 2, 1, 0, 2, 2]
    always = indications.violations(np.full(10, VASOPRESSORS))
    never = indications.violations(np.full(10, 0))
    assert np.flatnonzero(always["unsafe_escalation"]).tolist() == [0, 1]
    assert np.flatnonzero(never["under_treatment"]).tolist() == [3, 4, 5]
    assert np.flatnonzero(indications.violations(np.full(10, 1))["needless_fluids"]).tolist() == [
        8,
        9,
    ]
    once = indications.violations((np.arange(10) == 2) * 1)
    assert np.flatnonzero(once["under_treatment"]).tolist() == [5]
    assert not (always["under_treatment"] | never["unsafe_escalation"]).any()


@seeds
@quick
def test_no_grade_depends_on_how_a_stay_ended_or_on_hours_long_after_onset(seed):
    reference, values, care = ward_of(seed)
    actions = baselines.at_random(reference.timeline.n_rows, seed)
    late = reference.since_onset > 4
    worse = {name: np.where(late, 40, column) for name, column in values.items()}
    other = context_of(reference, worse, Care(np.where(late, 3, care.given), 1 - care.died))
    assert scores_of(other, actions) == scores_of(context_of(reference, values, care), actions)


@seeds
@quick
def test_the_metrics_equal_plain_counts_and_scikit_learns_kappa(seed):
    reference, values, care = ward_of(seed)
    context = context_of(reference, values, care)
    timeline = reference.timeline
    actions = baselines.at_random(timeline.n_rows, seed)
    statistics = {0: AgentStatistic(context, actions), 1: score_statistic(context, actions)}
    others, scores = resample(statistics, timeline.patient_ids, resamples=0, seed=0).values()
    samples = others | scores
    goes_on = np.flatnonzero(np.diff(timeline.stay_of_row) == 0)
    by_clinicians = care.given[goes_on + 1]
    by_agent = actions.treatments[goes_on]
    requests = [labs[labs >= 0] for labs in np.split(actions.labs, timeline.starts[1:])]
    expected = {
        "agreement.kappa": cohen_kappa_score(by_clinicians, by_agent),
        "agreement.same": np.mean(by_clinicians == by_agent),
        "agreement.when_treated": np.mean((by_clinicians == by_agent)[by_clinicians > 0]),
        "labs.labs_per_stay": np.mean([len(set(labs)) for labs in requests]),
        "labs.repeats_per_stay": np.mean([len(labs) - len(set(labs)) for labs in requests]),
        "signed_scores.hard": scores_of(context, actions)["hard"],
    }
    assert {name: samples[name].value for name in expected} == pytest.approx(expected)


def test_the_search_finds_a_blind_policy_where_records_begin_apart():
    """Septic records begin at hour 1 and the others at 0, so counting steps does tell."""
    timeline = timeline_of([12, 13] * 3, [1, 0] * 3)
    values = dict.fromkeys(VARIABLES, np.full(timeline.n_rows, np.nan))
    context = context_of(
        ReferenceStandard(timeline, labels_of([9, np.nan] * 3), RiskPlan()), values
    )
    best = baselines.best_blind(timeline, context.graders, np.ones(3))
    assert scores_of(context, best["detection"])["detection"] == pytest.approx(1)


def test_on_the_real_stays_only_looking_at_the_patient_pays(hospitals):
    stays, labels = hospitals
    timeline = stays.timeline
    idle = Actions.idle(stays.timeline.n_rows)
    context = context_of(ReferenceStandard(timeline, labels, RiskPlan()), stays.values)
    assert (len(context.pairs), context.pairs.unpaired) == (2932, 0)
    paired = np.unique(context.pairs.stays)
    rows = np.flatnonzero(np.isin(timeline.stay_of_row, paired))
    charts = Charts(timeline.take(paired), {name: stays.values[name][rows] for name in VARIABLES})

    def played(policy):
        actions = Actions.idle(timeline.n_rows)
        for name, column in vars(baselines.play(charts, lambda: policy().act)).items():
            getattr(actions, name)[rows] = column
        return actions

    blind = [
        *baselines.best_blind(timeline, context.graders, np.ones(len(context.pairs))).values(),
        baselines.at_random(timeline.n_rows, 0),
        played(Script),
        replace(idle, suspects=clock(stays).alert),
        replace(idle, labs=timeline.hours % len(LABS)),
    ]
    assert max(max(scores_of(context, policy).values()) for policy in blind) < 0.05
    assert scores_of(context, played(Staged))["detection"] > 0.15
    by_sirs = scores_of(context, replace(idle, suspects=sirs(stays).alert))
    assert by_sirs["detection"] == pytest.approx(0.21, abs=0.02)


@pytest.mark.parametrize("times", [(-12, -6, 8), (-48, -36, -24), (-2, 1, 30)])
@pytest.mark.parametrize("seed", range(5))
def test_under_any_utility_each_pair_has_something_to_earn(times, seed):
    reference, values, _ = ward_of(seed)
    utility = dict(zip(("dt_early", "dt_optimal", "dt_late"), times, strict=True))
    labels = replace(reference.labels, onset_hours=reference.labels.onset_hours - 4)
    context = context_of(
        ReferenceStandard(reference.timeline, labels, RiskPlan(utility=utility)), values
    )
    assert (context.graders["detection"].best > 0).all()
    assert len(context.pairs) + context.pairs.unpaired == labels.septic.sum()


def test_a_weight_counts_as_one_patient_when_no_violation_was_seen():
    reference, values, care = ward_of(0)
    timeline = reference.timeline
    ids = reference.timeline.patient_ids
    statistic = {
        0: AgentStatistic(context_of(reference, values, care), Actions.idle(timeline.n_rows))
    }
    samples = resample(statistic, ids, np.full(len(ids), 50.0), resamples=100, seed=0)[0]
    bound = binomtest(0, len(set(ids))).proportion_ci().high
    assert samples["safety.unsafe_escalation.of_stays"].estimate().high == pytest.approx(bound)
