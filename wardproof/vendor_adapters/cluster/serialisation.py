"""Turn a job into bytes and back.

Plain pickle refuses closures, so a job cannot drag its cohort along.
"""

import pickle
from collections.abc import Iterator
from itertools import repeat
from typing import IO, Any, Protocol, Self, runtime_checkable

from wardproof.vendor_adapters.runner import Job


@runtime_checkable
class HasBulkData(Protocol):
    """A job with large parts, such as CT volumes, which are sent after it one at a time."""

    def without_bulk_data(self) -> Self:
        """Return a copy that lacks the large parts."""

    def bulk_data(self) -> Iterator[Any]:
        """Yield the large parts in order."""

    def with_bulk_data(self, parts: Iterator[Any]) -> Self:
        """Return a copy that has taken its large parts from `parts`."""


def pack(job: Job) -> Iterator[bytes]:
    """Yield a job's bytes in pieces, so that the sender holds only one of its large parts."""
    if not isinstance(job, HasBulkData):
        yield pickle.dumps(job)
        return
    yield pickle.dumps(job.without_bulk_data())
    yield from map(pickle.dumps, job.bulk_data())


def unpack(file: IO[bytes]) -> Any:
    """Read a job that `pack` wrote."""
    job = pickle.load(file)
    if not isinstance(job, HasBulkData):
        return job
    return job.with_bulk_data(map(pickle.load, repeat(file)))
