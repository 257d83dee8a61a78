"""Write and read a backup's file: a plain tar that starts with a header, then its SHA-256."""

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

HEADER = "wardproof-backup.json"
LAYOUT = 1  # the version of this file's layout
_CHUNK_BYTES = 2**20
_CHECKSUM_DIGITS = 64


class _HashingWriter:
    """A file for `tarfile` to write to, which hashes all that passes through it."""

    def __init__(self, draft: AtomicFile) -> None:
        self._draft = draft
        self._size = 0
        self.sha256 = hashlib.sha256()

    def write(self, data: bytes) -> None:
        self._draft.write(data)
        self.sha256.update(data)
        self._size += len(data)

    def tell(self) -> int:
        return self._size


def write_archive(draft: AtomicFile, content: Content, members: Members) -> str:
    """Stream the members, and return the checksum. A file that has just gone is passed over."""
    header = json.dumps({"layout": LAYOUT, "content": content, "format": FORMAT}).encode()
    writer = _HashingWriter(draft)
    with tarfile.TarFile(
        mode="w", fileobj=cast(IO[bytes], writer), copybufsize=_CHUNK_BYTES
    ) as tar:
        _add_member(tar, HEADER, io.BytesIO(header))
        for name, source in members:
            try:
                file = io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")
            except FileNotFoundError:
                continue
            with file:
                _add_member(tar, name, file)
    checksum = writer.sha256.hexdigest()
    draft.write(checksum.encode())
    return checksum


def _add_member(tar: tarfile.TarFile, name: str, file: IO[bytes]) -> None:
    member = tarfile.TarInfo(name)
    member.mode = 0o600
    member.size = file.seek(0, os.SEEK_END)
    file.seek(0)
    tar.addfile(member, file)


class Archive:
    """An open backup, checked to the last byte, whose members are plain files with safe names."""

    def __init__(self, path: Path, file: IO[bytes], content: Content) -> None:
        self.path = path
        self._check_header(file, content)
        self.checksum = self._verify_checksum(file)
        file.seek(0)
        try:
            self._tar = tarfile.TarFile(fileobj=file)
            members = self._tar.getmembers()[1:]
        except tarfile.TarError:
            raise self.damaged() from None
        self._members = {member.name: member for member in reversed(members)}
        self.names = [member.name for member in members]
        for number, member in enumerate(members, 2):  # The header is member 1.
            is_plain_file = member.type == tarfile.REGTYPE and not member.issparse()
            stays_inside = not {"", ".", ".."} & set(member.name.split("/"))
            is_first_of_name = self._members[member.name] is member
            if not (is_plain_file and stays_inside and is_first_of_name):
                raise InputError(
                    f"{path}, member {number}: it is repeated, or is no plain file within the "
                    "folder. wardproof did not write this. Use another backup."
                )

    def read(self, name: str) -> bytes:
        """Return the content of one member."""
        return self._open(name).read()

    def extract(self, folder: Path) -> None:
        """Fill a new folder. Nothing in it is readable by others."""
        for name in self.names:
            for parent in reversed(Path(name).parents):
                (folder / parent).mkdir(mode=0o700, exist_ok=True)
            with AtomicFile(folder / name, 0o600) as draft:
                shutil.copyfileobj(self._open(name), draft, _CHUNK_BYTES)
                draft.keep()

    def damaged(self) -> InputError:
        """Return the error for a backup that cannot be trusted."""
        return InputError(
            f"{self.path} is damaged or cut short. Copy it again, or use another backup."
        )

    def _open(self, name: str) -> IO[bytes]:
        return cast(IO[bytes], self._tar.extractfile(self._members[name]))

    def _check_header(self, file: IO[bytes], content: Content) -> None:
        """Refuse a file that is not a backup of this content, or that is too new to read.

        The header is read by position, so that no other kind of file ever reaches the tar parser.
        """
        if not file.read(tarfile.BLOCKSIZE).startswith(HEADER.encode() + b"\0"):
            raise InputError(
                f"{self.path} is not a wardproof backup. Give a file that `wardproof backup` "
                "wrote, uncompressed."
            )
        with suppress(ValueError, KeyError, TypeError):
            header = json.loads(file.read(tarfile.BLOCKSIZE).rstrip(b"\0"))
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

    def _verify_checksum(self, file: IO[bytes]) -> str:
        """Return the checksum that ends the file, if it matches all that comes before it."""
        sha256 = hashlib.sha256()
        bytes_left = file.seek(0, os.SEEK_END) - _CHECKSUM_DIGITS
        file.seek(0)
        while data := file.read(min(bytes_left, _CHUNK_BYTES)):
            sha256.update(data)
            bytes_left -= len(data)
        if file.read() != sha256.hexdigest().encode():
            raise self.damaged()
        return sha256.hexdigest()


@contextmanager
def open_archive(path: Path, content: Content) -> Iterator[Archive]:
    """Open and check a backup of the workspace or of the keys."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give one that `wardproof backup` wrote.")
    with path.open("rb") as file:
        yield Archive(path, file, content)
