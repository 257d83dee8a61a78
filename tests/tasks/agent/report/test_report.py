import io
import json

import numpy as np
import openpyxl
import pytest

from tests.agents import AGENTS, agent_report, treated_ward
from tests.support import pdf_pages, wardproof
from tests.ward import READERS, VENDORS, logged, report_name, signed_in_as
from wardproof import InputError, read_results
from wardproof.pipeline.demo import demo
from wardproof.pipeline.report import StoredReport
from wardproof.pipeline.share import share
from wardproof.schemas.errors import NotAllowed
from wardproof.schemas.metrics import Estimate
from wardproof.tasks.agent.report.document import render_workbook
from wardproof.tasks.agent.report.findings import _survival_cell
from wardproof.tasks.agent.report.sharing import shared_copy
from wardproof.tasks.agent.report.summary import terminal_table
from wardproof.tasks.agent.schemas.plan import AgentPlan
from wardproof.tasks.risk.labels import load_labels
from wardproof.tasks.risk.metrics.alerts import AlertStatistic
from wardproof.tasks.risk.population import analysis_set
from wardproof.viewer.services.agent import cases

STAGED, SCRIPT = AGENTS


def test_the_demo_passes_the_staged_agent_and_fails_the_blind_one(
    session, tmp_path, no_engine, monkeypatch
):
    monkeypatch.setattr("wardproof.tasks.agent.demo.STAYS", 1000)
    out = tmp_path / "out"
    evaluation = demo(session, out, task="agent").evaluation
    staged, script = (evaluation.vendors[name] for name in AGENTS)
    assert (staged.acceptance.verdict, script.acceptance.verdict) == ("pass", "fail")
    assert (staged.rank, script.rank) == (1, 2)
    assert staged.scores == evaluation.baselines["staged"].scores
    assert max(score["value"] for score in script.scores.model_dump().values()) < 0.02
    assert all(pair.difference.low is not None for pair in evaluation.comparisons)
    metrics = json.loads((out / "metrics.json").read_text())
    assert list(metrics["vendors"][STAGED]["scores"]) == ["easy", "medium", "hard"]
    assert list(metrics["baselines"]) == ["staged", "best_blind", "random", "do_nothing"]
    pages = pdf_pages(out / "report.pdf")
    assert "no score credits one with survival or stability" in pages[0]
    assert all("SYNTHETIC PATIENTS" in page for page in pages)
    assert "Utility says little" not in pages[0]
    for agent in (staged, *evaluation.baselines.values()):
        for task in evaluation.episodes.tasks:
            grade = getattr(agent.scores, task)
            signed = getattr(agent.signed_scores, task)
            assert [grade.low, grade.high] == np.clip([signed.low, signed.high], 0, 1).tolist()
    sheet = openpyxl.load_workbook(out / "tables.xlsx")["Figures"].values
    assert (STAGED, "scores.hard", pytest.approx(staged.scores.hard.value)) in [
        row[:3] for row in sheet
    ]
    assert read_results(out / f"results/{STAGED}.xml") == read_results(
        out / f"results/{STAGED}.json"
    )


def test_a_containerised_agent_on_the_mimic_demo_gives_a_signed_pdf(
    mimic_demo, base_image, tmp_path
):
    wardproof("cohort", "import", mimic_demo, "--format", "mimic4", "--name", "mimic")
    wardproof("labels", "derive", "--cohort", "mimic", "--definition", "mimic", "--name", "s3")
    wardproof("validate", "--cohort", "mimic", "--vendor", STAGED, "--out", out := tmp_path / "out")
    wardproof("verify", out)
    metrics = json.loads((out / "metrics.json").read_text())
    agent = metrics["vendors"][STAGED]
    assert (agent["status"], agent["provenance"]["isolation"]) == ("complete", "isolated")
    assert metrics["episodes"]["tasks"] == ["easy", "medium", "hard"]
    assert agent["signed_scores"] == metrics["baselines"]["staged"]["signed_scores"]
    assert agent["off_policy"]["weighted_importance_sampling"]["value"] is None
    pages = pdf_pages(out / "report.pdf")
    assert "not estimable" in " ".join(pages)
    assert "Utility says little" in pages[0]


@pytest.mark.parametrize(
    ("low", "high", "finding"),
    [(0.85, 0.99, "not shown to differ"), (0.93, 0.99, "higher than"), (0.7, 0.87, "lower than")],
)
def test_survival_differs_from_the_clinicians_only_if_the_intervals_are_apart(low, high, finding):
    agent = Estimate(value=high, low=low, high=high)
    clinicians = Estimate(value=0.92, low=0.88, high=0.92)
    assert _survival_cell(agent, clinicians)["beneath"][1].startswith(finding)


def test_no_criterion_can_rest_on_an_off_policy_estimate():
    with pytest.raises(ValueError, match="no such metric"):
        AgentPlan(criteria=[{"metric": "off_policy.doubly_robust", "at_least": 0.9}])


