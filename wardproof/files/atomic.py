"""Write files so that a kill, a power cut or a full disk leaves a whole file or none."""

import fcntl
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

PARTIAL_GLOB = ".????????????????.partial"  # a glob for the hidden names of unfinished files
INCOMPLETE = "INCOMPLETE-EXPORT"


class AtomicFile:
    """A file that has no name until it is kept, so the kernel removes it if the process dies.

    Where the file system has no such files, as on NFS, and for the instant of a replacement, it
    has a hidden name. Its lock then tells `sweep` that its writer is still running.
    """

    def __init__(self, path: Path, mode: int = 0o666) -> None:
        self.path = path
        self._mode = mode
        self._hidden_path = path.with_name(f".{secrets.token_hex(8)}.partial")

    def __enter__(self) -> Self:
        with self._errors_with_path():
            try:
                self._handle = os.open(self.path.parent, os.O_TMPFILE | os.O_WRONLY, self._mode)
                fcntl.flock(self._handle, fcntl.LOCK_EX)
            except (OSError, AttributeError):
                self._open_hidden()
        return self

    def __exit__(self, *_: object) -> None:
        self._hidden_path.unlink(missing_ok=True)
        os.close(self._handle)

    def write(self, data: bytes | memoryview) -> None:
        """Append all of `data` to the file."""
        unwritten = memoryview(data).cast("B")
        with self._errors_with_path():
            while unwritten:
                unwritten = unwritten[os.write(self._handle, unwritten) :]

    def keep(self, *, replace: bool = True) -> None:
        """Sync the file and give it its name.

        Without `replace`, raise FileExistsError if the name is taken.
        """
        with self._errors_with_path():
            os.fsync(self._handle)
            folder = os.open(self.path.parent, os.O_RDONLY)
            try:
                self._link_into(folder, replace)
                with suppress(OSError):  # not every file system can sync a folder
                    os.fsync(folder)
            finally:
                os.close(folder)

    def _link_into(self, folder: int, replace: bool) -> None:
        """Link the file under its final name in the open `folder`."""
        has_hidden_name = self._hidden_path.exists()
        source = self._hidden_path if has_hidden_name else f"/proc/self/fd/{self._handle}"
        try:
            os.link(source, self.path.name, dst_dir_fd=folder)
        except OSError:  # the name is taken, or the file system has no hard links
            if not replace and os.path.lexists(self.path):
                raise
            if not has_hidden_name:
                sweep(self.path.parent)
                os.link(source, self._hidden_path.name, dst_dir_fd=folder)
            self._hidden_path.replace(self.path)

    def _open_hidden(self) -> None:
        """Create and lock the file under its hidden name."""
        sweep(self.path.parent)
        while True:
            self._handle = os.open(self._hidden_path, os.O_CREAT | os.O_WRONLY, self._mode)
            with suppress(OSError):  # with no locks, nothing is swept either
                fcntl.flock(self._handle, fcntl.LOCK_EX)
            if self._hidden_path.exists():
                return
            os.close(self._handle)  # another command swept it before it was locked

    @contextmanager
    def _errors_with_path(self) -> Iterator[None]:
        """Add the file's path to any OSError, since a full disk's error does not say which disk."""
        try:
            yield
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.path)) from None


def sweep(folder: Path) -> None:
    """Remove the unfinished files that killed writers left in this folder."""
    for path in folder.glob(PARTIAL_GLOB):
        with suppress(OSError), path.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.unlink()


def move_up(folder: Path, names: Iterable[str]) -> None:
    """Move the named entries out of a folder and into its parent."""
    for name in names:
        (folder / name).replace(folder.parent / name)
    handle = os.open(folder.parent, os.O_RDONLY)
    with suppress(OSError):  # not every file system can sync a folder
        os.fsync(handle)
    os.close(handle)


@contextmanager
def staged_directory(folder: Path) -> Iterator[Path]:
    """Yield a subfolder to write an export in, and move its files up into `folder` on success.

    `folder` must be empty. Until the move, the subfolder's name shows that files are missing. It
    lies inside `folder`, because that may be a mount point, or more private than its parent.
    """
    staged = folder / INCOMPLETE
    staged.mkdir()
    try:
        yield staged
    except BaseException:
        shutil.rmtree(staged, ignore_errors=True)
        raise
    move_up(staged, [path.name for path in staged.iterdir()])
    staged.rmdir()


def discard(folder: Path) -> None:
    """Remove a folder, renaming it first so that no part of it stays under its name.

    Folders that a killed removal left beside it are removed too.
    """
    folder.rename(folder.with_name(f".{secrets.token_hex(8)}.partial"))
    for path in folder.parent.glob(PARTIAL_GLOB):
        shutil.rmtree(path, ignore_errors=True)


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Lock a folder, waiting for any other command that is filling it. No lock file is left."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # NFS cannot lock a folder
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


def create_private(path: Path, data: bytes) -> None:
    """Write a file that only this user can read. If the file exists, it is left as it is."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with AtomicFile(path, 0o600) as file, suppress(FileExistsError):
        file.write(data)
        file.keep(replace=False)
