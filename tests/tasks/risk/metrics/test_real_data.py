"""The metrics on the 40,336 real stays, against the official scorer's and scikit-learn's."""

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.spatial.distance import jensenshannon

from tests.support import headline_metrics_of
from wardproof.metrics.drift import jensen_shannon
from wardproof.metrics.ehr import carried_forward_values
from wardproof.schemas.ehr.stays import Predictions
from wardproof.tasks.risk.metrics.baselines import BASELINES
from wardproof.tasks.risk.metrics.physionet_scorer import official_scores


def answers_of(predictor, stays, challenge):
    if predictor in BASELINES:
        return BASELINES[predictor].predict(stays)
    if predictor == "vitals_ratio":
        usual = {"HR": 80, "Resp": 18, "SBP": 120}
        hr, resp, sbp = (
            np.nan_to_num(carried_forward_values(stays, sign), nan=usual[sign]) for sign in usual
        )
        strain = hr * resp + stays.values["Age"]
        risk = np.array([float(f"{value:g}") for value in (strain / (strain + 20 * sbp)).tolist()])
        return Predictions(risk, risk >= 0.5)
    table = pq.read_table(challenge / "example_predictions_setB.parquet").to_pandas()
    table = table.sort_values(["stay_id", "row"])
    answers = Predictions.unscored(stays.timeline.n_rows)
    answers.risk[-len(table) :], answers.alert[-len(table) :] = table.probability, table.label
    return answers


@pytest.mark.parametrize("predictor", ["sirs", "los_steps", "vitals_ratio", "official_example"])
def test_figures_equal_the_published_ones_both_ways(predictor, hospitals, expected, challenge):
    stays, labels = hospitals
    answers = answers_of(predictor, stays, challenge)
    site = stays.attributes["site"]
    cohorts = {f"set{letter}": np.flatnonzero(site == f"training_set{letter}") for letter in "AB"}
    cohorts["setA_first1000"] = np.arange(1000)
    for name in ["setB"] if predictor == "official_example" else cohorts:
        want = expected[predictor]["results"][name]
        members = cohorts[name]
        timeline = stays.timeline.take(members)
        predictions = answers.take(stays.timeline.rows(members))
        metrics = headline_metrics_of(timeline, labels.take(members), predictions)
        hourly = metrics.hourly
        official = want["official"]
        assert [estimate.value for estimate in (hourly.auroc, hourly.auprc)] == pytest.approx(
            list(want["sklearn"].values()), abs=1e-9
        )
        assert [
            estimate.value for estimate in (hourly.accuracy, hourly.f1, metrics.utility)
        ] == pytest.approx(
            [official["accuracy"], official["f_measure"], official["utility"]], abs=1e-9
        )
        assert list(dict(hourly.confusion).values()) == list(want["hourly_counts"].values())
        positive = timeline.hours >= labels.take(members).onset_hours[timeline.stay_of_row] - 6
        scores = official_scores(timeline, positive, predictions)
        assert list(scores.values()) == pytest.approx(list(official.values()), abs=1e-12)


def test_counts_equal_the_published_ones(hospitals):
    stays, labels = hospitals
    assert (len(stays.timeline), stays.timeline.n_rows) == (40_336, 790_215 + 761_995)
    assert labels.septic.sum() == 1790 + 1142
    assert (labels.septic & ~labels.onset_known).sum() == 203 + 223
    assert (stays.timeline.first_hours != 1).sum() == 7497 + 1296
    measured = sum(np.sum(~np.isnan(column)) for column in list(stays.values.values())[:34])
    assert measured == 5_536_849 + 4_950_064


def test_the_clock_and_noise_score_a_half_when_matched_on_time(hospitals):
    stays, labels = hospitals
    clock = headline_metrics_of(stays.timeline, labels, BASELINES["los_steps"].predict(stays))
    assert clock.stay.time_matched_auroc.value == 0.5
    risk = np.random.default_rng(0).random(stays.timeline.n_rows)
    noise = headline_metrics_of(stays.timeline, labels, Predictions(risk, risk > 0.9))
    assert noise.stay.time_matched_auroc.value == pytest.approx(0.5, abs=0.02)


def test_creatinine_rounded_differently_at_two_sites_does_not_diverge(hospitals):
    stays, _ = hospitals
    site = stays.attributes["site"][stays.timeline.stay_of_row]
    values = stays.values["Creatinine"]
    by_site = [values[(site == f"training_set{letter}") & ~np.isnan(values)] for letter in "AB"]
    got = jensen_shannon(*(np.unique(recorded, return_counts=True) for recorded in by_site))
    edges = np.append(np.arange(0.045, 3, 0.1), np.inf)  # A gives one decimal, and B two
    want = jensenshannon(*(np.histogram(recorded, edges)[0] for recorded in by_site), base=2) ** 2
    assert got == pytest.approx(want, abs=0.005)
