"""The symmetric keys in the keys' folder."""

from pathlib import Path

from cryptography.fernet import Fernet

from wardproof.schemas.errors import SetupError
from wardproof.tables.private import create_private


def cipher(key: Path, *, create: bool = False) -> Fernet:
    if create and not key.exists():
        create_private(key, Fernet.generate_key())
    try:
        return Fernet(key.read_bytes())
    except (FileNotFoundError, ValueError):
        raise SetupError(
            f"{key} is missing or damaged. Check WARDPROOF_KEYS, or restore it."
        ) from None
