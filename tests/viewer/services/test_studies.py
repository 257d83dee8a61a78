import csv
import re
import shutil
import stat

import pytest

from tests import ct
from tests.studies import import_rows, write_rows
from tests.support import wardproof
from tests.ward import enrol, every_byte, logged, signed_in_as
from wardproof import InputError, SetupError
from wardproof.catalog import ct_import, radiology_reports, study_selections
from wardproof.catalog.session import Session
from wardproof.cohort.ct.reading import read_image
from wardproof.cohort.ct.reasons import Reason
from wardproof.schemas.ct.selection import Criteria, Selection
from wardproof.schemas.errors import NotAllowed
from wardproof.viewer.services.auth import UserContext
from wardproof.viewer.services.nodules import studies

ROWS = [
    ("acc55211", "Zzyzx has a nodule. No pleural effusion.", "MRN88411"),
    ("ACC55212", "Zzyzx has nodules.", "MRN88412"),
    ("ACC55213", "Zzyzx has a nodule.", "MRN88413"),
    ("ACC55214", "Zzyzx has a nodule and a pleural effusion.", "MRN88414"),
    ("ACC55215", "History: nodule.\nFindings: Zzyzx is well.", "MRN88415"),
]
PLANTED = rb"(?i)zzyzx|acc552|mrn884|effusion|8\.498\.77123"
ASKED = Criteria(include=("wanted",), exclude=("fluid",), size=9, seed=4)


@pytest.fixture
def user(session, tmp_path):
    import_rows(session, tmp_path, ROWS)
    enrol(session, "analyst", "analyst")
    user = signed_in_as(session, "analyst")
    studies.tie(user, "chest", "Wanted", "nodule")
    studies.tie(user, "chest", "fluid", "Pleural-effusion")
    return user


def accessions(user, groups):
    opened = {
        number: studies.open_report(user, "chest", number, "", "")
        for numbers in groups.values()
        for number in numbers
    }
    return {
        kind: {opened[number]["accession"][-1] for number in numbers}
        for kind, numbers in groups.items()
        if numbers
    }


def test_a_soft_label_follows_its_phrases_and_a_verdict_outlives_them(user):
    def fluid():
        return studies.labelled(user, "chest", "fluid")

    assert accessions(user, studies.search(user, "chest", "nodule")) == {
        "affirmed": set("1234"),
        "history": {"5"},
    }
    assert accessions(user, fluid()) == {"unreviewed": {"4"}, "negated": {"1"}}
    (soft,) = fluid()["unreviewed"]
    (denied,) = fluid()["negated"]
    studies.decide(user, "chest", "fluid", soft, "rejected")
    studies.decide(user, "chest", "fluid", denied, "confirmed")
    assert studies.decide(user, "chest", "fluid", soft, None)["standing"] == "unreviewed"
    studies.untie(user, "chest", "fluid", "pleural effusion")
    assert accessions(user, fluid()) == {"confirmed": {"1"}}
    decided = [
        (who, entry["report"], entry["verdict"])
        for who, entry in logged(user.session, "studies.decide")
    ]
    assert decided[1:] == [("analyst", denied, "confirmed"), ("analyst", soft, "taken back")]
    assert {entry["report"] for _, entry in logged(user.session, "studies.open")} == {1, 2, 3, 4, 5}


def test_overlapping_mentions_leave_the_text_whole(user):
    studies.tie(user, "chest", "fluid", "effusion")
    (number,) = studies.labelled(user, "chest", "fluid")["negated"]
    assert studies.open_report(user, "chest", number, "", "fluid")["parts"] == [
        ("Zzyzx has a nodule. No ", ""),
        ("pleural effusion", "negated"),
        (".", ""),
    ]


def test_only_analysts_see_reports_and_the_demo_only_synthetic_ones(user, session, monkeypatch):
    calls = [
        (studies.overview,),
        (studies.search, "nodule"),
        (studies.labelled, "fluid"),
        (studies.excerpts, [1], "", ""),
        (studies.open_report, 1, "", ""),
        (studies.tie, "fluid", "x"),
        (studies.untie, "fluid", "x"),
        (studies.decide, "fluid", 1, "confirmed"),
        (studies.preview, ASKED),
        (studies.draw, "first", ASKED),
        (studies.selections,),
    ]

    def refused(name):
        theirs = signed_in_as(session, name)
        for function, *arguments in calls:
            with pytest.raises(NotAllowed):
                function(theirs, "chest", *arguments)

    enrol(session, "reader", "reader", "arbiter")
    enrol(session, "demo", "analyst", demo=True)
    refused("reader")
    refused("demo")
    for _ in range(2):
        radiology_reports.store_demo_reports(session)
    assert studies.set_names(signed_in_as(session, "demo")) == [radiology_reports.DEMO]
    assert len(list(session.keys.glob("studies-*"))) == 2
    assert all(
        "SYNTHETIC" in report.text
        for report in radiology_reports.find_report_set(session, radiology_reports.DEMO).reports()
    )
    monkeypatch.setattr(UserContext, "is_blinded", True)
    refused("analyst")


