"""What `labels derive`, `labels export` and a report say of a label set, new or stored earlier."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.exports import MAPPING, at, row, stay, write_csv, write_export
from tests.support import pdf_pages, wardproof
from wardproof.catalog.ehr_import import import_ehr_extract
from wardproof.catalog.labels import find_labels
from wardproof.catalog.session import Session
from wardproof.schemas.ehr.events import Events
from wardproof.tasks.risk.labels import derive_labels
from wardproof.tasks.risk.report import funnel
from wardproof.tasks.risk.schemas.evaluation import RiskEvaluation

DERIVE = ("labels", "derive", "--cohort", "c", "--definition", "physionet2019")


def import_ward(folder, septic=0, uncultured=0, well=0, died_at=None):
    """Each stay lasts 72 hours. If any dies, it is the first that is well."""
    kinds = ["septic"] * septic + ["uncultured"] * uncultured + ["well"] * well
    stays = []
    labs = []
    drugs = []
    scores = []
    for index, kind in enumerate(kinds):
        dies = died_at and index == septic + uncultured
        mrn = f"p{index}"
        stays.append(stay(mrn, 72, died=at(died_at) if dies else ""))
        labs += [row(mrn, hour, "HR", 80, "bpm") for hour in (1, 19)]
        labs.append(row(mrn, 1, "Creatinine", 0.8, "mg/dL"))
        scores.append({"mrn": mrn, "at": at(1), "score": index % 10})
        if kind != "well":
            labs.append(row(mrn, 32, "Creatinine", 3, "mg/dL"))
            drugs.append(row(mrn, 31, "Ceftriaxone", route="IV", end=at(140)))
        if kind == "septic":
            labs.append(row(mrn, 30, "Blood culture"))
    write_csv(folder / "log.csv", ["mrn"], scores)
    log = {"file": "log.csv", "patient": "mrn", "time": "at", "score": "score", "threshold": 6}
    more = {
        "incumbents": {"ehr": log | {"scale": [0, 10], "holds": 48}},
        "stays": MAPPING["stays"] | {"death": "died"},
    }
    mapping = write_export(folder, stays, labs, drugs, **more)
    import_ehr_extract(Session(), folder, "c", None, mapping)


def report(out, *options):
    wardproof("validate", "--cohort", "c", "--out", out, *options)
    return json.loads((out / "metrics.json").read_text())


def as_version_1(session, name, **columns):
    """Store labels as a wardproof did that had no versions, with any of their columns changed."""
    derive_labels(session, "c", "physionet2019", "today")
    record = find_labels(session, "c", "today")
    files = session.workspace.artefacts
    details = {key: record.details[key] for key in ("description", "definition", "last_hour")}
    cases = files.put(dict(files.get(record.artefacts["cases"])) | columns)
    artefacts = record.artefacts | {"cases": cases}
    session.workspace.add(
        replace(record, name=name, hash="0" * 64, details=details, artefacts=artefacts)
    )


def test_derive_warns_before_its_count_and_the_export_says_where_stays_fell_out(tmp_path):
    import_ward(tmp_path / "x", septic=1, uncultured=19)
    first, *rest = wardproof(*DERIVE).stdout.splitlines()
    assert first.startswith("Warning: These labels are not believable. Cultures are recorded for")
    assert "no blood culture (19 of 20)" in first
    assert "Labels physionet2019: 1 septic stays of 20" in rest
    steps = ("In the cohort", "Cultured", "Treated", "Paired", "Long enough", "Organ rise")
    assert [line.split()[-1] for line in rest if line.startswith(steps)] == ["20", *"11111"]
    assert rest[-1] == "Rules: physionet2019, version 2"
    assert wardproof(*DERIVE).stdout.splitlines() == [first, *rest]
    done = wardproof("labels", "export", "physionet2019", "--cohort", "c", tmp_path / "l.csv")
    assert "version 2" in done.stdout
    reasons = pd.read_csv(tmp_path / "l.csv").why_not_septic
    assert reasons.value_counts().to_dict() == {"treated, but no blood culture": 19}


def test_a_report_has_the_funnels_and_its_copy_only_the_doubts(tmp_path, no_engine):
    import_ward(tmp_path / "x", septic=13, uncultured=17, well=1)
    wardproof(*DERIVE)
    full = report(tmp_path / "out")
    assert full["labels"]["rules_version"] == 2
    assert full["labels"]["funnel"] == full["definitions"]["physionet2019"]["funnel"]
    for under in full["definitions"].values():
        assert (under["funnel"]["cultured"], under["funnel"]["treated_without_culture"]) == (13, 17)
    pages = pdf_pages(tmp_path / "out/report.pdf")
    assert "These labels are not believable" in pages[0]
    assert "(17 of 30)" in pages[0]
    assert " ".join(pages).count("Stays treated without") == 3

    wardproof("report", "share", tmp_path / "out", "--out", tmp_path / "copy")
    copy = json.loads((tmp_path / "copy/metrics.json").read_text())
    for part in (copy["labels"], *copy["definitions"].values()):
        assert (part["funnel"], part["rules_version"]) == (None, 2)
        assert {(warning["stays"], warning["of"]) for warning in part["doubts"]} == {(None, None)}
    pages = pdf_pages(tmp_path / "copy/report.pdf")
    assert "These labels are not believable" in pages[0]
    assert "17 of 30" not in " ".join(pages)


def test_an_earlier_label_set_whose_labels_still_hold_is_kept(tmp_path, session, no_engine):
    import_ward(tmp_path / "x", septic=2, well=2)
    as_version_1(session, "old")
    assert "they are kept as they are" in wardproof(*DERIVE, "--name", "old").stdout
    assert find_labels(session, "c", "old").hash == "0" * 64
    metrics = report(tmp_path / "out", "--labels", "old")
    assert metrics["labels"]["rules_version"] == 1
    assert not list(funnel.warnings(RiskEvaluation.model_validate(metrics)))


def test_an_earlier_label_set_that_no_longer_holds_opens_with_a_warning(
    tmp_path, session, no_engine
):
    import_ward(tmp_path / "x", septic=2, well=2)
    as_version_1(session, "old", onset_hours=np.full(4, 30.0))
    refusal = wardproof(*DERIVE, "--name", "old", status=2).stderr
    assert "scores 2 of its stays differently" in refusal
    assert "--name old-v2" in refusal
    exported = wardproof("labels", "export", "old", "--cohort", "c", tmp_path / "l.csv")
    assert exported.stdout.startswith("Warning: The labels old were derived by version 1")
    metrics = report(tmp_path / "out", "--labels", "old")
    assert (metrics["cohort"]["septic_stays"], metrics["labels"]["funnel"]) == (4, None)
    pages = pdf_pages(tmp_path / "out/report.pdf")
    assert "derived by version 1 of the rules" in pages[0]
    assert "(the reference)" not in " ".join(pages)


@pytest.mark.parametrize("stored_uncut", [False, True])
def test_no_hour_after_death_is_scored(tmp_path, monkeypatch, no_engine, stored_uncut):
    with monkeypatch.context() as patch:
        if stored_uncut:
            patch.setattr(
                Events, "seconds_alive", property(lambda events: events.admissions["length"])
            )
        import_ward(tmp_path / "x", septic=1, well=2, died_at=20)
    wardproof(*DERIVE)
    cohort = report(tmp_path / "out")["cohort"]
    assert cohort["hours"] == 33 + 20 + 72
    flow = cohort["flow"]
    assert (flow["hours_after_death"], flow["hours_after_last_hour"]) == (52 * stored_uncut, 0)
