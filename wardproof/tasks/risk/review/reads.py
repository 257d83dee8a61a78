"""What is particular to stays in a round, and in a spreadsheet of reads."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from wardproof.annotation.chart_review import spreadsheets
from wardproof.annotation.consensus import CaseConsensus, settle
from wardproof.catalog.ehr_cohorts import StayCohort
from wardproof.catalog.rounds import StoredRound
from wardproof.catalog.session import Session
from wardproof.schemas.errors import InputError
from wardproof.schemas.reads import Read, Round, RoundRequest, StayAnnotation
from wardproof.tasks.base_review import ReadsFile

COLUMNS = (*spreadsheets.COLUMNS, "confidence")
_CELLS = {"septic": 1, "not_septic": 0, "cannot_tell": "cannot tell"}


def round_settings(request: RoundRequest) -> dict[str, Any]:
    if request.each or request.form is not None:
        raise InputError("--each and --form are for a cohort of scans. Leave them out.")
    return {"onset_within": request.onset_within}


def settle_in_round(reads: Sequence[Read], plan: Round, absent: int) -> CaseConsensus:
    return settle(
        reads, readers=plan.readers_of_each, onset_within=plan.onset_within, absent=absent
    )


def read_file(
    session: Session,
    cohort: StayCohort,
    path: Path,
    stored: StoredRound | None,
    earlier: Sequence[Read],
) -> ReadsFile:
    """Take every row, or none."""
    if path.is_dir() or path.suffix.lower() == ".xml":
        raise InputError(f"Cohort {cohort.name} has ICU stays, so give a table of reads, not XML.")
    timeline = cohort.stays.timeline
    last_hours = dict(zip(timeline.stay_ids.tolist(), timeline.last_hours.tolist(), strict=True))
    sheet = spreadsheets.read_reads(path, last_hours, stored.round.name if stored else "")
    given = list(sheet.reads.values())
    return ReadsFile(
        _seated(stored, sheet.reads, path) if stored else given, given, sheet.unanswered
    )


def rows(answer: StayAnnotation) -> list[list[object]]:
    return [[_CELLS[answer.call], answer.onset_hour, answer.confidence]]


def _seated(stored: StoredRound, reads: dict[int, Read], path: Path) -> list[Read]:
    """A sheet may have been exported before a revision, so it never undoes one in the viewer."""
    asked, cases = set(stored.asked), set(stored.cases.ids.tolist())
    earlier: dict[tuple[str, str], list[Read]] = {}
    for read in stored.reads.versions():
        earlier.setdefault((read.case_id, read.reader), []).append(read)
    seated = {}
    for line, read in reads.items():
        if read.reader not in stored.round.people:
            raise InputError(
                f"{path}, line {line}, column reader: no one of this name is in round "
                f"{stored.round.name}. Use one of: {', '.join(stored.round.people)}."
            )
        arbitrates = read.reader in stored.round.arbiters and read.case_id in cases
        if not arbitrates and (read.case_id, read.reader) not in asked:
            raise InputError(
                f"{path}, line {line}: round {stored.round.name} did not give this stay to this "
                "reader. `wardproof reads export --round` lists who reads what."
            )
        versions = earlier.get((read.case_id, read.reader), [])
        if versions and not versions[-1].imported:
            if not read.note and read.answer in (x.answer for x in versions):
                continue
            raise InputError(
                f"{path}, line {line}: this reader has answered in the viewer. Remove the "
                "row; they can revise their answer there."
            )
        seated[line] = replace(read, seat="arbiter") if arbitrates else read
    last = {key: versions[-1] for key, versions in earlier.items()}
    last |= {(x.case_id, x.reader): x for x in seated.values() if x.seat == "reader"}
    rulings = stored.rulings(list(last.values()))
    for line, read in seated.items():
        new = read.seat == "arbiter" and (read.case_id, read.reader) not in last
        if new and not rulings[read.case_id].awaits_arbiter:
            raise InputError(
                f"{path}, line {line}: this stay does not await an arbiter. Import its readers' "
                "answers first, or remove the row."
            )
    return list(seated.values())
