"""Signing in and out, and what someone who is signed in may see."""

import secrets
import threading
import time
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import ceil

from argon2.exceptions import VerificationError

from wardproof.catalog.rounds import StoredRound
from wardproof.catalog.session import Session
from wardproof.pipeline.accounts import HASHER
from wardproof.pipeline.rounds import all_rounds
from wardproof.schemas.accounts import LONGEST_PASSWORD, SHORTEST_PASSWORD, Account
from wardproof.schemas.errors import InputError, NotAllowed, SignedOut
from wardproof.store.accounts import Accounts, Credentials
from wardproof.store.reads import can_open_notes
from wardproof.store.workspace import Record

NO_RESULTS = "Results are for analysts, and for readers once their rounds are closed."
FREE_ATTEMPTS = 5
_FIRST_LOCK_SECONDS = 30
_LONGEST_LOCK_SECONDS = 15 * 60
_HASHING = threading.Semaphore(2)  # each hash takes 64 MB


class MustChoosePassword(SignedOut):
    """They have given a one-time password, which opens nothing else."""


@dataclass(frozen=True)
class UserContext:
    """One request by one account.

    Data are cached under `server_session`, which all users share. Anything that is logged must go
    through `session`, which acts in this account's name.
    """

    server_session: Session
    account: Account

    @cached_property
    def session(self) -> Session:
        return self.server_session.acting_as(self.account.name)

    @cached_property
    def rounds(self) -> list[StoredRound]:
        """The rounds in which they are a reader or an arbiter, open or closed."""
        name = self.account.name
        return [stored for stored in all_rounds(self.session) if name in stored.round.people]

    @property
    def is_blinded(self) -> bool:
        """Whether they are in an open round. Cohorts can share patients, so that hides them all."""
        return any(not stored.closed for stored in self.rounds)

    @property
    def is_analyst(self) -> bool:
        return "analyst" in self.account.roles and not self.is_blinded

    def check_analyst(self) -> None:
        """Raise NotAllowed unless they may act as an analyst now."""
        if not self.is_analyst:
            raise NotAllowed("This page is for analysts who have no seat in an open round.")

    def cohorts(self) -> list[Record]:
        """Return the cohorts whose results they may see."""
        if self.is_blinded:
            return []
        read_by_them = {stored.round.cohort for stored in self.rounds}
        return [
            cohort
            for cohort in self.session.workspace.find("cohort")
            if self.is_analyst or cohort.name in read_by_them
            if cohort.details["synthetic"] or not self.account.demo
        ]

    def check_cohort(self, name: str) -> Record:
        """Return the cohort of this name, or raise NotAllowed if they may not see its results."""
        for cohort in self.cohorts():
            if cohort.name == name:
                return cohort
        raise NotAllowed(NO_RESULTS)


class Authenticator:
    """Checks passwords, gives out tokens, and says whose a token is."""

    def __init__(self, session: Session, idle_seconds: float) -> None:
        self.session = session
        self.idle_seconds = idle_seconds
        self._accounts = Accounts(session.workspace.audit)
        self._decoy = HASHER.hash(secrets.token_hex())  # so that a wrong name takes as long

    def startup_warnings(self) -> Iterator[str]:
        """Yield what whoever starts the viewer should mend."""
        if not self._accounts.all():
            yield "No one can sign in yet. Run `wardproof account add`."
        if not can_open_notes(self.session.workspace.audit, self.session.keys):
            yield (
                f"Warning: {self.session.keys} lacks the key to some notes. Check WARDPROOF_KEYS, "
                "or copy the notes-*.key files of the earlier folder into it."
            )

    def sign_in(self, name: str, password: str) -> str:
        """Check a password and return a token. A refusal does not say if the account exists."""
        credentials = self._check_password(name.strip().lower(), password)
        if credentials.one_time_until and credentials.one_time_until < time.time():
            raise NotAllowed("That one-time password has run out. Ask for a new one.")
        return self._accounts.log_in(credentials.account.name, "password")

    def sign_in_by_sso(self, identity: str) -> str:
        """Return a token for someone whom the hospital's single sign-on has vouched for."""
        for credentials in self._accounts.all():
            account = credentials.account
            if account.sso and account.sso.lower() == identity.lower() and not account.disabled:
                return self._accounts.log_in(account.name, "single sign-on")
        self.session.workspace.audit.append("viewer.refuse", how="single sign-on")
        raise NotAllowed("The hospital knows you, but you have no account here. Ask for one.")

    def sign_out(self, token: str) -> None:
        """Revoke a token."""
        self._accounts.log_out(token, "viewer.sign_out")

    def authenticate(self, token: str, *, active: bool = True) -> UserContext:
        """Return the user who holds a token, or raise SignedOut.

        `active` says that a person made the request, so that their idle time starts again.
        """
        credentials = self.credentials_of(token, active=active)
        if credentials.one_time_until:
            raise MustChoosePassword("Choose a password first.")
        return UserContext(self.session, credentials.account)

    def credentials_of(self, token: str, *, active: bool = True) -> Credentials:
        """Return the credentials of a token's holder, even if they have yet to set a password."""
        credentials = self._accounts.credentials_for_token(token, self.idle_seconds, active=active)
        if not credentials or credentials.account.disabled:
            raise SignedOut("You are signed out. Sign in again; nothing that you saved is lost.")
        return credentials

    def choose_password(self, token: str, current: str, new: str) -> str:
        """Set a password and return a new token. After a one-time password, `current` is unused."""
        credentials = self.credentials_of(token)
        name = credentials.account.name
        new = _normalise(new)
        if not credentials.one_time_until:
            self._check_password(name, current)
        if not SHORTEST_PASSWORD <= len(new) <= LONGEST_PASSWORD:
            raise InputError(f"Use {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} characters.")
        distinct_characters = set(new.lower().replace(name, ""))
        if len(distinct_characters) < 5 or self._matches(credentials, new):
            raise InputError("That is too easy to guess, or is the one you had. Try a few words.")
        with _HASHING:
            updated = Credentials(credentials.account, HASHER.hash(new))
        Accounts(self.session.acting_as(name).workspace.audit).put("account.password", updated)
        return self._accounts.log_in(name, "password")

    def _check_password(self, name: str, password: str) -> Credentials:
        """Count an attempt, and return the account's credentials if the password is right."""
        if wait := self._accounts.count_attempt(name, _lock_seconds):
            raise NotAllowed(f"Too many attempts. Try again in {ceil(wait)} seconds.")
        credentials = self._accounts.get(name)
        if credentials and credentials.one_time_until:
            password = password.strip()  # it is often pasted
        matches = self._matches(credentials, password)
        if matches and credentials and not credentials.account.disabled:
            return credentials
        details = {"account": name} if credentials else {}
        self.session.workspace.audit.append("viewer.refuse", how="password", **details)
        raise NotAllowed("The name or the password is wrong.")

    def _matches(self, credentials: Credentials | None, password: str) -> bool:
        stored_hash = credentials.password if credentials else None
        try:
            with _HASHING:
                return HASHER.verify(stored_hash or self._decoy, _normalise(password))
        except VerificationError:
            return False


def _lock_seconds(attempts: int) -> float:
    """Return how long a name is locked after so many wrong attempts."""
    if attempts < FREE_ATTEMPTS:
        return 0
    return float(min(_FIRST_LOCK_SECONDS * 2 ** (attempts - FREE_ATTEMPTS), _LONGEST_LOCK_SECONDS))


def _normalise(password: str) -> str:
    """Return a password in one Unicode form, because keyboards differ in how they spell accents."""
    return unicodedata.normalize("NFKC", password)
