"""Encrypt readers' free text, under keys that live outside the workspace.

Each key has a name of its own and any of them opens a note. So a lost key that turns up after it
was replaced can be put beside the new one, and every note opens again.
"""

import secrets
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from cryptography.fernet import InvalidToken, MultiFernet

from wardproof.store.ciphers import cipher

KEY_FILES = "notes-*.key"
UNREADABLE = "[This note's key is not in the folder of keys.]"


class Notes:
    """Encrypts and decrypts notes with the keys in one folder.

    `check_key` raises an error if a workspace has used a key that is not in this folder.
    """

    def __init__(self, keys: Path, check_key: Callable[[], None] = lambda: None) -> None:
        self._keys = keys
        self._check_key = check_key

    def seal(self, text: str) -> str:
        """Encrypt a note. An empty one stays empty."""
        return self._cipher.encrypt(text.encode()).decode() if text else ""

    def open(self, sealed: str) -> str:
        """Decrypt a note, or return UNREADABLE if no key opens it."""
        try:
            return self._cipher.decrypt(sealed).decode() if sealed else ""
        except InvalidToken:
            return UNREADABLE

    @cached_property
    def _cipher(self) -> MultiFernet:
        self._check_key()
        first = sealing_key(self._keys)
        return MultiFernet([cipher(key) for key in (first, *self._keys.glob(KEY_FILES))])


def sealing_key(keys: Path) -> Path:
    """Return the key under which new notes are sealed. It is made if the folder has none."""
    path = min(keys.glob(KEY_FILES), default=keys / f"notes-{secrets.token_hex(4)}.key")
    cipher(path, create=True)
    return path
