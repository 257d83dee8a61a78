import hashlib
import json
from dataclasses import replace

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
from wardproof.store.workspace import Record
from wardproof.tasks import registry
from wardproof.tasks.agent.run.results import ACTIONS_CODEC
from wardproof.tasks.agent.schemas.actions import Actions
from wardproof.tasks.agent.schemas.plan import AgentPlan
from wardproof.tasks.registry import task_named
from wardproof.tasks.risk.labels import load_labels
from wardproof.tasks.risk.run.results import PREDICTIONS_CODEC
from wardproof.tasks.risk.schemas.plan import RiskPlan


@pytest.fixture(autouse=True)
def no_documents(monkeypatch):
    real, none = (
        task_named,
        dict.fromkeys(("render_pdf", "render_workbook"), lambda *_: b""),
    )
    monkeypatch.setattr(
        registry, "reporting", lambda x: replace(real(x), **none, result_files=lambda *_: ())
    )


def reported(session, out, task, cohort, runs, plan, table=PREDICTIONS_CODEC):
    """Store these runs, and report on them."""
    runs = {x.record.vendor.manifest.name: x for x in runs}
    put, causes = session.workspace.artefacts.put, np.full(len(cohort.case_ids), "")
    for name, run in runs.items():
        files = {table.name: put(table.columns(run.answers)), "cases": put({"causes": causes})}
        details = run.record.model_dump(mode="json")
        own = {"scope": cohort.cases_hash, "name": run.hash, "hash": run.hash}
        session.workspace.add(Record(kind="run", **own, details=details, artefacts=files))
        logged = {"stays": cohort.same_cases, "vendor": name, "version": "1", "run": run.hash}
        session.workspace.audit.append("run.start", **logged)
    reference = load_labels(session, cohort.name, None)
    return write_report(session, out, task, cohort, reference, runs, plan)[0]


def ward(session, seed, n=700, colder=0):
    stays, labels = synthetic_cohort(n, seed=seed)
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


def concerns(found):
    return {(x.kind, x.subject) for x in found.concerns}


def test_a_slightly_worse_version_on_the_same_stays_shows_because_it_is_paired(session, tmp_path):
    old, new = (validated(session, tmp_path / f"v{x}", 1, x).vendors["acme"] for x in (2, 1.8))
    assert new.utility.high > old.utility.low
    folders = [tmp_path / "v2", tmp_path / "v1.8"]
    found = json.loads(wardproof("compare", *folders, "--json", status=1).stdout)
    figures = found["vendors"]["acme"]["figures"]
    assert [x["paired"] for x in figures.values()] == [True] * 4
    change = figures["utility"]["change"]["value"]
    assert change == pytest.approx(new.utility.value - old.utility.value)
    assert {"kind": "worse", "vendor": "acme", "subject": "utility"} in found["concerns"]
    assert found["drift"] == {}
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
    folders = [tmp_path / f"q{n}" for n in range(3)]
    for folder, quarter in zip(folders, [(1, 3), (2, 3), (3, 0, 1)], strict=True):
        validated(session, folder, *quarter)
    assert not compare(session, folders[:2], 0.02).concerns
    found = compare(session, folders, 0.02, out := tmp_path / "filed")
    assert concerns(found) == {
        *(("worse", x) for x in ("utility", "hourly.auroc", "stay.time_matched_auroc")),
        ("alert_rate", "hourly.alert_rate"),
        ("drift", "Temp"),
    }
    assert [x.drifted for x in found.drift["Temp"]] == [False, True]
    cold = found.drift["Temp"][-1]
    assert cold.first_mean - cold.mean == pytest.approx(1, abs=0.1)
    assert found.vendors["acme"].figures["utility"].slope.high < 0
    assert comparison.drift(found)[1][0][:2] == ["Temp", "3"]

    checked, pages = verify(out), pdf_pages(out / "comparison.pdf")
    assert (checked.problems, sorted(checked.evidence.files)) == (
        [],
        ["comparison.json", "comparison.pdf"],
    )
    manifests = [hashlib.sha256((x / "manifest.json").read_bytes()).hexdigest() for x in folders]
    assert list(checked.evidence.compared) == manifests
    assert all(x.passed for x in verify_log(session, out))
    assert json.loads(filed := (out / "comparison.json").read_text()) == found.model_dump()
    assert all("SYNTHETIC PATIENTS" in x for x in pages)
    assert all(x in pages[0] for x in comparison.concerns(found))
    assert not [x for x in (filed, *pages) if "synthetic-0" in x or str(tmp_path) in x]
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
    (cohort, labels), plan = ward(session, 1, 200), RiskPlan(resamples=100, subgroups=())
    good, other = (skilled(cohort.stays, labels, x) for x in (3, 4))
    nothing = Predictions(good.risk * np.nan, good.alert & False)
    before = [run_of(x, good) for x in ("crash", "peek", "gone")]
    before = [replace(x, hash=digest(str(n))) for n, x in enumerate(before)]
    after = [run_of("crash", nothing), run_of("peek", other, audit="detected")]
    folders = [tmp_path / "before", tmp_path / "after"]
    for folder, runs in zip(folders, (before, after), strict=True):
        reported(session, folder, "sepsis", cohort, runs, plan)
    found = compare(session, folders, 0.02, tmp_path / "filed")
    assert concerns(found) == {("verdict", "fail")}
    assert {x.values[1] for own in found.vendors.values() for x in own.figures.values()} == {None}
    said = "\n".join(comparison.conclusion(found))
    assert "crash: its last verdict is Fail (scored nothing)" in said
    assert "peek: its last verdict is Fail (looked ahead)" in said
    assert "Absent from the last report, and so not compared: gone." in said
    assert concerns(compare(session, folders[::-1], 0.02)) == {("not_compared", "performance")}


