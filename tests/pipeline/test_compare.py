import hashlib
import json
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest

from tests.agents import treated_ward
from tests.nodules import detector, label, mark, report, scan_cohort
from tests.support import pdf_pages, run_of, skilled, wardproof
from wardproof import InputError
from wardproof.catalog.cohort_kinds import named_cohort
from wardproof.catalog.ehr_cohorts import load_cohort, store_cohort
from wardproof.cohort.ehr.synthetic import synthetic_cohort
from wardproof.metrics.trends import unpaired_change
from wardproof.pipeline.audit import verify_log
from wardproof.pipeline.compare import compare
from wardproof.pipeline.report import write_report
from wardproof.reports import comparison
from wardproof.reports.signing import verify
from wardproof.schemas.base import digest
from wardproof.schemas.ehr.stays import Predictions
from wardproof.schemas.task_names import TaskName
from wardproof.store.workspace import Record
from wardproof.tasks.agent.run.results import ACTIONS_CODEC
from wardproof.tasks.agent.schemas.actions import Actions
from wardproof.tasks.agent.schemas.plan import AgentPlan
from wardproof.tasks.registry import task_named
from wardproof.tasks.risk.labels import load_labels
from wardproof.tasks.risk.run.results import PREDICTIONS_CODEC
from wardproof.tasks.risk.schemas.plan import RiskPlan


@pytest.fixture(autouse=True)
def no_documents(monkeypatch):
    """Skip rendering each report's documents, which is slow and which `compare` never reads."""
    for name in get_args(TaskName):
        task_class = type(task_named(name))
        monkeypatch.setattr(task_class, "render_pdf", lambda *_: b"")
        monkeypatch.setattr(task_class, "render_workbook", lambda *_: b"")
        monkeypatch.setattr(task_class, "result_files", lambda *_: ())


def reported(session, out, task, cohort, runs, plan, codec=PREDICTIONS_CODEC):
    """Store these runs, and report on them."""
    runs = {run.record.vendor.manifest.name: run for run in runs}
    put = session.workspace.artefacts.put
    causes = np.full(len(cohort.case_ids), "")
    for name, run in runs.items():
        files = {
            codec.artefact: put(codec.to_columns(run.outputs)),
            "cases": put({"causes": causes}),
        }
        details = run.record.model_dump(mode="json")
        identity = {"scope": cohort.cases_hash, "name": run.hash, "hash": run.hash}
        session.workspace.add(Record(kind="run", **identity, details=details, artefacts=files))
        logged = {"stays": cohort.same_cases, "vendor": name, "version": "1", "run": run.hash}
        session.workspace.audit.append("run.start", **logged)
    reference = load_labels(session, cohort.name, None)
    return write_report(session, out, task, cohort, reference, runs, plan)[0]


def ward(session, seed, size=700, colder=0):
    stays, labels = synthetic_cohort(size, seed=seed)
    stays = replace(stays, values={**stays.values, "Temp": stays.values["Temp"] - colder})
    return load_cohort(session, store_cohort(session, [f"c{seed}"], stays, labels)), labels


def validated(session, out, seed, skill, colder=0, **plan):
    """Report on a model of this skill, on the stays of this seed."""
    cohort, labels = ward(session, seed, colder=colder)
    answers = skilled(cohort.stays, labels, skill)
    if not skill:  # it has fallen half silent too
        answers = Predictions(answers.risk, answers.alert & (cohort.stays.timeline.hours % 2 == 0))
    runs = [run_of("acme", answers)]
    return reported(
        session, out, "sepsis", cohort, runs, RiskPlan(resamples=200, subgroups=(), **plan)
    )


def concerns(trends):
    return {(concern.kind, concern.subject) for concern in trends.concerns}


