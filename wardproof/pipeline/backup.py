"""`backup` and `restore`. The workspace and the keys go in two files, as they live apart."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from wardproof.catalog.cohort_kinds import kind_of
from wardproof.catalog.keys import key_faults
from wardproof.catalog.output_files import check_output_path
from wardproof.catalog.session import Session
from wardproof.files.atomic import AtomicFile, create_private
from wardproof.files.tables.writing import check_ending
from wardproof.schemas.checks import CheckResult
from wardproof.schemas.errors import InputError, SetupError
from wardproof.store.archives import Archive, open_archive, write_archive
from wardproof.store.audit import first_broken_entry
from wardproof.store.database import DATABASE
from wardproof.store.links import Links
from wardproof.store.reads import can_open_notes
from wardproof.store.report_sets import all_report_sets
from wardproof.store.snapshots import check_vacant, files_under, snapshot, staged_workspace
from wardproof.store.workspace import Kind, Record, Workspace


@dataclass(frozen=True)
class BackupResult:
    """What a backup or a restore found. `locked` names what the folder of keys does not open."""

    findings: list[CheckResult]
    locked: list[str]


def back_up(session: Session, file: Path, keys_file: Path | None = None) -> BackupResult:
    """Check the workspace and write it to `file`, and the keys to `keys_file` if one is named.

    A workspace with a damaged artefact is still backed up, for the rest is worth keeping.
    """
    workspace = _existing_workspace(session)
    keys = session.keys
    with_keys = bool(keys_file)
    _check_targets(session, file, keys_file)
    with ExitStack() as stack:
        workspace_draft = stack.enter_context(AtomicFile(file, 0o600))
        keys_draft = stack.enter_context(AtomicFile(keys_file, 0o600)) if keys_file else None
        session.progress.say("Checking the workspace")
        findings = [*_check_workspace(workspace), *_check_reachable(session, with_keys)]
        workspace.audit.append("backup.start", keys=with_keys)
        session.progress.say(f"Writing {file}")
        checksum = write_archive(workspace_draft, "workspace", snapshot(session.root, keys))
        if keys_draft is not None:
            # The keys are copied second, so that they open all that the workspace's backup holds.
            names = sorted(path.name for path in keys.iterdir()) if keys.exists() else []
            write_archive(keys_draft, "keys", files_under(keys, names, excluding=session.root))
            keys_draft.keep(replace=False)
        workspace_draft.keep(replace=False)
    workspace.audit.append("backup.finish", keys=with_keys, checksum=checksum)
    return BackupResult(findings, _locked_contents(workspace, keys))


def restore(
    session: Session, file: Path, keys_file: Path | None = None, *, mend: bool = False
) -> BackupResult:
    """Restore a backup as a new workspace or, with `mend`, replace only damaged artefacts.

    Both files are checked before anything is written.
    """
    if mend:
        _existing_workspace(session)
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
        audit_details = {"checksum": archive.checksum, "keys": len(new_keys)}
        if mend:
            findings = list(_check_workspace(session.workspace, archive))
            session.workspace.audit.append("backup.mend", **audit_details)
        else:
            with staged_workspace(session.root) as folder:
                archive.extract(folder)
                restored = Workspace(folder)
                findings = list(_check_workspace(restored))
                restored.audit.append("backup.restore", **audit_details)
    return BackupResult(findings, _locked_contents(session.workspace, session.keys))


def _existing_workspace(session: Session) -> Workspace:
    if not (session.root / DATABASE).exists():
        raise InputError(f"There is no workspace at {session.root}. Name it with --workspace.")
    return session.workspace


def _check_targets(session: Session, file: Path, keys_file: Path | None) -> None:
    """Refuse files that a backup may not write, and make the folders that they will lie in."""
    if session.keys.resolve() == session.root.resolve():
        raise SetupError(
            f"The keys lie loose in {session.root}, so a backup would hold them. Move them to a "
            "folder outside it, and set WARDPROOF_KEYS to that."
        )
    if keys_file and keys_file.resolve() == file.resolve():
        raise InputError(f"{file} is named twice. Give the keys a file of their own.")
    sources = (session.root, session.keys)
    for path in filter(None, (file, keys_file)):
        if os.path.lexists(path):
            raise InputError(f"{path} exists, and a backup never overwrites. Name a new file.")
        if any(path.resolve().is_relative_to(source.resolve()) for source in sources):
            raise InputError(f"{path} lies inside what it would back up. Name a file elsewhere.")
        check_output_path(session, path)
        check_ending(path, (".tar",), "A backup")
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)


def _new_keys(session: Session, keys_file: Path) -> dict[Path, bytes]:
    """Return the backed-up keys that the keys' folder lacks. Refuse one that differs there."""
    if session.keys.resolve().is_relative_to(session.root.resolve()):
        raise SetupError("The keys must lie outside the workspace. Set WARDPROOF_KEYS elsewhere.")
    with open_archive(keys_file, "keys") as archive:
        backed_up = {session.keys / name: archive.read(name) for name in archive.names}
    for path, data in backed_up.items():
        if path.exists() and path.read_bytes() != data:
            raise InputError(
                f"{path} differs from the one in {keys_file}, and a restore never overwrites a "
                "key. Set WARDPROOF_KEYS to a new folder, or move that file away."
            )
    return {path: data for path, data in backed_up.items() if not path.exists()}


