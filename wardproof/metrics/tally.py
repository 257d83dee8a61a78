"""Weighted sums over cases, for many resamples at once. Nearly all of scoring's time is here."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from wardproof.schemas.base import Bools, Floats, Ints

_PART = 2000  # the count that one part of a row aims at; times a weight, it must fit 16 bits


@dataclass(frozen=True)
class Weights:
    """A row per case and a column per resample. `counts` is the same, if they are whole."""

    values: Floats
    counts: NDArray[np.uint16] | None = None

    @cached_property
    def largest(self) -> float:
        return float((self.values if self.counts is None else self.counts).max(initial=0))


class Tally:
    """A sparse matrix of what each case adds to each of several totals."""

    def __init__(self, matrix: Any) -> None:
        self._matrix = matrix

    @classmethod
    def of(
        cls, rows: Ints, cases: Ints, shape: tuple[int, int], adds: Floats | None = None
    ) -> "Tally":
        """Count, or add up `adds`, by total and case."""
        if adds is None:
            adds = np.ones(len(rows))
        places = (rows.astype(np.int32), cases.astype(np.int32))
        return cls(sparse.coo_array((adds, places), shape=shape).tocsc())

    @classmethod
    def of_cases(cls, totals: Sequence[Floats | Bools]) -> "Tally":
        """Take each total as a value for every case."""
        return cls(sparse.csc_array(np.array(totals, dtype=np.float64)))

    def __call__(self, weights: Weights) -> Floats:
        """Return a row per total and a column per resample."""
        if weights.counts is not None and (fast := self._in_16_bits):
            parts, join, fullest = fast
            if fullest * weights.largest < 2**16:
                sums = (parts @ weights.counts).astype(np.float64)
                return np.asarray(sums if join is None else join @ sums)
        return np.asarray(self._matrix @ weights.values)

    def members(self) -> Bools:
        """Return, for each total, which cases add to it."""
        return np.asarray((self._matrix != 0).toarray())

    def within(self, members: Bools) -> "Tally":
        """Return this tally with every other case left out."""
        matrix = self._matrix.tocsc()
        own = matrix[:, np.flatnonzero(members)]
        ends = own.indptr[np.append(0, np.cumsum(members))]
        return Tally(sparse.csc_array((own.data, own.indices, ends), shape=matrix.shape))

    def merged(self, new_rows: Ints, n_rows: int) -> "Tally":
        """Return this tally with each total added into the one that `new_rows` names."""
        old = self._matrix.tocoo()
        return Tally.of(new_rows[old.row], old.col, (n_rows, old.shape[1]), old.data)

    def blocks(self, size: int) -> list["Tally"]:
        """Return this tally cut into runs of totals, each small enough to stay in cache."""
        if self._matrix.shape[0] <= size:
            return [self]
        by_row = self._matrix.tocsr()
        return [Tally(by_row[start : start + size]) for start in range(0, by_row.shape[0], size)]

    @cached_property
    def _in_16_bits(self) -> tuple[Any, Any, float] | None:
        """Return the matrix in 16-bit integers, which multiply four times as fast, and exactly.

        A large total is dealt into parts, which are joined again afterwards.
        """
        matrix = self._matrix
        small = matrix.data.clip(0, _PART).astype(np.uint16)
        if not np.array_equal(small, matrix.data):
            return None
        totals = matrix.sum(axis=1)
        if totals.max(initial=0) <= _PART:
            parts = type(matrix)((small, matrix.indices, matrix.indptr), shape=matrix.shape)
            return parts, None, totals.max(initial=0)
        n_parts = (totals // _PART + 1).astype(np.int32)
        ends = np.append(0, np.cumsum(n_parts)).astype(np.int32)
        matrix = matrix.tocsc()
        rows, cases = (
            matrix.indices,
            np.repeat(np.arange(matrix.shape[1], dtype=np.int32), np.diff(matrix.indptr)),
        )
        rows = ends[rows] + cases % n_parts[rows]
        parts = sparse.csc_array(
            (matrix.data.astype(np.uint16), rows, matrix.indptr), shape=(ends[-1], matrix.shape[1])
        )
        join = sparse.csr_array((np.ones(ends[-1]), np.arange(ends[-1]), ends))
        return parts, join, np.bincount(rows, matrix.data).max()
