"""A backup's file: a plain tar that starts with a header, and then the SHA-256 of that tar."""

import hashlib
import io
import json
import os
import shutil
import tarfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Literal, cast

from wardproof.files.atomic import AtomicFile
from wardproof.schemas.errors import InputError
from wardproof.store.database import FORMAT

Content = Literal["workspace", "keys"]
Members = Iterable[tuple[str, Path | bytes]]

HEADER, LAYOUT = "wardproof-backup.json", 1
_CHUNK, _BLOCK, _DIGITS = 2**20, tarfile.BLOCKSIZE, 64


class _Summed:
    def __init__(self, draft: AtomicFile) -> None:
        self._draft, self._size, self.sum = draft, 0, hashlib.sha256()

    def write(self, data: bytes) -> None:
        self._draft.write(data)
        self.sum.update(data)
        self._size += len(data)

    def tell(self) -> int:
        return self._size


def write_archive(draft: AtomicFile, content: Content, members: Members) -> str:
    """Stream the members, and return the checksum. A file that has just gone is passed over."""
    header = json.dumps({"layout": LAYOUT, "content": content, "format": FORMAT}).encode()
    summed = _Summed(draft)
    with tarfile.TarFile(mode="w", fileobj=cast(IO[bytes], summed), copybufsize=_CHUNK) as tar:
        _add(tar, HEADER, io.BytesIO(header))
        for name, source in members:
            try:
                file = io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")
            except FileNotFoundError:
                continue
            with file:
                _add(tar, name, file)
    draft.write((checksum := summed.sum.hexdigest()).encode())
    return checksum


def _add(tar: tarfile.TarFile, name: str, file: IO[bytes]) -> None:
    member = tarfile.TarInfo(name)
    member.mode, member.size = 0o600, file.seek(0, os.SEEK_END)
    file.seek(0)
    tar.addfile(member, file)


class Archive:
    """One whose every byte has been checked, and whose members are plain files with safe names."""

    def __init__(self, path: Path, file: IO[bytes], content: Content) -> None:
        self.path = path
        self._check_header(file, content)
        self.checksum = self._checked_sum(file)
        file.seek(0)
        try:
            self._tar = tarfile.TarFile(fileobj=file)
            listed = self._tar.getmembers()[1:]
        except tarfile.TarError:
            raise self.damaged() from None
        self._members = {member.name: member for member in reversed(listed)}
        self.names = [member.name for member in listed]
        for number, member in enumerate(listed, 2):
            plain = member.type == tarfile.REGTYPE and not member.issparse()
            inside = not {"", ".", ".."} & set(member.name.split("/"))
            if not (plain and inside and self._members[member.name] is member):
                raise InputError(
                    f"{path}, member {number}: it is repeated, or is no plain file within the "
                    "folder. wardproof did not write this. Use another backup."
                )

    def read(self, name: str) -> bytes:
        return self._open(name).read()

    def extract(self, folder: Path) -> None:
        """Fill a new folder. Nothing in it is readable by others."""
        for name in self.names:
            for parent in reversed(Path(name).parents):
                (folder / parent).mkdir(mode=0o700, exist_ok=True)
            with AtomicFile(folder / name, 0o600) as draft:
                shutil.copyfileobj(self._open(name), draft, _CHUNK)
                draft.keep()

    def damaged(self) -> InputError:
        return InputError(
            f"{self.path} is damaged or cut short. Copy it again, or use another backup."
        )

    def _open(self, name: str) -> IO[bytes]:
        return cast(IO[bytes], self._tar.extractfile(self._members[name]))

    def _check_header(self, file: IO[bytes], content: Content) -> None:
        """It is read by position, so that no other kind of file ever reaches the tar parser."""
        if not file.read(_BLOCK).startswith(HEADER.encode() + b"\0"):
            raise InputError(
                f"{self.path} is not a wardproof backup. Give a file that `wardproof backup` "
                "wrote, uncompressed."
            )
        with suppress(ValueError, KeyError, TypeError):
            header = json.loads(file.read(_BLOCK).rstrip(b"\0"))
            if header["layout"] > LAYOUT or header["format"] > FORMAT:
                raise InputError(
                    f"{self.path} was written by a newer wardproof. Upgrade to restore it."
                )
            if header["content"] == content:
                return
            if header["content"] in ("workspace", "keys"):
                raise InputError(
                    f"{self.path} is a backup of the {header['content']}, not of the {content}. "
                    "Give the workspace's as FILE, and the keys' as --keys."
                )
        raise self.damaged()

    def _checked_sum(self, file: IO[bytes]) -> str:
        total, left = hashlib.sha256(), file.seek(0, os.SEEK_END) - _DIGITS
        file.seek(0)
        while data := file.read(min(left, _CHUNK)):
            total.update(data)
            left -= len(data)
        if file.read() != total.hexdigest().encode():
            raise self.damaged()
        return total.hexdigest()


@contextmanager
def open_archive(path: Path, content: Content) -> Iterator[Archive]:
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give one that `wardproof backup` wrote.")
    with path.open("rb") as file:
        yield Archive(path, file, content)
