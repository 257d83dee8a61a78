"""A key that is lost, or is another workspace's, is an error until it is restored or replaced."""

import shutil
from dataclasses import replace

import pytest

from tests.catalog.test_output_files import files, revalidate
from tests.store.test_formats import unpacked
from tests.support import wardproof
from tests.ward import STAYS, logged
from wardproof.catalog import keys
from wardproof.catalog.ehr_import import import_ehr_extract
from wardproof.catalog.session import Session
from wardproof.pipeline import backup, reads
from wardproof.pipeline.rounds import reads_store
from wardproof.reports.signing import Signer, fingerprint, verify
from wardproof.schemas.ct.selection import RadiologyReport
from wardproof.schemas.errors import InputError, SetupError
from wardproof.store.notes import UNREADABLE
from wardproof.store.report_sets import add_report_set
from wardproof.store.workspace import Workspace


def import_one(session, folder, name):
    (export := folder / "export").mkdir(exist_ok=True)
    (export / "stays.csv").write_text("mrn,in,out\n77,2024-03-04 09:00,2024-03-04 15:00\n")
    (export / "v.csv").write_text("mrn,time,Pulse\n77,2024-03-04 09:30,81\n")
    (mapping := folder / "m.yaml").write_text(
        "timezone: UTC\nstays: {file: stays.csv, patient: mrn, icu_in: in, icu_out: out}\n"
        "tables: {v: {file: v.csv, patient: mrn, time: time, columns: {Pulse: HR}}}\n"
    )
    return import_ehr_extract(session, export, name, None, mapping)


def write_note(session, folder, reader):
    (sheet := folder / "sheet.csv").write_text(
        f"stay_id,reader,septic,onset_hour,note\n{STAYS.timeline.stay_ids[0]},{reader},0,,Seen\n"
    )
    reads.import_reads(session, "ward", sheet, None)


def test_a_lost_signing_key_stops_a_validation_before_it_starts(ward, tmp_path):
    backup.back_up(ward, tmp_path / "a.tar", tmp_path / "keys.tar")
    shutil.rmtree(ward.keys)
    before = files(tmp_path)
    with pytest.raises(SetupError, match=r"signing\.key is missing.*restore.*keys replace signing"):
        revalidate(ward, tmp_path / "second")
    assert "signing.key is missing" in wardproof("doctor", status=1).stdout
    assert files(tmp_path) == before
    backup.restore(ward, tmp_path / "a.tar", tmp_path / "keys.tar", mend=True)
    assert ward.signer.public == verify(tmp_path / "first").evidence.public_key


def test_a_signing_key_is_replaced_only_when_lost_and_that_is_logged(ward, tmp_path):
    earlier = (ward.keys / "signing.pub").read_text()
    with pytest.raises(InputError, match="has lost no signing key"):
        keys.replace_key(ward, "signing")
    (ward.keys / "signing.key").unlink()
    with pytest.raises(SetupError, match="its public key is there"):
        _ = Session(tmp_path / "new").signer
    printed = wardproof("keys", "replace", "signing").stdout
    new = fingerprint((ward.keys / "signing.pub").read_text())
    assert f"a new signing key in {ward.keys}: {new}" in printed
    assert [details for _, details in logged(ward, "keys.replace")] == [
        {"kind": "signing", "key": new}
    ]
    assert fingerprint(ward.signer.public) == new != fingerprint(earlier)
    assert [path.read_text() for path in ward.keys.glob("signing-*.pub")] == [earlier]


def test_another_workspaces_signing_key_is_refused_until_it_is_adopted(ward, tmp_path):
    ward.keys = tmp_path / "others"
    other = Signer(ward.keys).public
    with pytest.raises(SetupError, match="not the key that this workspace signs with"):
        _ = ward.signer
    findings = backup.back_up(ward, tmp_path / "a.tar", tmp_path / "keys.tar").findings
    assert [finding.passed for finding in findings if "signs with" in finding.text] == [False]
    assert keys.replace_key(ward, "signing") == (fingerprint(other), False)
    assert ward.signer.public == other


def test_a_workspace_of_format_3_misses_its_keys_too(tmp_path):
    session = unpacked(3, tmp_path)
    keys.replace_key(session, "signing")  # the samples come without one
    assert list(keys.key_faults(session)) == []
    shutil.rmtree(session.keys)
    signing, notes, studies = keys.key_faults(session)
    assert "keys replace signing" in signing
    assert "keys replace notes" in notes
    assert "studies delete chest" in studies
    with pytest.raises(SetupError, match="studies delete chest"):
        add_report_set(
            session.workspace, session.keys, "a", [RadiologyReport("", "", "", ())], synthetic=True
        )
    assert not session.keys.exists()


@pytest.mark.parametrize("fingerprinted", [True, False])
def test_a_lost_or_foreign_link_key_stops_an_import(session, tmp_path, monkeypatch, fingerprinted):
    if not fingerprinted:  # as an earlier version stored a cohort
        add = Workspace.add

        def without(self, record):
            details = {key: value for key, value in record.details.items() if key != "link_key"}
            add(self, replace(record, details=details))

        monkeypatch.setattr(Workspace, "add", without)
    first = import_one(session, tmp_path, "first")
    (session.keys / f"links/{first.hash}.link").unlink()  # cut on purpose
    import_one(session, tmp_path, "second")
    (other := Session(tmp_path / "other")).keys = tmp_path / "other-keys"
    import_one(other, tmp_path, "theirs")
    (mistaken := Session()).keys = other.keys
    with pytest.raises(SetupError, match="not the key of this workspace's links"):
        import_one(mistaken, tmp_path, "third")
    shutil.rmtree(session.keys)
    with pytest.raises(SetupError, match=r"link\.key is missing.*keys replace link"):
        import_one(session, tmp_path, "third")
    assert keys.replace_key(session, "link")[1]
    assert session.links.opens(import_one(session, tmp_path, "third").hash)


def test_notes_need_their_key_until_it_is_given_up_and_open_when_it_returns(ward, tmp_path):
    def notes():
        return [read.note for read in reads_store(ward, "sepsis", "ward", None).latest(notes=True)]

    write_note(ward, tmp_path, "ann")
    (key,) = ward.keys.glob("notes-*.key")
    key.rename(tmp_path / "lost")
    for work in (notes, lambda: write_note(ward, tmp_path, "ben")):
        with pytest.raises(SetupError, match="keys replace notes"):
            work()
    assert not list(ward.keys.glob("notes-*.key"))
    keys.replace_key(ward, "notes")
    write_note(ward, tmp_path, "ben")
    assert notes() == [UNREADABLE, "Seen"]
    (tmp_path / "lost").rename(key)
    assert notes() == ["Seen", "Seen"]
