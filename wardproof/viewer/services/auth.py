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
from wardproof.store.reads import notes_open
from wardproof.store.workspace import Record

NO_RESULTS = "Results are for analysts, and for readers once their rounds are closed."
FREE_ATTEMPTS, _FIRST_PAUSE, _LONGEST_PAUSE = 5, 30, 15 * 60
_HASHING = threading.Semaphore(2)  # each hash takes 64 MB


class MustChoosePassword(SignedOut):
    """They have given a one-time password, which opens nothing else."""


@dataclass(frozen=True)
class UserContext:
    """One request by one account. `shared` is the server's session, under which data are cached."""

    shared: Session
    account: Account

    @cached_property
    def session(self) -> Session:
        return self.shared.acting_as(self.account.name)

    @cached_property
    def seats(self) -> list[StoredRound]:
        return [x for x in all_rounds(self.session) if self.account.name in x.round.people]

    @property
    def blind(self) -> bool:
        """Cohorts can share patients, so a seat in any open round hides the results of all."""
        return any(not x.closed for x in self.seats)

    @property
    def is_analyst(self) -> bool:
        return "analyst" in self.account.roles and not self.blind

    def check_analyst(self) -> None:
        if not self.is_analyst:
            raise NotAllowed("This page is for analysts who have no seat in an open round.")

    def cohorts(self) -> list[Record]:
        """Return those whose results they may see."""
        own = {x.round.cohort for x in self.seats}
        return [
            cohort
            for cohort in ([] if self.blind else self.session.workspace.find("cohort"))
            if self.is_analyst or cohort.name in own
            if cohort.details["synthetic"] or not self.account.demo
        ]

    def check_cohort(self, name: str) -> Record:
        for cohort in self.cohorts():
            if cohort.name == name:
                return cohort
        raise NotAllowed(NO_RESULTS)


class Authenticator:
    def __init__(self, session: Session, idle_seconds: float) -> None:
        self.session, self.idle_seconds = session, idle_seconds
        self._store = Accounts(session.workspace.audit)
        self._decoy = HASHER.hash(secrets.token_hex())  # so that a wrong name takes as long

    def doubts(self) -> Iterator[str]:
        """Yield what whoever starts the viewer should mend."""
        if not self._store.all():
            yield "No one can sign in yet. Run `wardproof account add`."
        if not notes_open(self.session.workspace.audit, self.session.keys):
            yield (
                f"Warning: {self.session.keys} lacks the key to some notes. Check WARDPROOF_KEYS, "
                "or copy the notes-*.key files of the earlier folder into it."
            )

    def sign_in(self, name: str, password: str) -> str:
        """Return a token. A refusal does not say whether the account exists."""
        held = self._verified(name.strip().lower(), password)
        if held.one_time_until and held.one_time_until < time.time():
            raise NotAllowed("That one-time password has run out. Ask for a new one.")
        return self._store.log_in(held.account.name, "password")

    def sign_in_vouched(self, identity: str) -> str:
        """Return a token for someone whom the hospital's single sign-on has vouched for."""
        for account in (x.account for x in self._store.all()):
            if account.sso and account.sso.lower() == identity.lower() and not account.disabled:
                return self._store.log_in(account.name, "single sign-on")
        self.session.workspace.audit.append("viewer.refuse", how="single sign-on")
        raise NotAllowed("The hospital knows you, but you have no account here. Ask for one.")

    def sign_out(self, token: str) -> None:
        self._store.log_out(token, "viewer.sign_out")

    def visit(self, token: str, *, active: bool = True) -> UserContext:
        """`active` says that a person made the request, so that their idle time starts again."""
        held = self.holder(token, active=active)
        if held.one_time_until:
            raise MustChoosePassword("Choose a password first.")
        return UserContext(self.session, held.account)

    def holder(self, token: str, *, active: bool = True) -> Credentials:
        held = self._store.holder(token, self.idle_seconds, active=active)
        if not held or held.account.disabled:
            raise SignedOut("You are signed out. Sign in again; nothing that you saved is lost.")
        return held

    def choose_password(self, token: str, current: str, new: str) -> str:
        """Return a new token. `current` is not asked again of one who gave a one-time password."""
        held = self.holder(token)
        name, new = held.account.name, _normal(new)
        if not held.one_time_until:
            self._verified(name, current)
        if not SHORTEST_PASSWORD <= len(new) <= LONGEST_PASSWORD:
            raise InputError(f"Use {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} characters.")
        if len(set(new.lower().replace(name, ""))) < 5 or self._matches(held, new):
            raise InputError("That is too easy to guess, or is the one you had. Try a few words.")
        with _HASHING:
            chosen = Credentials(held.account, HASHER.hash(new))
        Accounts(self.session.acting_as(name).workspace.audit).put("account.password", chosen)
        return self._store.log_in(name, "password")

    def _verified(self, name: str, password: str) -> Credentials:
        if wait := self._store.count_attempt(name, _pause):
            raise NotAllowed(f"Too many attempts. Try again in {ceil(wait)} seconds.")
        held = self._store.get(name)
        if held and held.one_time_until:
            password = password.strip()  # it is often pasted
        if self._matches(held, password) and held and not held.account.disabled:
            return held
        named = {"account": name} if held else {}
        self.session.workspace.audit.append("viewer.refuse", how="password", **named)
        raise NotAllowed("The name or the password is wrong.")

    def _matches(self, held: Credentials | None, password: str) -> bool:
        try:
            with _HASHING:
                return HASHER.verify((held and held.password) or self._decoy, _normal(password))
        except VerificationError:
            return False


def _pause(attempts: int) -> float:
    if attempts < FREE_ATTEMPTS:
        return 0
    return float(min(_FIRST_PAUSE * 2 ** (attempts - FREE_ATTEMPTS), _LONGEST_PAUSE))


def _normal(password: str) -> str:
    """Keyboards differ in how they spell an accent."""
    return unicodedata.normalize("NFKC", password)
