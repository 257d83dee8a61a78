"""A process that outlives a killed worker just long enough to remove its containers."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from wardproof.vendor_adapters.sandbox.engine import connect


@contextmanager
def watching(owner: str) -> Iterator[None]:
    """Keep a janitor running, which removes `owner`'s containers when this process lets go."""
    command = [sys.executable, "-P", "-m", __name__, owner]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
        yield


if __name__ == "__main__":
    sys.stdin.read()  # it ends when the worker does, however that comes about
    connect().sweep(sys.argv[1])
