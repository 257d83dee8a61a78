"""The audit log. Each entry's hash covers the one before, so none can change unseen."""

import getpass
import hashlib
import json
import os
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from wardproof.schemas.evidence import AuditEntry
from wardproof.store.database import audit

_FIRST_PREVIOUS = "0" * 64
_HASHED = ("number", "time", "user", "action", "details", "previous")


class AuditLog:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine

    def append(self, action: str, **details: Any) -> AuditEntry:
        """Log an action. Details are names and hashes, never a path or a patient's data."""
        with self._engine.begin() as connection:
            return append_entry(connection, action, details)

    def entries(self, action: str | None = None) -> list[AuditEntry]:
        query = sa.select(audit).order_by(audit.c.number)
        with self._engine.begin() as connection:
            rows = connection.execute(query.filter_by(action=action) if action else query)
            return [AuditEntry.model_validate(dict(row)) for row in rows.mappings()]


def append_entry(connection: sa.Connection, action: str, details: Mapping[str, Any]) -> AuditEntry:
    """Log an action in the transaction that does it."""
    last = connection.execute(sa.select(audit).order_by(audit.c.number.desc()).limit(1)).first()
    entry = AuditEntry(
        number=last.number + 1 if last else 1,
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        user=_user(),
        action=action,
        details=json.dumps(details, sort_keys=True),
        previous=last.hash if last else _FIRST_PREVIOUS,
        hash="",
    )
    entry = entry.model_copy(update={"hash": _hash(entry)})
    connection.execute(audit.insert().values(dict(entry)))
    return entry


def first_broken(entries: list[AuditEntry]) -> int | None:
    """Return the number of the first entry that was changed or removed, if any was."""
    previous = _FIRST_PREVIOUS
    for number, entry in enumerate(entries, 1):
        if (entry.number, entry.previous, entry.hash) != (number, previous, _hash(entry)):
            return number
        previous = entry.hash
    return None


def _hash(entry: AuditEntry) -> str:
    return hashlib.sha256("\n".join(str(getattr(entry, x)) for x in _HASHED).encode()).hexdigest()


def _user() -> str:
    try:
        name = getpass.getuser()
    except (KeyError, OSError):
        name = "unnamed"
    return f"uid {os.getuid()} ({name})"
