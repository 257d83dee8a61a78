import csv
import re
import shutil
import stat

import pytest

from tests import ct
from tests.studies import import_rows, write_rows
from tests.support import wardproof
from tests.ward import enrol, every_byte, logged, visit_by
from wardproof import InputError, SetupError
from wardproof.catalog import ct_import, radiology_reports, study_selections
from wardproof.catalog.session import Session
from wardproof.cohort.ct.reading import read_image
from wardproof.cohort.ct.reasons import Reason
from wardproof.schemas.ct.selection import Criteria, Selection
from wardproof.schemas.errors import NotAllowed
from wardproof.viewer.services.auth import UserContext
from wardproof.viewer.services.nodules import studies as page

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
def visit(session, tmp_path):
    import_rows(session, tmp_path, ROWS)
    enrol(session, "analyst", "analyst")
    visit = visit_by(session, "analyst")
    page.tie(visit, "chest", "Wanted", "nodule")
    page.tie(visit, "chest", "fluid", "Pleural-effusion")
    return visit


def accessions(visit, groups):
    opened = {n: page.open_report(visit, "chest", n, "", "") for x in groups.values() for n in x}
    return {kind: {opened[n]["accession"][-1] for n in x} for kind, x in groups.items() if x}


def test_a_soft_label_follows_its_phrases_and_a_verdict_outlives_them(visit):
    def fluid():
        return page.labelled(visit, "chest", "fluid")

    assert accessions(visit, page.search(visit, "chest", "nodule")) == {
        "affirmed": set("1234"),
        "history": {"5"},
    }
    assert accessions(visit, fluid()) == {"unreviewed": {"4"}, "negated": {"1"}}
    (soft,), (denied,) = fluid()["unreviewed"], fluid()["negated"]
    page.decide(visit, "chest", "fluid", soft, "rejected")
    page.decide(visit, "chest", "fluid", denied, "confirmed")
    assert page.decide(visit, "chest", "fluid", soft, None)["standing"] == "unreviewed"
    page.untie(visit, "chest", "fluid", "pleural effusion")
    assert accessions(visit, fluid()) == {"confirmed": {"1"}}
    decided = [
        (who, x["report"], x["verdict"]) for who, x in logged(visit.session, "studies.decide")
    ]
    assert decided[1:] == [("analyst", denied, "confirmed"), ("analyst", soft, "taken back")]
    assert {x["report"] for _, x in logged(visit.session, "studies.open")} == {1, 2, 3, 4, 5}


def test_overlapping_mentions_leave_the_text_whole(visit):
    page.tie(visit, "chest", "fluid", "effusion")
    (number,) = page.labelled(visit, "chest", "fluid")["negated"]
    assert page.open_report(visit, "chest", number, "", "fluid")["parts"] == [
        ("Zzyzx has a nodule. No ", ""),
        ("pleural effusion", "negated"),
        (".", ""),
    ]


def test_only_analysts_see_reports_and_the_demo_only_synthetic_ones(visit, session, monkeypatch):
    calls = [
        (page.overview,),
        (page.search, "nodule"),
        (page.labelled, "fluid"),
        (page.excerpts, [1], "", ""),
        (page.open_report, 1, "", ""),
        (page.tie, "fluid", "x"),
        (page.untie, "fluid", "x"),
        (page.decide, "fluid", 1, "confirmed"),
        (page.preview, ASKED),
        (page.draw, "first", ASKED),
        (page.drawn,),
    ]

    def refused(name):
        theirs = visit_by(session, name)
        for function, *arguments in calls:
            with pytest.raises(NotAllowed):
                function(theirs, "chest", *arguments)

    enrol(session, "reader", "reader", "arbiter")
    enrol(session, "demo", "analyst", demo=True)
    refused("reader")
    refused("demo")
    for _ in range(2):
        radiology_reports.store_demo_reports(session)
    assert page.set_names(visit_by(session, "demo")) == [radiology_reports.DEMO]
    assert len(list(session.keys.glob("studies-*"))) == 2
    assert all(
        "SYNTHETIC" in x.text
        for x in radiology_reports.find_set(session, radiology_reports.DEMO).reports()
    )
    monkeypatch.setattr(UserContext, "blind", True)
    refused("analyst")


def test_a_draw_never_changes(visit):
    first = page.draw(visit, "chest", "first", ASKED)
    page.untie(visit, "chest", "wanted", "nodule")
    with pytest.raises(InputError, match="no longer exists"):
        page.draw(visit, "chest", "second", ASKED)
    with pytest.raises(InputError, match="never change"):
        page.draw(visit, "chest", "first", Criteria(size=1, seed=1))
    with pytest.raises(InputError, match="both include and exclude"):
        page.preview(
            visit, "chest", Criteria(include=("fluid",), exclude=("fluid",), size=1, seed=1)
        )
    with pytest.raises(InputError, match="Leave long numbers out"):
        page.tie(visit, "chest", "acc55211", "nodule")
    assert page.drawn(visit, "chest") == [first]
    assert len(study_selections.load_drawn(visit.session, "first").studies) == 3


