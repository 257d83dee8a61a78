"""How well radiologists agree on where nodules are, how large, and of what kind."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from wardproof.metrics import reader_agreement
from wardproof.metrics.bootstrap import MIN_EVENTS, TRIALS, once_each, ratio, resample
from wardproof.metrics.weighted_sums import Weights
from wardproof.schemas.base import Bools, Floats, Ints, Texts
from wardproof.schemas.ct.labels import MarkAgreement, ReaderPair


def agreement(
    read: Bools,
    patient_ids: Texts,
    scans: Ints,
    sizes: Floats,
    answers: Mapping[str, Ints],
    names: Sequence[str] | None,
) -> MarkAgreement:
    """`read` has a row per scan, and `sizes` and `answers` one per finding. Columns are readers.

    A size is NaN where that reader did not mark the finding. With no `names`, a column is no one
    person, and pairs are not listed.

    Definition: detection agreement is 2 both / (2 both + one), summed over every pair of a scan's
    readers, where both marked the finding or only one did. It is the F1 of one against the other.
    Kappa has no use here, for what neither marked cannot be counted.
    Source: Hripcsak and Rothschild, J Am Med Inform Assoc 2005;12:296-298.
    Edge cases: undefined if no scan with two readers has a finding.
    """
    marked, (a, b) = ~np.isnan(sizes), np.triu_indices(read.shape[1], 1)
    votes = marked.sum(axis=1)
    both, asked = votes * (votes - 1), votes * (read.sum(axis=1)[scans] - 1)
    apart = 2 * np.nansum(np.abs(sizes[:, a] - sizes[:, b]), axis=1)
    totals = np.array([np.bincount(scans, x, len(read)) for x in (both, asked, apart)])

    def statistic(weights: Weights) -> dict[str, Floats]:
        agreed, pairs, millimetres = totals @ weights.values
        trials = once_each(patient_ids, totals[1] > 0) @ weights.values
        shares = {"detection": ratio(agreed, pairs), "detection" + TRIALS: trials}
        return shares | {"size": ratio(millimetres, agreed), "size" + TRIALS: trials}

    draws = resample(
        {0: statistic}, patient_ids, resamples=reader_agreement.RESAMPLES, seed=0, few=MIN_EVENTS
    )[0]
    pairs = []
    for (x, first), (y, second) in itertools.combinations(enumerate(names or ()), 2):
        shared = read[:, x] & read[:, y]
        own, other = marked[shared[scans]][:, [x, y]].T
        counts = {"both": own & other, "only_a": own & ~other, "only_b": other & ~own}
        marks = own.sum() + other.sum()
        pairs += [
            ReaderPair(
                a=first,
                b=second,
                scans=shared.sum(),
                agreement=2 * counts["both"].sum() / marks if marks else None,
                **{name: which.sum() for name, which in counts.items()},
            )
        ] * int(shared.any())
    return MarkAgreement(
        detection=draws["detection"].estimate(),
        size_difference=draws["size"].estimate(0, np.inf),
        kappas={
            question: reader_agreement.fleiss(calls, patient_ids[scans])[0]
            for question, calls in answers.items()
        },
        findings_by_votes=dict(zip(*np.unique(votes, return_counts=True), strict=True)),
        pairs=pairs,
    )
