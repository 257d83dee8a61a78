"""De-identified images on disk, until their series are whole. They can arrive in any order."""

import hashlib
import hmac
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from cryptography.fernet import Fernet, InvalidToken

from wardproof.cohort.ct.checks import order_of
from wardproof.cohort.ct.reading import Header, Identity, Image
from wardproof.cohort.ct.reasons import Reason
from wardproof.schemas.ct import Series
from wardproof.schemas.errors import SetupError


@dataclass(frozen=True)
class Candidate:
    """A series with its files in order, or the reason that it is excluded."""

    identity: Identity
    reason: Reason | None
    headers: list[Header]
    files: list[Path]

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
        """An image that is sent twice is kept once."""
        identity, header = image.identity.model_dump_json().encode(), image.header.model_dump_json()
        body = header.encode() + b"\n" + (b"" if image.pixels is None else image.pixels.tobytes())
        folder = self._folder / self._name(image.identity.series_uid.encode())
        folder.mkdir(exist_ok=True)
        name = self._name(identity + hashlib.sha256(body).digest())
        self._write(folder / f"{name}.image", self._cipher.encrypt(identity) + b"\n" + body)

    def candidates(self) -> Iterator[Candidate]:
        for folder in sorted(self._folder.iterdir()):
            if not (files := sorted(folder.glob("*.image"))):
                continue
            identities, headers = zip(*map(self._top, files), strict=True)
            whose = {(x.patient, x.issuer, x.study_uid) for x in identities}
            order = Reason.MIXED if len(whose) > 1 else order_of(headers)
            if isinstance(order, Reason):
                yield Candidate(identities[0], order, [], [])
            else:
                yield Candidate(
                    identities[0], None, [headers[n] for n in order], [files[n] for n in order]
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
