import numpy as np
import pytest

from tests.support import evaluation_of, run_of, skilled
from wardproof import InputError
from wardproof.cohort.ehr.synthetic import synthetic_cohort
from wardproof.metrics.acceptance import outcome_of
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
    assert outcome_of(criterion, Estimate(value=1, low=low, high=high)) == outcome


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
    answers = without(GOOD.alert & ~LABELS.septic[STAYS.timeline.stay_of_row])
    plan = {"criteria": [criterion], "max_unscored": 0.5}
    assert judged(run_of("v", answers), **plan).verdict == "pass"
    (found,) = judged(run_of("v", answers, audit="not_detected"), **plan).criteria
    assert (found.outcome, found.fails_worst_case) == ("inconclusive", True)


def test_a_criterion_can_be_over_a_baseline_and_in_each_group():
    criteria = [{"metric": "utility", "over": "sirs", "at_least": 0, "in_each": "sex"}]
    evaluation = evaluation_of(STAYS, LABELS, [run_of("v", GOOD)], subgroups=[], criteria=criteria)
    found = evaluation.vendors["v"].acceptance.criteria
    assert [x.group for x in found] == ["female", "male"]
    ours, theirs = (
        x.groups["sex"]["male"].utility.value
        for x in (evaluation.vendors["v"], evaluation.baselines["sirs"])
    )
    assert found[1].estimate.value == pytest.approx(ours - theirs)


def test_a_figure_that_does_not_apply_is_inconclusive():
    criteria = [{"metric": "calibration.slope", "at_least": 0}]
    assert (
        judged(run_of("v", GOOD, scale=(0, 1), threshold=0.1), criteria=criteria).verdict
        == "inconclusive"
    )


def test_a_subgroup_that_the_cohort_lacks_is_refused():
    with pytest.raises(InputError, match="subgroup race, which cohort ward does not have"):
        evaluation_of(STAYS, LABELS, [], subgroups=["race"])
