"""Take a consistent copy of a workspace that is in use, and put one back."""

import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from wardproof.files.atomic import PARTIAL_GLOB, sole_writer
from wardproof.schemas.errors import InputError, SetupError
from wardproof.store.archives import Members
from wardproof.store.database import DATABASE
from wardproof.store.workspace import RESTORING

# These are emptied once the database has what became of them, so they are copied before it. All
# other files are written before the database names them, so they are copied after it.
_COPIED_FIRST = {"incoming", "unfinished"}
_LOST_AND_FOUND = "lost+found"
_TEMPORARY = {"locks", "owners", "scratch", "spools", "workspace.lock", f"{DATABASE}-journal"}


def snapshot(root: Path, keys: Path) -> Members:
    """Yield all that a workspace keeps. Keys are left out, even if they lie inside it."""
    yield from files_under(root, sorted(_COPIED_FIRST), excluding=keys)
    yield DATABASE, _copy_database(root / DATABASE)
    left_out = {*_COPIED_FIRST, *_TEMPORARY, DATABASE, RESTORING, _LOST_AND_FOUND}
    rest = _names_in(root) - left_out
    yield from files_under(root, sorted(rest), excluding=keys)


def files_under(root: Path, names: Iterable[str], *, excluding: Path) -> Iterator[tuple[str, Path]]:
    """Yield the relative name and the path of each file at or beneath these names in `root`.

    Links are followed, for a large folder may have been moved to another disk.
    """
    for name in names:
        path = root / name
        if (
            path.match(PARTIAL_GLOB)
            or path.name == _LOST_AND_FOUND
            or path.resolve() == excluding.resolve()
        ):
            continue
        if path.is_file():
            yield name, path
        elif path.is_dir() and not path.parent.resolve().is_relative_to(path.resolve()):
            try:
                children = sorted(f"{name}/{child.name}" for child in path.iterdir())
            except FileNotFoundError:
                continue
            yield from files_under(root, children, excluding=excluding)


def _copy_database(path: Path) -> bytes:
    """Return a checked copy of the database, with nobody signed in.

    SQLite copies it in one step, under a read lock: those who save wait for that long.
    """
    live = sqlite3.connect(path, timeout=60)
    copy = sqlite3.connect(":memory:")
    with closing(live), closing(copy):
        try:
            live.backup(copy)
            if copy.execute("PRAGMA integrity_check").fetchall() == [("ok",)]:
                with copy:  # Otherwise a restore would sign people in again.
                    copy.execute("DELETE FROM logins")
                return copy.serialize()
        except sqlite3.DatabaseError:
            pass
    raise SetupError(f"{path} is damaged, so no backup was written. Restore an earlier one.")


def check_vacant(root: Path) -> None:
    """Refuse a folder to restore into, unless it is empty or holds only an unfinished restore."""
    names = _names_in(root) - {_LOST_AND_FOUND} if root.exists() else set()
    if DATABASE in names or (names and RESTORING not in names):
        raise InputError(
            f"{root} is not empty, and a restore never overwrites. Name a new folder with "
            "--workspace, or give --mend to replace only damaged artefacts."
        )


@contextmanager
def staged_workspace(root: Path) -> Iterator[Path]:
    """Yield a folder to fill, which then becomes the workspace. The database moves last.

    It lies inside `root`, which may be a mount point or the only folder that this user can write.
    """
    root_is_new = not root.exists()
    staged = root / RESTORING
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    with sole_writer(root):
        check_vacant(root)
        staged.mkdir(mode=0o700, exist_ok=True)
        for leftover in staged.iterdir():  # A restore that was killed may have left some.
            _remove(leftover)
        try:
            yield staged
        except BaseException:
            if root_is_new or _names_in(root) <= {RESTORING, _LOST_AND_FOUND}:
                shutil.rmtree(root if root_is_new else staged)
            raise
        # The folder may be another user's. What is in it is private anyway.
        with suppress(PermissionError):
            root.chmod(0o700)
        for path in sorted(staged.iterdir(), key=lambda entry: entry.name == DATABASE):
            _remove(root / path.name)
            path.rename(root / path.name)
        staged.rmdir()


def _names_in(folder: Path) -> set[str]:
    return {path.name for path in folder.iterdir()}


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
