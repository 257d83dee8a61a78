"""How well radiologists agree on where nodules are, how large, and of what kind."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from wardproof.metrics import reader_agreement
from wardproof.metrics.bootstrap import MIN_EVENTS, TRIALS, once_per_patient, ratio, resample
from wardproof.metrics.weighted_sums import Weights
from wardproof.schemas.base import Bools, Floats, Ints, Texts
from wardproof.schemas.ct.labels import MarkAgreement, ReaderPair


def agreement(
    has_read: Bools,
    patient_ids: Texts,
    scans: Ints,
    sizes: Floats,
    answers: Mapping[str, Ints],
    names: Sequence[str] | None,
) -> MarkAgreement:
    """Measure the readers' agreement on detection, on size, and on each question of the form.

    `has_read` has a row per scan, and `sizes` and `answers` one per finding. Columns are readers.
    A size is NaN where that reader did not mark the finding. With no `names`, a column is no one
    person, and pairs are not listed.

    Definition: detection agreement is 2 both / (2 both + one), summed over every pair of a scan's
    readers, where both marked the finding or only one did. It is the F1 of one against the other.
    Kappa has no use here, for what neither marked cannot be counted.
    Source: Hripcsak and Rothschild, J Am Med Inform Assoc 2005;12:296-298.
    Edge cases: undefined if no scan with two readers has a finding.
    """
    marked = ~np.isnan(sizes)
    votes = marked.sum(axis=1)
    # Each of these is a sum over a finding's ordered pairs of readers.
    both_marked = votes * (votes - 1)
    first_marked = votes * (has_read.sum(axis=1)[scans] - 1)
    first, second = np.triu_indices(has_read.shape[1], 1)
    size_gaps = 2 * np.nansum(np.abs(sizes[:, first] - sizes[:, second]), axis=1)
    per_finding = (both_marked, first_marked, size_gaps)
    per_scan = np.array([np.bincount(scans, values, len(has_read)) for values in per_finding])

    def statistic(weights: Weights) -> dict[str, Floats]:
        agreed, pairs, millimetres = per_scan @ weights.values
        trials = once_per_patient(patient_ids, per_scan[1] > 0) @ weights.values
        return {
            "detection": ratio(agreed, pairs),
            "detection" + TRIALS: trials,
            "size": ratio(millimetres, agreed),
            "size" + TRIALS: trials,
        }

    samples = resample(
        {0: statistic},
        patient_ids,
        resamples=reader_agreement.RESAMPLES,
        seed=0,
        min_events=MIN_EVENTS,
    )[0]
    return MarkAgreement(
        detection=samples["detection"].estimate(),
        size_difference=samples["size"].estimate(0, np.inf),
        kappas={
            question: reader_agreement.fleiss(calls, patient_ids[scans])[0]
            for question, calls in answers.items()
        },
        findings_by_votes=dict(zip(*np.unique(votes, return_counts=True), strict=True)),
        pairs=_reader_pairs(has_read, scans, marked, names or ()),
    )


def _reader_pairs(
    has_read: Bools, scans: Ints, marked: Bools, names: Sequence[str]
) -> list[ReaderPair]:
    """Return the detection agreement of each pair of readers who share a scan."""
    pairs = []
    for first, second in itertools.combinations(range(len(names)), 2):
        shared = has_read[:, first] & has_read[:, second]
        if not shared.any():
            continue
        by_first = marked[shared[scans], first]
        by_second = marked[shared[scans], second]
        both = (by_first & by_second).sum()
        marks = by_first.sum() + by_second.sum()
        pairs.append(
            ReaderPair(
                a=names[first],
                b=names[second],
                scans=shared.sum(),
                agreement=2 * both / marks if marks else None,
                both=both,
                only_a=(by_first & ~by_second).sum(),
                only_b=(by_second & ~by_first).sum(),
            )
        )
    return pairs
