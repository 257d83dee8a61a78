"""`reads import` and `reads export`."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from wardproof.annotation.chart_review.spreadsheets import reader_of
from wardproof.catalog import output_files
from wardproof.catalog.cohort_kinds import named_cohort
from wardproof.catalog.session import Session
from wardproof.files.tables.writing import OutputTable
from wardproof.pipeline.rounds import find_round, reads_of
from wardproof.schemas.base import CASE_NOUNS
from wardproof.schemas.errors import InputError
from wardproof.tasks.registry import review_for


@dataclass(frozen=True)
class ImportedReads:
    reads: int
    stored: int
    unanswered: int
    stays: int
    readers: Counter[str]
    case: str
    faults: tuple[str, ...]


def import_reads(
    session: Session, cohort_name: str, path: Path, round_name: str | None
) -> ImportedReads:
    """An answer that differs from a reader's last one revises it."""
    cohort = named_cohort(session, cohort_name)
    stored = find_round(session, cohort.name, round_name) if round_name else None
    store = reads_of(session, cohort.default_task, cohort.name, round_name)
    sheet = review_for(cohort.default_task).read_file(session, cohort, path, stored, store.latest())
    new = store.add(sheet.reads)
    cases, readers = {x.case_id for x in sheet.given}, Counter(x.reader for x in sheet.given)
    counts = len(sheet.given), new, sheet.unanswered, len(cases)
    return ImportedReads(*counts, readers, CASE_NOUNS[cohort.default_task], sheet.faults)


def export_reads(
    session: Session,
    cohort_name: str,
    path: Path,
    round_name: str | None,
    *,
    versions: bool = False,
    reader: str | None = None,
) -> int:
    """Write the answers with no note, and an empty row for each that a round still awaits."""
    output_files.check_table_paths(session, path)
    cohort = named_cohort(session, cohort_name)
    stored = find_round(session, cohort.name, round_name) if round_name else None
    store, parts = (
        reads_of(session, cohort.default_task, cohort.name, round_name),
        review_for(cohort.default_task),
    )
    reads = store.versions() if versions else store.latest()
    rows = [
        [x.case_id, x.reader, *cells, x.seat, x.time]
        for x in reads
        for cells in parts.rows(x.answer)
    ]
    answered, empty = {(x.case_id, x.reader) for x in reads}, [""] * (len(parts.columns) - 2)
    awaited = (x for x in (stored.asked if stored else ()) if x not in answered)
    rows += [[case, reader, *empty, "reader", ""] for case, reader in awaited]
    if reader is not None:
        if not (rows := [row for row in rows if row[1] == reader_of(reader)]):
            raise InputError("That reader has no row here. Check --reader and --round.")
    elif stored and not stored.closed:
        session.progress.say("This file is not blind. For one to give to a reader, add --reader.")
    table = OutputTable(
        [*parts.columns, "seat", "saved", "round"], [[*x, round_name] for x in rows]
    )
    logged = {"cohort": cohort.name, "round": round_name or ""}
    output_files.write_tables(session, [(path, table)], "reads.export", **logged)
    return len(rows)
