"""Areas under the ROC and precision-recall curves, for many weightings of the same scores."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse

from wardproof.metrics.resampling import ratio
from wardproof.schemas.base import Bools, Floats, Ints


class Ranking:
    """Scores counted by case at each distinct score of a positive.

    AUROC is the chance that a positive outranks a negative, with ties counting half. AUPRC is
    the stepwise average precision. Both equal scikit-learn's.
    Edge cases: AUROC needs both classes and AUPRC a positive; otherwise they are NaN.
    """

    def __init__(self, scores: Floats, positive: Bools, cases: Ints, n_cases: int) -> None:
        self._levels, rows = _rows(scores, positive)
        self._counts = _count(rows, cases, (3 * self._levels + 1, n_cases))

    def areas(self, weights: Floats) -> tuple[Floats, Floats]:
        """Return AUROC and AUPRC for each column of case weights."""
        counts = np.asarray(self._counts @ weights)
        above, tied, positives = (counts[i:-1:3] for i in range(3))
        hits = np.cumsum(positives, axis=0)
        false = np.cumsum(above + tied, axis=0)
        n_positive = hits[-1:].sum(axis=0)
        n_negative = false[-1:].sum(axis=0) + counts[-1]
        lost = _dot(positives, false) - _dot(positives, tied) / 2
        false += hits
        np.maximum(false, np.finfo(float).tiny, out=false)
        hits /= false
        pairs = n_positive * n_negative
        return ratio(pairs - lost, pairs), ratio(_dot(positives, hits), n_positive)


class MatchedRanking:
    """AUROC over pairs of a positive and a negative from the same stratum.

    Each stratum is its scores, which of them are positive, and their cases. A case may be in many.
    Edge cases: NaN when no stratum has both classes.
    """

    def __init__(self, strata: Iterable[tuple[Floats, Bools, Ints]], n_cases: int) -> None:
        rows, cases, sizes = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)], []
        levels = 0
        for scores, positive, members in strata:
            n_levels, own_rows = _rows(scores, positive)
            rows.append(own_rows + 3 * levels)
            cases.append(members)
            sizes.append(n_levels + 1)  # the last holds the negatives below every positive
            levels += n_levels + 1
        self._counts = _count(np.concatenate(rows), np.concatenate(cases), (3 * levels, n_cases))
        size = np.array(sizes, dtype=np.int64)
        self._end = np.repeat(np.cumsum(size), size)
        self._first = self._end - np.repeat(size, size)

    def auroc(self, weights: Floats) -> Floats:
        counts = np.asarray(self._counts @ weights)
        above, tied, positives = (counts[i::3] for i in range(3))
        passed = np.cumsum(np.vstack([np.zeros(weights.shape[1]), above + tied]), axis=0)
        won = _dot(positives, passed[self._end] - passed[1:] + tied / 2)
        return ratio(won, _dot(positives, passed[self._end] - passed[self._first]))


def _rows(scores: Floats, positive: Bools) -> tuple[int, Ints]:
    """Give each level, from the highest, three rows: negatives just above, ties, positives."""
    levels = np.unique(-scores[positive])
    level = np.searchsorted(levels, -scores)
    tied = np.append(levels, np.nan)[level] == -scores
    return len(levels), 3 * level + tied + positive


def _count(rows: Ints, cases: Ints, shape: tuple[int, int]) -> "sparse.csc_array[np.float64]":
    places = (rows.astype(np.int32), cases.astype(np.int32))
    return sparse.coo_array((np.ones(len(rows)), places), shape=shape).tocsc()


def _dot(a: Floats, b: Floats) -> Floats:
    by_column: Floats = np.einsum("ij,ij->j", a, b)
    return by_column
