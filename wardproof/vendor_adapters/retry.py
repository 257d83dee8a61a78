"""Decide when to stop restarting a vendor on a shard: once restarts bring no more answers."""

import time

from wardproof.schemas.faults import Cause
from wardproof.vendor_adapters.pace import Pace
from wardproof.vendor_adapters.shard_outputs import ShardOutputs

# Cases in a row that failed alone in a fresh container, with nothing scored in between.
MAX_FAILURES_WITHOUT_PROGRESS = 12
MAX_FAILURES_FROM_START = 5
MAX_FALSE_STARTS = 2
MIN_TIME_ALLOWED = 3600  # seconds


class RetryBudget:
    """Counts a vendor's failures on one shard. Without `retry`, the first failure ends it."""

    def __init__(self, outputs: ShardOutputs, timeout: int, pace: Pace, *, retry: bool) -> None:
        self.pace = pace
        self._outputs = outputs
        self._retry = retry
        self._deadline = time.monotonic() + max(timeout, MIN_TIME_ALLOWED)
        self._failures = 0
        self._failures_without_progress = 0
        self._false_starts = 0
        self._scored = 0
        self.final_cause = Cause.GIVEN_UP  # of the cases that are left when the budget ends

    def failed(self, cause: Cause, culprit: int | None = None) -> None:
        """Count a failed container. `culprit` is the case to blame, if it failed on one alone."""
        self._outputs.seen.add(cause)
        self._failures += 1
        self._false_starts = 0
        scored = self._outputs.count_valid_answers()
        if scored > self._scored:
            self._scored = scored
            self._failures_without_progress = 0
        if culprit is not None:
            self._outputs.blame(culprit, cause)
            # A time-out counts double, because each is a long wait.
            self._failures_without_progress += 2 if cause is Cause.TIMED_OUT else 1

    def interrupted(self) -> None:
        """Count a container stopped at a group's time limit, which may have been merely slow."""
        self._failures += 1

    def failed_to_start(self, cause: Cause) -> None:
        """Count a container that failed before it was sent any case."""
        self._outputs.seen.add(cause)
        self._failures += 1
        self._false_starts += 1
        if self._false_starts >= MAX_FALSE_STARTS:
            self.final_cause = cause

    def can_retry(self) -> bool:
        """Return whether another container may be started."""
        if not self._failures:
            return True
        allowed = MAX_FAILURES_WITHOUT_PROGRESS if self._scored else MAX_FAILURES_FROM_START
        return (
            self._retry
            and self._false_starts < MAX_FALSE_STARTS
            and self._failures_without_progress < allowed
            and not self.pace.has_lost_too_much()
            and time.monotonic() < self._deadline
        )