def test_an_agent_is_paired_only_on_the_same_episodes(session, tmp_path):
    cohort = named_cohort(session, treated_ward(session))
    labels, _ = load_labels(session, cohort.name, None)
    for name, skill, seed in (("old", 4, 0), ("new", 2, 0), ("reseeded", 4, 1)):
        run = run_of("acme", answers := skilled(cohort.stays, labels, skill), task="agent")
        run = replace(run, answers=replace(Actions.idle(len(answers.risk)), suspects=answers.alert))
        plan = AgentPlan(resamples=100, subgroups=(), seed=seed)
        reported(session, tmp_path / name, "agent", cohort, [run], plan, ACTIONS_CODEC)
    worse, same = (
        compare(session, [tmp_path / "old", tmp_path / x], 0.02) for x in ("new", "reseeded")
    )
    assert {("worse", "signed_scores.easy"), ("worse", "utility")} <= concerns(worse)
    assert all(x.paired for x in worse.vendors["acme"].figures.values())
    assert not same.concerns
    assert not same.vendors["acme"].figures["signed_scores.easy"].paired
    for trend in (x for own in (worse, same) for x in own.vendors["acme"].figures.values()):
        assert trend.change.value == pytest.approx(trend.values[1].value - trend.values[0].value)


def test_a_detector_that_now_misses_half_the_nodules_and_marks_more_in_vain(session, tmp_path):
    cohort = scan_cohort(session, tmp_path, 24)
    label(session, cohort, [[mark(0, 10)]] * 24)
    for step in (1, 2):
        rows = [(n, 0, 10, 0.9) for n in range(0, 24, step)]
        rows += [(n, 50 + 20 * x, 5, 0.6) for n in range(24) for x in range(n % 2 * 6 + step - 1)]
        run = detector(session, cohort, f"v{step}", rows)
        manifest = run.record.vendor.manifest.model_copy(update={"name": "acme"})
        vendor = run.record.vendor.model_copy(update={"manifest": manifest})
        run = replace(run, record=run.record.model_copy(update={"vendor": vendor}))
        report(session, tmp_path / f"out{step}", cohort, run)
    found = compare(session, [tmp_path / "out1", tmp_path / "out2"], 0.02)
    assert concerns(found) == {
        *(("worse", x) for x in ("recall", "precision", "cpm")),
        ("alert_rate", "false_positives_per_scan"),
    }
    figures = found.vendors["acme"].figures
    assert figures["recall"].change.value == -0.5
    first, last = figures["false_positives_per_scan"].values
    assert (first.value, last.value) == (3, 4)
    assert unpaired_change(first, last).low < 0  # so only the pairing shows it
