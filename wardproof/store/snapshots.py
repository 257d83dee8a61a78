"""A consistent copy of a workspace that is in use, and putting one back."""

import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from wardproof.files.atomic import PARTIAL, sole_writer
from wardproof.schemas.errors import InputError, SetupError
from wardproof.store.archives import Members
from wardproof.store.database import DATABASE
from wardproof.store.workspace import RESTORING

# These are emptied once the database has what became of them, so they are copied before it. All
# other files are written before the database names them, so they are copied after it.
_BEFORE = {"incoming", "unfinished"}
_SYSTEM = "lost+found"
_PASSING = {"locks", "owners", "scratch", "spools", "workspace.lock", f"{DATABASE}-journal"}


def snapshot(root: Path, keys: Path) -> Members:
    """Yield all that a workspace keeps. Keys are left out, even if they lie inside it."""
    yield from files_under(root, sorted(_BEFORE), excluding=keys)
    yield DATABASE, _database(root / DATABASE)
    rest = {x.name for x in root.iterdir()} - _BEFORE - _PASSING - {DATABASE, RESTORING, _SYSTEM}
    yield from files_under(root, sorted(rest), excluding=keys)


def files_under(root: Path, names: Iterable[str], *, excluding: Path) -> Iterator[tuple[str, Path]]:
    """Links are followed, for a large folder may have been moved to another disk."""
    for name in names:
        path = root / name
        if path.match(PARTIAL) or path.name == _SYSTEM or path.resolve() == excluding.resolve():
            continue
        if path.is_file():
            yield name, path
        elif path.is_dir() and not path.parent.resolve().is_relative_to(path.resolve()):
            try:
                inside = sorted(f"{name}/{x.name}" for x in path.iterdir())
            except FileNotFoundError:
                continue
            yield from files_under(root, inside, excluding=excluding)


def _database(path: Path) -> bytes:
    """SQLite copies it in one step, under a read lock: those who save wait for that long."""
    live, copy = sqlite3.connect(path, timeout=60), sqlite3.connect(":memory:")
    with closing(live), closing(copy):
        try:
            live.backup(copy)
            if copy.execute("PRAGMA integrity_check").fetchall() == [("ok",)]:
                with copy:  # or a restore would sign people in again
                    copy.execute("DELETE FROM logins")
                return copy.serialize()
        except sqlite3.DatabaseError:
            pass
    raise SetupError(f"{path} is damaged, so no backup was written. Restore an earlier one.")


def check_vacant(root: Path) -> None:
    names = {x.name for x in root.iterdir()} - {_SYSTEM} if root.exists() else set()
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
    made, staged = not root.exists(), root / RESTORING
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    with sole_writer(root):
        check_vacant(root)
        staged.mkdir(mode=0o700, exist_ok=True)
        for left in staged.iterdir():  # by a restore that was killed
            _remove(left)
        try:
            yield staged
        except BaseException:
            if made or {x.name for x in root.iterdir()} <= {RESTORING, _SYSTEM}:
                shutil.rmtree(root if made else staged)
            raise
        with suppress(PermissionError):  # another user's folder; what is in it is private anyway
            root.chmod(0o700)
        for path in sorted(staged.iterdir(), key=lambda x: x.name == DATABASE):
            _remove(root / path.name)
            path.rename(root / path.name)
        staged.rmdir()


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
