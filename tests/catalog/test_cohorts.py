import csv

import numpy as np
import pytest

from tests.support import wardproof, write_cohort
from wardproof import InputError
from wardproof.catalog.ehr_cohorts import find_cohort, import_cohort, load_cohort


def test_exports_show_what_vendors_get_and_how_stays_are_labelled(tmp_path):
    stays, labels = write_cohort(tmp_path / "ward")
    assert (
        "40 synthetic stays"
        in wardproof("cohort", "import", tmp_path / "ward", "--name", "c").stdout
    )
    wardproof("cohort", "export", "c", tmp_path / "given")
    for path in (tmp_path / "ward").iterdir():
        unlabelled = [line.rpartition("|")[0] for line in path.read_text().splitlines()]
        assert (tmp_path / "given" / path.name).read_text().splitlines() == unlabelled
    wardproof("labels", "export", "source", "--cohort", "c", tmp_path / "labels.csv")
    rows = list(csv.DictReader((tmp_path / "labels.csv").read_text().splitlines()))
    assert [row["stay_id"] for row in rows] == stays.timeline.stay_ids.tolist()
    assert [row["septic"] == "1" for row in rows] == labels.septic.tolist()
    np.testing.assert_equal([float(row["onset_hour"] or "nan") for row in rows], labels.onset_hours)
    assert "c (synthetic)" in wardproof("cohort", "list").stdout


def test_a_name_keeps_its_stays(session, tmp_path):
    write_cohort(tmp_path / "ward")
    first = import_cohort(session, [tmp_path / "ward"], "ward")
    assert import_cohort(session, [tmp_path / "ward"], "ward") == first
    write_cohort(tmp_path / "ward", seed=9)
    with pytest.raises(InputError, match="cohorts never change"):
        import_cohort(session, [tmp_path / "ward"], "ward")
    by_path = find_cohort(session, str(tmp_path / "ward"))
    assert by_path.name.startswith("ward-")
    (tmp_path / "ward/synthetic-000001.psv").unlink()
    assert find_cohort(session, str(tmp_path / "ward")).details["cases"] == 39
    assert by_path.hash != first.hash == find_cohort(session, "ward").hash


def test_a_bad_file_leaves_no_half_cohort(tmp_path):
    write_cohort(tmp_path / "ward")
    (tmp_path / "ward/z.psv").write_text("HR\n1\n")
    done = wardproof("cohort", "import", tmp_path / "ward", "--name", "c", status=2)
    assert "z.psv: the header has no column O2Sat" in done.stderr
    assert not (tmp_path / "workspace").exists()


def test_further_subgroups_come_from_a_table_as_people_save_it(session, tmp_path):
    write_cohort(tmp_path / "ward", 4)
    rows = "Stay_ID;Ethnic group\r\n#3;Māori\r\n#1; MĀORI \r\n#2;NA".replace("#", "synthetic-00000")
    (table := tmp_path / "more.csv").write_text(f"\ufeffExport\r\n{rows}")
    record = import_cohort(session, [tmp_path / "ward"], "c", attributes=table)
    got = load_cohort(session, record).stays.attributes["ethnic_group"]
    assert got.tolist() == ["Māori", "unknown", "Māori", "unknown"]
    table.write_text("stay_id,race\nSmith,x")
    with pytest.raises(InputError, match="line 2: this stay_id is repeated, or is no file's name"):
        import_cohort(session, [tmp_path / "ward"], "d", attributes=table)


def test_a_column_that_could_identify_patients_is_no_subgroup(session, tmp_path):
    stays, _ = write_cohort(tmp_path / "ward", 60)
    rows = "".join(f"{stay_id},{index}\n" for index, stay_id in enumerate(stays.timeline.stay_ids))
    (table := tmp_path / "more.csv").write_text(f"stay_id,mrn\n{rows}")
    with pytest.raises(InputError, match="column mrn: over 50 values"):
        import_cohort(session, [tmp_path / "ward"], "c", attributes=table)


def test_a_real_patient_among_synthetic_ones_is_refused(tmp_path):
    write_cohort(ward := tmp_path / "ward", 3)
    (ward / "synthetic-000001.psv").rename(ward / "p000001.psv")
    assert (
        "Import them apart" in wardproof("cohort", "import", ward, "--name", "c", status=2).stderr
    )
