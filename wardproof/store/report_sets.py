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
from wardproof.store.files import write_whole
from wardproof.store.keys import RESTORE
from wardproof.store.workspace import NameTaken, Workspace

_FOLDER, _ALL = "studies", "reports"
_Row = dict[str, Any]


@dataclass(frozen=True)
class ReportSet:
    """`token` is random, and names the set's key and folder. Logs know a report by its number."""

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
        _ = self._cipher

    def reports(self, part: str = _ALL) -> list[RadiologyReport]:
        path = self.workspace.root / _FOLDER / self.token / f"{part}.sealed"
        rows = orjson.loads(self._open(path.read_bytes() if path.exists() else b""))
        return [RadiologyReport(**x | {"study_uids": tuple(x["study_uids"])}) for x in rows]

    def put(self, reports: Sequence[RadiologyReport], part: str = _ALL) -> None:
        path = self.workspace.folder(_FOLDER, self.token) / f"{part}.sealed"
        write_whole(path, self._cipher.encrypt(orjson.dumps(reports)))

    def fingerprint(self, text: str) -> str:
        """A plain hash of an accession number or a phrase could be undone by trying them all."""
        return hmac.digest(self._secret, text.encode(), "sha256").hex()

    def phrases(self) -> dict[str, list[str]]:
        """Return them by label."""
        found: dict[str, list[str]] = {}
        for row in fetch(self.workspace.audit.engine, sa.select(ties).filter_by(token=self.token)):
            found.setdefault(row["label"], []).append(self._open(row["sealed"].encode()).decode())
        return {label: sorted(phrases) for label, phrases in found.items()}

    def verdicts(self) -> dict[str, dict[int, Verdict]]:
        """Return them by label, then by the report's place."""
        found: dict[str, dict[int, Verdict]] = {}
        query = sa.select(verdicts).filter_by(token=self.token)
        for row in fetch(self.workspace.audit.engine, query):
            found.setdefault(row["label"], {})[row["place"]] = row["verdict"]
        return found

    def tie(self, label: str, phrase: str, *, tied: bool) -> None:
        key = {"label": label, "fingerprint": self.fingerprint(phrase)}
        value = {"sealed": self._cipher.encrypt(phrase.encode()).decode()} if tied else None
        action = "studies.tie" if tied else "studies.untie"
        self._set(ties, key, value, action, label=label, phrase=key["fingerprint"])

    def decide(self, label: str, place: int, verdict: Verdict | None) -> None:
        """None takes back the verdict before."""
        value = {"verdict": verdict} if verdict else None
        logged = {"label": label, "report": place + 1, "verdict": verdict or "taken back"}
        self._set(verdicts, {"label": label, "place": place}, value, "studies.decide", **logged)

    def log(self, action: str, **details: object) -> None:
        self.workspace.audit.append(action, name=self.name, **details)

    def delete(self) -> None:
        """The key goes first. If the rest is cut short, nothing can be read."""
        self._destroy()
        with self.workspace.audit.engine.begin() as connection:
            for table in (ties, verdicts, report_sets):
                connection.execute(table.delete().filter_by(token=self.token))
            self.workspace.audit.append_in(connection, "studies.delete", name=self.name)

    def _destroy(self) -> None:
        self.key.unlink(missing_ok=True)
        if (folder := self.workspace.root / _FOLDER / self.token).exists():
            shutil.rmtree(folder)

    def _set(
        self, table: sa.Table, key: _Row, value: _Row | None, action: str, **logged: object
    ) -> None:
        audit, key = self.workspace.audit, key | {"token": self.token}
        with audit.engine.begin() as connection:
            if not connection.scalar(sa.select(report_sets.c.name).filter_by(token=self.token)):
                raise InputError(f"The reports {self.name} have been deleted.")
            connection.execute(table.delete().filter_by(**key))
            if value:
                connection.execute(table.insert().values(key | value))
            audit.append_in(connection, action, name=self.name, **logged)

    def _open(self, sealed: bytes) -> bytes:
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


def all_sets(workspace: Workspace, keys: Path) -> list[ReportSet]:
    rows = fetch(workspace.audit.engine, sa.select(report_sets).order_by(report_sets.c.name))
    return [ReportSet(workspace, keys, **row) for row in rows]


def check_set_keys(workspace: Workspace, keys: Path) -> None:
    for stored in all_sets(workspace, keys):
        stored.check_key()


def add_set(
    workspace: Workspace,
    keys: Path,
    name: str,
    reports: Sequence[RadiologyReport],
    *,
    synthetic: bool,
) -> ReportSet:
    """Reports are shuffled, so that a number in the log tells nothing of the source's order."""
    check_set_keys(workspace, keys)
    row = {"name": name, "token": secrets.token_hex(8), "size": len(reports)}
    new = ReportSet(workspace, keys, name, str(row["token"]), len(reports), synthetic)
    try:
        cipher(new.key, create=True)
        new.put(sorted(reports, key=lambda x: new.fingerprint(x.accession)))
        with workspace.audit.engine.begin() as connection:
            if connection.scalar(sa.select(report_sets.c.name).filter_by(name=name)):
                raise NameTaken
            connection.execute(report_sets.insert().values(**row, synthetic=synthetic))
            workspace.audit.append_in(connection, "studies.import", name=name, reports=new.size)
    except BaseException:
        new._destroy()
        raise
    return new
