"""An import's spills and copies: files with no name, encrypted under keys that are only in memory.

DuckDB's own spill files have names, and without the extension httpfs, which is a download, their
key comes from a generator that is not meant for keys. So it is given this file system instead.
"""

import bisect
import io
import itertools
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, NamedTuple, cast

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from fsspec import AbstractFileSystem

_NONCE_BYTES = 12
_TAG_BYTES = 16


class _Seal(NamedTuple):
    """What it takes to decrypt one write. It stays in memory, so the file keeps DuckDB's layout."""

    length: int
    nonce: bytes
    tag: bytes


class SpillFile:
    """A temporary file in which each write is encrypted by itself with AES-256-GCM.

    A write may replace an earlier one, if it replaces all of it.
    """

    def __init__(self, folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        self._cipher = AESGCM(AESGCM.generate_key(256))
        self._writes = itertools.count()
        self._seals: dict[int, _Seal] = {}
        self._starts: list[int] = []  # of the writes, in order

    def write(self, offset: int, data: bytes) -> None:
        """Encrypt `data` and write it at this offset."""
        if not data:
            return
        nonce = next(self._writes).to_bytes(_NONCE_BYTES)
        sealed = memoryview(self._cipher.encrypt(nonce, data, None))
        written = 0
        while written < len(data):  # a disk that is filling up takes a part, and refuses the rest
            written += os.pwrite(self._file.fileno(), sealed[written : len(data)], offset + written)
        is_new = offset not in self._seals
        self._seals[offset] = _Seal(len(data), nonce, bytes(sealed[-_TAG_BYTES:]))
        if is_new:
            bisect.insort(self._starts, offset)

    def read(self, offset: int, length: int) -> bytes:
        """Return these bytes, or as many as there are before the file's end."""
        pieces = []
        end = min(offset + length, self.size)
        while offset < end:
            start = offset if offset in self._seals else self._start_before(offset)
            seal = self._seals[start]
            if offset >= start + seal.length:
                raise LookupError("Nothing was written there")
            sealed = os.pread(self._file.fileno(), seal.length, start) + seal.tag
            data = self._cipher.decrypt(seal.nonce, sealed, None)
            pieces.append(data[offset - start : end - start])
            offset = start + seal.length
        return b"".join(pieces)

    @property
    def size(self) -> int:
        if not self._starts:
            return 0
        last = self._starts[-1]
        return last + self._seals[last].length

    def _start_before(self, offset: int) -> int:
        """Return the offset of the last write that starts at or before this offset."""
        return self._starts[max(0, bisect.bisect(self._starts, offset) - 1)]

    def modified(self) -> datetime:
        return datetime.fromtimestamp(os.fstat(self._file.fileno()).st_mtime, UTC)

    def close(self) -> None:
        self._file.close()


class SpillFiles(AbstractFileSystem):  # type: ignore[misc]
    """A file system of one flat folder of `SpillFile`s, with the methods that DuckDB calls.

    `fault` says why one of them failed.
    """

    protocol = "spill"
    cachable = False
    FOLDER = "spill://files"

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self._files: dict[str, SpillFile] = {}
        self.fault: str | None = None

    def open(self, path: str, mode: str) -> IO[bytes]:
        with self.noting_faults():
            if mode == "wb":
                self.rm(path)
            if mode != "rb" and path not in self._files:
                self._files[path] = SpillFile(self._folder)
            return cast(IO[bytes], _SpillHandle(self, self._files[path]))

    def isdir(self, path: str) -> bool:
        return path == self.FOLDER

    def isfile(self, path: str) -> bool:
        return path in self._files

    def glob(self, path: str) -> list[str]:
        return [path] if path in self._files else []

    def ls(self, _path: str) -> list[dict[str, str]]:
        """List nothing. DuckDB lists only to clear away what an earlier process left."""
        return []

    def size(self, path: str) -> int:
        return self._files[path].size

    def modified(self, path: str) -> datetime:
        return self._files[path].modified()

    def touch(self, path: str, truncate: bool) -> None:
        """Do nothing. DuckDB asks for a file's unused end to be cut off, but does not say where."""

    def rm(self, path: str) -> None:
        if file := self._files.pop(path, None):
            file.close()

    def close(self) -> None:
        for path in list(self._files):
            self.rm(path)

    @contextmanager
    def noting_faults(self) -> Iterator[None]:
        """Record the reason for an I/O or decryption error in `fault`, and raise it again."""
        try:
            yield
        except OSError as error:
            self.fault = error.strerror
            raise
        except (InvalidTag, LookupError):
            self.fault = "What was read back is not what was written"
            raise


class _SpillHandle:
    """An open file, for DuckDB or Arrow. Their threads share it, so each has its own position."""

    closed = False

    def __init__(self, files: SpillFiles, file: SpillFile) -> None:
        self._files = files
        self._file = file
        self._positions: dict[int, int] = {}

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self.tell(), io.SEEK_END: self._file.size}
        self._positions[threading.get_ident()] = origins[whence] + offset
        return self.tell()

    def tell(self) -> int:
        return self._positions.get(threading.get_ident(), 0)

    def write(self, data: bytes) -> int:
        """Write at this thread's position or, if it has none, at the end, whoever wrote last."""
        offset = self._positions.pop(threading.get_ident(), self._file.size)
        with self._files.noting_faults():
            self._file.write(offset, data)
        return len(data)

    def read(self, length: int) -> bytes:
        with self._files.noting_faults():
            data = self._file.read(self.tell(), length)
        self.seek(len(data), io.SEEK_CUR)
        return data

    def flush(self) -> None:
        """Do nothing, since nothing is buffered."""

    def close(self) -> None:
        """Do nothing. The file stays until it is removed, since DuckDB opens it again."""
