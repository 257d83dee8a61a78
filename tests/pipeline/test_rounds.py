import json
import shutil
import sqlite3

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

from tests.support import pdf_pages, wardproof
from tests.ward import (
    IDS,
    LABELS,
    OTHERS,
    READERS,
    STAYS,
    VENDORS,
    enrol,
    every_byte,
    form,
    logged,
    open_round,
    signed_in_as,
    sql,
)
from wardproof import InputError
from wardproof.catalog.keys import replace_key
from wardproof.pipeline import accounts, consensus, reads, share
from wardproof.pipeline.labels import export_labels
from wardproof.pipeline.rounds import find_round, reads_store
from wardproof.pipeline.validate import validate
from wardproof.schemas.reads import Read, StayAnnotation
from wardproof.viewer.services import reading
from wardproof.viewer.services.auth import Authenticator

HEADER = "stay_id,reader,septic,onset_hour"
PEOPLE = [argument for name in READERS[:3] for argument in ("--reader", name)]


def sheet(tmp_path, *rows, header=HEADER):
    (path := tmp_path / "reads.csv").write_text("\n".join([header, *rows]))
    return path


def scored(session, tmp_path, labels, vendors=VENDORS[:1]):
    validate(
        session,
        "ward",
        vendors,
        tmp_path / "out",
        labels_name=labels,
        plan_path=tmp_path / "plan.yaml",
    )
    return json.loads((tmp_path / "out/metrics.json").read_text()), pdf_pages(
        tmp_path / "out/report.pdf"
    )


def test_imported_reads_give_a_majority_that_describes_those_stays_only(ward, tmp_path):
    first, second, third, fourth, fifth = OTHERS[:5]
    onsets_by_stay = {
        first: (10, 12, 30),
        second: (7, 10, 0),
        third: (0, 0, 9),
        fourth: (0, 5, None),
    }
    rows = []
    for stay, onsets in onsets_by_stay.items():
        for reader, onset in zip(("=Ann", "Bo", "Cy"), onsets, strict=True):
            septic = "cannot tell" if onset is None else int(onset > 0)
            rows.append(f"{stay},{reader},{septic},{onset or ''},Secret {reader}")
    path = sheet(tmp_path, *rows, f"{fifth},Bo,0,,", header=f"{HEADER},note")
    assert (
        "13 reads of 5 stays by 3 readers"
        in wardproof("reads", "import", path, "--cohort", "ward").stdout
    )
    path.unlink()
    printed = wardproof("labels", "consensus", "--cohort", "ward", "--name", "read").stdout
    kappa = fleiss_kappa(aggregate_raters([[1, 1, 1], [1, 1, 0], [0, 0, 1], [0, 1, 2]])[0])
    assert f"Fleiss' kappa: {kappa:.3f}".replace("-", "\N{MINUS SIGN}") in printed
    export_labels(ward, "ward", "read", tmp_path / "labels.csv")
    got = pd.read_csv(
        tmp_path / "labels.csv", index_col="stay_id", dtype=str, keep_default_na=False
    )
    assert got.loc[
        [first, second, third, fourth, fifth, OTHERS[5]], ["septic", "onset_hour", "excluded"]
    ].to_numpy().tolist() == [
        ["1", "12", ""],
        ["1", "9", ""],
        ["0", "", ""],
        ["", "", "unsettled: no majority"],
        ["", "", "unsettled: too few reads"],
        ["", "", "not read"],
    ]
    strict = consensus.freeze(ward, "ward", "strict", None, onset_within=6).labels
    assert strict.excluded[IDS.index(first)] == "unsettled: onsets too far apart"
    metrics, pages = scored(ward, tmp_path, "read")
    assert (metrics["cohort"]["stays"], metrics["cohort"]["septic_stays"]) == (3, 2)
    assert "describe those stays only" in pages[0]
    assert not any(word in " ".join(pages) for word in ("Secret", "=ann", "SIMULATED"))

    reads.export_reads(ward, "ward", again := tmp_path / "again.csv", None, versions=False)
    assert ",'=ann," in again.read_text()
    assert reads.import_reads(ward, "ward", again, None).stored == 0
    assert b"Secret" not in every_byte(tmp_path)
    assert reads_store(ward, "sepsis", "ward", None).latest(notes=True)[1].note == "Secret Bo"


