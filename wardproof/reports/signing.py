"""Sign a report folder's manifest with Ed25519, and verify a folder with nothing but itself."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from wardproof.files.atomic import AtomicFile, create_private
from wardproof.schemas.errors import InputError, SetupError
from wardproof.schemas.evidence import Evidence

MANIFEST = "manifest.json"
SIGNATURE = "manifest.sig"
PRIVATE_KEY = "signing.key"
PUBLIC_KEY = "signing.pub"
_MAX_BYTES = 2**20
MAX_ENTRIES = 10_000  # files and folders in a report's folder
MAX_DEPTH = 20


class Signer:
    """Signs manifests with the hospital's key, which is made on first use."""

    def __init__(self, folder: Path) -> None:
        path = folder / PRIVATE_KEY
        if not path.exists():
            _create_key(path)
        self._key = _private_key(path)
        self.public = public_key_of(path)
        if not (folder / PUBLIC_KEY).exists():
            with suppress(OSError), AtomicFile(folder / PUBLIC_KEY) as draft:  # it may be read-only
                draft.write(self.public.encode())
                draft.keep()

    def sign(self, evidence: Evidence) -> dict[str, bytes]:
        """Return the manifest and its detached signature, by file name."""
        manifest = evidence.model_dump_json(indent=1).encode() + b"\n"
        return {MANIFEST: manifest, SIGNATURE: self._key.sign(manifest)}


@dataclass(frozen=True)
class Verification:
    """What checking a report's folder found. It is intact if there are no problems."""

    evidence: Evidence | None  # None unless the signature holds
    problems: list[str]


def public_key_of(private_key: Path) -> str:
    """Return, as PEM, the public half of the key in this file."""
    key = _private_key(private_key).public_key()
    pem = key.public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    return pem.decode()


def fingerprint(public_key: str) -> str:
    """Return the SHA-256 of the key's 32 bytes."""
    return "SHA256:" + hashlib.sha256(_public_key(public_key).public_bytes_raw()).hexdigest()


def wanted_fingerprint(key: str) -> str:
    """Return the fingerprint that a user gave, or that of the public key in a file."""
    if match := re.fullmatch(r"(?:sha256:)?([0-9a-f]{64})", key.strip().lower()):
        return f"SHA256:{match[1]}"
    path = Path(key) / PUBLIC_KEY if Path(key).is_dir() else Path(key)
    try:
        return fingerprint(_read_if_small(path).decode("utf-8-sig"))
    except (OSError, ValueError):
        raise InputError(
            f"{key} is neither a fingerprint nor a public key's file. Give the hospital's "
            f"{PUBLIC_KEY}."
        ) from None


def verify(folder: Path, signer: str | None = None) -> Verification:
    """Check the signature, then every file. `signer` is the fingerprint to insist on."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the one that holds {MANIFEST}.")
    files = files_in(folder)
    absent = [name for name in (MANIFEST, SIGNATURE) if name not in files]
    if absent:
        return Verification(None, [f"{name} was removed, or this is no report." for name in absent])
    evidence = read_signed_manifest(folder)
    if not evidence:
        return Verification(None, [f"{MANIFEST} or {SIGNATURE} was changed: the signature fails."])
    del files[MANIFEST], files[SIGNATURE]
    problems = []
    if signer and signer != fingerprint(evidence.public_key):
        problems.append(f"It was not signed with the key {signer}.")
    for name in sorted(files.keys() | evidence.files.keys()):
        if name not in files:
            problems.append(f"{name} was removed.")
        elif name not in evidence.files:
            problems.append(f"{name} was added.")
        elif sha256_of(files[name]) != evidence.files[name]:
            problems.append(f"{name} was changed.")
    return Verification(evidence, problems)


def read_signed_manifest(folder: Path) -> Evidence | None:
    """Return what a folder's manifest says, if its signature holds. No other file is checked."""
    manifest, signature = (_read_if_small(folder / name) for name in (MANIFEST, SIGNATURE))
    with suppress(ValueError, InvalidSignature):
        evidence = Evidence.model_validate_json(manifest)
        _public_key(evidence.public_key).verify(signature, manifest)
        return evidence
    return None


def read_unchecked_manifest(folder: Path) -> Evidence | None:
    """Return what a folder's manifest says, unchecked, or None if it has none."""
    with suppress(ValueError):
        return Evidence.model_validate_json(_read_if_small(folder / MANIFEST))
    return None


def files_in(folder: Path) -> dict[str, Path]:
    """Return everything but folders, by relative name. Links are listed, and not followed."""
    files = {}
    for count, path in enumerate(folder.rglob("*"), 1):
        name = path.relative_to(folder)
        if count > MAX_ENTRIES or len(name.parts) > MAX_DEPTH:
            raise InputError(
                f"{folder} has over {MAX_ENTRIES:,} files, or folders over {MAX_DEPTH} deep. Give "
                "a folder that is the report's alone."
            )
        if path.is_symlink() or not path.is_dir():
            files[name.as_posix()] = path
    return files


def sha256_of(path: Path) -> str | None:
    """Return a file's SHA-256, or None for a link or anything else that is not a plain file."""
    if path.is_symlink() or not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_if_small(path: Path) -> bytes:
    """Return a file's bytes, or none if it is missing or too large to be a key or a manifest."""
    return path.read_bytes() if path.is_file() and path.stat().st_size <= _MAX_BYTES else b""


def _private_key(path: Path) -> Ed25519PrivateKey:
    with suppress(ValueError, TypeError, UnsupportedAlgorithm):
        key = serialization.load_pem_private_key(path.read_bytes(), password=None)
        if isinstance(key, Ed25519PrivateKey):
            return key
    raise SetupError(
        f"{path} is not an unencrypted Ed25519 key in PEM. Restore it. If it is lost for good, "
        "move that file away and run `wardproof keys replace signing`."
    )


def _public_key(pem: str) -> Ed25519PublicKey:
    with suppress(UnsupportedAlgorithm):
        key = serialization.load_pem_public_key(pem.encode())
        if isinstance(key, Ed25519PublicKey):
            return key
    raise ValueError("not an Ed25519 key")


def _create_key(path: Path) -> None:
    """Write a new private key. If another command is first, its key stands."""
    pem = Ed25519PrivateKey.generate().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    create_private(path, pem)
