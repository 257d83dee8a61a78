"""Add and change the viewer's accounts. There is no default password."""

import re
import secrets
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from argon2 import PasswordHasher

from wardproof.catalog.session import Session
from wardproof.schemas.accounts import Account, Role
from wardproof.schemas.errors import InputError
from wardproof.schemas.reads import SIMULATED
from wardproof.store.accounts import Accounts, Credentials

HASHER = PasswordHasher()
ONE_TIME_DAYS = 7
DEMO_PREFIX = "demo-"
_PASSWORD_CHARACTERS = "abcdefghjkmnpqrstuvwxyz23456789"  # none is easily misread as another


def check_account_name(name: str) -> None:
    """Raise InputError unless this can be an account's name."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,63}(?<!\.)", name):
        raise InputError(
            "That account name will not do: use up to 64 lower-case letters, digits, dots, - and _."
        )


def list_accounts(session: Session) -> list[Credentials]:
    """Return every account with its credentials, in order of name."""
    return Accounts(session.workspace.audit).all()


def add_account(
    session: Session,
    name: str,
    roles: Sequence[Role],
    *,
    display_name: str | None = None,
    sso: str | None = None,
) -> str | None:
    """Add an account, and return its one-time password, or None if it uses single sign-on."""
    check_account_name(name)
    if name.startswith((DEMO_PREFIX, SIMULATED)):
        raise InputError(
            f"Names that start with {DEMO_PREFIX} or {SIMULATED} are reserved. Choose another."
        )
    store = Accounts(session.workspace.audit)
    if store.get(name):
        raise InputError(f"An account named {name} exists. Use `wardproof account change`.")
    fields = {"name": name, "display_name": display_name or name, "roles": roles, "sso": sso}
    account = _valid_account(store, fields)
    if not sso:
        return issue_password(store, "account.add", account)
    store.put("account.add", Credentials(account))
    return None


def change_account(session: Session, name: str, **changes: Any) -> Account:
    """Change the fields that are not None. An empty `sso` takes single sign-on away."""
    store = Accounts(session.workspace.audit)
    credentials = _find_credentials(store, name)
    changed_fields = {field: value for field, value in changes.items() if value is not None}
    if not changed_fields:
        raise InputError("Nothing to change. See `wardproof account change --help`.")
    account = _valid_account(store, dict(credentials.account) | changed_fields)
    # An account that uses single sign-on keeps no password.
    updated = Credentials(account) if account.sso else replace(credentials, account=account)
    store.put("account.change", updated)
    return account


def reset_password(session: Session, name: str) -> str:
    """Replace an account's password with a one-time password, and return that."""
    store = Accounts(session.workspace.audit)
    account = _find_credentials(store, name).account
    if account.sso:
        raise InputError(
            f"{name} uses single sign-on. For a password, first change it with --sso ''."
        )
    if account.disabled:
        raise InputError(
            f"{name} is disabled. First run `wardproof account change {name} --enable`."
        )
    return issue_password(store, "account.reset", account)


def issue_password(store: Accounts, action: str, account: Account) -> str:
    """Store and return a one-time password, which is good only for choosing another."""
    groups = ["".join(secrets.choice(_PASSWORD_CHARACTERS) for _ in range(4)) for _ in range(4)]
    password = "-".join(groups)
    expires = time.time() + ONE_TIME_DAYS * 24 * 3600
    store.put(action, Credentials(account, HASHER.hash(password), expires))
    return password


def _find_credentials(store: Accounts, name: str) -> Credentials:
    credentials = store.get(name)
    if not credentials:
        raise InputError(f"There is no account named {name}. See `wardproof account list`.")
    return credentials


def _valid_account(store: Accounts, fields: dict[str, Any]) -> Account:
    """Return the account that has these fields, or raise InputError if they are not allowed."""
    roles = sorted(set(fields["roles"]))
    sso = (fields["sso"] or "").strip() or None
    if "analyst" in roles and len(roles) > 1:
        raise InputError(
            "An analyst sees vendors' outputs and the rule's labels, so cannot also read blind. "
            "Give analyst as the only role, or leave it out."
        )
    if not 0 < len(fields["display_name"].strip()) <= 100:
        raise InputError("Give a display name of 1 to 100 characters.")
    for credentials in store.all():
        other = credentials.account
        if other.name == fields["name"]:
            continue
        if sso and other.sso and other.sso.casefold() == sso.casefold():
            raise InputError(f"The account {other.name} has that --sso already. Give another.")
    return Account.model_validate(fields | {"roles": roles, "sso": sso})
