"""Which cases a reader or an arbiter has been asked to read, and which they have answered."""

from functools import cached_property
from typing import Any

from wardproof.catalog.rounds import StoredRound
from wardproof.schemas.reads import Read, ReaderRole
from wardproof.viewer.services.auth import UserContext


class Assignment:
    """One person's cases in one round. Each part is looked up when it is first needed."""

    def __init__(self, user: UserContext, stored: StoredRound) -> None:
        self.stored = stored
        self.round = stored.round
        self.closed = stored.closed
        self.reader = user.account.name
        self.role: ReaderRole = "reader" if self.reader in self.round.readers else "arbiter"

    @cached_property
    def cases(self) -> list[str]:
        """The ids of their cases, in reading order. An arbiter's are the disputed ones."""
        stored = self.stored
        if self.role == "reader":
            return list(stored.cases.ids[stored.assigned_to(self.reader)].tolist())
        return [
            case_id
            for case_id, consensus in stored.consensus_by_case(stored.reads.latest()).items()
            if case_id in self.answers or consensus.awaits_arbiter
        ]

    @cached_property
    def answers(self) -> dict[str, Read[Any]]:
        """Their last answer to each case."""
        return {read.case_id: read for read in self.stored.reads.latest(reader=self.reader)}

    def next_after(self, case_id: str | None) -> str | None:
        """Return the next case with no answer, going round to those that were skipped."""
        start = self.cases.index(case_id) + 1 if case_id in self.cases else 0
        ahead = self.cases[start:] + self.cases[:start]
        return next((case for case in ahead if case not in self.answers), None)

    def versions(self, case_id: str) -> list[Read[Any]]:
        """Return every answer that they have saved for a case, oldest first."""
        return self.stored.reads.versions(notes=True, reader=self.reader, case_id=case_id)


def assignments(user: UserContext) -> list[Assignment]:
    """Return the user's part in each round, if their account still has the role for it."""
    in_any_role = (Assignment(user, stored) for stored in user.rounds)
    return [assignment for assignment in in_any_role if assignment.role in user.account.roles]
