"""Writes that leave a whole file or none, through a kill, a power cut or a full disk."""

import fcntl
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

PARTIAL = ".????????????????.partial"
INCOMPLETE = "INCOMPLETE-EXPORT"


class AtomicFile:
    """A file that has no name until it is kept, so the kernel removes it if the process dies.

    Where the file system has no such files, as on NFS, and for the instant of a replacement, it
    has a hidden name. Its lock then tells `sweep` that its writer lives.
    """

    def __init__(self, path: Path, mode: int = 0o666) -> None:
        self.path, self._mode = path, mode
        self._hidden = path.with_name(f".{secrets.token_hex(8)}.partial")

    def __enter__(self) -> Self:
        with self._naming_errors():
            try:
                self._handle = os.open(self.path.parent, os.O_TMPFILE | os.O_WRONLY, self._mode)
                fcntl.flock(self._handle, fcntl.LOCK_EX)
            except (OSError, AttributeError):
                self._open_hidden()
        return self

    def __exit__(self, *_: object) -> None:
        self._hidden.unlink(missing_ok=True)
        os.close(self._handle)

    def write(self, data: bytes | memoryview) -> None:
        left = memoryview(data).cast("B")
        with self._naming_errors():
            while left:
                left = left[os.write(self._handle, left) :]

    def keep(self, *, replace: bool = True) -> None:
        """Give it its name. Without `replace`, raise FileExistsError if that is taken."""
        with self._naming_errors():
            os.fsync(self._handle)
            folder = os.open(self.path.parent, os.O_RDONLY)
            try:
                self._name(folder, replace)
                with suppress(OSError):  # not every file system can
                    os.fsync(folder)
            finally:
                os.close(folder)

    def _name(self, folder: int, replace: bool) -> None:
        hidden = self._hidden.exists()
        source = self._hidden if hidden else f"/proc/self/fd/{self._handle}"
        try:
            os.link(source, self.path.name, dst_dir_fd=folder)
        except OSError:  # the name is taken, or the file system has no hard links
            if not replace and os.path.lexists(self.path):
                raise
            if not hidden:
                sweep(self.path.parent)
                os.link(source, self._hidden.name, dst_dir_fd=folder)
            self._hidden.replace(self.path)

    def _open_hidden(self) -> None:
        sweep(self.path.parent)
        while True:
            self._handle = os.open(self._hidden, os.O_CREAT | os.O_WRONLY, self._mode)
            with suppress(OSError):  # with no locks, nothing is swept either
                fcntl.flock(self._handle, fcntl.LOCK_EX)
            if self._hidden.exists():
                return
            os.close(self._handle)  # another command swept it before it was locked

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        """A full disk's error does not say which disk."""
        try:
            yield
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.path)) from None


def sweep(folder: Path) -> None:
    """Remove the drafts of writers that were killed."""
    for path in folder.glob(PARTIAL):
        with suppress(OSError), path.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.unlink()


def move_up(folder: Path, names: Iterable[str]) -> None:
    """Move these out of a folder, into the one that holds it."""
    for name in names:
        (folder / name).replace(folder.parent / name)
    handle = os.open(folder.parent, os.O_RDONLY)
    with suppress(OSError):  # not every file system can
        os.fsync(handle)
    os.close(handle)


@contextmanager
def staged_directory(folder: Path) -> Iterator[Path]:
    """Yield a place for all the files of an empty folder, whose name shows that some are missing.

    It lies inside, for the folder may be a mount point, or more private than the one above.
    """
    (staged := folder / INCOMPLETE).mkdir()
    try:
        yield staged
    except BaseException:
        shutil.rmtree(staged, ignore_errors=True)
        raise
    move_up(staged, [x.name for x in staged.iterdir()])
    staged.rmdir()


def discard(folder: Path) -> None:
    """Remove a folder, so that no part of it stays under its name, and any that a kill left."""
    folder.rename(folder.with_name(f".{secrets.token_hex(8)}.partial"))
    for path in folder.parent.glob(PARTIAL):
        shutil.rmtree(path, ignore_errors=True)


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Wait for any other command that is filling this folder. It leaves no lock file there."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # NFS cannot lock a folder
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


def create_private(path: Path, data: bytes) -> None:
    """Write a whole file that is not there yet. One that is there is left as it is."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with AtomicFile(path, 0o600) as draft, suppress(FileExistsError):
        draft.write(data)
        draft.keep(replace=False)
