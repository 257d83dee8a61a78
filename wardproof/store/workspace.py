"""A workspace folder: its records, and the locks that let several commands share it."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

import sqlalchemy as sa
from filelock import FileLock, Timeout

from wardproof.schemas.errors import SetupError
from wardproof.store.audit import AuditLog
from wardproof.store.database import DATABASE, fetch, open_database, records
from wardproof.store.files import Artefacts

RESTORING = ".restoring"
Kind = Literal["cohort", "labels", "vendor", "run", "round", "closing", "report", "selection"]


@dataclass(frozen=True, kw_only=True)
class Record:
    """Something stored for good. `scope` names what it belongs to, such as its cohort."""

    kind: Kind
    scope: str = ""
    name: str
    version: str = ""
    hash: str
    details: dict[str, Any]
    artefacts: dict[str, str] = field(default_factory=dict)


class NameTaken(Exception):
    """A record of this name and version exists, with other content."""


class Workspace:
    """An open workspace, with its audit log and artefacts. The folder is made if need be."""

    def __init__(self, root: Path) -> None:
        self.root = root
        try:
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise SetupError(
                f"The workspace {root} cannot be made: {error.strerror}. "
                "Name another with --workspace."
            ) from None
        if (root / RESTORING).exists() and not (root / DATABASE).exists():
            raise SetupError(
                f"The restore of {root} has not finished. Wait for it, or repeat it if it stopped."
            )
        self._engine = open_database(root / DATABASE)
        self.audit = AuditLog(self._engine)
        self.artefacts = Artefacts(root / "artefacts")

    def acting_as(self, account: str) -> Self:
        """Return the same workspace, logging in the name of a viewer's account."""
        workspace = copy(self)
        workspace.audit = AuditLog(self._engine, account)
        return workspace

    def add(self, *new_records: Record) -> None:
        """Store and log all of these records, or none. One that is there already is passed over.

        Raise NameTaken if one has the name and version of a record with other content.
        """
        with self._engine.begin() as connection:
            for record in new_records:
                key = {"scope": record.scope, "name": record.name, "version": record.version}
                query = sa.select(records.c.hash).filter_by(kind=record.kind, **key)
                stored_hash = connection.scalar(query)
                if stored_hash is None:
                    connection.execute(records.insert().values(asdict(record)))
                    details = {part: value for part, value in key.items() if value}
                    self.audit.append_in(
                        connection, f"{record.kind}.add", **details, hash=record.hash
                    )
                elif stored_hash != record.hash:
                    raise NameTaken

    def find(self, kind: Kind, **filters: str) -> list[Record]:
        """Return the records of a kind whose fields equal these filters, oldest first."""
        columns = [column for column in records.c if column.name != "id"]
        query = sa.select(*columns).filter_by(kind=kind, **filters).order_by(records.c.id)
        return [Record(**row) for row in fetch(self._engine, query)]

    def folder(self, *parts: str) -> Path:
        """Return a folder in the workspace, made if need be, that only its owner can read."""
        path = self.root
        for part in parts:
            path /= part
            path.mkdir(mode=0o700, exist_ok=True)
        return path

    @contextmanager
    def exclusive(self, name: str, on_wait: Callable[[], None]) -> Iterator[None]:
        """Hold a named lock, waiting for any other command that has it."""
        lock = FileLock(self.folder("locks") / f"{name}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            on_wait()
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def owner(self, resources: str, sweep: Callable[[str], None]) -> Iterator[str]:
        """Yield a token to mark temporary `resources` with, and sweep them afterwards.

        What a killed command left is swept first: its token's lock is no longer held.
        """
        folder = self.folder("owners", resources)
        for token_file in folder.glob("*.token"):
            with suppress(Timeout), FileLock(token_file.with_suffix(".lock"), blocking=False):
                _retire(token_file, sweep)
        token_file = folder / f"{secrets.token_hex(8)}.token"
        with FileLock(token_file.with_suffix(".lock")):
            token_file.touch()
            try:
                yield token_file.stem
            finally:
                _retire(token_file, sweep)


def _retire(token_file: Path, sweep: Callable[[str], None]) -> None:
    """Sweep what is marked with a token, and then remove the token's files."""
    sweep(token_file.stem)
    token_file.unlink(missing_ok=True)
    token_file.with_suffix(".lock").unlink(missing_ok=True)
