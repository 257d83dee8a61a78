"""What the first page advises, and what it declines to."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support import evaluation_of, labels_of, run_of, skilled, with_attribute
from tests.tasks.risk.report.test_sharing import first_page
from wardproof.cohort.ehr.synthetic import synthetic_cohort
from wardproof.schemas.ehr.stays import Predictions
from wardproof.tasks.risk.metrics.utility import hourly_utility
from wardproof.tasks.risk.report import advice, summary, thresholds
from wardproof.tasks.risk.schemas.plan import RiskPlan

STAYS, LABELS = synthetic_cohort(1500, seed=6)
ROWS = STAYS.timeline.n_rows
EARLY = labels_of(np.where(np.arange(1500) % 3, 8, np.nan))  # two stays in three, at hour 8
NOT_SHOWN = "No threshold was shown to do better than alerting always."


def noise(seed):
    risk = np.random.default_rng(seed).random(ROWS)
    return run_of("v", Predictions(risk, risk > 0.5))


@pytest.fixture(scope="module")
def good():
    criteria = [
        {"metric": "utility", "over": "always", "at_least": 0.05},
        {"metric": "tuned.over_always", "at_least": 0.05},
    ]
    runs = [run_of("v", skilled(STAYS, LABELS, 2))]
    return evaluation_of(STAYS, LABELS, runs, subgroups=[], criteria=criteria)


def test_alerting_always_earns_what_an_alert_in_each_hour_does(good):
    since_onset = STAYS.timeline.hours - LABELS.onset_hours[STAYS.timeline.stay_of_row]
    alert, silence = hourly_utility(since_onset, good.plan.utility)
    always = good.baselines["always"]
    want = (alert.sum() - silence.sum()) / (np.maximum(alert, silence).sum() - silence.sum())
    assert always.utility.value == pytest.approx(want)
    assert (always.hourly.recall.value, always.hourly.auroc.value) == (1, 0.5)
    assert always.hourly.precision.value == pytest.approx(good.cohort.prevalence)


def test_a_good_models_threshold_is_named_and_can_be_a_criterion(good):
    vendor = good.vendors["v"]
    always = good.baselines["always"]
    gain = vendor.tuned.utility.value - always.utility.value
    assert vendor.tuned.over_always.value == pytest.approx(gain)
    assert f"The best threshold here is about {vendor.tuned.threshold:.3g};" in first_page(good)
    as_delivered, tuned = vendor.acceptance.criteria
    assert as_delivered.estimate.value == pytest.approx(vendor.utility.value - always.utility.value)
    assert (tuned.outcome, tuned.estimate) == ("met", vendor.tuned.over_always)
    assert not any("Utility says little" in warning for warning in summary.warnings(good))


@pytest.mark.parametrize("seed", range(3))
def test_noise_has_no_best_threshold_where_sepsis_is_common(seed):
    evaluation = evaluation_of(STAYS, EARLY, [noise(seed)], subgroups=[])
    section = str([block for block in thresholds.blocks(evaluation) if block["kind"] != "picture"])
    for text in (first_page(evaluation), section):
        assert NOT_SHOWN in text
        assert "best threshold" not in text
    assert "It did worse than alerting always." in first_page(evaluation)
    score = evaluation.baselines["always"].utility.value
    assert any(
        f"alerting always scores {score:.3f}" in warning for warning in summary.warnings(evaluation)
    )


def test_noise_has_no_best_threshold_where_silence_beats_alerting_always():
    rare = replace(LABELS, onset_hours=np.where(np.arange(1500) < 600, LABELS.onset_hours, np.nan))
    evaluation = evaluation_of(STAYS, rare, [noise(1)], subgroups=[])
    assert evaluation.vendors["v"].tuned.over_always.low > 0
    assert "shown to do better than never alerting" in first_page(evaluation)


def test_a_gain_with_no_interval_shows_nothing():
    runs = [run_of("v", skilled(STAYS, LABELS, 2))]
    evaluation = evaluation_of(STAYS, LABELS, runs, subgroups=[], resamples=0)
    assert advice.threshold_advice(evaluation, evaluation.vendors["v"]) == NOT_SHOWN


@pytest.mark.parametrize("few", ["septic", "never septic"])
def test_the_first_page_quotes_no_group_of_many_stays_but_few_patients(few):
    inside = np.arange(1500) < 500
    same = inside & (LABELS.septic if few == "septic" else ~LABELS.septic)
    timeline = replace(STAYS.timeline, patient_ids=np.where(same, "x", STAYS.timeline.patient_ids))
    ward = np.repeat(["revolving", "east", "west"], 500)
    stays = replace(with_attribute(STAYS, ward=ward), timeline=timeline)
    fair = skilled(STAYS, LABELS, 1)
    risk = np.where(inside[timeline.stay_of_row], 1 - fair.risk, fair.risk)
    runs = [run_of("v", Predictions(risk, fair.alert))]
    text = first_page(evaluation_of(stays, LABELS, runs, subgroups=["ward"], resamples=0))
    assert "Its AUROC by hour runs from" in text
    assert "revolving" not in text


def test_a_plan_is_told_how_to_ask_for_the_tuned_gain():
    with pytest.raises(ValueError, match=r"tuned\.over_always"):
        RiskPlan(criteria=[{"metric": "tuned.utility", "over": "always", "at_least": 0}])
