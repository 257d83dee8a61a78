"""Radiology reports, the phrases that label them, and which of them were drawn.

Each set is encrypted under a key of its own in the keys' folder. Deleting the set destroys the
key, so that no backup of the workspace can be read either.
"""

import hmac
import secrets
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson
import sqlalchemy as sa
from cryptography.fernet import Fernet, InvalidToken

from wardproof.schemas.ct.selection import RadiologyReport, Verdict
from wardproof.schemas.errors import InputError, SetupError
from wardproof.store.ciphers import cipher
from wardproof.store.database import fetch, report_sets, ties, verdicts
from wardproof.store.files import write_atomically
from wardproof.store.keys import RESTORE
from wardproof.store.workspace import NameTaken, Workspace

_FOLDER = "studies"
_ALL = "reports"  # the part that holds the whole set; each selection is a part named by its hash
_Row = dict[str, Any]


@dataclass(frozen=True)
class ReportSet:
    """One imported set of reports, with its labels' phrases and verdicts.

    `token` is random, and names the set's key and folder. Logs know a report by its number.
    """

    workspace: Workspace
    keys: Path
    name: str
    token: str
    size: int
    synthetic: bool

    @property
    def key(self) -> Path:
        return self.keys / f"studies-{self.token}.key"

    def check_key(self) -> None:
        """Raise SetupError if the set's key is missing or damaged."""
        _ = self._cipher

    def reports(self, part: str = _ALL) -> list[RadiologyReport]:
        """Decrypt and return the set's reports, or the studies of one selection."""
        path = self.workspace.root / _FOLDER / self.token / f"{part}.sealed"
        rows = orjson.loads(self._decrypt(path.read_bytes() if path.exists() else b""))
        return [RadiologyReport(**row | {"study_uids": tuple(row["study_uids"])}) for row in rows]

    def put(self, reports: Sequence[RadiologyReport], part: str = _ALL) -> None:
        """Encrypt and store the set's reports, or the studies of one selection."""
        path = self.workspace.folder(_FOLDER, self.token) / f"{part}.sealed"
        write_atomically(path, self._cipher.encrypt(orjson.dumps(reports)))

    def fingerprint(self, text: str) -> str:
        """Return a hash of this text that is keyed by the set's key.

        A plain hash of an accession number or a phrase could be undone by trying them all.
        """
        return hmac.digest(self._secret, text.encode(), "sha256").hex()

    def phrases(self) -> dict[str, list[str]]:
        """Return each label's phrases, sorted."""
        by_label: dict[str, list[str]] = {}
        for row in fetch(self.workspace.audit.engine, sa.select(ties).filter_by(token=self.token)):
            phrase = self._decrypt(row["sealed"].encode()).decode()
            by_label.setdefault(row["label"], []).append(phrase)
        return {label: sorted(phrases) for label, phrases in by_label.items()}

    def verdicts(self) -> dict[str, dict[int, Verdict]]:
        """Return the manual verdicts by label, and then by the report's index."""
        by_label: dict[str, dict[int, Verdict]] = {}
        query = sa.select(verdicts).filter_by(token=self.token)
        for row in fetch(self.workspace.audit.engine, query):
            by_label.setdefault(row["label"], {})[row["place"]] = row["verdict"]
        return by_label

    def tie(self, label: str, phrase: str, *, tied: bool) -> None:
        """Add a phrase to a label or, unless `tied`, remove it."""
        key = {"label": label, "fingerprint": self.fingerprint(phrase)}
        value = {"sealed": self._cipher.encrypt(phrase.encode()).decode()} if tied else None
        action = "studies.tie" if tied else "studies.untie"
        self._set_row(ties, key, value, action, label=label, phrase=key["fingerprint"])

    def set_verdict(self, label: str, index: int, verdict: Verdict | None) -> None:
        """Confirm or reject a label for the report at this index. None takes back a verdict."""
        value = {"verdict": verdict} if verdict else None
        details = {"label": label, "report": index + 1, "verdict": verdict or "taken back"}
        self._set_row(
            verdicts, {"label": label, "place": index}, value, "studies.decide", **details
        )

    def log(self, action: str, **details: object) -> None:
        """Log an action on this set."""
        self.workspace.audit.append(action, name=self.name, **details)

    def delete(self) -> None:
        """Delete the set. The key goes first, so if the rest is cut short nothing can be read."""
        self._remove_key_and_files()
        with self.workspace.audit.engine.begin() as connection:
            for table in (ties, verdicts, report_sets):
                connection.execute(table.delete().filter_by(token=self.token))
            self.workspace.audit.append_in(connection, "studies.delete", name=self.name)

    def _remove_key_and_files(self) -> None:
        self.key.unlink(missing_ok=True)
        folder = self.workspace.root / _FOLDER / self.token
        if folder.exists():
            shutil.rmtree(folder)

    def _set_row(
        self, table: sa.Table, key: _Row, value: _Row | None, action: str, **details: object
    ) -> None:
        """Replace the row that has this key, or with no `value` delete it, and log the action."""
        audit = self.workspace.audit
        key = key | {"token": self.token}
        with audit.engine.begin() as connection:
            if not connection.scalar(sa.select(report_sets.c.name).filter_by(token=self.token)):
                raise InputError(f"The reports {self.name} have been deleted.")
            connection.execute(table.delete().filter_by(**key))
            if value:
                connection.execute(table.insert().values(key | value))
            audit.append_in(connection, action, name=self.name, **details)

    def _decrypt(self, sealed: bytes) -> bytes:
        try:
            return self._cipher.decrypt(sealed)
        except InvalidToken:
            raise SetupError(
                f"The reports {self.name} are missing, damaged or under another key. Restore the "
                "workspace from a backup, or delete them and import them again."
            ) from None

    @cached_property
    def _cipher(self) -> Fernet:
        try:
            return cipher(self.key)
        except SetupError:
            raise SetupError(
                f"{self.key}, the key to the reports {self.name}, is missing or damaged. {RESTORE} "
                f"If it is lost for good, run `wardproof studies delete {self.name}`, and import "
                "them again."
            ) from None

    @cached_property
    def _secret(self) -> bytes:
        self.check_key()
        return b"fingerprint " + self.key.read_bytes()


