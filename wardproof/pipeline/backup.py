"""`backup` and `restore`. The workspace and the keys go in two files, as they live apart."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from wardproof.catalog.cohort_kinds import kind_of
from wardproof.catalog.keys import faults
from wardproof.catalog.output_files import check_place
from wardproof.catalog.session import Session
from wardproof.files.atomic import AtomicFile, create_private
from wardproof.files.tables.writing import check_ending
from wardproof.schemas.checks import CheckResult
from wardproof.schemas.errors import InputError, SetupError
from wardproof.store.archives import Archive, open_archive, write_archive
from wardproof.store.audit import first_broken
from wardproof.store.database import DATABASE
from wardproof.store.links import Links
from wardproof.store.reads import notes_open
from wardproof.store.report_sets import all_sets
from wardproof.store.snapshots import arriving, check_vacant, files_under, snapshot
from wardproof.store.workspace import Kind, Workspace


@dataclass(frozen=True)
class BackupResult:
    """`locked` names what the folder of keys does not open."""

    findings: list[CheckResult]
    locked: list[str]


def back_up(session: Session, file: Path, keys_file: Path | None = None) -> BackupResult:
    """A workspace with a damaged artefact is still backed up, for the rest is worth keeping."""
    workspace, keys = _existing(session), session.keys
    _check_targets(session, file, keys_file)
    with ExitStack() as stack:
        drafts = [stack.enter_context(AtomicFile(x, 0o600)) for x in (file, keys_file) if x]
        session.progress.say("Checking the workspace")
        findings = [*_examine(workspace), *_out_of_reach(session, bool(keys_file))]
        workspace.audit.append("backup.start", keys=bool(keys_file))
        session.progress.say(f"Writing {file}")
        checksum = write_archive(drafts[0], "workspace", snapshot(session.root, keys))
        if keys_file:  # later, so that they open all that the workspace's backup holds
            names = sorted(x.name for x in keys.iterdir()) if keys.exists() else []
            write_archive(drafts[1], "keys", files_under(keys, names, but=session.root))
        for draft in reversed(drafts):
            draft.keep(replace=False)
    workspace.audit.append("backup.finish", keys=bool(keys_file), checksum=checksum)
    return BackupResult(findings, _locked(workspace, keys))


def restore(
    session: Session, file: Path, keys_file: Path | None = None, *, mend: bool = False
) -> BackupResult:
    """Both files are checked before anything is written."""
    if mend:
        _existing(session)
    else:
        check_vacant(session.root)
    session.progress.say(f"Checking {file}")
    with open_archive(file, "workspace") as archive:
        if DATABASE not in archive.names:
            raise archive.damaged()
        new_keys = _new_keys(session, keys_file) if keys_file else {}
        for path, data in new_keys.items():
            session.keys.mkdir(mode=0o700, parents=True, exist_ok=True)
            create_private(path, data)
        logged = {"checksum": archive.checksum, "keys": len(new_keys)}
        if mend:
            findings = list(_examine(session.workspace, archive))
            session.workspace.audit.append("backup.mend", **logged)
        else:
            with arriving(session.root) as folder:
                archive.extract(folder)
                findings = list(_examine(restored := Workspace(folder)))
                restored.audit.append("backup.restore", **logged)
    return BackupResult(findings, _locked(session.workspace, session.keys))


def _existing(session: Session) -> Workspace:
    if not (session.root / DATABASE).exists():
        raise InputError(f"There is no workspace at {session.root}. Name it with --workspace.")
    return session.workspace


def _check_targets(session: Session, file: Path, keys_file: Path | None) -> None:
    if session.keys.resolve() == session.root.resolve():
        raise SetupError(
            f"The keys lie loose in {session.root}, so a backup would hold them. Move them to a "
            "folder outside it, and set WARDPROOF_KEYS to that."
        )
    if keys_file and keys_file.resolve() == file.resolve():
        raise InputError(f"{file} is named twice. Give the keys a file of their own.")
    for path in filter(None, (file, keys_file)):
        if os.path.lexists(path):
            raise InputError(f"{path} exists, and a backup never overwrites. Name a new file.")
        if any(path.resolve().is_relative_to(x.resolve()) for x in (session.root, session.keys)):
            raise InputError(f"{path} lies inside what it would back up. Name a file elsewhere.")
        check_place(session, path)
        check_ending(path, (".tar",), "A backup")
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)


def _new_keys(session: Session, keys_file: Path) -> dict[Path, bytes]:
    if session.keys.resolve().is_relative_to(session.root.resolve()):
        raise SetupError("The keys must lie outside the workspace. Set WARDPROOF_KEYS elsewhere.")
    with open_archive(keys_file, "keys") as archive:
        held = {session.keys / name: archive.read(name) for name in archive.names}
    for path, data in held.items():
        if path.exists() and path.read_bytes() != data:
            raise InputError(
                f"{path} differs from the one in {keys_file}, and a restore never overwrites a "
                "key. Set WARDPROOF_KEYS to a new folder, or move that file away."
            )
    return {path: data for path, data in held.items() if not path.exists()}


def _examine(workspace: Workspace, spares: Archive | None = None) -> Iterator[CheckResult]:
    """Check the audit log, and every artefact that a record needs. Mend those that `spares` has."""
    entries = workspace.audit.entries()
    if broken := first_broken(entries):
        yield CheckResult(False, f"Entry {broken} of the audit log was changed or removed.")
    else:
        yield CheckResult(True, f"The audit log's {len(entries):,} entries form one chain.")
    records = [record for kind in get_args(Kind) for record in workspace.find(kind)]
    tables = {name for record in records for name in record.artefacts.values()}
    findings = dict(_mended(workspace, tables, spares))
    kinds = {x.artefacts["cases"]: kind_of(x) for x in records if x.kind == "cohort"}
    volumes = {
        name
        for cases, kind in kinds.items()
        if cases not in findings or findings[cases].passed
        for name in kind.nested_artefacts(workspace.artefacts, cases)
    }
    findings |= _mended(workspace, volumes, spares)
    yield from findings.values()
    if all(finding.passed for finding in findings.values()):
        yield CheckResult(True, f"All {len(tables | volumes):,} artefacts are whole.")


def _out_of_reach(session: Session, with_keys: bool) -> Iterator[CheckResult]:
    """A scheduled job may run with a disk unmounted, or without the user's WARDPROOF_KEYS."""
    for folder in (session.root, session.keys) if with_keys else (session.root,):
        for path in sorted(x for x in folder.glob("*") if not x.exists() and x.is_symlink()):
            yield CheckResult(
                False, f"{path} is a link that leads nowhere. Mount its disk, and repeat."
            )
    if not with_keys or not (lost := list(faults(session))):
        return
    if any(session.keys.glob("*.key")):
        yield from (CheckResult(False, fault) for fault in lost)
    else:
        yield CheckResult(
            False,
            f"{session.keys} holds no key, though this workspace has used some. Set WARDPROOF_KEYS "
            "to their folder, and repeat.",
        )


def _mended(
    workspace: Workspace, names: set[str], spares: Archive | None
) -> Iterator[tuple[str, CheckResult]]:
    held = {Path(x).stem: x for x in spares.names if x.startswith("artefacts/")} if spares else {}
    for name in workspace.artefacts.damaged(names):
        data = spares.read(held[name]) if spares and name in held else b""
        if hashlib.sha256(data).hexdigest() == name:
            workspace.artefacts.put_file(data, Path(held[name]).suffix)
            yield name, CheckResult(True, f"The artefact {name} was mended.")
        else:
            remedy = "Mend it from another backup with `wardproof restore FILE --mend`."
            yield name, CheckResult(False, f"The artefact {name} is missing or damaged. {remedy}")


def _locked(workspace: Workspace, keys: Path) -> list[str]:
    locked = [] if notes_open(workspace.audit, keys) else ["readers' notes"]
    for reports in all_sets(workspace, keys):
        try:
            reports.reports()
        except SetupError:
            locked.append(f"the reports {reports.name}")
    for cohort in workspace.find("cohort"):
        if "export_hash" in cohort.details and not Links(keys).opens(cohort.hash):
            locked.append(f"the link from {cohort.name} to its patients")
    return locked
