"""What is particular to scans in a round, and in a file of reads."""

from collections.abc import Iterator, Sequence
from math import dist
from pathlib import Path
from typing import Any

from wardproof.annotation.consensus import by_case
from wardproof.annotation.ct.forms import read_form
from wardproof.annotation.ct.lidc import LidcFile
from wardproof.catalog.ct_cohorts import ScanCohort
from wardproof.catalog.rounds import StoredRound
from wardproof.catalog.session import Session
from wardproof.files import archives
from wardproof.files.contents import contents_of
from wardproof.files.tables.luna16 import CENTRE
from wardproof.schemas.ct.annotations import Axes, ScanAnnotation
from wardproof.schemas.ct.series import IMAGE_UIDS
from wardproof.schemas.errors import InputError
from wardproof.schemas.reads import READERS_PER_STAY, Read, RoundRequest
from wardproof.tasks.base_review import ReadsFile

COLUMNS = (
    *("case_id", "reader", "answer", *CENTRE),
    *("long_mm", "short_mm", "solid_long_mm", "solid_short_mm", "attributes"),
)
_MAX_BYTES = 32 * 2**20


def round_settings(request: RoundRequest) -> dict[str, Any]:
    if request.arbiters or request.rule != "majority" or request.rule_labels:
        raise InputError(
            "Readers' votes settle a nodule, so a round of scans takes no --arbiter, --rule or "
            "--labels. Give --each for how many read each scan."
        )
    each = request.each or READERS_PER_STAY["majority"]
    return {"onset_within": 0, "each": each, "form": read_form(request.form)}


def read_file(
    session: Session,
    cohort: ScanCohort,
    path: Path,
    stored: StoredRound | None,
    earlier: Sequence[Read[ScanAnnotation]],
) -> ReadsFile:
    """Take LIDC XML. A file that cannot be used is named by its number, and the others go on."""
    if stored:
        raise InputError("LIDC XML names no reader, so it belongs to no round. Leave out --round.")
    links = {x["series_uid"]: x for x in session.links.get(cohort.hash) if not x["excluded"]}
    found: dict[str, dict[str, ScanAnnotation]] = {}
    faults, torn, others = [], set(), 0
    held = by_case(earlier)
    for number, data in enumerate(_files(session, path), 1):
        name = f"XML file {number}"  # its own name could be a patient's
        try:
            if len(data) > _MAX_BYTES:
                raise InputError(f"{name} is over {_MAX_BYTES >> 20} MB. Give LIDC XML only.")
            if not (file := LidcFile.of(data, name)) or not (link := links.get(file.series_uid)):
                others += 1
                continue
            grid = cohort.scans.grids[cohort.scans.places[case := link["case_id"]]]
            answers = file.answers(grid, link[IMAGE_UIDS].split(" "))
            if len(answers) < len(held.get(case, ())):
                raise InputError(
                    f"{name} has fewer readings of scan {case} than were imported before, and none "
                    "can be withdrawn. To start again, import the scans under another name."
                )
            if found.setdefault(case, answers) != answers:
                torn.add(case)
                raise InputError(f"{name} differs from an earlier one on scan {case}. Keep one.")
        except InputError as error:
            faults.append(str(error))
    if others:
        session.progress.say(f"Passed over, as not LIDC XML of a scan in this cohort: {others:,}")
    reads = [
        Read(case_id=case, reader=reader, answer=answer, imported=True)
        for case in sorted(found.keys() - torn)
        for reader, answer in found[case].items()
    ]
    if not reads:
        none = f"There are no marks for cohort {cohort.name}. Give LIDC XML of its series."
        raise InputError("\n".join([*faults, none]))
    return ReadsFile(reads, reads, faults=tuple(faults))


def rows(answer: ScanAnnotation) -> list[list[object]]:
    """Return a row for each mark, or one that says why there is none."""
    if answer.unusable or not answer.marks:
        said = f"excluded for {answer.unusable}" if answer.unusable else "no nodule"
        return [[said, *[""] * (len(COLUMNS) - 3)]]
    return [
        [
            *("mark", *(round(axis, 3) for axis in x.centre), *_lengths(x.whole)),
            *(*_lengths(x.solid), "; ".join(map("=".join, x.attributes.items()))),
        ]
        for x in answer.marks
    ]


def _lengths(axes: Axes | None) -> list[object]:
    return [round(dist(*x), 2) for x in (axes.long, axes.short)] if axes else ["", ""]


def _files(session: Session, source: Path) -> Iterator[bytes]:
    """Yield them in order of name, and an archive's in its own order."""
    try:
        yield from contents_of(source, _MAX_BYTES + 1, session.progress.say, ".xml")
    except (InputError, NotImplementedError, OSError, *archives.DAMAGED) as error:
        reason = (
            getattr(error, "strerror", None)
            or "an archive is damaged, has a password, holds another, or unpacks too far"
        )
        raise InputError(f"The marks cannot be read: {reason}. Check the path.") from None
