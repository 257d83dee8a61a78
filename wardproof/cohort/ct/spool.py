"""De-identified images on disk, until their series are whole. They can arrive in any order."""

import hmac
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from cryptography.fernet import Fernet, InvalidToken

from wardproof.cohort.ct.checks import order_slices
from wardproof.cohort.ct.reading import Header, Identity, Image
from wardproof.cohort.ct.reasons import Reason
from wardproof.schemas.ct.series import Series
from wardproof.schemas.errors import SetupError


@dataclass(frozen=True)
class Candidate:
    """A series with its files in order, or the reason that it is excluded."""

    identity: Identity
    reason: Reason | None
    headers: tuple[Header, ...] = ()
    files: tuple[Path, ...] = ()
    image_uids: tuple[str, ...] = ()
    lung_litres: float = 0  # once its pixels have been looked at

    @property
    def length(self) -> float:
        """The distance from its first slice to its last, in millimetres."""
        heights = [header.slice.position[2] for header in self.headers if header.slice]
        return heights[-1] - heights[0]

    @property
    def width(self) -> float:
        """The narrower side of its field of view, in millimetres."""
        acquisition = self.headers[0].acquisition
        assert acquisition
        return min(
            acquisition.rows * acquisition.pixel_spacing[0],
            acquisition.columns * acquisition.pixel_spacing[1],
        )

    def load(self) -> Series:
        """Read its pixels from the spool. The series counts as lossy if any slice is."""
        acquisitions = [header.acquisition for header in self.headers if header.acquisition]
        lossy = any(acquisition.lossy for acquisition in acquisitions)
        acquisition = acquisitions[0].model_copy(update={"lossy": lossy})
        shape = (len(self.files), acquisition.rows, acquisition.columns)
        pixels = np.empty(shape, "<i2" if acquisition.signed else "<u2")
        for plane, path in zip(pixels, self.files, strict=True):
            _identity, _header, pixel_bytes = path.read_bytes().split(b"\n", 2)
            plane.ravel()[:] = np.frombuffer(pixel_bytes, pixels.dtype)
        slices = tuple(header.slice for header in self.headers if header.slice)
        return Series(acquisition, slices, pixels)


class _SpooledImage(NamedTuple):
    path: Path
    identity: Identity
    header: Header


class Spool:
    """A folder for each series, with a file for each image. Their names are keyed hashes.

    A file has a line of encrypted identity, a line of header, and then the pixels.
    """

    def __init__(self, folder: Path, key: bytes, write: Callable[[Path, bytes], object]) -> None:
        self._folder = folder
        self._key = key
        self._cipher = Fernet(key)
        self._write = write

    def add(self, image: Image) -> None:
        """Write an image into its series' folder. If it comes twice, the later copy is kept."""
        identity = image.identity.model_dump_json().encode()
        header = image.header.model_dump_json()
        body = header.encode() + b"\n" + (b"" if image.pixels is None else image.pixels.tobytes())
        folder = self._folder / self._hashed_name(image.identity.series_uid.encode())
        folder.mkdir(exist_ok=True)
        position = image.header.slice and image.header.slice.position
        name = self._hashed_name(f"{image.identity.image_uid} {position}".encode())
        self._write(folder / f"{name}.image", self._cipher.encrypt(identity) + b"\n" + body)

    def __len__(self) -> int:
        return sum(1 for _ in self._folder.glob("*/*.image"))

    def candidates(self) -> Iterator[Candidate]:
        """Yield each series that has an image here, without reading any pixels."""
        for folder in sorted(self._folder.iterdir()):
            images = [self._read_head(path) for path in sorted(folder.glob("*.image"))]
            if images:
                yield _assemble_series(images)

    def _read_head(self, path: Path) -> _SpooledImage:
        """Read the identity and header at the start of a file."""
        try:
            with path.open("rb") as file:
                decrypted = self._cipher.decrypt(file.readline().strip())
                identity = Identity.model_validate_json(decrypted)
                return _SpooledImage(path, identity, Header.model_validate_json(file.readline()))
        except (InvalidToken, ValueError):
            raise SetupError(
                f"{path} is damaged, or was received under another key. Check WARDPROOF_KEYS."
            ) from None

    def _hashed_name(self, content: bytes) -> str:
        return hmac.digest(b"spool " + self._key, content, "sha256").hex()[:32]


def _assemble_series(images: list[_SpooledImage]) -> Candidate:
    """Put one series' images in order, or give the reason that it is excluded."""
    # Some scanners put one scout among the slices, to show where they lie.
    images = [image for image in images if image.header.reason != Reason.SCOUT] or images
    owners = {
        (image.identity.patient, image.identity.issuer, image.identity.study_uid)
        for image in images
    }
    if len(owners) > 1:
        return Candidate(images[0].identity, Reason.MIXED)
    order = order_slices([image.header for image in images])
    if isinstance(order, Reason):
        return Candidate(images[0].identity, order)
    paths, identities, headers = zip(*(images[index] for index in order), strict=True)
    image_uids = tuple(identity.image_uid for identity in identities)
    return Candidate(identities[0], None, headers, paths, image_uids)
