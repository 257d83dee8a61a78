"""The audit log. Each entry's hash covers the one before, so none can change unseen."""

import getpass
import hashlib
import json
import os
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from wardproof.schemas.evidence import AuditEntry
from wardproof.store.database import audit, fetch

ACCOUNT = "account "  # how an entry's `user` starts, if that is a viewer's account
_FIRST_PREVIOUS = "0" * 64
_HASHED_FIELDS = ("number", "time", "user", "action", "details", "previous")


class AuditLog:
    """Appends to the log and reads it.

    Entries are made in the name of a viewer's `account`, or else of this process's user.
    """

    def __init__(self, engine: sa.Engine, account: str | None = None) -> None:
        self.engine = engine
        self._account = account

    def append(self, action: str, **details: Any) -> AuditEntry:
        """Log an action. Details are names and hashes, never a path or a patient's data."""
        with self.engine.begin() as connection:
            return self.append_in(connection, action, **details)

    def append_in(self, connection: sa.Connection, action: str, **details: Any) -> AuditEntry:
        """Log an action in the transaction that does it."""
        last = connection.execute(sa.select(audit).order_by(audit.c.number.desc()).limit(1)).first()
        entry = AuditEntry(
            number=last.number + 1 if last else 1,
            time=now(),
            user=f"{ACCOUNT}{self._account}" if self._account else _user(),
            action=action,
            details=json.dumps(details, sort_keys=True),
            previous=last.hash if last else _FIRST_PREVIOUS,
            hash="",
        )
        entry = entry.model_copy(update={"hash": _entry_hash(entry)})
        connection.execute(audit.insert().values(dict(entry)))
        return entry

    def entries(self, action: str | None = None) -> list[AuditEntry]:
        """Return all entries, or those of one action, oldest first."""
        query = sa.select(audit).order_by(audit.c.number)
        return self._fetch_entries(query.filter_by(action=action) if action else query)

    def latest(self, containing: str, *, skip: int, most: int) -> list[AuditEntry]:
        """Return entries whose time, user, action or details hold this text, newest first."""
        columns = (audit.c[name] for name in ("time", "user", "action", "details"))
        matches = sa.or_(*(column.icontains(containing, autoescape=True) for column in columns))
        query = sa.select(audit).where(matches).order_by(audit.c.number.desc())
        return self._fetch_entries(query.offset(skip).limit(most))

    def _fetch_entries(self, query: sa.Executable) -> list[AuditEntry]:
        return [AuditEntry.model_validate(dict(row)) for row in fetch(self.engine, query)]


def now() -> str:
    """Return the time in UTC, to the second, as the workspace stores it."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def first_broken_entry(entries: list[AuditEntry]) -> int | None:
    """Return the number of the first entry that was changed or removed, if any was."""
    previous = _FIRST_PREVIOUS
    for number, entry in enumerate(entries, 1):
        if (entry.number, entry.previous, entry.hash) != (number, previous, _entry_hash(entry)):
            return number
        previous = entry.hash
    return None


def _entry_hash(entry: AuditEntry) -> str:
    text = "\n".join(str(getattr(entry, field)) for field in _HASHED_FIELDS)
    return hashlib.sha256(text.encode()).hexdigest()


def _user() -> str:
    try:
        name = getpass.getuser()
    except (KeyError, OSError):
        name = "unnamed"
    return f"uid {os.getuid()} ({name})"