def test_a_sample_read_on_paper_keeps_its_weights_for_any_vendor(ward, tmp_path):
    create = ["round", "create", "--cohort", "ward", "--name", "one", *PEOPLE, "--sample", 150]
    foreseen = wardproof(*create, "--flag", VENDORS[0], "--dry-run").stdout
    assert "Expect 95% intervals" in foreseen
    assert not ward.workspace.find("round")
    assert wardproof(*create, "--flag", VENDORS[0]).stdout[:-60] in foreseen
    wardproof(
        "reads", "export", path := tmp_path / "reads.csv", "--cohort", "ward", "--round", "one"
    )
    rows = pd.read_csv(path)
    rows["onset_hour"] = rows.stay_id.map(dict(zip(IDS, LABELS.onset_hours, strict=True)))
    rows.assign(septic=rows.onset_hour.notna()).to_csv(path, index=False)
    with pytest.raises(InputError, match="Give that name as --round"):
        reads.import_reads(ward, "ward", path, None)
    wardproof("reads", "import", path, "--cohort", "ward", "--round", "one")
    assert "450 of 450" in wardproof("round", "list").stdout
    frozen = wardproof(
        "labels", "consensus", "--cohort", "ward", "--round", "one", "--name", "read"
    )
    assert "Round one is closed" in frozen.stdout

    runs = len(logged(ward, "run.start"))
    metrics, pages = scored(ward, tmp_path, "read", VENDORS)
    assert len(logged(ward, "run.start")) == runs
    export_labels(ward, "ward", "read", tmp_path / "labels.csv")
    weights = pd.read_csv(tmp_path / "labels.csv").weight.fillna(0).to_numpy()
    assert weights.sum() == pytest.approx(400)
    results = json.loads((tmp_path / f"out/results/{VENDORS[1]}.json").read_text())["stays"]
    stay = STAYS.timeline.stay_of_row
    positive = STAYS.timeline.hours >= LABELS.onset_hours[stay] - 6
    auroc = roc_auc_score(
        positive,
        np.concatenate([result["risk"] for result in results]),
        sample_weight=weights[stay],
    )
    assert metrics["vendors"][VENDORS[1]]["hourly"]["auroc"]["value"] == pytest.approx(auroc)
    assert metrics["cohort"]["septic_share"] == pytest.approx(LABELS.septic.mean())
    assert "weighted back" in pages[0]
    assert "weighted back to all those stays" in pages[0]

    share.share(ward, tmp_path / "out", tmp_path / "copy", VENDORS[1])
    copy = (tmp_path / "copy/metrics.json").read_text()
    assert VENDORS[0] not in copy + " ".join(pdf_pages(tmp_path / "copy/report.pdf"))
    assert "true_positives" not in copy
    assert json.loads(copy)["labels"]["adjudication"]["sample"]["strata"] == []


def all_say_no(stored, cases):
    no = StayAnnotation(call="not_septic")
    stored.reads.add(
        [
            Read(case_id=case_id, reader=reader, answer=no)
            for case_id in cases
            for reader in READERS[:2]
        ]
    )


def test_a_sample_with_a_stratum_hardly_read_is_not_weighted(ward):
    stored = open_round(ward, 100)
    drawn = set(stored.cases.ids.tolist())
    all_say_no(
        stored, drawn - set(sorted(drawn & set(STAYS.timeline.stay_ids[LABELS.septic]))[12:])
    )
    frozen = consensus.freeze(ward, "ward", "early", "one")
    assert (frozen.summary.describes, frozen.labels.strata) == ("labelled_stays_only", None)
    all_say_no(stored, stored.cases.ids.tolist())
    assert consensus.freeze(ward, "ward", "late", "one").summary.describes == "cohort_by_weights"