def _check_workspace(workspace: Workspace, spares: Archive | None = None) -> Iterator[CheckResult]:
    """Check the audit log, and every artefact that a record needs. Mend those that `spares` has."""
    entries = workspace.audit.entries()
    if broken := first_broken_entry(entries):
        yield CheckResult(False, f"Entry {broken} of the audit log was changed or removed.")
    else:
        yield CheckResult(True, f"The audit log's {len(entries):,} entries form one chain.")
    records = [record for kind in get_args(Kind) for record in workspace.find(kind)]
    artefacts = {name for record in records for name in record.artefacts.values()}
    findings = dict(_mend_damaged(workspace, artefacts, spares))
    still_damaged = {name for name, finding in findings.items() if not finding.passed}
    nested = _nested_artefacts(workspace, records, still_damaged)
    findings |= _mend_damaged(workspace, nested, spares)
    yield from findings.values()
    if all(finding.passed for finding in findings.values()):
        yield CheckResult(True, f"All {len(artefacts | nested):,} artefacts are whole.")


def _nested_artefacts(workspace: Workspace, records: list[Record], damaged: set[str]) -> set[str]:
    """Return the artefacts that the cohorts' tables of cases name, where those can be read."""
    kinds_by_table = {
        record.artefacts["cases"]: kind_of(record) for record in records if record.kind == "cohort"
    }
    names: set[str] = set()
    for cases_table, kind in kinds_by_table.items():
        if cases_table not in damaged:
            names.update(kind.nested_artefacts(workspace.artefacts, cases_table))
    return names


def _check_reachable(session: Session, with_keys: bool) -> Iterator[CheckResult]:
    """Yield a failure for each broken link, and for keys that are not where they should be.

    A scheduled job may run with a disk unmounted, or without the user's WARDPROOF_KEYS.
    """
    folders = [session.root, session.keys] if with_keys else [session.root]
    for folder in folders:
        for path in sorted(folder.glob("*")):
            if not path.exists() and path.is_symlink():
                yield CheckResult(
                    False, f"{path} is a link that leads nowhere. Mount its disk, and repeat."
                )
    faults = list(key_faults(session)) if with_keys else []
    if not faults:
        return
    if any(session.keys.glob("*.key")):
        yield from (CheckResult(False, fault) for fault in faults)
    else:
        yield CheckResult(
            False,
            f"{session.keys} holds no key, though this workspace has used some. Set WARDPROOF_KEYS "
            "to their folder, and repeat.",
        )


def _mend_damaged(
    workspace: Workspace, names: set[str], spares: Archive | None
) -> Iterator[tuple[str, CheckResult]]:
    """Mend the damaged artefacts that `spares` has. Yield each damaged one with the outcome."""
    members = spares.names if spares else []
    spare_members = {Path(name).stem: name for name in members if name.startswith("artefacts/")}
    for name in workspace.artefacts.damaged(names):
        data = spares.read(spare_members[name]) if spares and name in spare_members else b""
        if hashlib.sha256(data).hexdigest() == name:
            workspace.artefacts.put_file(data, Path(spare_members[name]).suffix)
            yield name, CheckResult(True, f"The artefact {name} was mended.")
        else:
            remedy = "Mend it from another backup with `wardproof restore FILE --mend`."
            yield name, CheckResult(False, f"The artefact {name} is missing or damaged. {remedy}")


def _locked_contents(workspace: Workspace, keys: Path) -> list[str]:
    """Describe each encrypted thing in the workspace that these keys do not open."""
    locked = [] if can_open_notes(workspace.audit, keys) else ["readers' notes"]
    for report_set in all_report_sets(workspace, keys):
        try:
            report_set.reports()
        except SetupError:
            locked.append(f"the reports {report_set.name}")
    for cohort in workspace.find("cohort"):
        if "export_hash" in cohort.details and not Links(keys).opens(cohort.hash):
            locked.append(f"the link from {cohort.name} to its patients")
    return locked