def all_report_sets(workspace: Workspace, keys: Path) -> list[ReportSet]:
    """Return every set of reports in the workspace, in order of name."""
    rows = fetch(workspace.audit.engine, sa.select(report_sets).order_by(report_sets.c.name))
    return [ReportSet(workspace, keys, **row) for row in rows]


def check_set_keys(workspace: Workspace, keys: Path) -> None:
    """Raise SetupError if the key to any set of reports is missing or damaged."""
    for stored in all_report_sets(workspace, keys):
        stored.check_key()


def add_report_set(
    workspace: Workspace,
    keys: Path,
    name: str,
    reports: Sequence[RadiologyReport],
    *,
    synthetic: bool,
) -> ReportSet:
    """Encrypt and store reports as a new set. Raise NameTaken if one has this name.

    Reports are shuffled, so that a number in the log tells nothing of the source's order.
    """
    check_set_keys(workspace, keys)
    new_set = ReportSet(workspace, keys, name, secrets.token_hex(8), len(reports), synthetic)
    row = {"name": name, "token": new_set.token, "size": new_set.size, "synthetic": synthetic}
    try:
        cipher(new_set.key, create=True)
        new_set.put(sorted(reports, key=lambda report: new_set.fingerprint(report.accession)))
        with workspace.audit.engine.begin() as connection:
            if connection.scalar(sa.select(report_sets.c.name).filter_by(name=name)):
                raise NameTaken
            connection.execute(report_sets.insert().values(row))
            workspace.audit.append_in(connection, "studies.import", name=name, reports=new_set.size)
    except BaseException:
        new_set._remove_key_and_files()
        raise
    return new_set
