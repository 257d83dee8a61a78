"""A stored round of reading: its cases, its reads, and how far it has come."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from wardproof.annotation.consensus import CaseConsensus, by_case
from wardproof.catalog.session import Session
from wardproof.schemas.base import Ints, Texts
from wardproof.schemas.reads import Read, Round, RoundProgress
from wardproof.store.files import Artefacts
from wardproof.store.reads import Reads
from wardproof.store.workspace import Record


@dataclass(frozen=True)
class RoundCases:
    """A round's cases in reading order. `seats` has the places of each one's readers."""

    stays: Ints
    ids: Texts
    seats: Ints


@dataclass(frozen=True)
class StoredRound:
    round: Round
    record: Record
    cases: RoundCases
    closed: bool
    reads: Reads[Any]  # of the task's kind of answer
    disabled: frozenset[str]  # accounts, whose answers are no longer waited for
    settle: Callable[
        [Sequence[Read[Any]], Round, int], CaseConsensus
    ]  # the task's rule for one case

    def rulings(self, reads: Sequence[Read[Any]]) -> dict[str, CaseConsensus]:
        """Rule on each case from these last answers, in reading order."""
        rules, answered, found = self.round, by_case(reads), {}
        for case, seats in zip(self.cases.ids.tolist(), self.cases.seats.tolist(), strict=True):
            own = answered.get(case, [])
            gone = self.disabled.intersection(rules.readers[n] for n in seats)
            absent = len(gone - {x.reader for x in own})
            found[case] = self.settle(own, rules, absent)
        return found

    def progress(self) -> RoundProgress:
        reads = self.reads.latest()
        rulings, given = self.rulings(reads).values(), Counter(x.reader for x in reads)
        readers = {x: (given[x], len(self.asked_of(x))) for x in self.round.readers}
        with_arbiter = sum(x.awaits_arbiter for x in rulings)
        with_arbiter *= not self.disabled.issuperset(self.round.arbiters)
        unread = sum(asked - done for x, (done, asked) in readers.items() if x not in self.disabled)
        return RoundProgress(
            self.round,
            self.closed,
            stays=len(rulings),
            settled=sum(not x.unsettled for x in rulings),
            with_arbiter=with_arbiter,
            awaited=unread + with_arbiter,
            readers=readers,
        )

    @property
    def asked(self) -> list[tuple[str, str]]:
        """Each case with each of its readers."""
        ids = self.cases.ids
        return [(case, x) for x in self.round.readers for case in ids[self.asked_of(x)].tolist()]

    def asked_of(self, reader: str) -> Ints:
        """Return the places of a reader's cases."""
        return np.flatnonzero((self.cases.seats == self.round.readers.index(reader)).any(axis=1))


def close_round(session: Session, stored: StoredRound) -> None:
    """It takes no more answers, and its readers may see results. Closing it again does nothing."""
    session.workspace.add(replace(stored.record, kind="closing", details={}, artefacts={}))


@lru_cache(maxsize=64)
def load_round_cases(files: Artefacts, name: str) -> RoundCases:
    columns = files.get(name)
    seats = np.column_stack([columns[x] for x in columns if x.startswith("seat_")])
    return RoundCases(columns["stay"], columns["id"], seats)
