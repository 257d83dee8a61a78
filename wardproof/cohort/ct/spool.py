"""De-identified images on disk, until their series are whole. They can arrive in any order."""

import hmac
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from cryptography.fernet import Fernet, InvalidToken

from wardproof.cohort.ct.checks import order_of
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
        """From its first slice to its last, in millimetres."""
        heights = [x.slice.position[2] for x in self.headers if x.slice]
        return heights[-1] - heights[0]

    @property
    def width(self) -> float:
        """Of its field of view at the narrowest, in millimetres."""
        own = self.headers[0].acquisition
        assert own
        return min(own.rows * own.pixel_spacing[0], own.columns * own.pixel_spacing[1])

    def load(self) -> Series:
        acquisitions = [x.acquisition for x in self.headers if x.acquisition]
        lossy = any(x.lossy for x in acquisitions)
        own = acquisitions[0].model_copy(update={"lossy": lossy})
        pixels = np.empty((len(self.files), own.rows, own.columns), "<i2" if own.signed else "<u2")
        for plane, path in zip(pixels, self.files, strict=True):
            plane.ravel()[:] = np.frombuffer(path.read_bytes().split(b"\n", 2)[2], pixels.dtype)
        return Series(own, tuple(x.slice for x in self.headers if x.slice), pixels)


class Spool:
    """A file is its encrypted identity, its header and its pixels. Names are keyed hashes."""

    def __init__(self, folder: Path, key: bytes, write: Callable[[Path, bytes], object]) -> None:
        self._folder, self._key, self._cipher, self._write = folder, key, Fernet(key), write

    def add(self, image: Image) -> None:
        """Of an image that comes twice, the later copy is kept."""
        identity, header = image.identity.model_dump_json().encode(), image.header.model_dump_json()
        body = header.encode() + b"\n" + (b"" if image.pixels is None else image.pixels.tobytes())
        folder = self._folder / self._name(image.identity.series_uid.encode())
        folder.mkdir(exist_ok=True)
        position = image.header.slice and image.header.slice.position
        name = self._name(f"{image.identity.image_uid} {position}".encode())
        self._write(folder / f"{name}.image", self._cipher.encrypt(identity) + b"\n" + body)

    def __len__(self) -> int:
        return sum(1 for _ in self._folder.glob("*/*.image"))

    def candidates(self) -> Iterator[Candidate]:
        for folder in sorted(self._folder.iterdir()):
            if not (files := sorted(folder.glob("*.image"))):
                continue
            images = [(path, *self._top(path)) for path in files]
            # Some scanners put one scout among the slices, to show where they lie.
            images = [x for x in images if x[2].reason != Reason.SCOUT] or images
            whose = {(x.patient, x.issuer, x.study_uid) for _, x, _ in images}
            order = Reason.MIXED if len(whose) > 1 else order_of([x for *_, x in images])
            if isinstance(order, Reason):
                yield Candidate(images[0][1], order)
            else:
                paths, identities, headers = zip(*(images[n] for n in order), strict=True)
                yield Candidate(
                    identities[0], None, headers, paths, tuple(x.image_uid for x in identities)
                )

    def _top(self, path: Path) -> tuple[Identity, Header]:
        try:
            with path.open("rb") as file:
                identity = Identity.model_validate_json(
                    self._cipher.decrypt(file.readline().strip())
                )
                return identity, Header.model_validate_json(file.readline())
        except (InvalidToken, ValueError):
            raise SetupError(
                f"{path} is damaged, or was received under another key. Check WARDPROOF_KEYS."
            ) from None

    def _name(self, content: bytes) -> str:
        return hmac.digest(b"spool " + self._key, content, "sha256").hex()[:32]
