"""Every version of every read, and answers that are not yet saved. Free text is encrypted."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Generic

import orjson
import sqlalchemy as sa

from wardproof.schemas.base import digest
from wardproof.schemas.errors import InputError
from wardproof.schemas.reads import AnnotationT, Read
from wardproof.store.audit import AuditLog, now
from wardproof.store.database import drafts, fetch, reads, records
from wardproof.store.keys import LostKey, fingerprint_of, replacement_fingerprint
from wardproof.store.notes import KEY_FILES, UNREADABLE, Notes


class Reads(Generic[AnnotationT]):
    """The reads of one round. For those imported with no round, its name is empty."""

    def __init__(
        self,
        audit: AuditLog,
        keys: Path,
        cohort: str,
        round_name: str,
        answer_class: type[AnnotationT],
    ) -> None:
        self._audit = audit
        self._answer_class = answer_class
        self._notes = Notes(keys, lambda: check_notes_key(audit, keys))
        self._scope = {"cohort": cohort, "round": round_name}

    def add(self, new_reads: Sequence[Read[AnnotationT]]) -> int:
        """Store and log all of these, or none. Return how many differ from their last version.

        The check that the round is open is in the same transaction, so no read that was
        acknowledged can miss the consensus that closed it.
        """
        if not new_reads:
            return 0
        first = new_reads[0]
        is_single = len(new_reads) == 1
        filters = {"reader": first.reader, "case_id": first.case_id} if is_single else {}
        with self._audit.engine.begin() as connection:
            self._check_open(connection)
            rows = self._changed_rows(connection, new_reads, filters)
            if is_single and not first.imported:
                connection.execute(drafts.delete().filter_by(**self._scope, **filters))
            if rows:
                connection.execute(reads.insert(), rows)
                self._log(connection, first, rows)
        return len(rows)

    def versions(self, *, notes: bool = False, **filters: str) -> list[Read[AnnotationT]]:
        """Return the reads of a `reader`, a `case_id` or everyone, oldest first."""
        rows = fetch(self._audit.engine, self._query(**filters))
        distinct_answers = {row["answer"] for row in rows}
        answers = {text: self._answer_class.model_validate_json(text) for text in distinct_answers}
        return [
            Read(
                case_id=row["case_id"],
                reader=row["reader"],
                seat=row["seat"],
                imported=row["imported"],
                time=row["time"],
                answer=answers[row["answer"]],
                note=self._notes.open(row["note"]) if notes else "",
            )
            for row in rows
        ]

    def latest(self, *, notes: bool = False, **filters: str) -> list[Read[AnnotationT]]:
        """Return each person's last answer to each case."""
        versions = self.versions(notes=notes, **filters)
        return list({(read.case_id, read.reader): read for read in versions}.values())

    def drafts(self, reader: str) -> dict[str, dict[str, Any]]:
        """Return a reader's unsaved answers by case, leaving out any that no key opens."""
        rows = fetch(self._audit.engine, sa.select(drafts).filter_by(**self._scope, reader=reader))
        texts = {row["case_id"]: self._notes.open(row["sealed"]) for row in rows}
        return {case: orjson.loads(text) for case, text in texts.items() if text != UNREADABLE}

    def keep_draft(self, reader: str, case_id: str, form: dict[str, Any]) -> None:
        """Store a reader's unsaved answer to a case, in place of any earlier draft."""
        row = {
            "reader": reader,
            "case_id": case_id,
            "sealed": self._notes.seal(orjson.dumps(form).decode()),
        }
        with self._audit.engine.begin() as connection:
            connection.execute(drafts.insert().prefix_with("OR REPLACE").values(self._scope | row))

    def _check_open(self, connection: sa.Connection) -> None:
        closing = sa.select(records.c.id).filter_by(
            kind="closing", scope=self._scope["cohort"], name=self._scope["round"]
        )
        if connection.scalar(closing):
            raise InputError(f"Round {self._scope['round']} is closed, and takes no more answers.")

    def _changed_rows(
        self,
        connection: sa.Connection,
        new_reads: Sequence[Read[AnnotationT]],
        filters: dict[str, str],
    ) -> list[dict[str, Any]]:
        """Return a row for each read that differs from its last stored version."""
        stored_rows = connection.execute(self._query(**filters)).mappings()
        last_rows = {(row["case_id"], row["reader"]): row for row in stored_rows}
        rows = []
        for read in new_reads:
            last = last_rows.get((read.case_id, read.reader))
            if self._differs(read, last):
                rows.append(self._row(read, last))
        return rows

    def _log(
        self, connection: sa.Connection, first: Read[AnnotationT], rows: list[dict[str, Any]]
    ) -> None:
        """Log these rows as an import or as one saved answer, whichever the first read is."""
        details = {**self._scope, "hash": digest(orjson.dumps(rows).decode())}
        if first.imported:
            self._audit.append_in(connection, "reads.import", **details, reads=len(rows))
        else:
            self._audit.append_in(connection, "read.save", **details, case=first.case_id)

    def _query(self, **filters: str) -> sa.Executable:
        return sa.select(reads).filter_by(**self._scope, **filters).order_by(reads.c.number)

    def _row(self, read: Read[AnnotationT], last: sa.RowMapping | None) -> dict[str, Any]:
        """Return the row that stores a read.

        A note that could not be opened is carried on as it is, for its key may come back.
        """
        unopened = last is not None and read.note == UNREADABLE
        return self._scope | {
            **vars(read),
            "answer": read.answer.model_dump_json(),
            "note": last["note"] if last and unopened else self._notes.seal(read.note),
            "time": now(),
        }

    def _differs(self, read: Read[AnnotationT], last: sa.RowMapping | None) -> bool:
        """Say whether a read is worth storing as a new version after `last`."""
        if last is None or self._answer_class.model_validate_json(last["answer"]) != read.answer:
            return True
        if last["imported"] and not read.imported:
            # The reader has confirmed an imported answer, so that no sheet can replace it.
            return True
        if read.imported and not read.note:  # Exported sheets leave notes out.
            return False
        return self._notes.open(last["note"]) != read.note


def can_open_notes(audit: AuditLog, keys: Path) -> bool:
    """Say whether these keys open the oldest note and the newest."""
    one_note = sa.select(reads.c.note.label("sealed")).where(reads.c.note != "").limit(1)
    oldest = one_note.order_by(reads.c.number)
    newest = one_note.order_by(reads.c.number.desc())
    return _all_open(audit, keys, oldest, newest)


def check_notes_key(audit: AuditLog, keys: Path) -> None:
    """Refuse keys that do not open what readers wrote, unless their key was replaced on purpose."""
    if expected := replacement_fingerprint(audit, "notes"):
        has_key = expected in map(fingerprint_of, keys.glob(KEY_FILES))
    else:
        draft = sa.select(drafts.c.sealed).limit(1)
        has_key = can_open_notes(audit, keys) and _all_open(audit, keys, draft)
    if not has_key:
        raise LostKey("notes", f"The key to readers' notes, {KEY_FILES}, is missing from {keys}")


def _all_open(audit: AuditLog, keys: Path, *queries: sa.Executable) -> bool:
    sealed = [row["sealed"] for query in queries for row in fetch(audit.engine, query)]
    if sealed and not any(keys.glob(KEY_FILES)):  # Trying to open a note would make a key.
        return False
    return UNREADABLE not in map(Notes(keys).open, sealed)
