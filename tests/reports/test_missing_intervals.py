"""A figure with no interval says why, once, wherever it is shown."""

import io

import openpyxl
import pytest

from tests.support import evaluation_of, pdf_pages, run_of, skilled
from wardproof.cohort.ehr.synthetic import synthetic_cohort
from wardproof.pipeline.publish import publish
from wardproof.reports import blocks as b
from wardproof.reports.missing_intervals import terminal_notes, with_notes
from wardproof.schemas.evidence import History
from wardproof.schemas.metrics import Estimate
from wardproof.tasks.risk.report.summary import score_rows
from wardproof.tasks.risk.report.workbook import render_workbook

WHY = "the moon was full"


def lacking(reason):
    return Estimate(value=0.4, low=None, high=None, no_interval=reason)


@pytest.fixture(scope="module")
def evaluation():
    stays, labels = synthetic_cohort(1000, seed=6)
    criteria = [{"metric": "utility", "at_least": 0.1}]
    runs = [run_of("v", skilled(stays, labels, 1))]
    full = evaluation_of(stays, labels, runs, subgroups=[], criteria=criteria)
    vendor = full.vendors["v"]
    judgement = vendor.acceptance.criteria[0].model_copy(
        update={"estimate": lacking(WHY), "outcome": "inconclusive"}
    )
    acceptance = vendor.acceptance.model_copy(update={"criteria": [judgement]})
    vendor = vendor.model_copy(update={"utility": lacking(WHY), "acceptance": acceptance})
    return full.model_copy(update={"vendors": {"v": vendor}})


def test_a_table_gives_one_reason_once_and_letters_several():
    table, note = with_notes(
        [b.table("xy", [[b.estimate_cell(lacking("p")), b.estimate_cell(lacking("p"))]])]
    )
    assert [cell["beneath"] for cell in table["rows"][0]] == [["no interval"]] * 2
    assert note["text"] == "Where a figure has no interval, that is because p."
    table, note = with_notes(
        [b.table("xy", [[b.estimate_cell(lacking("p")), b.estimate_cell(lacking("q"))]])]
    )
    assert [cell["beneath"] for cell in table["rows"][0]] == [
        ["no interval (a)"],
        ["no interval (b)"],
    ]
    assert note["text"] == "No interval (a): p. No interval (b): q."


def test_the_pdf_says_why_on_the_first_page_and_beneath_the_criteria(evaluation, session, tmp_path):
    history = History(other_plans=0, other_vendor_versions=0, other_runs=0)
    publish(session, tmp_path / "out", evaluation, history)
    first, second, *_ = pdf_pages(tmp_path / "out/report.pdf")
    assert first.count(WHY) == second.count(WHY) == 1
    assert "A criterion with no interval is inconclusive." in second


def test_the_terminal_and_the_workbook_say_why(evaluation):
    figure, criterion = terminal_notes(evaluation)
    assert WHY in figure
    assert criterion.startswith("A criterion on utility is inconclusive")
    assert ("Why no interval", WHY) in score_rows(evaluation.vendors["v"])
    about = openpyxl.load_workbook(io.BytesIO(render_workbook(evaluation)))["About"]
    assert sum(WHY in row[0] for row in about.values) == 1
