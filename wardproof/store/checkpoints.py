"""The finished shards of an unfinished run, kept so that a killed validation can resume."""

import hashlib
import io
import secrets
import shutil
from pathlib import Path

import numpy as np

from wardproof.store.files import Columns, write_atomically

_CHECKSUM_BYTES = 32


class Checkpoints:
    """A folder with a file for each finished shard, and another for the vendor's logs."""

    def __init__(self, folder: Path, logs: Path) -> None:
        self._folder = folder
        self._logs = logs

    def seed(self) -> int:
        """Return the run's secret seed, which fixes its shards, ids and audited cases."""
        path = self._folder / "seed"
        if not path.exists():
            write_atomically(path, secrets.token_bytes(32))
        return int.from_bytes(path.read_bytes())

    def load(self, key: str) -> Columns | None:
        """Return a shard's result, or None if it must be run (again)."""
        path = self._folder / f"{key}.npz"
        content = path.read_bytes() if path.exists() else b""
        data = content[:-_CHECKSUM_BYTES]
        if content != _with_checksum(data):
            return None
        with np.load(io.BytesIO(data)) as stored:
            return dict(stored)

    def save(self, key: str, result: Columns, log: bytes) -> None:
        """Keep a shard's result, and its log if it wrote one."""
        if log:
            write_atomically(self._logs / f"{key}.log", log)
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **result)
        write_atomically(self._folder / f"{key}.npz", _with_checksum(buffer.getvalue()))

    def discard(self) -> None:
        """Remove the seed and every shard's result. The logs are kept."""
        shutil.rmtree(self._folder)


def _with_checksum(data: bytes) -> bytes:
    """Append the data's SHA-256, because a zip's own checksums do not cover its list of members."""
    return data + hashlib.sha256(data).digest()
