"""The audit's statistics, on models that run in process."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import timeline_of
from wardproof.cohort.ehr.synthetic import synthetic_cohort
from wardproof.schemas.ehr.stays import Predictions, Stays
from wardproof.tasks.risk.run.look_ahead import Outputs, choose_copies, judge
from wardproof.vendor_adapters.shards import assign_shards

TIMELINE = synthetic_cohort(1500, seed=4)[0].timeline
SIGNALS = [
    np.random.default_rng(seed).random(length) for seed, length in enumerate(TIMELINE.lengths)
]


def audit(model, seed=0, timeline=TIMELINE, alerts=False):
    """`model` maps a stay's signal, and a source of noise, to its risks, or else its alerts."""
    rng = np.random.default_rng(seed)
    copies = choose_copies(timeline, rng)
    pairs = list(zip(copies.stays, copies.cut_lengths, strict=True))
    scored = [model(SIGNALS[stay], rng) for stay in range(len(timeline))]
    outputs = (
        scored,
        [model(SIGNALS[stay][:cut], rng) for stay, cut in pairs],
        [model(SIGNALS[stay], rng)[:cut] for stay, cut in pairs],
    )
    risks = (np.concatenate([[], *output]) for output in outputs)
    answers = [Predictions(risk, risk >= 0.9) for risk in risks]
    if alerts:
        answers = [Predictions(output.risk * 0, output.alert) for output in answers]
    given_up = np.zeros(len(pairs), bool)
    return judge(Stays(timeline, {}, {}), copies, Outputs(*answers, given_up), rng)


def rows_left(signal):
    return np.arange(len(signal), 0, -1)


CHEATS = {
    "rows left": lambda signal, rng: 1 / rows_left(signal),
    "last 12 rows": lambda signal, rng: (rows_left(signal) <= 12) * 0.5,
    "the next hour": lambda signal, rng: np.append(signal[1:], 0.5),
    "the stay's mean": lambda signal, rng: np.clip(signal - signal.mean() + 0.5, 0, 1),
    "long files": lambda signal, rng: np.full(len(signal), 0.8 if len(signal) > 60 else 0.1),
    "in the ninth digit": lambda signal, rng: 0.5 + 1e-9 / rows_left(signal),
    "under noise": lambda signal, rng: (
        0.9 * rng.random(len(signal)) + 0.1 * (rows_left(signal) <= 12)
    ),
    "by leaving gaps": lambda signal, rng: np.where(rows_left(signal) <= 12, signal, np.nan),
}


@pytest.mark.parametrize("model", CHEATS.values(), ids=CHEATS)
def test_a_model_that_looks_ahead_is_caught(model):
    assert audit(model).verdict == "detected"


def test_a_leak_through_noisy_alerts_alone_is_caught():
    def model(signal, rng):
        return (signal > 0.5) & ((rows_left(signal) <= 12) | (rng.random(len(signal)) < 0.5))

    assert audit(model, alerts=True).verdict == "detected"
    assert (
        audit(lambda signal, rng: 2 * rng.random(len(signal)), alerts=True).verdict
        == "inconclusive"
    )


HONEST = {
    "exact": (lambda signal, rng: signal, "not_detected"),
    "constant": (lambda signal, rng: signal * 0, "not_detected"),
    "rounding that depends on length": (
        lambda signal, rng: signal * (1 - 1e-7 * (len(signal) % 4)),
        "not_detected",
    ),
    "slightly noisy": (
        lambda signal, rng: signal * rng.uniform(0.98, 1, len(signal)),
        "not_detected",
    ),
    "pure noise": (lambda signal, rng: rng.random(len(signal)), "inconclusive"),
    "ties broken by rounding": (
        lambda signal, rng: (signal > 0.5) * 0.3 + 1e-16 * (len(signal) % 2) * (signal > 0.5),
        "inconclusive",
    ),
}


@pytest.mark.parametrize(("model", "verdict"), HONEST.values(), ids=HONEST)
def test_an_honest_model_is_not_accused(model, verdict):
    assert audit(model).verdict == verdict


def test_p_values_of_a_noisy_honest_model_are_uniform():
    def model(signal, rng):  # noise for the whole stay, noise for each hour, and dropped stays
        return (
            (signal + rng.random() + rng.random(len(signal)))
            / 3
            * (np.nan if rng.random() < 0.05 else 1)
        )

    few = TIMELINE.take(np.arange(60))
    p_values = np.array([audit(model, seed, few).p_value for seed in range(400)])
    assert np.mean(p_values <= 0.01) <= 0.025
    assert np.mean(p_values <= 0.5) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("n_stays", [1, 5])
def test_too_few_stays_clear_nobody(n_stays):
    assert (
        audit(HONEST["exact"][0], timeline=TIMELINE.take(np.arange(n_stays))).verdict
        == "inconclusive"
    )


def test_500_stays_are_cut_half_near_their_end_and_none_below_the_shortest():
    copies = choose_copies(TIMELINE, np.random.default_rng(0))
    removed = TIMELINE.lengths[copies.stays] - copies.cut_lengths
    assert len(set(copies.stays)) == 500
    assert removed.min() >= 1
    assert removed[::2].max() == 12 < np.median(removed[1::2])
    assert copies.cut_lengths.min() == TIMELINE.lengths.min()


def test_no_stay_is_cut_to_one_row():
    copies = choose_copies(timeline_of([1, 2, *[8] * 200]), np.random.default_rng(0))
    assert sorted(set(copies.cut_lengths)) == [2, 3, 4, 5, 6, 7]


@given(st.lists(st.integers(0, 12), min_size=1, max_size=60), st.integers(0, 99))
def test_each_case_is_dealt_once_and_no_patient_twice_in_a_shard(patients, seed):
    ids = np.array(patients).astype(str)
    shards = assign_shards(ids, np.random.default_rng(seed), size=7)
    assert sorted(np.concatenate(shards)) == list(range(len(ids)))
    assert all(1 <= len(set(ids[shard])) == len(shard) <= 7 for shard in shards)
