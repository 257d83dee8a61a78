"""The viewer's accounts, who is signed in, and failed attempts. No secret is kept in the clear."""

import hashlib
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from wardproof.schemas.accounts import Account
from wardproof.store.audit import AuditLog
from wardproof.store.database import accounts, attempts, fetch, logins

_FORGET_ATTEMPTS = 24 * 3600
_LONGEST_LOGIN = 12 * 3600
_SEEN_EVERY = 2  # seconds, so that not every click is a write


@dataclass(frozen=True)
class Credentials:
    """`password` is an Argon2 hash. One that must be replaced is good until `one_time_until`."""

    account: Account
    password: str | None = None
    one_time_until: float | None = None


class Accounts:
    def __init__(self, audit: AuditLog) -> None:
        self._audit, self._engine = audit, audit.engine

    def all(self) -> list[Credentials]:
        rows = fetch(self._engine, sa.select(accounts).order_by(accounts.c.name))
        return [_credentials(row) for row in rows]

    def get(self, name: str) -> Credentials | None:
        rows = fetch(self._engine, sa.select(accounts).filter_by(name=name))
        return _credentials(rows[0]) if rows else None

    def put(self, action: str, new: Credentials) -> None:
        """Store and log an account, lift its lock, and sign it out everywhere."""
        account = new.account
        row: dict[str, Any] = {"name": account.name, "details": account.model_dump(mode="json")}
        row |= {"password": new.password, "one_time_until": new.one_time_until}
        with self._engine.begin() as connection:
            connection.execute(accounts.insert().prefix_with("OR REPLACE").values(row))
            connection.execute(logins.delete().filter_by(account=account.name))
            connection.execute(attempts.delete().filter_by(name=_hashed(account.name)))
            shown = account.model_dump(include={"name", "roles", "disabled", "sso"})
            self._audit.append_in(connection, action, **shown)

    def count_attempt(self, name: str, pause: Callable[[int], float]) -> float:
        """Count a try at a password and return 0, or else return the seconds left to wait.

        It is counted before it is checked, so that tries made side by side gain nothing.
        """
        now, key = time.time(), _hashed(name)
        with self._engine.begin() as connection:
            connection.execute(attempts.delete().where(attempts.c.last < now - _FORGET_ATTEMPTS))
            query = sa.select(attempts.c.count, attempts.c.last).filter_by(name=key)
            count, last = connection.execute(query).first() or (0, now)
            if pause(count) and (left := last + pause(count) - now) > 0:
                return float(left)
            row = {"name": key, "count": count + 1, "last": now}
            connection.execute(attempts.insert().prefix_with("OR REPLACE").values(row))
        return 0

    def log_in(self, name: str, how: str) -> str:
        """Return a new token."""
        token, now = secrets.token_urlsafe(32), time.time()
        row = {"token": _hashed(token), "account": name, "began": now, "seen": now}
        with self._engine.begin() as connection:
            connection.execute(logins.delete().where(logins.c.began < now - _LONGEST_LOGIN))
            connection.execute(attempts.delete().filter_by(name=_hashed(name)))
            connection.execute(logins.insert().values(row))
            AuditLog(self._engine, name).append_in(connection, "viewer.sign_in", how=how)
        return token

    def holder(self, token: str, idle_seconds: float, *, active: bool) -> Credentials | None:
        """Return whose token this is, if it is still good. If `active`, restart its idle time."""
        own, now = logins.c.token == _hashed(token), time.time()
        query = sa.select(accounts, logins).where(own, accounts.c.name == logins.c.account)
        for row in fetch(self._engine, query):
            if now - row["seen"] <= idle_seconds and now - row["began"] <= _LONGEST_LOGIN:
                if active and now - row["seen"] > _SEEN_EVERY:
                    with self._engine.begin() as connection:
                        connection.execute(logins.update().where(own).values(seen=now))
                return _credentials(row)
            self.log_out(token, "viewer.time_out")
        return None

    def log_out(self, token: str, action: str) -> None:
        query = logins.delete().filter_by(token=_hashed(token)).returning(logins.c.account)
        with self._engine.begin() as connection:
            if name := connection.scalar(query):
                AuditLog(self._engine, name).append_in(connection, action)


def _credentials(row: sa.RowMapping) -> Credentials:
    return Credentials(
        Account.model_validate(row["details"]), row["password"], row["one_time_until"]
    )


def _hashed(text: str) -> str:
    """What was typed as a name may be a password, so it is not kept either."""
    return hashlib.sha256(text.encode()).hexdigest()
