"""The way back from a cohort's random codes to patients. It lives with the keys, encrypted."""

from collections.abc import Sequence
from pathlib import Path

import orjson
from cryptography.fernet import InvalidToken

from wardproof.schemas.errors import SetupError
from wardproof.store.ciphers import cipher
from wardproof.tables.private import create_private

KEY = "link.key"


class Links:
    def __init__(self, keys: Path) -> None:
        self._key, self._folder = keys / KEY, keys / "links"

    def prepare(self) -> bytes:
        """Return the key, made if there is none, so that a fault shows before a long import."""
        cipher(self._key, create=True)
        return self._key.read_bytes()

    def put(self, cohort_hash: str, rows: Sequence[dict[str, str]]) -> None:
        data = orjson.dumps({"format": 1, "cohort": cohort_hash, "rows": rows})
        create_private(self._folder / f"{cohort_hash}.link", cipher(self._key).encrypt(data))

    def get(self, cohort_hash: str) -> list[dict[str, str]]:
        path = self._folder / f"{cohort_hash}.link"
        try:
            held = orjson.loads(cipher(self._key).decrypt(path.read_bytes()))
        except (FileNotFoundError, InvalidToken):
            held = {}
        if held.get("cohort") != cohort_hash:
            raise SetupError(
                f"{path} is missing, damaged or under another key. Set WARDPROOF_KEYS to the "
                "folder that the import used, or restore it from a backup."
            )
        return list(held["rows"])

    def holds(self, cohort_hash: str) -> bool:
        return (self._folder / f"{cohort_hash}.link").exists()
