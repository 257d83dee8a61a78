"""A command replaces only what wardproof wrote there and nobody has changed."""

import gzip
import os
import shutil
import stat
from pathlib import Path

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support import wardproof
from tests.ward import STAYS, VENDORS, every_byte, logged
from wardproof.catalog import ehr_import, output_files
from wardproof.catalog.cohort_kinds import export_cohort
from wardproof.catalog.session import Session
from wardproof.files.tables.sheets import read_table
from wardproof.files.tables.writing import OutputTable
from wardproof.pipeline import audit, backup, compare, reads
from wardproof.pipeline.labels import export_labels
from wardproof.pipeline.share import share
from wardproof.pipeline.validate import validate
from wardproof.reports.signing import verify
from wardproof.schemas.errors import InputError

FIRST, SECOND = STAYS.timeline.stay_ids[:2]
EXPORTS = {
    "labels": lambda session, path: export_labels(session, "ward", "source", path),
    "reads": lambda session, path: reads.export_reads(session, "ward", path, None),
    "audit": audit.export_log,
}


def files(folder):
    return {
        path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def answer(session, folder, stay, reader="ann"):
    (sheet := folder / "answer.csv").write_text(
        f"stay_id,reader,septic,onset_hour\n{stay},{reader},1,2\n"
    )
    reads.import_reads(session, "ward", sheet, None)


def revalidate(session, out):
    return validate(session, "ward", VENDORS, out, plan_path=session.root.parent / "plan.yaml")


@pytest.mark.parametrize("export", EXPORTS.values(), ids=EXPORTS)
def test_no_export_touches_a_key_the_workspace_or_a_users_file(ward, tmp_path, export):
    key = ward.keys / "signing.key"
    database = ward.root / "workspace.sqlite"
    (tmp_path / "mine.csv").write_text("minutes of the committee")
    (tmp_path / "link.csv").symlink_to(tmp_path / "mine.csv")
    (tmp_path / "nowhere.csv").symlink_to(tmp_path / "absent.csv")
    (tmp_path / "hard.csv").hardlink_to(key)
    (tmp_path / "door").symlink_to(ward.keys)
    (tmp_path / "disk").mkdir()
    (ward.root / "moved").symlink_to(tmp_path / "disk")
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "stdout").symlink_to(tmp_path / "pipe")
    Session(tmp_path / "other").workspace.find("cohort")
    refused = {
        "keys' folder": [key, ward.keys / "link.key", tmp_path / "door/new.csv"],
        "outside the workspace": [database, ward.root / "moved/a.csv", tmp_path / "other/a.csv"],
        "not replaced": [tmp_path / name for name in ("mine.csv", "hard.csv", "first/tables.xlsx")],
        "is a link": [tmp_path / "link.csv", tmp_path / "nowhere.csv"],
        "device or a pipe": [tmp_path / name for name in ("pipe", "stdout", "disk")],
        "cannot be written as": [tmp_path / name for name in ("a.xls", "a.JSON", "a.xlsx.gz")],
        "cannot be written: ": [tmp_path / "mine.csv/a.csv"],
    }
    before = files(tmp_path)
    for message, paths in refused.items():
        for path in paths:
            with pytest.raises(InputError, match=message):
                export(ward, path)
    assert files(tmp_path) == before


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx"])
def test_an_export_is_repeated_until_someone_changes_it(ward, tmp_path, name):
    EXPORTS["reads"](ward, path := tmp_path / "MRN7712345" / name)
    path.chmod(0o600)
    answer(ward, tmp_path, FIRST)
    assert EXPORTS["reads"](ward, path) == 1
    assert read_table(path, ["stay_id"]).columns == {"stay_id": [FIRST]}
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert b"7712345" not in every_byte(ward.root) + str([*ward.root.rglob("*")]).encode()
    answer(ward, tmp_path, SECOND)
    with pytest.raises(InputError, match="not replaced"):
        EXPORTS["reads"](ward, Path(shutil.copy(path, path.with_stem("my-copy"))))
    path.write_bytes(filled := path.read_bytes() + b"a week of chart review")
    with pytest.raises(InputError, match="was changed"):
        EXPORTS["reads"](ward, path)
    assert path.read_bytes() == filled


@pytest.mark.parametrize("export", EXPORTS.values(), ids=EXPORTS)
def test_an_unchanged_export_with_no_receipt_is_replaced(ward, tmp_path, export):
    (path := tmp_path / "old.csv").touch()
    export(ward, path)
    shutil.copy(path, book := tmp_path / "old.xlsx")
    shutil.rmtree(ward.root / "written")
    export(ward, path), export(ward, book)
    assert book.read_bytes().startswith(b"PK")


def test_of_two_tables_both_are_written_or_neither(ward, tmp_path):
    table = OutputTable(["a"], [[1]])
    new = tmp_path / "new.csv"
    mine = tmp_path / "mine.csv"
    mine.write_text("mine")
    with pytest.raises(InputError, match="named twice"):
        export_labels(ward, "ward", "source", new, sofa=tmp_path / "first/../new.csv")
    with pytest.raises(InputError, match="not replaced"):
        output_files.write_tables(ward, [(new, table), (mine, table)], "labels.export")
    assert not new.exists()
    assert logged(ward, "labels.export") == []


