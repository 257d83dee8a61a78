import hashlib
import io
import json
import os
import shutil
import stat
import tarfile
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests import ct
from tests.support import wardproof
from tests.ward import OTHERS, READERS, logged, open_round, signed_in_as, sql
from wardproof import InputError, SetupError
from wardproof.catalog.ct_cohorts import load_scans
from wardproof.catalog.ct_import import import_scans
from wardproof.catalog.session import Session
from wardproof.pipeline.backup import back_up, restore
from wardproof.pipeline.rounds import all_rounds
from wardproof.schemas.ct.selection import RadiologyReport
from wardproof.schemas.reads import Read, StayAnnotation
from wardproof.store import archives
from wardproof.store.database import FORMAT, metadata
from wardproof.store.report_sets import add_report_set, all_report_sets


def files(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def read(reader, case, note=""):
    return Read(case_id=case, reader=reader, answer=StayAnnotation(call="not_septic"), note=note)


@pytest.fixture
def scanned(session, tmp_path):
    return import_scans(session, [ct.write(tmp_path / "in", *ct.series())], "ct", None)


def test_all_that_was_stored_comes_back_and_the_keys_only_when_asked(
    ward, scanned, tmp_path, monkeypatch
):
    open_round(ward, OTHERS[:2]).reads.add([read(READERS[0], OTHERS[0], "a note")])
    add_report_set(
        ward.workspace, ward.keys, "chest", [RadiologyReport("A", "Text", "P", ())], synthetic=False
    )
    signed_in_as(ward, "analyst")
    extra_files = [
        "sandbox.yaml",
        "incoming/a/b/c.image",
        "unfinished/a/seed",
        "reports/é/a",
        "logs/a/b",
    ]
    for name in extra_files:
        (ward.root / name).parent.mkdir(parents=True, exist_ok=True)
        (ward.root / name).write_text(f"# {name}")
    before = files(ward.root)
    (ward.root / "artefacts").rename(tmp_path / "other-disk")
    (ward.root / "artefacts").symlink_to(tmp_path / "other-disk")
    (ward.root / "link").symlink_to(ward.keys)
    back_up(ward, file := tmp_path / "backup", keys_file := tmp_path / "keys-backup")
    assert {stat.S_IMODE(path.stat().st_mode) for path in (file, keys_file)} == {0o600}
    assert not any(key.read_bytes() in file.read_bytes() for key in ward.keys.glob("*.key"))

    monkeypatch.setenv("WARDPROOF_KEYS", str(tmp_path / "new-keys"))
    printed = wardproof("restore", file, "--workspace", tmp_path / "new").stdout
    assert "No keys were restored" in printed
    assert "readers' notes; the reports chest; the link from ct to its patients" in printed
    new = Session(tmp_path / "new")
    kept = {
        name: content for name, content in before.items() if not name.endswith((".lock", ".sqlite"))
    }
    assert {
        name: content for name, content in files(new.root).items() if name != "workspace.sqlite"
    } == kept
    assert not any(path.stat().st_mode & 0o077 for path in (new.root, *new.root.glob("*/*")))
    for table in metadata.tables.keys() - {"audit", "logins"}:
        assert sql(new, f"SELECT * FROM {table}") == sql(ward, f"SELECT * FROM {table}")
    assert [len(sql(session, "SELECT * FROM logins")) for session in (ward, new)] == [1, 0]
    assert new.workspace.audit.entries()[:-1] == ward.workspace.audit.entries()[:-1]
    checksum = hashlib.sha256(file.read_bytes()[:-64]).hexdigest()
    assert logged(ward, "backup.finish")[0][1]["checksum"] == checksum
    assert logged(new, "backup.restore")[0][1]["checksum"] == checksum

    assert restore(new, file, keys_file, mend=True).locked == []
    assert files(new.keys) == files(ward.keys)
    assert all_rounds(new)[0].reads.latest(notes=True)[0].note == "a note"
    assert all_report_sets(new.workspace, new.keys)[0].reports()[0].text == "Text"
    (new.keys / "link.key").write_text("another")
    with pytest.raises(InputError, match=r"link\.key differs"):
        restore(Session(tmp_path / "third"), file, keys_file)
    assert not (tmp_path / "third").exists()


def test_every_answer_acknowledged_before_a_backup_is_in_it(ward, tmp_path):
    stored = open_round(ward, OTHERS[:2])
    acknowledged = []
    stop = threading.Event()

    def save(reader):
        while not stop.wait(0.005):
            note = f"{reader} {time.monotonic()}"
            stored.reads.add([read(reader, OTHERS[0], note)])
            acknowledged.append(note)

    stored.reads.add([read(READERS[0], OTHERS[1], "makes the key")])
    began = []
    with ThreadPoolExecutor() as pool:
        saving = [pool.submit(save, reader) for reader in READERS[:3]]
        try:
            for number in range(3):
                while len(acknowledged) < 5 + max(map(len, began), default=0):
                    assert not any(future.done() for future in saving)
                    time.sleep(0.01)
                began.append(set(acknowledged))
                back_up(ward, tmp_path / f"{number}.tar")
        finally:
            stop.set()
    assert [future.exception() for future in saving] == [None] * 3
    for number, owed in enumerate(began):
        outcome = restore(new := Session(tmp_path / f"new-{number}"), tmp_path / f"{number}.tar")
        assert "form one chain" in outcome.findings[0].text
        restored = all_rounds(new)[0].reads.versions(notes=True)
        assert {version.note for version in restored} >= owed
        assert len(restored) == len(logged(new, "read.save"))


def test_a_damaged_table_or_volume_is_named_and_mended(session, scanned, tmp_path):
    back_up(session, good := tmp_path / "good")
    before = files(folder := session.root / "artefacts")
    (volume,) = folder.glob("*.npy")
    volume.unlink()
    printed = wardproof("backup", tmp_path / "bad", status=1).stdout
    assert f"{volume.stem} is missing or damaged" in printed
    assert "are NOT in it" in printed
    assert not restore(Session(tmp_path / "new"), tmp_path / "bad").findings[-1].passed
    (folder / f"{scanned.artefacts['cases']}.parquet").write_bytes(b"rot")
    with pytest.raises(SetupError, match="--mend"):
        load_scans(session, scanned)
    assert all(finding.passed for finding in restore(session, good, mend=True).findings)
    assert files(folder) == before
    assert len(logged(session, "backup.mend")) == 1


def test_a_job_with_the_wrong_keys_or_an_unmounted_disk_fails(session, scanned, tmp_path):
    (session.root / "logs").symlink_to(tmp_path / "unmounted")
    (job := Session()).keys = tmp_path / "another-users"
    findings = back_up(job, tmp_path / "a", tmp_path / "b").findings
    unmounted, no_keys = (finding.text for finding in findings if not finding.passed)
    assert "logs is a link that leads nowhere" in unmounted
    assert "another-users holds no key" in no_keys


def test_nothing_is_overwritten(session, tmp_path):
    with pytest.raises(InputError, match="no workspace"):
        back_up(session, file := tmp_path / "backup")
    session.workspace.audit.append("any")
    back_up(session, file, keys_file := tmp_path / "keys-backup")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/a").touch()
    before = files(tmp_path)
    for message, act in {
        "never overwrites. Name a new file": lambda: back_up(session, file),
        "inside": lambda: back_up(session, session.root / "a"),
        "twice": lambda: back_up(session, tmp_path / "a", tmp_path / "a"),
        "workspace is not empty": lambda: restore(session, file),
        "mine is not empty": lambda: restore(Session(tmp_path / "mine"), file),
        "of the keys, not": lambda: restore(Session(tmp_path / "new"), keys_file),
    }.items():
        with pytest.raises(InputError, match=message):
            act()
    assert files(tmp_path) == before
    session.keys = session.root
    with pytest.raises(SetupError, match="would hold them"):
        back_up(session, tmp_path / "a")


def forged(*members, **header):
    """Return an archive with a true checksum. A member is a name and a type."""
    text = json.dumps({"layout": 1, "content": "workspace", "format": FORMAT} | header).encode()
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as tar:
        for name, kind in [(archives.HEADER, b"0"), ("workspace.sqlite", b"0"), *members]:
            member = tarfile.TarInfo(name)
            member.type = kind
            member.linkname = ".."
            member.size = len(text) * (kind == b"0")
            tar.addfile(member, io.BytesIO(text))
    return buffer.getvalue() + hashlib.sha256(buffer.getvalue()).hexdigest().encode()


def test_a_damaged_foreign_newer_or_unsafe_file_is_refused_and_leaves_nothing(session, tmp_path):
    session.workspace.audit.append("any")
    back_up(session, file := tmp_path / "backup")
    good = file.read_bytes()
    offsets = range(100, file.stat().st_size, 4001)
    unsafe = [
        (name, b"0") for name in ("../out", f"{tmp_path}/out", "a/../../out", "workspace.sqlite")
    ]
    unsafe += [("a", kind) for kind in (tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE)]
    for message, contents in {
        "damaged or cut short": [good[:offset] for offset in (*offsets, -1, -64)]
        + [good[:offset] + bytes([good[offset] ^ 1]) + good[offset + 1 :] for offset in offsets],
        "not a wardproof backup": [b"", b"PK\3\4", good[1024:]],
        "newer wardproof": [forged(format=FORMAT + 1), forged(layout=2)],
        "member 3": [forged(member) for member in unsafe],
        "sqlite is damaged": [forged()],
    }.items():
        for content in contents:
            file.write_bytes(content)
            with pytest.raises((InputError, SetupError), match=message):
                restore(Session(tmp_path / "new"), file)
            assert {path.name for path in tmp_path.iterdir()} == {"backup", "workspace"}


def test_a_stopped_backup_is_absent_and_a_killed_restore_is_repeated(
    session, tmp_path, monkeypatch
):
    def interrupt(*_):
        raise KeyboardInterrupt

    session.workspace.audit.append("any")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", interrupt)
        with pytest.raises(KeyboardInterrupt):
            back_up(session, tmp_path / "to/backup")
    assert not list((tmp_path / "to").iterdir())
    back_up(session, tmp_path / "to/backup")
    shutil.copytree(session.root, tmp_path / "new/.restoring")
    with pytest.raises(SetupError, match="has not finished"):
        _ = Session(tmp_path / "new").workspace
    restore(new := Session(tmp_path / "new"), tmp_path / "to/backup")
    assert list(files(new.root)) == ["workspace.sqlite"]


def test_a_large_file_is_streamed(session, tmp_path):
    with (session.workspace.folder("logs") / "large").open("wb") as file:
        file.truncate(2**25)
    tracemalloc.start()
    back_up(session, tmp_path / "backup")
    restore(Session(tmp_path / "new"), tmp_path / "backup")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (tmp_path / "new/logs/large").stat().st_size == 2**25
    assert peak < 2**23
