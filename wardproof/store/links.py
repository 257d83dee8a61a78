"""The way back from a cohort's random codes to patients. It lives with the keys, encrypted."""

from collections.abc import Callable, Sequence
from pathlib import Path

import orjson
from cryptography.fernet import InvalidToken

from wardproof.files.atomic import create_private
from wardproof.schemas.errors import SetupError
from wardproof.store.ciphers import cipher
from wardproof.store.keys import fingerprint_of

KEY = "link.key"


class Links:
    """Stores an encrypted file for each cohort, which says who its cases are.

    `check_key` raises an error if a workspace has used a key that is not in this folder.
    """

    def __init__(self, keys: Path, check_key: Callable[[], None] = lambda: None) -> None:
        self._key = keys / KEY
        self._folder = keys / "links"
        self._check_key = check_key

    def prepare(self) -> bytes:
        """Return the key, made on first use, so that a fault shows before a long import."""
        self._check_key()
        cipher(self._key, create=True)
        return self._key.read_bytes()

    def key_fingerprint(self) -> str:
        """Return the key's fingerprint, which a cohort's record keeps."""
        return fingerprint_of(self._key)

    def put(self, cohort_hash: str, rows: Sequence[dict[str, str]]) -> None:
        """Store a cohort's link: a row of identifiers for each case."""
        data = orjson.dumps({"format": 1, "cohort": cohort_hash, "rows": rows})
        create_private(self._folder / f"{cohort_hash}.link", cipher(self._key).encrypt(data))

    def get(self, cohort_hash: str) -> list[dict[str, str]]:
        """Return the rows of a cohort's link. Raise SetupError if it does not open."""
        path = self._folder / f"{cohort_hash}.link"
        if not self._key.exists():
            self._check_key()
        try:
            link = orjson.loads(cipher(self._key).decrypt(path.read_bytes()))
        except (FileNotFoundError, InvalidToken):
            link = {}
        if link.get("cohort") != cohort_hash:
            raise SetupError(
                f"{path} is missing, damaged or under another key. Set WARDPROOF_KEYS to the "
                "folder that the import used, or restore it from a backup."
            )
        return list(link["rows"])

    def opens(self, cohort_hash: str) -> bool:
        """Say whether a cohort's link is here and opens with this folder's key."""
        try:
            self.get(cohort_hash)
        except SetupError:
            return False
        return True

    def cohorts(self) -> list[str]:
        """Return the hash of each cohort that has a link here, whatever its workspace."""
        return [path.stem for path in self._folder.glob("*.link")]

    def has_link(self, cohort_hash: str) -> bool:
        """Say whether a cohort's link is here, without trying to open it."""
        return (self._folder / f"{cohort_hash}.link").exists()
