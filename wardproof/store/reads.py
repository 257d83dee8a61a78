"""Every version of every read, and answers that are not yet saved. Free text is encrypted."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Generic

import orjson
import sqlalchemy as sa

from wardproof.schemas.base import digest
from wardproof.schemas.errors import InputError
from wardproof.schemas.reads import A, Read
from wardproof.store.audit import AuditLog, now
from wardproof.store.database import drafts, fetch, reads, records
from wardproof.store.keys import LostKey, fingerprint_of, replacement
from wardproof.store.notes import KEY_FILES, UNREADABLE, Notes


class Reads(Generic[A]):
    """The reads of one round. For those imported with no round, its name is empty."""

    def __init__(
        self, audit: AuditLog, keys: Path, cohort: str, round_name: str, kind: type[A]
    ) -> None:
        self._audit, self._kind = audit, kind
        self._notes = Notes(keys, lambda: check_notes_key(audit, keys))
        self._own = {"cohort": cohort, "round": round_name}

    def add(self, new: Sequence[Read[A]]) -> int:
        """Store and log all of these, or none. Return how many differ from their last version.

        The check that the round is open is in the same transaction, so no read that was
        acknowledged can miss the consensus that closed it.
        """
        if not new:
            return 0
        closing = sa.select(records.c.id).filter_by(
            kind="closing", scope=self._own["cohort"], name=self._own["round"]
        )
        alone = {"reader": new[0].reader, "case_id": new[0].case_id} if len(new) == 1 else {}
        with self._audit.engine.begin() as connection:
            if connection.scalar(closing):
                raise InputError(
                    f"Round {self._own['round']} is closed, and takes no more answers."
                )
            held = connection.execute(self._query(**alone)).mappings()
            last = {(x["case_id"], x["reader"]): x for x in held}
            before = ((x, last.get((x.case_id, x.reader))) for x in new)
            rows = [self._row(x, earlier) for x, earlier in before if self._differs(x, earlier)]
            if alone and not new[0].imported:
                connection.execute(drafts.delete().filter_by(**self._own, **alone))
            if rows:
                connection.execute(reads.insert(), rows)
                action = "reads.import" if new[0].imported else "read.save"
                what = {"reads": len(rows)} if new[0].imported else {"case": new[0].case_id}
                content = digest(orjson.dumps(rows).decode())
                self._audit.append_in(connection, action, **self._own, **what, hash=content)
        return len(rows)

    def versions(self, *, notes: bool = False, **equal: str) -> list[Read[A]]:
        """Return the reads of a `reader`, a `case_id` or everyone, oldest first."""
        rows = fetch(self._audit.engine, self._query(**equal))
        answers = {x: self._kind.model_validate_json(x) for x in {row["answer"] for row in rows}}
        return [
            Read(
                **{x: row[x] for x in ("case_id", "reader", "seat", "imported", "time")},
                answer=answers[row["answer"]],
                note=self._notes.open(row["note"]) if notes else "",
            )
            for row in rows
        ]

    def latest(self, *, notes: bool = False, **equal: str) -> list[Read[A]]:
        """Return each person's last answer to each case."""
        found = self.versions(notes=notes, **equal)
        return list({(x.case_id, x.reader): x for x in found}.values())

    def drafts(self, reader: str) -> dict[str, dict[str, Any]]:
        """Return them by case."""
        rows = fetch(self._audit.engine, sa.select(drafts).filter_by(**self._own, reader=reader))
        texts = {row["case_id"]: self._notes.open(row["sealed"]) for row in rows}
        return {case: orjson.loads(text) for case, text in texts.items() if text != UNREADABLE}

    def keep_draft(self, reader: str, case_id: str, form: dict[str, Any]) -> None:
        row = {
            "reader": reader,
            "case_id": case_id,
            "sealed": self._notes.seal(orjson.dumps(form).decode()),
        }
        with self._audit.engine.begin() as connection:
            connection.execute(drafts.insert().prefix_with("OR REPLACE").values(self._own | row))

    def _query(self, **equal: str) -> sa.Executable:
        return sa.select(reads).filter_by(**self._own, **equal).order_by(reads.c.number)

    def _row(self, read: Read[A], last: sa.RowMapping | None) -> dict[str, Any]:
        """A note that could not be opened is carried on as it is, for its key may come back."""
        unopened = last is not None and read.note == UNREADABLE
        return self._own | {
            **vars(read),
            "answer": read.answer.model_dump_json(),
            "note": last["note"] if last and unopened else self._notes.seal(read.note),
            "time": now(),
        }

    def _differs(self, read: Read[A], last: sa.RowMapping | None) -> bool:
        if last is None or self._kind.model_validate_json(last["answer"]) != read.answer:
            return True
        if last["imported"] and not read.imported:  # confirmed, so that no sheet can replace it
            return True
        kept_out_of_sheet = read.imported and not read.note
        return not kept_out_of_sheet and self._notes.open(last["note"]) != read.note


def notes_open(audit: AuditLog, keys: Path) -> bool:
    """Say whether these keys open the oldest note and the newest."""
    written = sa.select(reads.c.note.label("sealed")).where(reads.c.note != "").limit(1)
    ends = (written.order_by(x) for x in (reads.c.number, reads.c.number.desc()))
    return _all_open(audit, keys, *ends)


def check_notes_key(audit: AuditLog, keys: Path) -> None:
    """Refuse keys that do not open what readers wrote, unless their key was replaced on purpose."""
    if expected := replacement(audit, "notes"):
        held = expected in map(fingerprint_of, keys.glob(KEY_FILES))
    else:
        draft = sa.select(drafts.c.sealed).limit(1)
        held = notes_open(audit, keys) and _all_open(audit, keys, draft)
    if not held:
        raise LostKey("notes", f"The key to readers' notes, {KEY_FILES}, is missing from {keys}")


def _all_open(audit: AuditLog, keys: Path, *queries: sa.Executable) -> bool:
    sealed = [row["sealed"] for query in queries for row in fetch(audit.engine, query)]
    if sealed and not any(keys.glob(KEY_FILES)):  # or trying would make one
        return False
    return UNREADABLE not in map(Notes(keys).open, sealed)
