"""When to stop restarting a failing vendor on one shard."""

import time

from wardproof.schemas.faults import Cause
from wardproof.vendor_adapters.ledger import Ledger

MAX_FAILURES = 150
# Stays in a row that failed alone in a fresh container, with nothing scored in between.
MAX_BARREN_FROM_START = 5
MAX_BARREN = 12
MIN_TIME_ALLOWED = 3600


class Patience:
    def __init__(self, ledger: Ledger, timeout: int, *, retry: bool) -> None:
        self._ledger = ledger
        self._max_failures = MAX_FAILURES if retry else 1
        self._deadline = time.monotonic() + max(timeout, MIN_TIME_ALLOWED)
        self._failures = self._barren = self._scored = 0

    def failed(self, cause: Cause, culprit: int | None = None) -> None:
        """Count a failed container. `culprit` is the stay to blame, if it failed on one alone."""
        self._ledger.seen.add(cause)
        self._failures += 1
        if (scored := self._ledger.scored_hours()) > self._scored:
            self._scored, self._barren = scored, 0
        if culprit is not None:
            self._ledger.blame(culprit, cause)
            self._barren += 1

    def remains(self) -> bool:
        return not self._failures or (
            self._failures < self._max_failures
            and self._barren < (MAX_BARREN if self._scored else MAX_BARREN_FROM_START)
            and time.monotonic() < self._deadline
        )
