"""Raw exports: draft a mapping, import one as a de-identified cohort, and go back to patients."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from wardproof.catalog import cohorts
from wardproof.catalog.ehr_cohorts import describe, find_cohort, with_artefacts
from wardproof.catalog.output_files import check_private_file
from wardproof.catalog.session import Session
from wardproof.cohort.ehr.etl.build import Built, build, without_paths
from wardproof.cohort.ehr.readers.detect import format_of
from wardproof.cohort.ehr.readers.names import shown
from wardproof.files.atomic import create_private
from wardproof.files.settings import SettingsFile
from wardproof.files.tables.writing import OutputTable, check_ending
from wardproof.schemas.base import digest
from wardproof.schemas.ct.series import IMAGE_UIDS
from wardproof.schemas.ehr.events import EVENT
from wardproof.schemas.ehr.import_summary import ExportFormat
from wardproof.schemas.ehr.mapping import ExportMapping, target_of
from wardproof.schemas.errors import InputError
from wardproof.store.import_transaction import arrival
from wardproof.store.workspace import Record

_MAX_MAPPING_BYTES = 2_000_000


def import_ehr_extract(
    session: Session,
    source: Path,
    name: str,
    format: ExportFormat | None,
    mapping_path: Path | None,
    site: str | None = None,
) -> Record:
    """Nothing is written to the workspace until the whole export has been read."""
    cohorts.check_name(name, "cohort")
    mapping = read_mapping(mapping_path)
    format = _format(source, format, mapping)
    session.links.prepare()
    say = session.progress.say
    built = build(source, format, mapping, site or cohorts.DEFAULT_SITE, say, mapping_path)
    for note in built.notes:
        say(note)
    record = _record(name, built)
    with arrival(session.workspace, session.links) as files:
        if not session.workspace.find("cohort", name=name):
            record = with_artefacts(files, record, built.stays, **_parts(built))
        return cohorts.store_linked(files, record, built.links)


def read_mapping(path: Path | None) -> ExportMapping:
    """A mapping may lie in the export's folder, so errors give its name alone."""
    if not path:
        return ExportMapping()
    file = SettingsFile(path, shown(path.name, "The mapping"), _MAX_MAPPING_BYTES)
    mapping = file.read(ExportMapping)
    for place, text in mapping.targets():
        try:
            target_of(text, mapping.variables)
        except ValueError as error:
            raise InputError(f"{file.locate(place)}: {error}.") from None
    return mapping


def write_draft(
    session: Session, source: Path, out: Path, format: ExportFormat | None, start: Path | None
) -> list[str]:
    """Write a draft, and return what the analyst has yet to settle in it."""
    from wardproof.cohort.ehr.drafts.draft import draft_mapping  # an import needs none of it

    check_private_file(session, out)
    check_ending(out, (".yaml", ".yml"), "A mapping")
    mapping = read_mapping(start)
    text, open_points = draft_mapping(source, _format(source, format, mapping), mapping)
    with without_paths():
        create_private(out, text.encode())
    return open_points


def reidentify(
    session: Session, name: str, stay_ids: Sequence[str] | None, reason: str, out: Path
) -> int:
    """Write who these stays are, or with None all stays. It is logged before it is done."""
    record = find_cohort(session, name)
    if "export_hash" not in record.details:
        raise InputError(f"Cohort {name} was not made from a raw export, so it has no link back.")
    check_private_file(session, out)
    rows = {row.get("case_id") or row["stay_id"]: row for row in session.links.get(record.hash)}
    wanted = list(dict.fromkeys(rows if stay_ids is None else stay_ids))
    if unknown := [n for n, x in enumerate(wanted, 1) if x not in rows]:
        raise InputError(
            f"--stay number {unknown[0]} is no stay of cohort {name}. Give an id as "
            "`cohort export` writes it."
        )
    columns = [x for x in rows[wanted[0]] if x != IMAGE_UIDS]
    data = OutputTable(columns, [[rows[x][y] for y in columns] for x in wanted]).as_file(out)
    session.workspace.audit.append(
        "cohort.reidentify",
        name=record.name,
        hash=record.hash,
        reason=reason,
        stays="all" if stay_ids is None else wanted,
    )
    create_private(out, data)
    return len(wanted)


def _format(source: Path, given: ExportFormat | None, mapping: ExportMapping) -> ExportFormat:
    if given and mapping.format and given != mapping.format:
        raise InputError(f"The mapping is for {mapping.format}, not {given}. Leave out --format.")
    with without_paths():
        if source.is_file() and source.name.lower().endswith((".zip", ".tar", ".tar.gz", ".tgz")):
            raise InputError("The export is an archive. Unpack it, and give the folder.")
        return given or mapping.format or format_of(source) or "tables"


def _parts(built: Built) -> dict[str, dict[str, np.ndarray]]:
    tables = {"events": built.events.rows, "admissions": built.events.admissions}
    parts = {part: {x: rows[x] for x in rows.dtype.names or ()} for part, rows in tables.items()}
    return parts | {"signs": built.signs}


def _record(name: str, built: Built) -> Record:
    """Codes are new at each import, so two more hashes know the same stays by content alone."""
    stays, events, timeline = built.stays, built.events, built.stays.timeline
    facts = {
        "words": events.words,
        "intake": built.intake.model_dump(mode="json"),
        "incumbents": {x: y.model_dump(mode="json") for x, y in built.incumbents.items()},
    }
    hourly, whole = [], []
    timeless = [x for x in EVENT.names or () if x not in ("stay", "specimen")]
    for n, rows in enumerate(events.by_stay()):
        own = timeline.slice(n)
        hourly.append(
            hashlib.sha256(b"".join(x[own].tobytes() for x in stays.values.values())).hexdigest()
        )
        parts = [
            events.admissions[n],
            *(rows[x] for x in timeless),
            *(x[n] for x in stays.attributes.values()),
        ]
        whole.append(hashlib.sha256(b"".join(x.tobytes() for x in parts)).hexdigest())
    intake = built.intake.model_copy(update={"files_passed_over": 0})  # they changed nothing
    settings = digest(intake, *built.incumbents, *built.incumbents.values(), *events.words)
    record = describe(name, stays)
    facts |= {
        "same_stays": digest(*sorted(hourly)),
        "export_hash": digest(settings, *sorted(whole)),
    }
    bound = digest(record.hash, settings, events.rows["specimen"], *whole)
    return Record(kind="cohort", name=name, hash=bound, details=record.details | facts)
