"""When to stop restarting a failing vendor on one shard: when restarts no longer bring answers."""

import time

from wardproof.schemas.faults import Cause
from wardproof.vendor_adapters.pace import Pace
from wardproof.vendor_adapters.shard_outputs import ShardOutputs

# Cases in a row that failed alone in a fresh container, with nothing scored in between.
MAX_BARREN = 12
MAX_BARREN_FROM_START = 5
MAX_FALSE_STARTS = 2
MIN_TIME_ALLOWED = 3600


class RetryBudget:
    def __init__(self, ledger: ShardOutputs, timeout: int, pace: Pace, *, retry: bool) -> None:
        self._ledger, self._retry, self.pace = ledger, retry, pace
        self._deadline = time.monotonic() + max(timeout, MIN_TIME_ALLOWED)
        self._failures = self._barren = self._scored = self._false_starts = 0
        self.final_cause = Cause.GIVEN_UP  # of the cases that are left when patience ends

    def failed(self, cause: Cause, culprit: int | None = None) -> None:
        """Count a failed container. `culprit` is the case to blame, if it failed on one alone."""
        self._ledger.seen.add(cause)
        self._failures += 1
        self._false_starts = 0
        if (scored := self._ledger.scored()) > self._scored:
            self._scored, self._barren = scored, 0
        if culprit is not None:
            self._ledger.blame(culprit, cause)
            self._barren += 2 if cause is Cause.TIMED_OUT else 1  # each of these is a long wait

    def interrupted(self) -> None:
        """Count a container stopped at a group's time limit, which may have been merely slow."""
        self._failures += 1

    def failed_to_start(self, cause: Cause) -> None:
        """Count a container that failed before it was sent any case."""
        self._ledger.seen.add(cause)
        self._failures += 1
        self._false_starts += 1
        if self._false_starts >= MAX_FALSE_STARTS:
            self.final_cause = cause

    def remains(self) -> bool:
        return not self._failures or (
            self._retry
            and self._false_starts < MAX_FALSE_STARTS
            and self._barren < (MAX_BARREN if self._scored else MAX_BARREN_FROM_START)
            and not self.pace.too_much_lost()
            and time.monotonic() < self._deadline
        )
