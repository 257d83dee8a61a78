"""Import, store, find and export cohorts and their label sets."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from wardproof.cohort.attributes import read_attributes
from wardproof.cohort.icu import physionet, synthetic
from wardproof.pipeline.session import Session
from wardproof.schemas.base import NAME_RULE, checked_name, digest
from wardproof.schemas.errors import InputError
from wardproof.schemas.evaluation import LabelSummary
from wardproof.schemas.labels import Labels
from wardproof.schemas.stays import Stays, Timeline
from wardproof.store.files import write_whole
from wardproof.store.workspace import NameTaken, Record

SOURCE_LABELS = "source"


@dataclass(frozen=True)
class Cohort:
    name: str
    hash: str
    stays_hash: str  # of what vendors get: runs and their history hold for any attributes
    synthetic: bool
    stays: Stays


def import_cohort(
    session: Session,
    sources: Sequence[Path],
    name: str | None,
    sites: Sequence[str] = (),
    attributes: Path | None = None,
) -> Record:
    """Store the stays, and apart from them any labels, as the label set `source`.

    With no name, the source and the content give one, which can never be mistaken for the path.
    """
    try:
        checked_name("any" if name is None else name)
    except ValueError:
        raise InputError(f"The cohort's name will not do: {NAME_RULE}.") from None
    session.progress.say(f"Reading {', '.join(map(str, sources))}")
    stays, labels = physionet.read_cohort(sources, sites)
    if labels is None:
        session.progress.say("These files have no SepsisLabel, so the cohort has no label set.")
    if attributes:
        own = read_attributes(attributes, stays.timeline.stay_ids)
        stays = replace(stays, attributes={**stays.attributes, **own})
    if name is None:
        stem = re.sub(r"[^a-z0-9_]+", "-", sources[0].resolve().name.lower().partition(".")[0])
        name = f"{stem.strip('-_')[:50] or 'cohort'}-{{content}}"
    return store_cohort(session, [name], stays, labels)


def store_cohort(
    session: Session, names: Sequence[str], stays: Stays, labels: Labels | None
) -> Record:
    """Store a cohort under the first name that is free or its own. `{content}` is a short hash."""
    workspace, timeline = session.workspace, stays.timeline
    cases = asdict(timeline)
    given = digest(*cases.values(), *_flat(stays.values))
    content = digest(given, *_flat(stays.attributes))
    label_content = digest(given, *asdict(labels).values()) if labels else ""
    parts = {"cases": cases, "attributes": stays.attributes, "values": stays.values}
    artefacts = {part: workspace.artefacts.put(columns) for part, columns in parts.items()}
    details = {
        "task": "sepsis",
        "stays_hash": given,
        "cases": len(timeline),
        "hours": timeline.n_rows,
        "sites": np.unique(stays.attributes["site"]).tolist(),
        "synthetic": bool(np.strings.startswith(timeline.stay_ids, synthetic.PREFIX).any()),
    }
    origin = "made with the synthetic stays" if details["synthetic"] else "the files' SepsisLabel"
    for name in names:
        attempt = name.format(content=digest(content, label_content)[:8])
        new = [
            Record(kind="cohort", name=attempt, hash=content, details=details, artefacts=artefacts)
        ]
        if labels:
            new.append(
                Record(
                    kind="labels",
                    scope=attempt,
                    name=SOURCE_LABELS,
                    hash=label_content,
                    details={"description": origin},
                    artefacts={"cases": workspace.artefacts.put(asdict(labels))},
                )
            )
        with suppress(NameTaken):
            workspace.add(*new)
            return new[0]
    raise InputError(
        f"A cohort named {name} exists, with other stays or labels, and cohorts never change. "
        "Choose another --name."
    )


def find_cohort(session: Session, name_or_path: str) -> Record:
    """Return the stored cohort of this name, or else import the files at this path."""
    if found := session.workspace.find("cohort", name=name_or_path):
        if Path(name_or_path).exists():
            session.progress.say(f"Using the stored cohort; for the files, write ./{name_or_path}")
        return found[0]
    if name_or_path and Path(name_or_path).exists():
        return import_cohort(session, [Path(name_or_path)], None)
    known = ", ".join(record.name for record in session.workspace.find("cohort")) or "none"
    raise InputError(
        f"{name_or_path} is neither a path nor a cohort in {session.root} (cohorts: {known}). "
        "Check the spelling, or run `wardproof cohort import`."
    )


def load_cohort(session: Session, record: Record) -> Cohort:
    files = session.workspace.artefacts
    stays = Stays(
        Timeline(**files.get(record.artefacts["cases"])),
        files.get(record.artefacts["values"]),
        files.get(record.artefacts["attributes"]),
    )
    details = record.details
    return Cohort(record.name, record.hash, details["stays_hash"], details["synthetic"], stays)


def load_labels(session: Session, cohort: str, name: str) -> tuple[Labels, LabelSummary]:
    held = {record.name: record for record in session.workspace.find("labels", scope=cohort)}
    if name not in held:
        remedy = f"Use one of: {', '.join(held)}" if held else "Import files that have SepsisLabel"
        raise InputError(f"Cohort {cohort} has no label set named {name}. {remedy}.")
    record = held[name]
    summary = LabelSummary(name=name, hash=record.hash, description=record.details["description"])
    return Labels(**session.workspace.artefacts.get(record.artefacts["cases"])), summary


def export_cohort(session: Session, name: str, folder: Path) -> int:
    """Write what a vendor gets, under the cohort's ids. Return the number of files."""
    cohort = load_cohort(session, find_cohort(session, name))
    stays = cohort.stays
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Name a new one.")
    session.workspace.audit.append("cohort.export", name=cohort.name, hash=cohort.hash)
    folder.mkdir(parents=True, exist_ok=True)
    for file_name, data in physionet.write_stays(stays):
        (folder / file_name).write_bytes(data)
    return len(stays.timeline)


def export_labels(session: Session, cohort_name: str, name: str, path: Path) -> int:
    """Write a label set as CSV. Return the number of stays."""
    cohort = load_cohort(session, find_cohort(session, cohort_name))
    labels, _ = load_labels(session, cohort.name, name)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["stay_id", "septic", "onset_hour", "excluded", "onset_known"])
    columns = (labels.septic, labels.onset_hours, labels.excluded, labels.onset_known)
    for stay_id, septic, onset, reason, known in zip(
        cohort.stays.timeline.stay_ids, *columns, strict=True
    ):
        onset_hour, onset_known = (int(onset), int(known)) if septic else ("", "")
        writer.writerow([stay_id, int(septic), onset_hour, reason, onset_known])
    session.workspace.audit.append("labels.export", scope=cohort.name, name=name)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, text.getvalue().encode())
    return len(labels.septic)


def _flat(columns: Mapping[str, np.ndarray]) -> Iterator[str | np.ndarray]:
    for name, column in columns.items():
        yield from (name, column)
