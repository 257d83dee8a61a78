"""Imports and exports that are killed at each step. A fork dies with no chance to clean up."""

import errno
import os
import shutil
from pathlib import Path

import pytest

from tests import ct
from tests.support import wardproof, write_cohort
from wardproof import InputError, SetupError
from wardproof.catalog import ct_import
from wardproof.catalog.cohort_kinds import export_cohort
from wardproof.catalog.ct_cohorts import load_scans
from wardproof.catalog.ehr_cohorts import import_cohort
from wardproof.catalog.session import Session
from wardproof.pipeline.backup import back_up, restore
from wardproof.store.import_transaction import begin_import
from wardproof.store.links import Links
from wardproof.store.workspace import Record, Workspace

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def killed(work, owner, name, after=0):
    """Do the work in a fork, which dies as it calls this function, once it has done so `after`."""
    if not (child := os.fork()):
        real = getattr(owner, name)
        calls = iter(range(after))
        setattr(
            owner,
            name,
            lambda *args, **kwargs: (
                os._exit(9) if next(calls, None) is None else real(*args, **kwargs)
            ),
        )
        try:
            work()
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9


def store(session, name, *contents):
    session.links.prepare()
    with begin_import(session.workspace, session.links) as files:
        artefacts = {text: files.put_file(text.encode(), ".bin") for text in contents}
        cohort_hash = os.urandom(8).hex()
        record = Record(kind="cohort", name=name, hash=cohort_hash, details={}, artefacts=artefacts)
        return files.store(record, [{"stay_id": name}])


def stored_names(session):
    """Return the cohorts' names, once it is plain that they need all that is there, and no more."""
    cohorts = session.workspace.find("cohort")
    needed = {name for cohort in cohorts for name in cohort.artefacts.values()}
    assert {path.stem for path in (session.root / "artefacts").iterdir()} == needed
    assert not list(session.workspace.artefacts.damaged(needed))
    assert {path.stem for path in (session.keys / "links").iterdir()} == {
        cohort.hash for cohort in cohorts
    }
    return [cohort.name for cohort in cohorts]


@pytest.mark.parametrize(
    ("step", "finished"),
    [
        ((os, "fsync", 2), False),
        ((Links, "put"), False),
        ((Path, "replace", 1), True),
        ((Workspace, "add"), True),
        ((shutil, "rmtree"), True),
    ],
)
def test_the_next_import_undoes_or_finishes_a_killed_one(session, step, finished):
    store(session, "first", "shared")
    killed(lambda: store(session, "killed", "shared", "a", "b"), *step)
    store(session, "next", "c")
    assert stored_names(session) == (["first", "killed", "next"] if finished else ["first", "next"])


def test_a_living_import_loses_nothing_to_another_or_to_another_workspace(session, tmp_path):
    session.links.prepare()
    with begin_import(session.workspace, session.links) as files:
        parts = {"a": files.put_file(b"a", ".bin")}
        killed(lambda: store(session, "killed", "a"), Links, "put")
        store(session, "other", "b")
        shutil.copytree(session.root, tmp_path / "copy")
        files.store(Record(kind="cohort", name="slow", hash="1", details={}, artefacts=parts), [])
    assert stored_names(session) == ["other", "slow"]
    assert store(session, "slow", "late").hash == "1"
    assert stored_names(session) == ["other", "slow"]
    store(Session(tmp_path / "copy"), "slow", "c")
    assert session.links.get("1") == []


def test_no_cohort_is_stored_without_its_files_or_its_link(session, tmp_path):
    session.links.prepare()
    with begin_import(session.workspace, session.links) as files:
        parts = {"a": files.put_file(b"a", ".bin")}
        shutil.rmtree(next(session.root.glob("artefacts/.*")))
        with pytest.raises(SetupError, match="Repeat the import"):
            files.store(Record(kind="cohort", name="a", hash="1", details={}, artefacts=parts), [])
    killed(lambda: store(session, "killed", "a"), Path, "replace")
    (elsewhere := Session()).keys = tmp_path / "other-keys"
    store(elsewhere, "next", "b")
    assert stored_names(elsewhere) == ["next"]


def test_a_killed_or_repeated_ct_import_leaves_only_the_cohort(session, tmp_path):
    wrong, right = (
        ct.write(tmp_path / str(number), *ct.series(number, range(0, 2 + 2 * number, 2)))
        for number in (2, 3)
    )
    session.links.prepare(), session.workspace.find("cohort")
    killed(lambda: ct_import.import_scans(session, [wrong], "ct", None), Links, "put")
    assert len(list(session.root.glob("artefacts/.*/*.npy"))) == 1
    back_up(session, tmp_path / "backup")
    restore(Session(tmp_path / "restored"), tmp_path / "backup")
    assert not list(tmp_path.glob("restored/artefacts/*"))
    first, again = (ct_import.import_scans(session, [right], "ct", None) for _ in range(2))
    assert first == again
    assert len(load_scans(session, first).scans.series(0).pixels) == 4
    assert sorted(path.suffix for path in session.root.glob("artefacts/*")) == [
        ".npy",
        *[".parquet"] * 2,
    ]
    assert [path.stem for path in session.keys.glob("links/*")] == [first.hash]

    killed(lambda: export_cohort(session, "ct", tmp_path / "out"), Path, "write_bytes", 2)
    with pytest.raises(InputError, match="INCOMPLETE-EXPORT"):
        ct_import.import_scans(session, [tmp_path / "out"], "part", None)


def test_a_stopped_export_is_empty_or_says_that_it_is_incomplete(session, tmp_path, monkeypatch):
    write_cohort(tmp_path / "ward", 5)
    import_cohort(session, [tmp_path / "ward"], "c")
    for step in ("write_bytes", "replace"):
        out = tmp_path / step
        killed(lambda out=out: export_cohort(session, "c", out), Path, step, 2)
        assert len(list(out.glob("*.psv"))) == 2 * (step == "replace")
        with pytest.raises(InputError, match="INCOMPLETE-EXPORT"):
            import_cohort(session, [out], "part")
    assert "was killed" in wardproof("cohort", "export", "c", out, status=2).stderr

    def full(path, _):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", full)
        with pytest.raises(OSError, match="No space"):
            export_cohort(session, "c", tmp_path / "out")
    export_cohort(session, "c", tmp_path / "out")
    assert {path.name for path in tmp_path.glob("out/*")} == {
        path.name for path in tmp_path.glob("ward/*")
    }
