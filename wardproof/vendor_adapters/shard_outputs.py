"""What is kept for a shard of any task: which cases still lack answers, and why."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wardproof.schemas.base import Bools, Ints
from wardproof.schemas.ehr.stays import Timeline
from wardproof.schemas.faults import Cause

ShardResult = Mapping[str, NDArray[Any]]


class ShardOutputs(ABC):
    """Collects a vendor's answers for one shard, and the cause of each that is missing."""

    def __init__(self, n_cases: int) -> None:
        self._cases = np.arange(n_cases)
        self.causes: dict[int, Cause] = {}  # by case
        self.seen: set[Cause] = set()  # including those that cost nothing

    @abstractmethod
    def unfinished(self, cases: Ints, /) -> Ints:
        """Return those of these cases that still wait for an answer, valid or not."""

    @abstractmethod
    def missing_answers(self) -> Bools:
        """Return for each case whether it lacks a valid answer."""

    @abstractmethod
    def count_valid_answers(self) -> int:
        """Return how many valid answers there are."""

    @abstractmethod
    def arrays(self) -> ShardResult:
        """Return the answers."""

    def blame(self, case: int, cause: Cause) -> None:
        """Record why a case lacks an answer. Its first cause stands."""
        self.causes.setdefault(int(case), cause)
        self.seen.add(cause)

    def close(self, final_cause: Cause) -> ShardResult:
        """Return the answers and faults. A case that still waits, unblamed, has `final_cause`."""
        for case in self.unfinished(self._cases):
            if case not in self.causes:
                self.blame(case, final_cause)
        causes = [
            str(self.causes[case]) if lacks_answer else ""
            for case, lacks_answer in enumerate(self.missing_answers().tolist())
        ]
        return {
            **self.arrays(),
            "causes": np.array(causes),
            "seen": np.array(sorted(self.seen), dtype=str),
        }


class HourlyOutputs(ShardOutputs):
    """The outputs for a shard of stays. An hour's first answer is final, even if it is invalid."""

    def __init__(self, timeline: Timeline) -> None:
        super().__init__(len(timeline))
        self.timeline = timeline
        self._answered = np.zeros(timeline.n_rows, dtype=bool)

    def first_answers(self, rows: Ints) -> Bools:
        """Count these rows as answered, and return for each whether it was not before."""
        fresh = ~self._answered[rows]
        self._answered[rows] = True
        return fresh

    def unfinished(self, stays: Ints) -> Ints:
        """Return those of these stays that have an hour with no answer yet."""
        waiting: Bools = np.logical_or.reduceat(~self._answered, self.timeline.starts)
        return stays[waiting[stays]]