def test_a_cohort_without_treatments_is_graded_on_easy_and_says_so(ward, tmp_path):
    with pytest.raises(InputError, match=r"scores\.hard, but cohort ward has no treatments"):
        agent_report(
            ward, "ward", tmp_path / "a", "criteria: [{metric: scores.hard, at_least: 0.1}]"
        )
    with pytest.raises(InputError, match="are for agent and sepsis"):
        agent_report(ward, "ward", tmp_path / "a", agents=[STAGED, VENDORS[0]])
    evaluation = agent_report(ward, "ward", tmp_path / "a", agents=[STAGED])
    agent = evaluation.vendors[STAGED]
    assert agent.scores.easy.value > 0.1
    report = StoredReport(ward, ward.workspace.find("report")[-1].name)
    stays = analysis_set(
        report.cohort, load_labels(ward, "ward", None)[0], evaluation.plan.for_stays
    )
    alerts = AlertStatistic(stays.reference, report.runs[STAGED].outputs.take(stays.rows).suspects)
    by_patient = stays.resample({0: alerts}, None)[0]["utility"]  # as a sepsis model's is
    assert agent.utility == by_patient.estimate(-np.inf)
    assert (agent.scores.hard.value, agent.safety, agent.off_policy) == (None, None, None)
    assert "only the task easy was graded" in pdf_pages(tmp_path / "a/report.pdf")[0]
    failed = agent.model_copy(update={"status": "failed"})
    evaluation = evaluation.model_copy(update={"vendors": {STAGED: failed}})
    assert terminal_table(evaluation)[1][0][2:4] == ["Failed: it scored no hour", ""]
    rows = openpyxl.load_workbook(io.BytesIO(render_workbook(evaluation)))["Figures"].values
    assert STAGED not in {row[0] for row in rows}


def test_a_vendors_copy_has_no_rival_no_rows_and_no_small_count(ward, tmp_path):
    whole = agent_report(ward, treated_ward(ward), tmp_path / "out")
    share(ward, tmp_path / "out", copy := tmp_path / "copy", SCRIPT)
    wardproof("verify", copy)
    text = (copy / "metrics.json").read_text()
    assert STAGED not in text + " ".join(pdf_pages(copy / "report.pdf"))
    assert "withheld number" not in " ".join(" ".join(pdf_pages(copy / "report.pdf")).split())
    assert not (copy / "results").exists()
    shared = json.loads(text)["vendors"][SCRIPT]
    assert shared["scores"]["easy"]["value"] == round(whole.vendors[SCRIPT].scores.easy.value, 3)
    assert (shared["groups"], shared["agreement"]["hours"]) == ({}, [])
    assert {part["stays"] for part in (*shared["safety"].values(), shared["off_policy"])} == {None}


def test_each_violation_is_a_case_that_only_an_analyst_opens(ward, tmp_path):
    evaluation = agent_report(ward, treated_ward(ward), tmp_path / "out")
    analyst = signed_in_as(ward, "analyst")
    name = report_name(ward)
    listed = cases.list_cases(analyst, name, "under_treatment", SCRIPT)
    counted = evaluation.vendors[SCRIPT].safety.under_treatment
    assert (len(listed), sum(stay.hours for stay in listed)) == (counted.stays, counted.hours)
    case = cases.open_case(analyst, name, SCRIPT, listed[0].case_id)
    [hours] = (violation["hours"] for violation in case["violations"])
    assert (len(hours), hours[0]) == (listed[0].hours, listed[0].first)
    [pressure] = (
        line
        for section in case["flowsheet"]["sections"]
        for row in section["rows"]
        for line in row.get("lines", ())
        if line["label"] == "MAP"
    )
    measured = dict(zip(np.ceil(pressure["times"]), pressure["values"], strict=True))
    assert max(measured[hour] for hour in hours) < 65
    assert logged(ward, "results.open")[-1][1]["case"] == listed[0].case_id
    assert not cases.list_cases(analyst, name, "missed", SCRIPT)
    reader = signed_in_as(ward, READERS[0])
    with pytest.raises(NotAllowed):
        cases.list_cases(reader, name, "missed", SCRIPT)
    with pytest.raises(NotAllowed):
        cases.open_case(reader, name, SCRIPT, listed[0].case_id)


def test_a_copy_withholds_a_difference_from_a_withheld_figure(ward, tmp_path):
    """The staged baseline misses under 11 septic patients, and the script none."""
    plan = """criteria:
  - {metric: septic_suspected, over: staged, at_least: 0.01}
  - {metric: utility, in_each: site, at_least: 0.01}
  - {metric: septic_suspected, at_least: 0.5}"""
    copy = shared_copy(agent_report(ward, "ward", tmp_path / "out", plan, [SCRIPT]))
    assert copy.baselines["staged"].septic_suspected.withheld
    *withheld, shown = copy.vendors[SCRIPT].acceptance.criteria
    assert {(result.estimate.value, result.outcome) for result in withheld} == {(None, "withheld")}
    assert shown.estimate.value == 1


@pytest.mark.parametrize("bound", [{"at_least": 0}, {"at_least": 0.1, "over": "random"}])
def test_a_criterion_that_a_grades_floor_would_meet_is_refused(bound):
    with pytest.raises(ValueError, match=r"use signed_scores\.hard"):
        AgentPlan(criteria=[{"metric": "scores.hard", **bound}])