def test_a_slightly_worse_version_on_the_same_stays_shows_because_it_is_paired(session, tmp_path):
    old, new = (
        validated(session, tmp_path / f"v{skill}", 1, skill).vendors["acme"] for skill in (2, 1.8)
    )
    assert new.utility.high > old.utility.low
    folders = [tmp_path / "v2", tmp_path / "v1.8"]
    trends = json.loads(wardproof("compare", *folders, "--json", status=1).stdout)
    figures = trends["vendors"]["acme"]["figures"]
    assert [trend["paired"] for trend in figures.values()] == [True] * 4
    change = figures["utility"]["change"]["value"]
    assert change == pytest.approx(new.utility.value - old.utility.value)
    assert {"kind": "worse", "vendor": "acme", "subject": "utility"} in trends["concerns"]
    assert trends["drift"] == {}
    assert not compare(session, folders, margin=0.2).concerns
    assert not compare(session, folders[::-1], margin=0.02).concerns
    assert "No concern" in wardproof("compare", folders[0], folders[0]).stdout
    with pytest.raises(InputError, match="--margin"):
        compare(session, folders, float("nan"))


def test_a_folder_named_as_a_reports_cohort_is_not_mentioned(session, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    validated(session, tmp_path / "c1", 1, 2)
    assert wardproof("compare", "c1", "c1").stderr == ""


def test_later_cohorts_show_a_fall_fewer_alerts_and_a_cold_thermometer(session, tmp_path):
    folders = [tmp_path / f"q{number}" for number in range(3)]
    for folder, quarter in zip(folders, [(1, 3), (2, 3), (3, 0, 1)], strict=True):
        validated(session, folder, *quarter)
    assert not compare(session, folders[:2], 0.02).concerns
    trends = compare(session, folders, 0.02, out := tmp_path / "filed")
    assert concerns(trends) == {
        *(("worse", metric) for metric in ("utility", "hourly.auroc", "stay.time_matched_auroc")),
        ("alert_rate", "hourly.alert_rate"),
        ("drift", "Temp"),
    }
    assert [drift.drifted for drift in trends.drift["Temp"]] == [False, True]
    cold = trends.drift["Temp"][-1]
    assert cold.first_mean - cold.mean == pytest.approx(1, abs=0.1)
    assert trends.vendors["acme"].figures["utility"].slope.high < 0
    assert comparison.drift_table(trends)[1][0][:2] == ["Temp", "3"]

    checked = verify(out)
    pages = pdf_pages(out / "comparison.pdf")
    assert (checked.problems, sorted(checked.evidence.files)) == (
        [],
        ["comparison.json", "comparison.pdf"],
    )
    manifests = [
        hashlib.sha256((folder / "manifest.json").read_bytes()).hexdigest() for folder in folders
    ]
    assert list(checked.evidence.compared) == manifests
    assert all(finding.passed for finding in verify_log(session, out))
    assert json.loads(filed := (out / "comparison.json").read_text()) == trends.model_dump()
    assert all("SYNTHETIC PATIENTS" in page for page in pages)
    assert all(concern in pages[0] for concern in comparison.describe_concerns(trends))
    assert not [text for text in (filed, *pages) if "synthetic-0" in text or str(tmp_path) in text]
    for taken in (folders[0], folders[0] / "inside", session.root):
        with pytest.raises(InputError, match="new or empty folder"):
            compare(session, folders, 0.02, taken)
    compare(session, folders[:2], 0.02, out)
    assert list(verify(out).evidence.compared) == manifests[:2]
    with pytest.raises(InputError, match="itself a comparison"):
        compare(session, [folders[0], out], 0.02)

    validated(session, tmp_path / "other", 1, 3, utility={"u_fp": -1})
    with pytest.raises(InputError, match="differ in their `utility`"):
        compare(session, [folders[0], tmp_path / "other"], 0.02)
    (folders[1] / "metrics.json").write_text("{}")
    with pytest.raises(InputError, match="does not verify"):
        compare(session, folders, 0.02)


def test_a_vendor_that_failed_looked_ahead_or_is_absent_has_no_figures(session, tmp_path):
    (cohort, labels) = ward(session, 1, 200)
    plan = RiskPlan(resamples=100, subgroups=())
    good, other = (skilled(cohort.stays, labels, skill) for skill in (3, 4))
    nothing = Predictions(good.risk * np.nan, good.alert & False)
    before = [run_of(name, good) for name in ("crash", "peek", "gone")]
    before = [replace(run, hash=digest(str(index))) for index, run in enumerate(before)]
    after = [run_of("crash", nothing), run_of("peek", other, audit="detected")]
    folders = [tmp_path / "before", tmp_path / "after"]
    for folder, runs in zip(folders, (before, after), strict=True):
        reported(session, folder, "sepsis", cohort, runs, plan)
    trends = compare(session, folders, 0.02, tmp_path / "filed")
    assert concerns(trends) == {("verdict", "fail")}
    assert {
        trend.values[1] for vendor in trends.vendors.values() for trend in vendor.figures.values()
    } == {None}
    conclusion = "\n".join(comparison.conclusion(trends))
    assert "crash: its last verdict is Fail (scored nothing)" in conclusion
    assert "peek: its last verdict is Fail (looked ahead)" in conclusion
    assert "Absent from the last report, and so not compared: gone." in conclusion
    assert concerns(compare(session, folders[::-1], 0.02)) == {("not_compared", "performance")}


def test_an_agent_is_paired_only_on_the_same_episodes(session, tmp_path):
    cohort = named_cohort(session, treated_ward(session))
    labels, _ = load_labels(session, cohort.name, None)
    for name, skill, seed in (("old", 4, 0), ("new", 2, 0), ("reseeded", 4, 1)):
        run = run_of("acme", answers := skilled(cohort.stays, labels, skill), task="agent")
        run = replace(run, outputs=replace(Actions.idle(len(answers.risk)), suspects=answers.alert))
        plan = AgentPlan(resamples=100, subgroups=(), seed=seed)
        reported(session, tmp_path / name, "agent", cohort, [run], plan, ACTIONS_CODEC)
    worse, same = (
        compare(session, [tmp_path / "old", tmp_path / name], 0.02) for name in ("new", "reseeded")
    )
    assert {("worse", "signed_scores.easy"), ("worse", "utility")} <= concerns(worse)
    assert all(trend.paired for trend in worse.vendors["acme"].figures.values())
    assert not same.concerns
    assert not same.vendors["acme"].figures["signed_scores.easy"].paired
    for trend in (*worse.vendors["acme"].figures.values(), *same.vendors["acme"].figures.values()):
        assert trend.change.value == pytest.approx(trend.values[1].value - trend.values[0].value)


def test_a_detector_that_now_misses_half_the_nodules_and_marks_more_in_vain(session, tmp_path):
    cohort = scan_cohort(session, tmp_path, 24)
    label(session, cohort, [[mark(0, 10)]] * 24)
    for step in (1, 2):
        rows = [(scan, 0, 10, 0.9) for scan in range(0, 24, step)]
        rows += [
            (scan, 50 + 20 * extra, 5, 0.6)
            for scan in range(24)
            for extra in range(scan % 2 * 6 + step - 1)
        ]
        run = detector(session, cohort, f"v{step}", rows)
        manifest = run.record.vendor.manifest.model_copy(update={"name": "acme"})
        vendor = run.record.vendor.model_copy(update={"manifest": manifest})
        run = replace(run, record=run.record.model_copy(update={"vendor": vendor}))
        report(session, tmp_path / f"out{step}", cohort, run)
    trends = compare(session, [tmp_path / "out1", tmp_path / "out2"], 0.02)
    assert concerns(trends) == {
        *(("worse", metric) for metric in ("recall", "precision", "cpm")),
        ("alert_rate", "false_positives_per_scan"),
    }
    figures = trends.vendors["acme"].figures
    assert figures["recall"].change.value == -0.5
    first, last = figures["false_positives_per_scan"].values
    assert (first.value, last.value) == (3, 4)
    assert unpaired_change(first, last).low < 0  # so only the pairing shows it
