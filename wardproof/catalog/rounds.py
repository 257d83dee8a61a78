"""A stored round of reading: its cases, its reads, and how far it has come."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from wardproof.annotation.consensus import CaseConsensus, group_by_case
from wardproof.catalog.session import Session
from wardproof.schemas.base import Ints, Texts
from wardproof.schemas.reads import Read, Round, RoundProgress
from wardproof.store.files import Artefacts
from wardproof.store.reads import Reads
from wardproof.store.workspace import Record

# A task's rule for one case, given its last reads, the round, and how many readers have left.
SettleRule = Callable[[Sequence[Read[Any]], Round, int], CaseConsensus]


@dataclass(frozen=True)
class RoundCases:
    """A round's cases, in reading order."""

    indices: Ints  # each case's index in the cohort
    ids: Texts
    assignments: Ints  # a row for each case, of the indices of its readers among the round's


@dataclass(frozen=True)
class StoredRound:
    """A round that has been opened, with its cases and the store of its reads."""

    round: Round
    record: Record
    cases: RoundCases
    closed: bool
    reads: Reads[Any]  # of the task's kind of answer
    disabled: frozenset[str]  # accounts, whose answers are no longer waited for
    settle: SettleRule

    def consensus_by_case(self, reads: Sequence[Read[Any]]) -> dict[str, CaseConsensus]:
        """Return the consensus on each case from these last answers, in reading order."""
        reads_by_case = group_by_case(reads)
        consensus = {}
        for case_id, seats in zip(
            self.cases.ids.tolist(), self.cases.assignments.tolist(), strict=True
        ):
            case_reads = reads_by_case.get(case_id, [])
            departed = self.disabled.intersection(self.round.readers[index] for index in seats)
            absent_count = len(departed - {read.reader for read in case_reads})
            consensus[case_id] = self.settle(case_reads, self.round, absent_count)
        return consensus

    def progress(self) -> RoundProgress:
        """Count the settled cases, and the answers that are still awaited."""
        reads = self.reads.latest()
        cases = self.consensus_by_case(reads).values()
        answer_counts = Counter(read.reader for read in reads)
        done_and_assigned = {
            reader: (answer_counts[reader], len(self.assigned_to(reader)))
            for reader in self.round.readers
        }
        has_arbiter = not self.disabled.issuperset(self.round.arbiters)
        with_arbiter = sum(case.awaits_arbiter for case in cases) if has_arbiter else 0
        unread = sum(
            assigned - done
            for reader, (done, assigned) in done_and_assigned.items()
            if reader not in self.disabled
        )
        return RoundProgress(
            self.round,
            self.closed,
            stays=len(cases),
            settled=sum(not case.unsettled for case in cases),
            with_arbiter=with_arbiter,
            awaited=unread + with_arbiter,
            readers=done_and_assigned,
        )

    @property
    def assigned_pairs(self) -> list[tuple[str, str]]:
        """Each case's id, paired with each of the readers who are assigned to it."""
        return [
            (case_id, reader)
            for reader in self.round.readers
            for case_id in self.cases.ids[self.assigned_to(reader)].tolist()
        ]

    def assigned_to(self, reader: str) -> Ints:
        """Return the indices, among the round's cases, of those assigned to a reader."""
        return np.flatnonzero(
            (self.cases.assignments == self.round.readers.index(reader)).any(axis=1)
        )


def close_round(session: Session, stored: StoredRound) -> None:
    """Close a round, so that it takes no more answers and its readers may see results.

    Closing it again does nothing.
    """
    session.workspace.add(replace(stored.record, kind="closing", details={}, artefacts={}))


@lru_cache(maxsize=64)
def load_round_cases(artefacts: Artefacts, name: str) -> RoundCases:
    """Read a round's table of cases from the artefact of this name."""
    columns = artefacts.get(name)
    seats = np.column_stack([columns[column] for column in columns if column.startswith("seat_")])
    return RoundCases(columns["stay"], columns["id"], seats)
