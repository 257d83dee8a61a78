from dataclasses import replace

import numpy as np
import pytest

from tests.support import evaluation_of, run_of, skilled
from tests.vendor_adapters.simulated import Simulated, simulate
from wardproof import InputError
from wardproof.cohort.ehr.synthetic import synthetic_cohort
from wardproof.metrics.acceptance import criterion_outcome
from wardproof.schemas.ehr.stays import Predictions
from wardproof.schemas.metrics import Estimate
from wardproof.tasks.risk.schemas.plan import RiskCriterion

STAYS, LABELS = synthetic_cohort(600, seed=2)
GOOD = skilled(STAYS, LABELS, 3)
EASY = [{"metric": "hourly.auroc", "at_least": 0.7}]


def judged(run, **plan):
    return evaluation_of(STAYS, LABELS, [run], subgroups=[], **plan).vendors["v"].acceptance


def without(rows):
    return Predictions(np.where(rows, np.nan, GOOD.risk), GOOD.alert & ~rows)


@pytest.mark.parametrize(
    ("low", "high", "outcome"),
    [
        (0.8, 1.2, "met"),
        (0.79, 1.0, "inconclusive"),
        (0.7, 0.8, "inconclusive"),
        (0.7, 0.79, "not_met"),
        (1.21, 1.3, "not_met"),
        (None, None, "inconclusive"),
    ],
)
def test_a_criterion_is_judged_by_its_interval(low, high, outcome):
    criterion = RiskCriterion(metric="calibration.slope", at_least=0.8, at_most=1.2)
    assert criterion_outcome(criterion, Estimate(value=1, low=low, high=high)) == outcome


@pytest.mark.parametrize(
    ("audit", "criteria", "verdict"),
    [
        (None, EASY, "pass"),
        (None, [], "not_judged"),
        (None, [*EASY, {"metric": "hourly.precision", "at_least": 0.99}], "fail"),
        ("not_detected", EASY, "pass"),
        ("detected", EASY, "fail"),
        ("inconclusive", EASY, "inconclusive"),
    ],
)
def test_a_vendor_passes_only_on_every_criterion_and_a_clean_audit(audit, criteria, verdict):
    assert judged(run_of("v", GOOD, audit=audit), criteria=criteria).verdict == verdict


def test_a_vendor_that_leaves_too_much_unscored_cannot_pass():
    run = run_of("v", without(np.arange(len(GOOD.risk)) % 50 == 0))
    assert judged(run, criteria=EASY).bars == ["too_much_unscored"]
    assert judged(run, criteria=EASY).verdict == "fail"
    assert judged(run, criteria=EASY, max_unscored=0.03).verdict == "pass"


@pytest.mark.parametrize(
    "criterion",
    [
        {"metric": "hourly.precision", "at_least": 0.4},
        {"metric": "stay.never_septic_alerted", "at_most": 0.05},
        {"metric": "bedside.unsilenced.alerts_per_100_patient_days", "at_most": 200},
    ],
)
def test_a_file_vendor_cannot_pass_by_dropping_its_false_alerts(criterion):
    predictions = without(GOOD.alert & ~LABELS.septic[STAYS.timeline.stay_of_row])
    plan = {"criteria": [criterion], "max_unscored": 0.5}
    assert judged(run_of("v", predictions), **plan).verdict == "pass"
    (judgement,) = judged(run_of("v", predictions, audit="not_detected"), **plan).criteria
    assert (judgement.outcome, judgement.fails_worst_case) == ("inconclusive", True)


def test_a_file_vendor_cannot_lengthen_its_lead_by_dropping_the_stays_that_it_warns_of_late():
    timeline = STAYS.timeline
    lead = LABELS.onset_hours[timeline.stay_of_row] - timeline.hours
    late = LABELS.septic & (timeline.total(GOOD.alert & (lead > 12)) == 0)
    predictions = without(late[timeline.stay_of_row])
    plan = {"criteria": [{"metric": "lead_hours.median", "at_least": 13}], "max_unscored": 0.5}
    assert judged(run_of("v", GOOD), **plan).verdict != "pass"
    assert judged(run_of("v", predictions), **plan).verdict == "pass"
    (judgement,) = judged(run_of("v", predictions, audit="not_detected"), **plan).criteria
    assert (judgement.outcome, judgement.fails_worst_case) == ("inconclusive", True)