def test_a_round_that_awaits_answers_closes_only_when_asked_to(ward):
    stored = open_round(ward, OTHERS[:3])
    with pytest.raises(InputError, match="No stay is settled"):
        consensus.freeze(ward, "ward", "read", "one")
    all_say_no(stored, OTHERS[:1])
    with pytest.raises(InputError, match="other labels named source"):
        consensus.freeze(ward, "ward", "source", "one")
    all_say_no(stored, OTHERS[1:2])
    consensus.freeze(ward, "ward", "read", "one")
    assert not find_round(ward, "ward", "one").closed
    first = consensus.freeze(ward, "ward", "read", "one", close=True)
    with pytest.raises(InputError, match="is closed"):
        all_say_no(stored, OTHERS[2:3])
    assert consensus.freeze(ward, "ward", "read", "one").summary == first.summary
    assert (first.summary.settled_by_readers, first.summary.unsettled) == (2, 1)
    for change in ("UPDATE reads SET reader = ''", "DELETE FROM reads"):
        with pytest.raises(sqlite3.IntegrityError):
            sql(ward, change)


def test_a_sheet_with_one_bad_row_stores_nothing(ward, tmp_path):
    stored = open_round(ward, OTHERS[:2])
    path = sheet(tmp_path, f"{OTHERS[0]},{READERS[0]},0,", f"{OTHERS[0]},{READERS[5]},0,")
    with pytest.raises(InputError, match="line 3, column reader: no one of this name"):
        reads.import_reads(ward, "ward", path, "one")
    assert stored.reads.versions() == []


def test_a_pool_of_readers_shares_the_stays_evenly(ward):
    stored = open_round(ward, None, readers=READERS[:7])
    assert all(len(set(seats)) == 3 for seats in stored.cases.assignments.tolist())
    assert np.ptp([len(stored.assigned_to(reader)) for reader in READERS[:7]]) <= 1
    assert len({tuple(seats[:2]) for seats in stored.cases.assignments.tolist()}) == 15
    assert sorted(stored.cases.ids.tolist()) == IDS != stored.cases.ids.tolist()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"readers": READERS[:2]}, "needs 3 readers"),
        ({"readers": [*READERS[:2], READERS[0]]}, "named twice"),
        (
            {"readers": [*READERS[:2], "analyst"]},
            "analyst has no account in use with the role reader",
        ),
        ({"readers": [*READERS[:2], "gone"]}, "gone has no account in use"),
        ({"rule": "arbiter", "arbiters": []}, "need an arbiter"),
        ({"stays": 99}, "at least 100"),
        ({"stays": ["absent"]}, "no such stay"),
        ({"stays": []}, "is empty"),
        ({"flag": "acme"}, "use one of: reference-sirs"),
        ({"name": "Spring 1"}, "name will not do"),
    ],
)
def test_a_round_that_cannot_work_is_refused(ward, fields, message):
    enrol(ward, "gone", "reader", disabled=True)
    with pytest.raises(InputError, match=message):
        open_round(ward, **{"stays": 100} | fields)
    assert not ward.workspace.find("round")


def test_a_sheet_never_undoes_an_answer_that_was_revised_in_the_viewer(ward, tmp_path):
    stored = open_round(ward, OTHERS[:2])
    user = signed_in_as(ward, READERS[0])
    path = tmp_path / "old.csv"
    reading.save_answer(user, form(OTHERS[0]))
    assert reads.export_reads(ward, "ward", path, "one", reader=READERS[1]) == 2
    assert READERS[0] not in path.read_text()
    reads.export_reads(ward, "ward", path, "one")
    reading.save_answer(user, form(OTHERS[0], "septic", 5))
    assert reads.import_reads(ward, "ward", path, "one").stored == 0
    with pytest.raises(InputError, match="line 2: this reader has answered in the viewer"):
        reads.import_reads(ward, "ward", sheet(tmp_path, f"{OTHERS[0]},{READERS[0]},1,9"), "one")
    assert [read.answer.onset_hour for read in stored.reads.latest()] == [5]


