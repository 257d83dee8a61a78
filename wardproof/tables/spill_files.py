"""The files to which DuckDB spills: they have no name, and are encrypted under a key in memory.

DuckDB's own spill files have names, and without the extension httpfs, which is a download, their
key comes from a generator that is not meant for keys. So it is given this file system instead.
"""

import itertools
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from fsspec import AbstractFileSystem

_NONCE_BYTES, _TAG_BYTES = 12, 16


class _Seal(NamedTuple):
    """What it takes to decrypt one write. It stays in memory, so the file keeps DuckDB's layout."""

    length: int
    nonce: bytes
    tag: bytes


class SpillFile:
    """Each write is encrypted by itself with AES-256-GCM, and is read back from its start."""

    def __init__(self, folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        self._cipher = AESGCM(AESGCM.generate_key(256))
        self._writes = itertools.count()
        self._seals: dict[int, _Seal] = {}

    def write(self, place: int, data: bytes) -> None:
        nonce = next(self._writes).to_bytes(_NONCE_BYTES)
        sealed = memoryview(self._cipher.encrypt(nonce, data, None))
        done = 0
        while done < len(data):  # a disk that is filling up takes a part, and refuses the rest
            done += os.pwrite(self._file.fileno(), sealed[done : len(data)], place + done)
        self._seals[place] = _Seal(len(data), nonce, bytes(sealed[-_TAG_BYTES:]))

    def read(self, place: int, length: int) -> bytes:
        parts, end = [], place + length
        while place < end:
            seal = self._seals[place]
            sealed = os.pread(self._file.fileno(), seal.length, place) + seal.tag
            parts.append(self._cipher.decrypt(seal.nonce, sealed, None))
            place += seal.length
        return b"".join(parts)[:length]

    def stat(self) -> os.stat_result:
        return os.fstat(self._file.fileno())

    def close(self) -> None:
        self._file.close()


class SpillFiles(AbstractFileSystem):  # type: ignore[misc]
    """One flat folder, with the methods that DuckDB calls. `fault` says why one of them failed."""

    protocol = "spill"
    cachable = False
    FOLDER = "spill://files"

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self._files: dict[str, SpillFile] = {}
        self.fault: str | None = None

    def open(self, path: str, mode: str) -> "_Handle":
        with self.noting_faults():
            if mode == "wb":
                self.rm(path)
            if mode != "rb" and path not in self._files:
                self._files[path] = SpillFile(self._folder)
            return _Handle(self, self._files[path])

    def isdir(self, path: str) -> bool:
        return path == self.FOLDER

    def isfile(self, path: str) -> bool:
        return path in self._files

    def ls(self, _path: str) -> list[dict[str, str]]:
        """List nothing. DuckDB lists only to clear away what an earlier process left."""
        return []

    def size(self, path: str) -> int:
        return self._files[path].stat().st_size

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(self._files[path].stat().st_mtime, UTC)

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
        try:
            yield
        except OSError as error:
            self.fault = error.strerror
            raise
        except (InvalidTag, KeyError):
            self.fault = "What was read back is not what was written"
            raise


class _Handle:
    """An open spill file. DuckDB's threads share it, so each has its own place."""

    def __init__(self, files: SpillFiles, file: SpillFile) -> None:
        self._files, self._file = files, file
        self._places: dict[int, int] = {}

    def seek(self, place: int) -> None:
        self._places[threading.get_ident()] = place

    def tell(self) -> int:
        return self._places.get(threading.get_ident(), 0)

    def write(self, data: bytes) -> int:
        with self._files.noting_faults():
            self._file.write(self.tell(), data)
        self.seek(self.tell() + len(data))
        return len(data)

    def read(self, length: int) -> bytes:
        with self._files.noting_faults():
            data = self._file.read(self.tell(), length)
        self.seek(self.tell() + length)
        return data

    def close(self) -> None:
        """Do nothing. The file stays until it is removed, for DuckDB opens it again."""