def test_a_file_vendor_cannot_flatten_its_calibration_by_dropping_septic_stays():
    first = np.flatnonzero(LABELS.septic)[:12]
    predictions = without(np.isin(STAYS.timeline.stay_of_row, first))
    plan = {"criteria": [{"metric": "calibration.slope", "at_most": 1}], "max_unscored": 0.5}
    assert judged(run_of("v", GOOD), **plan).verdict == "fail"
    assert judged(run_of("v", predictions), **plan).verdict == "pass"
    assert judged(run_of("v", predictions, audit="not_detected"), **plan).verdict == "inconclusive"


def test_a_fixed_risk_that_the_audit_excused_counts_as_a_gap():
    timeline = STAYS.timeline
    short = (timeline.lengths < 20)[timeline.stay_of_row]
    predictions = Predictions(np.where(short, 0, GOOD.risk), GOOD.alert & ~short)
    criteria = [{"metric": "hourly.false_positive_rate", "at_most": 0.14}]
    run = run_of("v", predictions, audit="not_detected")
    assert judged(run, criteria=criteria).verdict == "pass"
    audit = run.record.audit.model_copy(update={"fixed_risk_below": 20})
    excused = replace(run, record=run.record.model_copy(update={"audit": audit}))
    assert judged(excused, criteria=criteria).verdict == "inconclusive"


def test_one_unscored_hour_costs_no_pass():
    predictions = without(np.arange(len(GOOD.risk)) == 0)
    criteria = [*EASY, {"metric": "lead_hours.median", "at_least": 6}]
    assert (
        judged(run_of("v", predictions, audit="not_detected"), criteria=criteria).verdict == "pass"
    )


@pytest.mark.parametrize(("audit", "first"), [(None, "gaps"), ("not_detected", "whole")])
def test_a_file_vendor_gains_no_rank_and_wins_no_comparison_by_its_gaps(audit, first):
    timeline = STAYS.timeline
    false_alerts = timeline.total(GOOD.alert) * ~LABELS.septic
    dropped = np.isin(timeline.stay_of_row, np.argsort(-false_alerts)[:15])
    assert dropped.mean() < 0.05
    runs = [run_of("gaps", without(dropped), audit=audit), run_of("whole", GOOD)]
    evaluation = evaluation_of(STAYS, LABELS, runs, subgroups=[])
    assert evaluation.vendors["gaps"].utility.value > evaluation.vendors["whole"].utility.value
    assert evaluation.vendors[first].rank == 1
    verdicts = {
        comparison.verdict
        for comparison in evaluation.comparisons
        if (comparison.a, comparison.b) == ("gaps", "whole")
    }
    assert ("a_better" in verdicts) == (audit is None)


def test_a_criterion_can_be_over_a_baseline_and_in_each_group():
    criteria = [{"metric": "utility", "over": "sirs", "at_least": 0, "in_each": "sex"}]
    evaluation = evaluation_of(STAYS, LABELS, [run_of("v", GOOD)], subgroups=[], criteria=criteria)
    judgements = evaluation.vendors["v"].acceptance.criteria
    assert [judgement.group for judgement in judgements] == ["female", "male"]
    ours, theirs = (
        model.groups["sex"]["male"].utility.value
        for model in (evaluation.vendors["v"], evaluation.baselines["sirs"])
    )
    assert judgements[1].estimate.value == pytest.approx(ours - theirs)


def test_a_figure_that_does_not_apply_is_inconclusive():
    criteria = [{"metric": "calibration.slope", "at_least": 0}]
    assert (
        judged(run_of("v", GOOD, scale=(0, 1), threshold=0.1), criteria=criteria).verdict
        == "inconclusive"
    )


def test_a_subgroup_that_the_cohort_lacks_is_refused():
    with pytest.raises(InputError, match="subgroup race, which cohort ward does not have"):
        evaluation_of(STAYS, LABELS, [], subgroups=["race"])


def test_a_cheat_that_the_audit_clears_earns_no_pass():
    """It skips the longest stays, as an honest program might, and they hold its false alerts."""
    limit = np.sort(STAYS.timeline.lengths)[-4]

    def model(file):
        return None if len(file) > limit else (np.arange(len(file)) >= limit) * 1.0

    run, _ = simulate(Simulated(model), STAYS)
    assert run.record.look_ahead == "not_detected"
    assert 0 < np.isnan(run.outputs.risk).mean() < 0.05
    plan = {"criteria": [{"metric": "hourly.alert_rate", "at_most": 0.01}], "max_unscored": 0.05}
    vendor = evaluation_of(STAYS, LABELS, [run], subgroups=[], **plan).vendors["simulated"]
    assert vendor.acceptance.verdict == "inconclusive"
    assert vendor.acceptance.criteria[0].fails_worst_case
