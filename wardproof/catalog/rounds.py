"""A stored round of reading: its cases, its reads, and how far it has come."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from wardproof.annotation.consensus import Ruling, by_case
from wardproof.catalog.session import Session
from wardproof.schemas.base import Ints, Task, Texts
from wardproof.schemas.errors import InputError
from wardproof.schemas.reads import Read, Round, Standing
from wardproof.store.accounts import Accounts
from wardproof.store.files import Artefacts
from wardproof.store.reads import Reads
from wardproof.store.workspace import Record
from wardproof.tasks import registry


@dataclass(frozen=True)
class Cases:
    """A round's cases in reading order. `seats` has the places of each one's readers."""

    stays: Ints
    ids: Texts
    seats: Ints


@dataclass(frozen=True)
class StoredRound:
    round: Round
    record: Record
    cases: Cases
    closed: bool
    reads: Reads[Any]  # of the task's kind of answer
    disabled: frozenset[str]  # accounts, whose answers are no longer waited for

    def rulings(self, reads: Sequence[Read[Any]]) -> dict[str, Ruling]:
        """Rule on each case from these last answers, in reading order."""
        rules, answered, found = self.round, by_case(reads), {}
        settle = registry.reading(rules.task).settle
        for case, seats in zip(self.cases.ids.tolist(), self.cases.seats.tolist(), strict=True):
            own = answered.get(case, [])
            gone = self.disabled.intersection(rules.readers[n] for n in seats)
            absent = len(gone - {x.reader for x in own})
            found[case] = settle(own, rules, absent)
        return found

    def standing(self) -> Standing:
        reads = self.reads.latest()
        rulings, given = self.rulings(reads).values(), Counter(x.reader for x in reads)
        readers = {x: (given[x], len(self.asked_of(x))) for x in self.round.readers}
        with_arbiter = sum(x.awaits_arbiter for x in rulings)
        with_arbiter *= not self.disabled.issuperset(self.round.arbiters)
        unread = sum(asked - done for x, (done, asked) in readers.items() if x not in self.disabled)
        return Standing(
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


def reads_of(session: Session, task: Task, cohort: str, round_name: str | None) -> Reads[Any]:
    kind = registry.reading(task).answer
    return Reads(session.workspace.audit, session.keys, cohort, round_name or "", kind)


def close_round(session: Session, stored: StoredRound) -> None:
    """It takes no more answers, and its readers may see results. Closing it again does nothing."""
    session.workspace.add(replace(stored.record, kind="closing", details={}, artefacts={}))


def all_rounds(session: Session, **equal: str) -> list[StoredRound]:
    """Return the rounds of a cohort (`scope`), of a `name`, or all, oldest first."""
    workspace = session.workspace
    closed = {(x.scope, x.name) for x in workspace.find("closing", **equal)}
    disabled = frozenset(
        x.account.name for x in Accounts(workspace.audit).all() if x.account.disabled
    )
    return [
        StoredRound(
            plan := Round.model_validate(record.details),
            record,
            _cases(workspace.artefacts, record.artefacts["cases"]),
            (record.scope, record.name) in closed,
            reads_of(session, plan.task, record.scope, record.name),
            disabled,
        )
        for record in workspace.find("round", **equal)
    ]


def find_round(session: Session, cohort: str, name: str) -> StoredRound:
    if found := all_rounds(session, scope=cohort, name=name):
        return found[0]
    known = ", ".join(x.name for x in session.workspace.find("round", scope=cohort)) or "none"
    raise InputError(
        f"Cohort {cohort} has no round named {name} (rounds: {known}). Check the name."
    )


@lru_cache(maxsize=64)
def _cases(files: Artefacts, name: str) -> Cases:
    columns = files.get(name)
    seats = np.column_stack([columns[x] for x in columns if x.startswith("seat_")])
    return Cases(columns["stay"], columns["id"], seats)
