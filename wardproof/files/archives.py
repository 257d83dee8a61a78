"""Read the members of a zip or tar, checking its checksums and limiting its unpacked size."""

import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from wardproof.schemas.errors import InputError

# What the standard library raises when it reads a damaged archive.
DAMAGE_ERRORS = (
    tarfile.TarError,
    zipfile.BadZipFile,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    gzip.BadGzipFile,
    UnicodeDecodeError,
    RecursionError,
)
# An archive may unpack to MAX_RATIO times its size, plus SPARE_BYTES.
MAX_RATIO = 100
SPARE_BYTES = 256 * 2**20
_CHUNK_BYTES = 2**16
_MAX_HEADER_BYTES = 2**16
_EXTENDED_HEADERS = (b"L", b"K", b"x", b"X", b"g")  # long names and attributes, read whole


def members(path: Path) -> Iterator[tuple[str, IO[bytes] | None]]:
    """Yield each file's name and content. The content is None for a link or a device.

    A checksum follows the data that it covers, so store nothing until the last file has been read.
    """
    max_bytes = SPARE_BYTES + MAX_RATIO * path.stat().st_size
    if path.suffix.lower() == ".zip":
        yield from _zip_members(path, max_bytes)
    else:
        yield from _tar_members(path, max_bytes)


def _zip_members(path: Path, max_bytes: int) -> Iterator[tuple[str, IO[bytes]]]:
    with zipfile.ZipFile(path) as zipped:
        if unpacked_size(zipped, str(path)) > max_bytes:
            raise _too_large_error(path)
        for info in zipped.infolist():
            is_encrypted = info.flag_bits & 1
            if is_encrypted:
                raise InputError(f"{path} has a password. Unpack it first.")
            with zipped.open(info) as file:
                if not info.is_dir():
                    yield info.filename, file
                read_to_end(file)


def _tar_members(path: Path, max_bytes: int) -> Iterator[tuple[str, IO[bytes] | None]]:
    bytes_left = max_bytes
    with tarfile.open(path, tarinfo=StrictTarInfo) as tar:
        for member in tar:
            if member.size < 0:  # tarfile would step back, and go round for ever
                raise tarfile.ReadError
            header_bytes = member.offset_data - member.offset
            bytes_left -= header_bytes + member.size
            if bytes_left < 0:
                raise _too_large_error(path)
            if not member.isdir():
                yield member.name, tar.extractfile(member) if member.isfile() else None
        check_end(tar, bytes_left)


def _too_large_error(path: Path) -> InputError:
    return InputError(f"{path} unpacks to over {MAX_RATIO} times its size. Unpack it first.")


def check_end(tar: tarfile.TarFile, bytes_left: int = SPARE_BYTES) -> None:
    """Read on from the last member to the checksum of a gzip, xz or bzip2, where tarfile stops.

    Only zeros may lie there. Anything else is a second archive, whose files would be lost.
    """
    rest: Any = tar.fileobj
    rest.seek(max(tar.offset, rest.tell()))
    while data := rest.read(_CHUNK_BYTES):
        bytes_left -= len(data)
        if data.strip(b"\0") or bytes_left < 0:
            raise tarfile.ReadError


def read_to_end(file: IO[bytes] | gzip.GzipFile) -> None:
    """Read the rest of a packed file, so that its checksum is checked."""
    while file.read(_CHUNK_BYTES):
        pass


def check_gzip(path: Path, place: str) -> None:
    """Raise an error if a gzipped file is cut short, or differs from its checksum."""
    try:
        with gzip.open(path) as file:
            read_to_end(file)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{place}: it is damaged or cut short. Copy it again.") from None


def unpacked_size(zipped: zipfile.ZipFile, place: str) -> int:
    """Return the total size in bytes that the zip's members state.

    zipfile holds a member to its stated size, except in bzip2 or LZMA, so those are refused.
    """
    unbounded = (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
    if any(info.compress_type in unbounded for info in zipped.infolist()):
        raise InputError(
            f"{place} is zipped with bzip2 or LZMA. Unpack it, or zip it with Deflate."
        )
    return sum(info.file_size for info in zipped.infolist())


class StrictTarInfo(tarfile.TarInfo):
    """A tar header that raises ReadError if it is cut short, garbled or too large.

    By itself, tarfile takes a cut or garbled header for the archive's end, which would lose stays.
    """

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> "StrictTarInfo":
        try:
            header = super().frombuf(buf, encoding, errors)
        except tarfile.HeaderError:
            if buf == bytes(tarfile.BLOCKSIZE):
                raise
            raise tarfile.ReadError from None
        if header.type in _EXTENDED_HEADERS and not 0 <= header.size <= _MAX_HEADER_BYTES:
            raise tarfile.ReadError
        return header