def test_a_draw_never_changes(user):
    first = studies.draw(user, "chest", "first", ASKED)
    studies.untie(user, "chest", "wanted", "nodule")
    with pytest.raises(InputError, match="no longer exists"):
        studies.draw(user, "chest", "second", ASKED)
    with pytest.raises(InputError, match="never change"):
        studies.draw(user, "chest", "first", Criteria(size=1, seed=1))
    with pytest.raises(InputError, match="both include and exclude"):
        studies.preview(
            user, "chest", Criteria(include=("fluid",), exclude=("fluid",), size=1, seed=1)
        )
    with pytest.raises(InputError, match="Leave long numbers out"):
        studies.tie(user, "chest", "acc55211", "nodule")
    assert studies.selections(user, "chest") == [first]
    assert len(study_selections.load_study_sample(user.session, "first").studies) == 3


def test_from_a_table_to_a_cohort_no_identifier_is_in_any_byte(user, session, tmp_path):
    commands = [
        wardproof("studies", "import", write_rows(tmp_path / "t.csv", ROWS), "--name", "more")
    ]
    studies.tie(user, "chest", "name", "Zzyzx")
    studies.excerpts(user, "chest", [1, 2], "Zzyzx", "")
    drawn = studies.draw(user, "chest", "first", ASKED)
    commands.append(wardproof("studies", "export", "first", "--out", out := tmp_path / "pacs.csv"))
    rows = list(csv.DictReader(out.read_text().splitlines()))
    assert {(row["accession"], row["patient_id"]) for row in rows} == {
        (accession, patient) for accession, _, patient in ROWS[:3]
    }
    assert stat.S_IMODE(out.stat().st_mode) == 0o600
    with pytest.raises(InputError, match="outside the workspace"):
        study_selections.export_selection(session, "first", session.root / "pacs.csv")

    again = ct.series(6, AccessionNumber="ACC55211", PatientID="MRN88411")
    images = [*ct.series(1), *again, *ct.series(2, SliceThickness=5), *ct.series(4)]
    source = ct.write(tmp_path / "in", *images)
    options = ["--format", "dicom", "--name", "ct"]
    commands.append(wardproof("cohort", "import", source, *options, "--selection", "first"))
    assert "Drawn studies with no images: 1 of 3" in commands[-1].stdout
    (cohort,) = session.workspace.find("cohort")
    assert Selection(**cohort.details["selection"]) == drawn.model_copy(
        update={"without_images": 1}
    )
    assert cohort.details["cases"] == 1
    assert cohort.details["excluded"] == {
        Reason.NOT_DRAWN: 1,
        Reason.THICK: 1,
        Reason.OTHER_SERIES: 1,
    }
    names = "".join(path.name for path in [*session.root.rglob("*"), *session.keys.rglob("*")])
    printed = "".join(command.stdout + command.stderr for command in commands) + names
    assert not re.search(PLANTED, every_byte(session.root, session.keys) + printed.encode())


def test_received_images_are_matched_by_uid_and_the_hash_binds_the_draw(
    user, session, tmp_path, monkeypatch
):
    rows = [("X1", "Text", f"{ct.ROOT_UID}.1"), ("ACC55212", "Text", "1.2.3")]
    import_rows(session, tmp_path, rows, "uids", header=["accession", "text", "study_uid"])
    monkeypatch.setattr(
        "wardproof.cohort.ct.selection.random_codes",
        lambda prefix, count: [f"{prefix}{index}" for index in range(count)],
    )
    hashes = set()
    for seed, name in enumerate("ab"):
        studies.draw(user, "uids", name, Criteria(size=2, seed=seed))
        with ct_import._incoming(session, name) as (_, spool):
            for image in [*ct.series(1), *ct.series(2)]:
                spool.add(read_image(ct.encoded(image)))
        cohort = ct_import.finish_receiving(session, name, None, selection=name)
        kept = [
            link["accession"] for link in session.links.get(cohort.hash) if not link["excluded"]
        ]
        assert (kept, cohort.details["selection"]["without_images"]) == (["ACC55211"], 1)
        hashes.add(cohort.hash)
    assert len(hashes) == 2
    with pytest.raises(InputError, match="cohorts never change"):
        ct_import.import_scans(session, [ct.write(tmp_path / "in", *ct.series(1))], "a", None)


def test_one_accession_number_on_two_patients_is_refused(user, session, tmp_path):
    studies.draw(user, "chest", "first", ASKED)
    source = ct.write(tmp_path / "in", *ct.series(1), *ct.series(7, AccessionNumber="ACC55211"))
    with pytest.raises(InputError, match="several patients"):
        ct_import.import_scans(session, [source], "ct", None, selection="first")


def test_deleting_a_set_leaves_even_a_backup_unreadable(user, session, tmp_path):
    studies.draw(user, "chest", "first", ASKED)
    backup = Session(shutil.copytree(session.root, tmp_path / "backup"))
    with pytest.raises(InputError, match="exists"):
        import_rows(session, tmp_path, ROWS)
    assert radiology_reports.delete_reports(session, "chest")
    assert not [*session.keys.glob("studies-*"), *session.root.glob("studies/*")]
    with pytest.raises(NotAllowed):
        studies.search(user, "chest", "nodule")
    with pytest.raises(SetupError, match="missing or damaged"):
        studies.search(signed_in_as(backup, "analyst"), "chest", "nodule")
    import_rows(session, tmp_path, ROWS)
    assert (studies.overview(user, "chest")["labels"], studies.selections(user, "chest")) == (
        [],
        [],
    )
    with pytest.raises(InputError, match="have been deleted"):
        study_selections.load_study_sample(session, "first")
