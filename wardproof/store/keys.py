"""What a workspace knows of its keys, which live outside it: their fingerprints, in its log."""

import hashlib
from pathlib import Path
from typing import Literal

from wardproof.schemas.errors import SetupError
from wardproof.store.audit import AuditLog

KeyKind = Literal["signing", "link", "notes"]
REPLACE = "keys.replace"  # the audit action
RESTORE = (
    "Set WARDPROOF_KEYS to this workspace's folder of keys, or restore the keys with `wardproof "
    "restore FILE --mend --keys FILE`."
)


def fingerprint_of(key: Path) -> str:
    """Return the SHA-256 of a random key's file, from which the key cannot be worked out."""
    return "SHA256:" + hashlib.sha256(key.read_bytes().strip()).hexdigest()


def replacement_fingerprint(audit: AuditLog, kind: KeyKind) -> str | None:
    """Return the fingerprint of the key that last replaced one of this kind, if any has."""
    for entry in reversed(audit.entries(REPLACE)):
        if entry.content["kind"] == kind:
            return str(entry.content["key"])
    return None


class LostKey(SetupError):
    """A key that has been used is missing, or another lies in its place."""

    def __init__(self, kind: KeyKind, fault: str) -> None:
        super().__init__(
            f"{fault}. {RESTORE} If the key is lost for good, run `wardproof keys replace {kind}`."
        )
