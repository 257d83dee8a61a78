"""The viewer's accounts, who is signed in, and failed attempts. No secret is kept in the clear."""

import hashlib
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass

import sqlalchemy as sa

from wardproof.schemas.accounts import Account
from wardproof.store.audit import AuditLog
from wardproof.store.database import accounts, attempts, fetch, logins

_ATTEMPT_MEMORY_SECONDS = 24 * 3600
_MAX_LOGIN_SECONDS = 12 * 3600
_ACTIVITY_SECONDS = 2  # Activity is noted no more often, so that not every click is a write.


@dataclass(frozen=True)
class Credentials:
    """An account with its password, as an Argon2 hash.

    A password that must be replaced is good until `one_time_until`.
    """

    account: Account
    password: str | None = None
    one_time_until: float | None = None


class Accounts:
    """Reads and writes accounts, their sign-ins and their failed attempts."""

    def __init__(self, audit: AuditLog) -> None:
        self._audit = audit
        self._engine = audit.engine

    def all(self) -> list[Credentials]:
        """Return every account, in order of name."""
        rows = fetch(self._engine, sa.select(accounts).order_by(accounts.c.name))
        return [_credentials(row) for row in rows]

    def get(self, name: str) -> Credentials | None:
        """Return the account of this name, if there is one."""
        rows = fetch(self._engine, sa.select(accounts).filter_by(name=name))
        return _credentials(rows[0]) if rows else None

    def put(self, action: str, credentials: Credentials) -> None:
        """Store and log an account, lift its lock, and sign it out everywhere."""
        account = credentials.account
        row = {
            "name": account.name,
            "details": account.model_dump(mode="json"),
            "password": credentials.password,
            "one_time_until": credentials.one_time_until,
        }
        with self._engine.begin() as connection:
            connection.execute(accounts.insert().prefix_with("OR REPLACE").values(row))
            connection.execute(logins.delete().filter_by(account=account.name))
            connection.execute(attempts.delete().filter_by(name=_hashed(account.name)))
            audit_details = account.model_dump(include={"name", "roles", "disabled", "sso"})
            self._audit.append_in(connection, action, **audit_details)

    def count_attempt(self, name: str, pause: Callable[[int], float]) -> float:
        """Count a try at a password and return 0, or else return the seconds left to wait.

        It is counted before it is checked, so that tries made side by side gain nothing.
        """
        now = time.time()
        name_hash = _hashed(name)
        with self._engine.begin() as connection:
            connection.execute(
                attempts.delete().where(attempts.c.last < now - _ATTEMPT_MEMORY_SECONDS)
            )
            query = sa.select(attempts.c.count, attempts.c.last).filter_by(name=name_hash)
            count, last = connection.execute(query).first() or (0, now)
            pause_seconds = pause(count)
            seconds_left = last + pause_seconds - now
            if pause_seconds and seconds_left > 0:
                return float(seconds_left)
            row = {"name": name_hash, "count": count + 1, "last": now}
            connection.execute(attempts.insert().prefix_with("OR REPLACE").values(row))
        return 0

    def log_in(self, name: str, how: str) -> str:
        """Sign an account in, log `how`, and return its new token."""
        token = secrets.token_urlsafe(32)
        now = time.time()
        row = {"token": _hashed(token), "account": name, "began": now, "seen": now}
        with self._engine.begin() as connection:
            connection.execute(logins.delete().where(logins.c.began < now - _MAX_LOGIN_SECONDS))
            connection.execute(attempts.delete().filter_by(name=_hashed(name)))
            connection.execute(logins.insert().values(row))
            AuditLog(self._engine, name).append_in(connection, "viewer.sign_in", how=how)
        return token

    def credentials_for_token(
        self, token: str, idle_seconds: float, *, active: bool
    ) -> Credentials | None:
        """Return whose token this is, if it is still good. If `active`, restart its idle time."""
        now = time.time()
        this_login = logins.c.token == _hashed(token)
        query = sa.select(accounts, logins).where(this_login, accounts.c.name == logins.c.account)
        rows = fetch(self._engine, query)
        if not rows:
            return None
        row = rows[0]
        idle_for = now - row["seen"]
        is_current = idle_for <= idle_seconds and now - row["began"] <= _MAX_LOGIN_SECONDS
        if not is_current:
            self.log_out(token, "viewer.time_out")
            return None
        if active and idle_for > _ACTIVITY_SECONDS:
            with self._engine.begin() as connection:
                connection.execute(logins.update().where(this_login).values(seen=now))
        return _credentials(row)

    def log_out(self, token: str, action: str) -> None:
        """End a token's sign-in, if it has one, and log that as `action`."""
        query = logins.delete().filter_by(token=_hashed(token)).returning(logins.c.account)
        with self._engine.begin() as connection:
            if name := connection.scalar(query):
                AuditLog(self._engine, name).append_in(connection, action)


def _credentials(row: sa.RowMapping) -> Credentials:
    return Credentials(
        Account.model_validate(row["details"]), row["password"], row["one_time_until"]
    )


def _hashed(text: str) -> str:
    """Hash a token or a name. What was typed as a name may be a password, so it is not kept."""
    return hashlib.sha256(text.encode()).hexdigest()
