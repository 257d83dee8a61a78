import itertools

import numpy as np
import pytest
from statsmodels.stats import inter_rater

from wardproof.metrics.reader_agreement import NOT_READ, agreement


def agreement_of(calls, onsets=None):
    calls = np.array(calls)
    onsets = np.full(calls.shape, np.nan) if onsets is None else np.array(onsets, float)
    return agreement(calls, onsets, np.arange(len(calls)).astype(str), "ABCDE"[: calls.shape[1]])


def noisy(seed, cases, readers, categories=3):
    rng = np.random.default_rng(seed)
    guesses = rng.integers(categories, size=(cases, readers))
    return np.where(rng.random(guesses.shape) < 0.6, rng.integers(2, size=(cases, 1)), guesses)


@pytest.mark.parametrize(("readers", "categories"), [(2, 2), (3, 2), (3, 3), (5, 3)])
def test_kappas_equal_statsmodels(readers, categories):
    calls = noisy(readers, 70, readers, categories)
    result = agreement_of(calls)
    table, _ = inter_rater.aggregate_raters(calls)
    assert result.fleiss_kappa.value == pytest.approx(inter_rater.fleiss_kappa(table), abs=1e-11)
    columns = list(itertools.combinations(calls.T, 2))
    for pair, (first, second) in zip(result.pairs, columns, strict=True):
        both, _ = inter_rater.to_table(np.column_stack([first, second]), categories)
        assert pair.cohens_kappa == pytest.approx(inter_rater.cohens_kappa(both).kappa)
        assert pair.agreement == pytest.approx(np.trace(both) / 70)
    assert result.pairwise_agreement.value == pytest.approx(
        np.mean([first == second for first, second in columns])
    )


def test_readers_who_share_the_cases_get_the_kappa_of_their_reads():
    calls = noisy(1, 90, 3)
    rng = np.random.default_rng(0)
    spread = rng.permuted(np.column_stack([calls, np.full((90, 2), NOT_READ)]), axis=1)
    result = agreement_of([*spread, [1, *[NOT_READ] * 4]])
    table, _ = inter_rater.aggregate_raters(calls)
    assert result.fleiss_kappa.value == pytest.approx(inter_rater.fleiss_kappa(table))
    assert result.stays == 90
    assert sum(pair.stays for pair in result.pairs) == 3 * 90


def test_the_interval_of_kappa_is_about_that_of_statsmodels():
    calls = noisy(3, 800, 2, 2)
    peer = inter_rater.cohens_kappa(inter_rater.to_table(calls, 2)[0])
    result = agreement_of(calls).fleiss_kappa
    assert (result.low, result.high) == pytest.approx((peer.kappa_low, peer.kappa_upp), abs=0.012)


def test_what_cannot_be_known_is_undefined():
    same = agreement_of([[0, 0], [0, 0]])
    assert (same.fleiss_kappa.value, same.pairs[0].cohens_kappa) == (None, None)
    assert same.pairwise_agreement.low < 0.2
    perfect = agreement_of([[0, 0], [1, 1]] * 10).fleiss_kappa
    assert (perfect.value, perfect.low) == (1, None)
    assert agreement_of([[0, NOT_READ]]).pairwise_agreement.value is None


def test_onset_spread_runs_from_earliest_to_latest():
    onsets = [[4, 9, 5], [7, np.nan, 8], [3, np.nan, np.nan], [0, 2, np.nan]]
    spread = agreement_of(np.isnan(onsets) * 1, onsets).onset_spread
    assert (spread.stays, spread.median, spread.upper_quartile, spread.largest) == (3, 2, 3.5, 5)
