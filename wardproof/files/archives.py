"""The members of a zip or tar, checked against its checksums, and within limits on its size."""

import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from wardproof.schemas.errors import InputError

DAMAGED = (
    *(tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error, lzma.LZMAError),
    *(gzip.BadGzipFile, UnicodeDecodeError, RecursionError),
)
MAX_RATIO, SPARE_BYTES = 100, 256 * 2**20
_CHUNK, _MAX_HEADER_BYTES = 2**16, 2**16
_HEADERS = (b"L", b"K", b"x", b"X", b"g")  # long names and attributes, which tarfile reads whole


def members(path: Path) -> Iterator[tuple[str, IO[bytes] | None]]:
    """Yield each file's name and content, which is None for a link or a device.

    A checksum follows what it covers. So nothing may be kept until the last file has been read.
    """
    room = SPARE_BYTES + MAX_RATIO * path.stat().st_size
    too_far = InputError(f"{path} unpacks to over {MAX_RATIO} times its size. Unpack it first.")
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as zipped:
            if unpacked_size(zipped, str(path)) > room:
                raise too_far
            for info in zipped.infolist():
                if info.flag_bits & 1:
                    raise InputError(f"{path} has a password. Unpack it first.")
                with zipped.open(info) as file:
                    if not info.is_dir():
                        yield info.filename, file
                    read_to_end(file)
        return
    with tarfile.open(path, tarinfo=WholeHeader) as tar:
        for member in tar:
            if member.size < 0:  # tarfile would step back, and go round for ever
                raise tarfile.ReadError
            if (room := room - member.size - (member.offset_data - member.offset)) < 0:
                raise too_far
            if not member.isdir():
                yield member.name, tar.extractfile(member) if member.isfile() else None
        check_end(tar, room)


def check_end(tar: tarfile.TarFile, room: int = SPARE_BYTES) -> None:
    """Read on from the last member to the checksum of a gzip, xz or bzip2, where tarfile stops.

    Only zeros may lie there. Anything else is a second archive, whose files would be lost.
    """
    rest: Any = tar.fileobj
    rest.seek(max(tar.offset, rest.tell()))
    while data := rest.read(_CHUNK):
        if data.strip(b"\0") or (room := room - len(data)) < 0:
            raise tarfile.ReadError


def read_to_end(file: IO[bytes] | gzip.GzipFile) -> None:
    """Read the rest of a packed file, so that its checksum is checked."""
    while file.read(_CHUNK):
        pass


def check_gzip(path: Path, place: str) -> None:
    """Raise an error if a gzipped file is cut short, or differs from its checksum."""
    try:
        with gzip.open(path) as file:
            read_to_end(file)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{place}: it is damaged or cut short. Copy it again.") from None


def unpacked_size(zipped: zipfile.ZipFile, place: str) -> int:
    """zipfile holds a member to the size that it states, but not one in bzip2 or LZMA."""
    if any(x.compress_type in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA) for x in zipped.infolist()):
        raise InputError(
            f"{place} is zipped with bzip2 or LZMA. Unpack it, or zip it with Deflate."
        )
    return sum(x.file_size for x in zipped.infolist())


class WholeHeader(tarfile.TarInfo):
    """tarfile takes a cut or garbled header for the archive's end, which would lose stays."""

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> "WholeHeader":
        try:
            header = super().frombuf(buf, encoding, errors)
        except tarfile.HeaderError:
            if buf == bytes(tarfile.BLOCKSIZE):
                raise
            raise tarfile.ReadError from None
        if header.type in _HEADERS and not 0 <= header.size <= _MAX_HEADER_BYTES:
            raise tarfile.ReadError
        return header
