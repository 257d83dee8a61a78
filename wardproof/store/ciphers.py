"""The symmetric keys in the keys' folder."""

from pathlib import Path

from cryptography.fernet import Fernet

from wardproof.files.atomic import create_private
from wardproof.schemas.errors import SetupError
from wardproof.store.keys import RESTORE


def cipher(key: Path, *, create: bool = False) -> Fernet:
    """Return the cipher of the key in this file. With `create`, a missing key is made first."""
    if create and not key.exists():
        create_private(key, Fernet.generate_key())
    try:
        return Fernet(key.read_bytes())
    except ValueError:
        raise SetupError(f"{key} is damaged. Move it away. {RESTORE}") from None
    except FileNotFoundError:
        raise SetupError(f"{key} is missing. {RESTORE}") from None
