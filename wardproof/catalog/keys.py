"""Notice a key that is lost or belongs to another workspace, and replace one on purpose."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

from wardproof.reports import signing
from wardproof.schemas.errors import InputError, SetupError
from wardproof.store import links, notes
from wardproof.store.ciphers import cipher
from wardproof.store.database import DATABASE
from wardproof.store.keys import REPLACE, KeyKind, LostKey, fingerprint_of, replacement
from wardproof.store.reads import check_notes_key
from wardproof.store.report_sets import check_set_keys
from wardproof.store.workspace import Workspace

SIGNED = "report.sign"


class KeyOwner(Protocol):
    """The parts of a session that say where a workspace and its keys are."""

    root: Path

    @property
    def keys(self) -> Path: ...

    @property
    def workspace(self) -> Workspace: ...


def check_signing_key(session: KeyOwner) -> None:
    """A workspace keeps to one signer. Its log has the fingerprint, if this version signed."""
    key, public = session.keys / signing.PRIVATE_KEY, session.keys / signing.PUBLIC_KEY
    signed, expected = [], None
    if _has_workspace(session):
        audit = session.workspace.audit
        signed = [x.content for x in audit.entries(SIGNED)]
        logged = next((x["key"] for x in signed if "key" in x), None)
        expected = replacement(audit, "signing") or logged
    had_public = public.exists()  # asked first, for another command may be making both
    if not key.exists():
        if signed or expected:
            raise LostKey("signing", f"{key} is missing, and this workspace has signed with one")
        if had_public:
            raise LostKey("signing", f"{key} is missing, though its public key is there")
        return
    found = signing.fingerprint(signing.public_key_of(key))
    if expected and found != expected:
        raise LostKey("signing", f"{key} is not the key that this workspace signs with, {expected}")
    if not expected and had_public and signing.wanted_fingerprint(str(public)) != found:
        raise LostKey("signing", f"{key} does not belong to the {public.name} beside it")


def check_link_key(session: KeyOwner) -> None:
    """A cohort has its key's fingerprint, if this version imported it. If not, its link tells."""
    key, stored = session.keys / links.KEY, links.Links(session.keys)
    cohorts, expected = [], None
    if _has_workspace(session):
        cohorts = [x for x in session.workspace.find("cohort") if "export_hash" in x.details]
        noted = next((x.details["link_key"] for x in cohorts if "link_key" in x.details), None)
        expected = replacement(session.workspace.audit, "link") or noted
    if not key.exists():
        received = any(session.root.glob("incoming/*/*/*.image"))
        if cohorts or expected or received or stored.cohorts():
            raise LostKey("link", f"{key} is missing, and links to patients were made with one")
        return
    cipher(key)  # which refuses a damaged one
    if expected:
        foreign = fingerprint_of(key) != expected
    else:
        # Links may have been cut on purpose, so a folder that has none proves nothing.
        foreign = bool(
            cohorts and stored.cohorts() and not any(stored.opens(x.hash) for x in cohorts)
        )
    if foreign:
        raise LostKey("link", f"{key} is not the key of this workspace's links to patients")


def faults(session: KeyOwner) -> Iterator[str]:
    """Yield what is wrong with each kind of key, with the remedy. Nothing is changed."""
    for check in (*_CHECKS.values(), _check_studies_keys):
        try:
            check(session)
        except SetupError as error:
            yield str(error)


def replace_key(session: KeyOwner, kind: KeyKind) -> tuple[str, bool]:
    """Go on with the folder's key, or with a new one if it has none. No key is overwritten.

    Return its fingerprint, and whether it is new.
    """
    try:
        _CHECKS[kind](session)
    except LostKey:
        pass
    else:
        raise InputError(
            f"This workspace has lost no {kind} key, so nothing was replaced. To retire a key, "
            f"first move it out of {session.keys}."
        )
    audit, before = session.workspace.audit, set(session.keys.glob("*.key"))
    if kind == "signing":
        key = signing.fingerprint(_renew_signer(session.keys).public)
    elif kind == "link":
        cipher(session.keys / links.KEY, create=True)
        key = fingerprint_of(session.keys / links.KEY)
    else:
        key = fingerprint_of(notes.sealing_key(session.keys))
    audit.append(REPLACE, kind=kind, key=key)
    return key, set(session.keys.glob("*.key")) != before


def _renew_signer(folder: Path) -> signing.Signer:
    """An earlier public key is set aside, for it still verifies the earlier reports."""
    signer, public = signing.Signer(folder), folder / signing.PUBLIC_KEY
    if public.exists():
        earlier = signing.wanted_fingerprint(str(public))
        if earlier != signing.fingerprint(signer.public):
            public.rename(folder / f"signing-{earlier.removeprefix('SHA256:')[:12]}.pub")
    return signing.Signer(folder)


def _check_notes_key(session: KeyOwner) -> None:
    if _has_workspace(session):
        check_notes_key(session.workspace.audit, session.keys)


def _check_studies_keys(session: KeyOwner) -> None:
    if _has_workspace(session):
        check_set_keys(session.workspace, session.keys)


def _has_workspace(session: KeyOwner) -> bool:
    return (session.root / DATABASE).exists()


_CHECKS: dict[KeyKind, Callable[[KeyOwner], None]] = {
    "signing": check_signing_key,
    "link": check_link_key,
    "notes": _check_notes_key,
}
