import errno
import os
import subprocess
import sys

import pytest

from wardproof.files.atomic import AtomicFile, create_private, sweep
from wardproof.store.files import write_atomically

KILLED = """
import os, pathlib, sys
from wardproof.files.atomic import AtomicFile
{before}
with AtomicFile(pathlib.Path(sys.argv[1])) as draft:
    draft.write(b"half")
    os.kill(os.getpid(), 9)
"""


@pytest.mark.parametrize("unnamed_files", [True, False])
def test_a_killed_write_leaves_nothing_once_the_next_is_done(tmp_path, monkeypatch, unnamed_files):
    write_atomically(path := tmp_path / "a", b"old")
    script = KILLED.format(before="" if unnamed_files else "del os.O_TMPFILE")
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -9
    assert path.read_bytes() == b"old"
    assert len(list(tmp_path.iterdir())) == (1 if unnamed_files else 2)
    if not unnamed_files:
        monkeypatch.delattr(os, "O_TMPFILE")
    write_atomically(path, b"new")
    create_private(path, b"not written")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"new"]


def test_a_living_writers_draft_is_not_swept(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "O_TMPFILE")
    with AtomicFile(tmp_path / "a") as draft:
        draft.write(b"whole")
        sweep(tmp_path)
        draft.keep()
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("a", b"whole")]


def test_a_full_disk_is_named_by_the_file_that_did_not_fit(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=f"No space left on device: '{tmp_path}/a'"):
        write_atomically(tmp_path / "a", b"data")
    assert not list(tmp_path.iterdir())
