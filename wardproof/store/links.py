"""The way back from a cohort's random codes to patients. It lives with the keys, encrypted."""

from collections.abc import Sequence
from pathlib import Path

import orjson
from cryptography.fernet import Fernet, InvalidToken

from wardproof.schemas.errors import SetupError
from wardproof.tables.private import create_private

KEY = "link.key"


class Links:
    def __init__(self, keys: Path) -> None:
        self._key, self._folder = keys / KEY, keys / "links"

    def prepare(self) -> None:
        """Make the key if there is none, so that a fault shows before a long import."""
        if not self._key.exists():
            create_private(self._key, Fernet.generate_key())
        self._cipher()

    def put(self, cohort_hash: str, rows: Sequence[dict[str, str]]) -> None:
        data = orjson.dumps({"format": 1, "cohort": cohort_hash, "rows": rows})
        create_private(self._folder / f"{cohort_hash}.link", self._cipher().encrypt(data))

    def get(self, cohort_hash: str) -> list[dict[str, str]]:
        path = self._folder / f"{cohort_hash}.link"
        try:
            held = orjson.loads(self._cipher().decrypt(path.read_bytes()))
        except (FileNotFoundError, InvalidToken):
            held = {}
        if held.get("cohort") != cohort_hash:
            raise SetupError(
                f"{path} is missing, damaged or under another key. Set WARDPROOF_KEYS to the "
                "folder that the import used, or restore it from a backup."
            )
        return list(held["rows"])

    def discard(self, cohort_hash: str) -> None:
        (self._folder / f"{cohort_hash}.link").unlink(missing_ok=True)

    def _cipher(self) -> Fernet:
        try:
            return Fernet(self._key.read_bytes())
        except (FileNotFoundError, ValueError):
            raise SetupError(
                f"{self._key} is missing or damaged. Check WARDPROOF_KEYS, or restore it."
            ) from None
