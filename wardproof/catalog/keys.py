"""Notice a key that is lost or belongs to another workspace, and replace one on purpose."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

from wardproof.reports import signing
from wardproof.schemas.errors import InputError, SetupError
from wardproof.store import links, notes
from wardproof.store.ciphers import cipher
from wardproof.store.database import DATABASE
from wardproof.store.keys import REPLACE, KeyKind, LostKey, fingerprint_of, replacement_fingerprint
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
    """Raise LostKey if the signing key is missing, or is not the one that this workspace uses.

    A workspace keeps to one signer. Its log has the fingerprint, unless only an older wardproof
    has signed.
    """
    key = session.keys / signing.PRIVATE_KEY
    public = session.keys / signing.PUBLIC_KEY
    signings = []
    expected = None
    if _has_workspace(session):
        audit = session.workspace.audit
        signings = [entry.content for entry in audit.entries(SIGNED)]
        logged = next((entry["key"] for entry in signings if "key" in entry), None)
        expected = replacement_fingerprint(audit, "signing") or logged
    had_public = public.exists()  # This is asked first, for another command may be making both.
    if not key.exists():
        if signings or expected:
            raise LostKey("signing", f"{key} is missing, and this workspace has signed with one")
        if had_public:
            raise LostKey("signing", f"{key} is missing, though its public key is there")
        return
    actual = signing.fingerprint(signing.public_key_of(key))
    if expected and actual != expected:
        raise LostKey("signing", f"{key} is not the key that this workspace signs with, {expected}")
    if not expected and had_public and signing.wanted_fingerprint(str(public)) != actual:
        raise LostKey("signing", f"{key} does not belong to the {public.name} beside it")


def check_link_key(session: KeyOwner) -> None:
    """Raise LostKey if the key to the links to patients is missing, or is another workspace's.

    A cohort's record has its key's fingerprint. If an older wardproof imported it, the test is
    whether its link opens.
    """
    key = session.keys / links.KEY
    stored_links = links.Links(session.keys)
    linked_cohorts = []
    expected = None
    if _has_workspace(session):
        cohorts = session.workspace.find("cohort")
        linked_cohorts = [cohort for cohort in cohorts if "export_hash" in cohort.details]
        recorded = (
            cohort.details["link_key"] for cohort in linked_cohorts if "link_key" in cohort.details
        )
        expected = replacement_fingerprint(session.workspace.audit, "link") or next(recorded, None)
    if not key.exists():
        has_received_images = any(session.root.glob("incoming/*/*/*.image"))
        if linked_cohorts or expected or has_received_images or stored_links.cohorts():
            raise LostKey("link", f"{key} is missing, and links to patients were made with one")
        return
    cipher(key)  # This refuses a damaged key.
    if expected:
        is_foreign = fingerprint_of(key) != expected
    elif linked_cohorts and stored_links.cohorts():
        is_foreign = not any(stored_links.opens(cohort.hash) for cohort in linked_cohorts)
    else:
        # Links may have been cut on purpose, so a folder that has none proves nothing.
        is_foreign = False
    if is_foreign:
        raise LostKey("link", f"{key} is not the key of this workspace's links to patients")


def key_faults(session: KeyOwner) -> Iterator[str]:
    """Yield what is wrong with each kind of key, with the remedy. Nothing is changed."""
    for check in (check_signing_key, check_link_key, _check_notes_key, _check_studies_keys):
        try:
            check(session)
        except SetupError as error:
            yield str(error)


def replace_key(session: KeyOwner, kind: KeyKind) -> tuple[str, bool]:
    """Replace a lost key with the one now in the folder, or with a new one if it has none.

    No key is overwritten. Return the key's fingerprint, and whether it is new.
    """
    try:
        _check_of(kind)(session)
    except LostKey:
        pass
    else:
        raise InputError(
            f"This workspace has lost no {kind} key, so nothing was replaced. To retire a key, "
            f"first move it out of {session.keys}."
        )
    audit = session.workspace.audit
    keys_before = set(session.keys.glob("*.key"))
    if kind == "signing":
        fingerprint = signing.fingerprint(_renew_signer(session.keys).public)
    elif kind == "link":
        cipher(session.keys / links.KEY, create=True)
        fingerprint = fingerprint_of(session.keys / links.KEY)
    else:
        fingerprint = fingerprint_of(notes.sealing_key(session.keys))
    audit.append(REPLACE, kind=kind, key=fingerprint)
    return fingerprint, set(session.keys.glob("*.key")) != keys_before


def _renew_signer(folder: Path) -> signing.Signer:
    """Return the folder's signer, making a key if it has none.

    An earlier public key is set aside, for it still verifies the earlier reports.
    """
    signer = signing.Signer(folder)
    public = folder / signing.PUBLIC_KEY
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


def _check_of(kind: KeyKind) -> Callable[[KeyOwner], None]:
    checks = {"signing": check_signing_key, "link": check_link_key, "notes": _check_notes_key}
    return checks[kind]
