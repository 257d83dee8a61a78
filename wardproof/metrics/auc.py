"""Areas under the ROC and precision-recall curves, for many weightings of the same scores.

Scores are sorted once. Each distinct score of a positive, from the highest down, is a level with
three totals: the negatives just above it, the negatives tied with it, and its positives.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from wardproof.metrics.bootstrap import ratio
from wardproof.metrics.weighted_sums import Tally, Weights
from wardproof.schemas.base import Bools, Floats, Ints

Stratum = tuple[Floats, Bools, NDArray[np.int32]]  # scores, which are positive, and their cases

_BLOCK = 3 * 400
_COARSE_LEVELS = 250


@dataclass(frozen=True)
class Ranking:
    """AUROC is the chance that a positive outranks a negative, with ties counting half.

    AUPRC is the stepwise average precision. Both equal scikit-learn's.
    Edge cases: AUROC needs both classes and AUPRC a positive; otherwise they are NaN.
    """

    tally: Tally
    levels: int

    @classmethod
    def of(cls, scores: Floats, positive: Bools, cases: Ints, n_cases: int) -> "Ranking":
        levels, rows = _rows(scores, positive)
        return cls(Tally.of(rows, cases, (3 * levels, n_cases)), levels)

    def areas(self, weights: Weights) -> tuple[Floats, Floats]:
        """Return AUROC and AUPRC for each column of weights."""
        n_positive, n_negative, lost, precision = np.zeros((4, weights.values.shape[1]))
        for block in self._blocks if weights.values.shape[1] > 1 else [self.tally]:
            counts = block(weights)
            above, tied, positives = counts[0::3], counts[1::3], counts[2::3]
            hits, false = positives.copy(), above + tied
            hits[0] += n_positive
            false[0] += n_negative
            n_positive = np.cumsum(hits, axis=0, out=hits)[-1].copy()
            n_negative = np.cumsum(false, axis=0, out=false)[-1].copy()
            lost += _dot(positives, false) - _dot(positives, tied) / 2
            false += hits
            hits /= np.maximum(false, np.finfo(float).tiny, out=false)
            precision += _dot(positives, hits)
        pairs = n_positive * n_negative
        return ratio(pairs - lost, pairs), ratio(precision, n_positive)

    def corners(self, weights: Weights) -> tuple[Floats, Floats]:
        """Return the negatives and the positives passed so far, with a row for each weighting.

        A level has two corners: after the negatives above it, and after those tied with it.
        """
        columns = weights.values.shape[1]
        steps = self.tally(weights).reshape(-1, 3, columns)
        false, true = steps[:, :2], steps[:, 2:] * [[0], [1]]
        return false.reshape(-1, columns).cumsum(0).T, true.reshape(-1, columns).cumsum(0).T

    def curve(
        self, weights: Weights, negatives: float, positives: float
    ) -> list[tuple[float, float]]:
        """Return the corners from (0, 0) as shares of these totals, and nothing if either is 0."""
        if not (negatives and positives):
            return []
        false, true = (np.append(0, x[0]) for x in self.coarse().corners(weights))
        points = np.column_stack([false / negatives, true / positives]).round(6).tolist()
        return list(dict.fromkeys(map(tuple, points)))

    def within(self, members: Bools) -> "Ranking":
        return replace(self, tally=self.tally.within(members))

    def coarse(self) -> "Ranking":
        """Return this ranking with neighbouring levels tied, which resamples some times faster.

        It keeps about 400 levels, closer together at the top, where precision changes fastest.
        """
        if self.levels <= 2 * _COARSE_LEVELS:
            return self
        even = np.linspace(0, self.levels - 1, _COARSE_LEVELS)
        firsts = np.unique(
            np.append(even, np.geomspace(1, self.levels - 1, _COARSE_LEVELS)).round()
        )
        old = np.arange(self.levels)
        new = np.searchsorted(firsts, old, side="right") - 1
        rows = 3 * new[:, None] + np.column_stack([old != firsts[new], old * 0 + 1, old * 0 + 2])
        return Ranking(self.tally.merged(rows.ravel(), 3 * len(firsts)), len(firsts))

    @cached_property
    def _blocks(self) -> list[Tally]:
        return self.tally.blocks(_BLOCK) if self.levels > 2 * _COARSE_LEVELS else [self.tally]


@dataclass(frozen=True)
class MatchedRanking:
    """AUROC over pairs of a positive and a negative from the same stratum.

    Edge cases: NaN when no stratum has both classes.
    """

    tally: Tally
    levels: Ints  # of each stratum

    @classmethod
    def of(cls, strata: Iterable[Stratum], n_cases: int) -> "MatchedRanking":
        rows, cases = [np.zeros(0, np.int32)], [np.zeros(0, np.int32)]
        sizes: list[int] = []
        for scores, positive, members in strata:
            levels, own_rows = _rows(scores, positive)
            rows.append(own_rows.astype(np.int32) + 3 * sum(sizes))
            cases.append(members)
            sizes.append(levels)
        tally = Tally.of(np.concatenate(rows), np.concatenate(cases), (3 * sum(sizes), n_cases))
        return cls(tally, np.array(sizes, dtype=np.int64))

    def auroc(self, weights: Weights) -> Floats:
        counts = self.tally(weights)
        above, tied, positives = counts[0::3], counts[1::3], counts[2::3]
        passed = np.zeros((len(above) + 1, counts.shape[1]))
        np.cumsum(above + tied, axis=0, out=passed[1:])
        ends = np.cumsum(self.levels)
        starts = ends - self.levels
        n_positive = np.add.reduceat(positives, starts)
        won = (
            _dot(n_positive, passed[ends]) - _dot(positives, passed[1:]) + _dot(positives, tied) / 2
        )
        return ratio(won, _dot(n_positive, passed[ends] - passed[starts]))

    def within(self, members: Bools) -> "MatchedRanking":
        return replace(self, tally=self.tally.within(members))


def _rows(scores: Floats, positive: Bools) -> tuple[int, Ints]:
    """Return the number of levels, and each score's total. The last level has no positive."""
    levels = np.unique(-scores[positive])
    level = np.searchsorted(levels, -scores)
    tied = np.append(levels, np.nan)[level] == -scores
    return len(levels) + 1, 3 * level + tied + positive


def _dot(a: Floats, b: Floats) -> Floats:
    by_column: Floats = np.einsum("ij,ij->j", a, b)
    return by_column
