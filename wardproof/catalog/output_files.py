"""Write to the paths that users name, replacing only what wardproof wrote and nobody changed.

For each table that it exports, the workspace keeps a receipt: an empty file, named by one hash of
the path and the content. A report's folder needs none, for it is signed: see `report_folders`.
"""

import hashlib
import os
import stat
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from wardproof.catalog.session import Session
from wardproof.files.atomic import AtomicFile
from wardproof.files.tables.writing import OutputTable, check_table_ending
from wardproof.schemas.errors import InputError
from wardproof.store.database import DATABASE
from wardproof.store.files import nearest_existing

_RECEIPTS = "written"  # the workspace's folder of receipts
_SIGNATURE = "manifest.sig"


def check_output_path(session: Session, path: Path, display_name: str | None = None) -> None:
    """Refuse a path in any workspace, or in the keys' folder. Errors call it `display_name`."""
    display_name = display_name or str(path)
    unresolved = Path(os.path.abspath(path))  # noqa: PTH100
    # A folder of the workspace may be a link to another disk, so each step of the way counts.
    steps = [_real_path(step) for step in (path, *unresolved.parents)]
    enclosing = {folder for step in steps for folder in (step, *step.parents)}
    in_this_workspace = _real_path(session.root) in enclosing
    if in_this_workspace or any(os.path.lexists(folder / DATABASE) for folder in enclosing):
        raise InputError(f"{display_name} must lie outside the workspace. Name another place.")
    if _real_path(session.keys) in enclosing:
        raise InputError(f"{display_name} must lie outside the keys' folder. Name another place.")


def check_writable(folder: Path) -> None:
    """Refuse a folder in which no file could be made."""
    try:
        tempfile.TemporaryFile(dir=nearest_existing(folder)).close()
    except OSError as error:
        raise InputError(
            f"{folder} cannot be written: {error.strerror}. Name another place."
        ) from None


def check_new_folder(session: Session, folder: Path) -> None:
    """Refuse a folder that is not new or empty, or that lies where nothing may be written."""
    check_output_path(session, folder)
    if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Name a new one.")


def check_private_file(session: Session, out: Path) -> None:
    """Refuse a path for a file of identifiers, unless it is new and lies outside any report.

    No error shows the path.
    """
    check_output_path(session, out, "--out")
    if _in_a_report(out):
        raise InputError("--out can hold identifiers, so it must lie outside any report's folder.")
    if os.path.lexists(out):
        raise InputError("That --out exists, and is never overwritten. Name a new file.")


def check_table_paths(session: Session, *paths: Path) -> None:
    """Refuse what can be refused before the tables' content is known."""
    for index, path in enumerate(paths):
        check_output_path(session, path)
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a folder, a device or a pipe. Name a file.")
        if path.is_symlink():
            raise InputError(f"{path} is a link, and is left as it is. Name a file.")
        if any(_overlap(path, earlier) for earlier in paths[:index]):
            raise InputError(f"{path} is named twice. Give each table a file of its own.")
        check_table_ending(path)
        check_writable(path.parent)


def check_replaceable(session: Session, path: Path, is_known: Callable[[bytes], bool]) -> None:
    """Refuse a file that has no receipt, unless it is empty or its content `is_known`."""
    content = path.read_bytes() if path.exists() else b""
    if content and not _receipt_path(session, path, content).exists() and not is_known(content):
        raise InputError(
            f"{path} was changed after wardproof wrote it, or this workspace did not write it, so "
            "it is not replaced. Name another file, or move that one away."
        )


def write_tables(
    session: Session, tables: Sequence[tuple[Path, OutputTable]], action: str, **audit_details: str
) -> None:
    """Write these tables once every one of them is allowed, and log the `action` first."""
    check_table_paths(session, *(path for path, _ in tables))
    files = {path: table.as_file(path) for path, table in tables}
    for path, table in tables:
        check_replaceable(session, path, partial(_is_same_table, table, files[path]))
    session.workspace.audit.append(action, **audit_details)
    write_files(session, files)


def write_files(session: Session, files: dict[Path, bytes]) -> None:
    """Write files that have been checked, each with its receipt. A full disk replaces none."""
    session.workspace.folder(_RECEIPTS)
    with ExitStack() as stack:
        drafts = []
        for path, data in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o666
            draft = stack.enter_context(AtomicFile(path, mode))
            draft.write(data)
            drafts.append(draft)
            _receipt_path(session, path, data).touch()
        for draft in drafts:
            draft.keep()
    for path in filter(_in_a_report, files):
        session.progress.say(f"{path} lies in a report's folder, so `verify` will call it added.")


def _is_same_table(table: OutputTable, as_file: bytes, content: bytes) -> bool:
    """Say whether a file holds this table. An earlier wardproof wrote CSV, whatever the name."""
    return content in (as_file, table.as_csv())


def _overlap(path: Path, other: Path) -> bool:
    """Say whether two paths are the same, or one lies inside the other."""
    return _real_path(path).is_relative_to(_real_path(other)) or _real_path(other).is_relative_to(
        _real_path(path)
    )


def _receipt_path(session: Session, path: Path, content: bytes) -> Path:
    content_and_path = hashlib.sha256(content).digest() + os.fsencode(_real_path(path))
    return session.root / _RECEIPTS / hashlib.sha256(content_and_path).hexdigest()


def _in_a_report(path: Path) -> bool:
    return any(os.path.lexists(folder / _SIGNATURE) for folder in _real_path(path).parents)


def _real_path(path: Path) -> Path:
    """Resolve a path. Unlike `Path.resolve`, this raises nothing for a loop of links."""
    return Path(os.path.realpath(path))