def test_from_a_table_to_a_cohort_no_identifier_is_in_any_byte(visit, session, tmp_path):
    said = [wardproof("studies", "import", write_rows(tmp_path / "t.csv", ROWS), "--name", "more")]
    page.tie(visit, "chest", "name", "Zzyzx")
    page.excerpts(visit, "chest", [1, 2], "Zzyzx", "")
    drawn = page.draw(visit, "chest", "first", ASKED)
    said.append(wardproof("studies", "export", "first", "--out", out := tmp_path / "pacs.csv"))
    rows = list(csv.DictReader(out.read_text().splitlines()))
    assert {(x["accession"], x["patient_id"]) for x in rows} == {(x, y) for x, _, y in ROWS[:3]}
    assert stat.S_IMODE(out.stat().st_mode) == 0o600
    with pytest.raises(InputError, match="outside the workspace"):
        study_selections.export_selection(session, "first", session.root / "pacs.csv")

    again = ct.series(6, AccessionNumber="ACC55211", PatientID="MRN88411")
    images = [*ct.series(1), *again, *ct.series(2, SliceThickness=5), *ct.series(4)]
    source, options = ct.write(tmp_path / "in", *images), ["--format", "dicom", "--name", "ct"]
    said.append(wardproof("cohort", "import", source, *options, "--selection", "first"))
    assert "Drawn studies with no images: 1 of 3" in said[-1].stdout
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
    names = "".join(x.name for x in [*session.root.rglob("*"), *session.keys.rglob("*")])
    printed = "".join(x.stdout + x.stderr for x in said) + names
    assert not re.search(PLANTED, every_byte(session.root, session.keys) + printed.encode())


def test_received_images_are_matched_by_uid_and_the_hash_binds_the_draw(
    visit, session, tmp_path, monkeypatch
):
    rows = [("X1", "Text", f"{ct.ROOT_UID}.1"), ("ACC55212", "Text", "1.2.3")]
    import_rows(session, tmp_path, rows, "uids", header=["accession", "text", "study_uid"])
    monkeypatch.setattr(
        "wardproof.cohort.ct.selection.random_codes", lambda x, n: [f"{x}{y}" for y in range(n)]
    )
    hashes = set()
    for seed, name in enumerate("ab"):
        page.draw(visit, "uids", name, Criteria(size=2, seed=seed))
        with ct_import._incoming(session, name) as (_, spool):
            for image in [*ct.series(1), *ct.series(2)]:
                spool.add(read_image(ct.encoded(image)))
        cohort = ct_import.finish_receiving(session, name, None, selection=name)
        kept = [x["accession"] for x in session.links.get(cohort.hash) if not x["excluded"]]
        assert (kept, cohort.details["selection"]["without_images"]) == (["ACC55211"], 1)
        hashes.add(cohort.hash)
    assert len(hashes) == 2
    with pytest.raises(InputError, match="cohorts never change"):
        ct_import.import_scans(session, [ct.write(tmp_path / "in", *ct.series(1))], "a", None)


def test_one_accession_number_on_two_patients_is_refused(visit, session, tmp_path):
    page.draw(visit, "chest", "first", ASKED)
    source = ct.write(tmp_path / "in", *ct.series(1), *ct.series(7, AccessionNumber="ACC55211"))
    with pytest.raises(InputError, match="several patients"):
        ct_import.import_scans(session, [source], "ct", None, selection="first")


def test_deleting_a_set_leaves_even_a_backup_unreadable(visit, session, tmp_path):
    page.draw(visit, "chest", "first", ASKED)
    backup = Session(shutil.copytree(session.root, tmp_path / "backup"))
    with pytest.raises(InputError, match="exists"):
        import_rows(session, tmp_path, ROWS)
    assert radiology_reports.delete_reports(session, "chest")
    assert not [*session.keys.glob("studies-*"), *session.root.glob("studies/*")]
    with pytest.raises(NotAllowed):
        page.search(visit, "chest", "nodule")
    with pytest.raises(SetupError, match="missing or damaged"):
        page.search(visit_by(backup, "analyst"), "chest", "nodule")
    import_rows(session, tmp_path, ROWS)
    assert (page.overview(visit, "chest")["labels"], page.drawn(visit, "chest")) == ([], [])
    with pytest.raises(InputError, match="have been deleted"):
        study_selections.load_drawn(session, "first")