def test_commands_that_write_only_new_things_keep_out_of_the_keys_and_workspace(ward, tmp_path):
    (tmp_path / "nowhere").symlink_to(tmp_path / "absent")
    commands = [
        lambda path: export_cohort(ward, "ward", path),
        lambda path: ehr_import.write_draft_mapping(ward, tmp_path, path, None, None),
        lambda path: backup.back_up(ward, path),
        lambda path: revalidate(ward, path),
        lambda path: compare.compare(ward, [tmp_path / "first"] * 2, 0.02, path),
    ]
    before = files(tmp_path)
    for command in commands:
        for path in (ward.keys / "new", ward.root / "new", tmp_path / "nowhere"):
            with pytest.raises(InputError, match="Name a"):
                command(path)
    for command in commands[1:3]:
        with pytest.raises(InputError, match=r"cannot be written as \.zip"):
            command(tmp_path / "a.zip")
    assert "keys' folder" in wardproof("env", "export", ward.keys / "new", status=2).stderr
    assert files(tmp_path) == before


def test_a_workbook_has_text_as_text_and_is_imported_again(ward, tmp_path):
    answer(ward, tmp_path, FIRST, "=1+1"), answer(ward, tmp_path, SECOND, "007")
    EXPORTS["reads"](ward, path := tmp_path / "reads.XLSX")
    rows = list(openpyxl.load_workbook(path).active.iter_rows(min_row=2, max_col=4))
    assert [[cell.value for cell in row] for row in rows] == [
        [FIRST, "=1+1", 1, 2],
        [SECOND, "007", 1, 2],
    ]
    assert [cell.data_type for cell in rows[0]] == ["s", "s", "n", "n"]
    again = reads.import_reads(ward, "ward", path, None)
    assert (again.reads, again.stored) == (2, 0)


def test_each_ending_gives_its_format():
    table = OutputTable(["id", "n"], [["=a", 1.5], ["b", None]])
    assert table.as_file(Path("a.2024")) == b"id,n\r\n'=a,1.5\r\nb,\r\n"
    assert table.as_file(Path("a.psv")) == b"id|n\r\n'=a|1.5\r\nb|\r\n"
    assert gzip.decompress(table.as_file(Path("a.tsv.gz"))) == b"id\tn\r\n'=a\t1.5\r\nb\t\r\n"
    for rows in ([[1]] * 2**20, [["a" * 2**15]]):
        with pytest.raises(InputError, match=r"End its name with \.csv"):
            OutputTable(["a"], rows).as_file(Path("a.xlsx"))


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.from_regex(r"(<r>)?[0-9aé=+{}<&,\"/E.-]{1,9}(</r>)?", fullmatch=True), min_size=1)
)
def test_any_text_comes_back_from_a_workbook(tmp_path, texts):
    table = OutputTable(["n", "text"], list(enumerate(texts)))
    (path := tmp_path / "a.xlsx").write_bytes(table.as_file(path))
    assert read_table(path, ["n", "text"]).columns["text"] == texts


@pytest.mark.parametrize(
    "name", ["report.pdf", "manifest.json", "manifest.sig", "results", f"results/{VENDORS[0]}.xml"]
)
def test_a_report_replaces_no_file_that_is_the_users_or_was_changed(ward, tmp_path, name):
    (mine := tmp_path / "mine" / name).parent.mkdir(parents=True)
    mine.write_text("minutes of the committee")
    folders = [tmp_path / "mine"]
    if (signed := tmp_path / "first" / name).is_file():
        signed.write_bytes(signed.read_bytes() + b" ")
        folders.append(tmp_path / "first")
    before = files(tmp_path)
    for out in folders:
        with pytest.raises(InputError, match=f"{name}.* so nothing there is replaced"):
            revalidate(ward, out)
    assert files(tmp_path) == before


def test_a_replaced_report_is_kept_whole_and_backed_up(ward, tmp_path):
    out = tmp_path / "first"
    plan = tmp_path / "plan.yaml"
    earlier = files(out)
    (out / "results/my-notes.json").write_text("mine")
    asked = ("--cohort", "ward", "--vendor", VENDORS[0], "--plan", plan, "--out", out)
    printed = wardproof("validate", *asked).stderr
    (kept,) = (ward.root / "replaced").iterdir()
    assert f"It is kept in {kept}" in printed
    assert files(kept) == earlier
    assert verify(out).problems == ["results/my-notes.json was added."]
    assert [details["name"] for _, details in logged(ward, "report.keep")] == [kept.name]
    backup.back_up(ward, tmp_path / "backup.tar")
    backup.restore(Session(tmp_path / "restored"), tmp_path / "backup.tar")
    assert verify(tmp_path / "restored/replaced" / kept.name).problems == []


def test_a_copy_replaces_only_a_copy_that_is_alone_in_its_folder(ward, tmp_path):
    report = tmp_path / "first"
    copy = tmp_path / "copy"
    share(ward, report, copy, None)
    share(ward, report, copy, None)
    assert verify(copy).problems == []
    assert len(logged(ward, "report.keep")) == 1
    (copy / "patients.csv").write_text("mine")
    for out in (copy, report, report / "copy", ward.keys / "copy"):
        with pytest.raises(InputError, match="Name another"):
            share(ward, report, out, None)


def test_what_a_killed_writer_left_is_replaced(ward, tmp_path):
    for name in ("manifest.sig", "report.pdf"):
        (tmp_path / "first" / name).unlink()
    revalidate(ward, tmp_path / "first")
    assert verify(tmp_path / "first").problems == []
