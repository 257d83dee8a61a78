"""How well readers agree with each other."""

import itertools
from collections.abc import Sequence

import numpy as np

from wardproof.metrics.bootstrap import TRIALS, ratio, resample
from wardproof.metrics.weighted_sums import Weights
from wardproof.schemas.base import Floats, Ints, Texts
from wardproof.schemas.ehr.adjudication import Agreement, OnsetSpread, Pair
from wardproof.schemas.metrics import Estimate

NOT_READ = -1
RESAMPLES = 1000


def agreement(calls: Ints, onsets: Floats, patient_ids: Texts, names: Sequence[str]) -> Agreement:
    """Measure how well readers agree, all together and in pairs, and how far their onsets differ.

    `calls` and `onsets` have a row per case and a column per reader. A call is a category.
    """
    kappa, observed = fleiss(calls, patient_ids)
    readers = zip(names, calls.T, strict=True)
    pairs = [
        _pair_agreement(reader_a, reader_b, calls_a, calls_b)
        for (reader_a, calls_a), (reader_b, calls_b) in itertools.combinations(readers, 2)
    ]
    return Agreement(
        stays=int(((calls != NOT_READ).sum(axis=1) > 1).sum()),
        fleiss_kappa=kappa,
        pairwise_agreement=observed,
        pairs=[pair for pair in pairs if pair],
        onset_spread=_onset_spread(onsets),
    )


def fleiss(calls: Ints, patient_ids: Texts) -> tuple[Estimate, Estimate]:
    """Return Fleiss's kappa, and the pairwise agreement.

    Definition: pairwise agreement is the mean, over cases with two reads or more, of the share of
    their pairs of reads that agree. Kappa is (that - chance) / (1 - chance), where chance is the
    sum of the squares of each category's mean share of a case's reads.
    Source: Fleiss, Psychol Bull 1971;76:378-382, which it equals when cases have equally many
    reads.
    Edge cases: kappa is undefined if every read is the same.
    """
    read_twice = (calls != NOT_READ).sum(axis=1) > 1
    categories = np.arange(calls.max(initial=0) + 1)
    counts = (calls[read_twice][:, :, None] == categories).sum(axis=1)
    reads = counts.sum(axis=1)
    agreeing = (counts * (counts - 1)).sum(axis=1) / (reads * (reads - 1))

    def statistic(weights: Weights) -> dict[str, Floats]:
        cases = weights.values.sum(axis=0)
        observed = ratio(agreeing @ weights.values, cases)
        chance = (ratio((counts.T / reads) @ weights.values, cases) ** 2).sum(axis=0)
        kappa = ratio(observed - chance, (1 - chance).round(12))
        return {"kappa": kappa, "observed": observed, "observed" + TRIALS: cases}

    samples = resample({0: statistic}, patient_ids[read_twice], resamples=RESAMPLES, seed=0)[0]
    kappa = samples["kappa"].estimate(-1, 1)
    if samples["observed"].value == 1:  # every resample agrees too, which would show no doubt
        kappa = kappa.model_copy(update={"low": None, "high": None})
    return kappa, samples["observed"].estimate()


def _pair_agreement(reader_a: str, reader_b: str, calls_a: Ints, calls_b: Ints) -> Pair | None:
    """Return two readers' agreement on the cases that both read, or None if there are none.

    Cohen's kappa takes chance from each reader's own shares.
    """
    both = (calls_a != NOT_READ) & (calls_b != NOT_READ)
    if not both.any():
        return None
    calls_a = calls_a[both]
    calls_b = calls_b[both]
    observed = float(np.mean(calls_a == calls_b))
    chance = float(
        sum(np.mean(calls_a == call) * np.mean(calls_b == call) for call in np.unique(calls_a))
    )
    kappa = (observed - chance) / (1 - chance) if chance < 1 else None
    return Pair(a=reader_a, b=reader_b, stays=len(calls_a), agreement=observed, cohens_kappa=kappa)


def _onset_spread(onsets: Floats) -> OnsetSpread | None:
    """Summarise the hours from the earliest to the latest onset, in cases that have several."""
    several = onsets[(~np.isnan(onsets)).sum(axis=1) > 1]
    if not len(several):
        return None
    hours = np.nanmax(several, axis=1) - np.nanmin(several, axis=1)
    median, upper, largest = np.quantile(hours, [0.5, 0.75, 1])
    return OnsetSpread(stays=len(hours), median=median, upper_quartile=upper, largest=largest)