def test_the_cases_of_a_reader_who_has_left_go_to_the_arbiter(ward):
    open_round(ward, OTHERS[:2], rule="arbiter", readers=READERS[:2])
    reading.save_answer(signed_in_as(ward, READERS[0]), form(OTHERS[0]))
    accounts.change_account(ward, READERS[1], disabled=True)
    assert reading.queues(signed_in_as(ward, "arbiter"))[0].cases == OTHERS[:1]
    assert find_round(ward, "ward", "one").progress().awaited == 2
    reading.save_answer(signed_in_as(ward, "arbiter"), form(OTHERS[0]))
    reading.save_answer(signed_in_as(ward, READERS[0]), form(OTHERS[1]))
    frozen = consensus.freeze(ward, "ward", "read", "one").summary
    assert (frozen.settled_by_arbiter, find_round(ward, "ward", "one").closed) == (1, False)
    accounts.change_account(ward, "arbiter", disabled=True)
    assert find_round(ward, "ward", "one").progress().awaited == 0
    accounts.change_account(ward, READERS[1], disabled=False)
    assert consensus.freeze(ward, "ward", "read", "one").summary == frozen


def test_an_arbiters_row_needs_a_dispute_and_an_answer_confirmed_in_the_viewer_is_safe(
    ward, tmp_path
):
    stored = open_round(ward, OTHERS[:1], rule="arbiter", readers=READERS[:2])
    case = OTHERS[0]
    rows = [f"{case},arbiter,1,3", f"{case},{READERS[0]},0,", f"{case},{READERS[1]},1,4"]
    with pytest.raises(InputError, match="line 2: this stay does not await an arbiter"):
        reads.import_reads(ward, "ward", sheet(tmp_path, *rows[:2]), "one")
    for stored_now in (3, 0):
        assert reads.import_reads(ward, "ward", sheet(tmp_path, *rows), "one").stored == stored_now
    assert stored.consensus_by_case(stored.reads.latest())[case].answer.onset_hour == 3
    reading.save_answer(signed_in_as(ward, READERS[0]), form(case))
    with pytest.raises(InputError, match="has answered in the viewer"):
        reads.import_reads(ward, "ward", sheet(tmp_path, f"{case},{READERS[0]},1,4"), "one")


def test_notes_under_two_folders_of_keys_open_once_the_keys_are_together(ward, tmp_path):
    open_round(ward, OTHERS[:1])
    reading.save_answer(signed_in_as(ward, READERS[0]), form(OTHERS[0], note="first"))
    (tmp_path / "keys").rename(tmp_path / "earlier")
    replace_key(ward, "notes")
    reading.save_answer(signed_in_as(ward, READERS[1]), form(OTHERS[0], note="second"))
    (shown,) = reading.open_case(signed_in_as(ward, READERS[0]), "ward", "one", OTHERS[0])[
        "versions"
    ]
    reading.save_answer(
        signed_in_as(ward, READERS[0]), form(OTHERS[0], note=shown["note"], confidence="low")
    )
    assert "lacks the key to some notes" in "".join(Authenticator(ward, 60).startup_warnings())
    shutil.copytree(tmp_path / "earlier", tmp_path / "keys", dirs_exist_ok=True)
    assert list(Authenticator(ward, 60).startup_warnings()) == []
    assert [
        read.note for read in reads_store(ward, "sepsis", "ward", "one").latest(notes=True)
    ] == [
        "first",
        "second",
    ]


def test_a_copy_does_not_show_how_few_stays_were_unsettled(ward, tmp_path):
    stored = open_round(ward, 400, arbiters=[])
    answers = [
        StayAnnotation(call="not_septic")
        if np.isnan(onset)
        else StayAnnotation(call="septic", onset_hour=onset)
        for onset in LABELS.onset_hours
    ]
    stored.reads.add(
        [
            Read(case_id=case_id, reader=reader, answer=answer)
            for case_id, answer in zip(IDS[1:], answers[1:], strict=True)
            for reader in READERS[:2]
        ]
    )
    consensus.freeze(ward, "ward", "read", "one")
    metrics, pages = scored(ward, tmp_path, "read")
    assert (metrics["cohort"]["stays"], metrics["labels"]["adjudication"]["unsettled"]) == (399, 1)
    assert "apart, was left unsettled" in " ".join(pages)
    share.share(ward, tmp_path / "out", tmp_path / "copy", None)
    assert ": 400," not in (tmp_path / "copy/metrics.json").read_text()
    assert "any unsettled stay" in pdf_pages(tmp_path / "copy/report.pdf")[0]
