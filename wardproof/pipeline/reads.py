"""`reads import` and `reads export`: move readers' answers between files and the workspace."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wardproof.annotation.chart_review.spreadsheets import normalise_reader
from wardproof.catalog import output_files
from wardproof.catalog.cohort_kinds import named_cohort
from wardproof.catalog.rounds import StoredRound
from wardproof.catalog.session import Session
from wardproof.files.tables.writing import OutputTable
from wardproof.pipeline.rounds import find_round, reads_store
from wardproof.schemas.base import CASE_NOUNS
from wardproof.schemas.errors import InputError
from wardproof.schemas.reads import Read
from wardproof.tasks.base_review import AnyReview
from wardproof.tasks.registry import review_for

_READER_COLUMN = 1


@dataclass(frozen=True)
class ImportedReads:
    """What an imported file held, for telling the user."""

    reads: int
    stored: int  # the reads that were new or revised
    unanswered: int
    cases: int  # the cases that were read, of any kind
    readers: Counter[str]
    case_noun: str  # the noun for one case
    faults: tuple[str, ...]


def import_reads(
    session: Session, cohort_name: str, path: Path, round_name: str | None
) -> ImportedReads:
    """Store the reads in a file. An answer that differs from a reader's last one revises it."""
    cohort = named_cohort(session, cohort_name)
    stored_round = find_round(session, cohort.name, round_name) if round_name else None
    store = reads_store(session, cohort.default_task, cohort.name, round_name)
    review = review_for(cohort.default_task)
    file = review.read_file(session, cohort, path, stored_round, store.latest())
    stored_count = store.add(file.reads)
    return ImportedReads(
        reads=len(file.all_reads),
        stored=stored_count,
        unanswered=file.unanswered,
        cases=len({read.case_id for read in file.all_reads}),
        readers=Counter(read.reader for read in file.all_reads),
        case_noun=CASE_NOUNS[cohort.default_task],
        faults=file.faults,
    )


def export_reads(
    session: Session,
    cohort_name: str,
    path: Path,
    round_name: str | None,
    *,
    versions: bool = False,
    reader: str | None = None,
) -> int:
    """Write the answers, without their notes, as a table. Return its number of rows.

    Each answer that a round still awaits gets an empty row.
    """
    output_files.check_table_paths(session, path)
    cohort = named_cohort(session, cohort_name)
    stored_round = find_round(session, cohort.name, round_name) if round_name else None
    store = reads_store(session, cohort.default_task, cohort.name, round_name)
    review = review_for(cohort.default_task)
    reads = store.versions() if versions else store.latest()

    rows = _answered_rows(review, reads)
    if stored_round:
        rows += _awaited_rows(review, reads, stored_round)
    if reader is not None:
        rows = [row for row in rows if row[_READER_COLUMN] == normalise_reader(reader)]
        if not rows:
            raise InputError("That reader has no row here. Check --reader and --round.")
    elif stored_round and not stored_round.closed:
        session.progress.say("This file is not blind. For one to give to a reader, add --reader.")

    header = [*review.columns, "seat", "saved", "round"]
    table = OutputTable(header, [[*row, round_name] for row in rows])
    output_files.write_tables(
        session, [(path, table)], "reads.export", cohort=cohort.name, round=round_name or ""
    )
    return len(rows)


def _answered_rows(review: AnyReview, reads: Sequence[Read[Any]]) -> list[list[object]]:
    return [
        [read.case_id, read.reader, *cells, read.seat, read.time]
        for read in reads
        for cells in review.rows(read.answer)
    ]


def _awaited_rows(
    review: AnyReview, reads: Sequence[Read[Any]], stored_round: StoredRound
) -> list[list[object]]:
    answered = {(read.case_id, read.reader) for read in reads}
    empty_answer = [""] * (len(review.columns) - 2)  # all columns but the case and the reader
    return [
        [case_id, reader, *empty_answer, "reader", ""]
        for case_id, reader in stored_round.assigned_pairs
        if (case_id, reader) not in answered
    ]
