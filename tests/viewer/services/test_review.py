import json

import numpy as np
import pytest

from tests.support import pdf_pages
from tests.ward import SEPTIC, STAYS, VENDORS, logged, report_name, signed_in_as
from wardproof import InputError
from wardproof.metrics import bootstrap
from wardproof.reports.signing import verify
from wardproof.schemas.metrics import estimate_at, metric_names
from wardproof.tasks.risk.schemas.metrics import AlertMetrics
from wardproof.viewer.services import results
from wardproof.viewer.services.flowsheets import flowsheets_of
from wardproof.viewer.services.risk import cases, risks


def rows_of(sheet):
    rows = [row for section in sheet["sections"] for row in section["rows"]]
    return {line["label"]: line for row in rows for line in row.get("lines", [row])}


def test_the_lists_hold_the_stays_that_the_report_counts(ward, tmp_path):
    user = signed_in_as(ward, "analyst")
    name = report_name(ward)
    evaluation = results.open_report(user, name)
    alerted = {}
    assert results.download(user, name)[1] == (tmp_path / "first/report.pdf").read_bytes()
    for vendor in VENDORS:
        missed, false = (
            cases.list_cases(user, name, kind, vendor) for kind in ("missed", "false_alerts")
        )
        counts = evaluation.vendors[vendor].stay.confusion
        assert (len(missed), len(false)) == (counts.false_negatives, counts.false_positives)
        assert [stay.peak for stay in false] == sorted((stay.peak for stay in false), reverse=True)
        alerted[vendor] = {stay.case_id for stay in (*missed, *false)}
    disputed = cases.list_cases(user, name, "disagreements", VENDORS[0])
    assert {stay.case_id for stay in disputed} == alerted[VENDORS[0]] ^ alerted[VENDORS[1]]
    risks = {row["label"]: row for row in cases.open_case(user, name, SEPTIC[0])["risks"]}
    assert logged(ward, "results.open")[-1][1]["case"] == SEPTIC[0]
    for vendor in VENDORS:
        stays = json.loads((tmp_path / f"first/results/{vendor}.json").read_text())["stays"]
        (published,) = (stay for stay in stays if stay["stay_id"] == SEPTIC[0])
        shown = risks[vendor]
        assert (shown["first_hour"], shown["values"], shown["alerts"]) == (
            published["hours"][0],
            published["risk"],
            published["alert"],
        )


def test_the_slider_gives_the_reports_figures_without_resampling(ward, monkeypatch):
    user = signed_in_as(ward, "analyst")
    name = report_name(ward)
    model = results.open_report(user, name).vendors[VENDORS[1]]
    monkeypatch.delattr(bootstrap, "evaluate_weighted")
    assert len(model.thresholds) == 6
    for row in model.thresholds:
        got = risks.at_threshold(user, name, VENDORS[1], row.threshold)
        for metric in metric_names(AlertMetrics):
            assert got[metric] == pytest.approx(estimate_at(row, metric).value)


def test_a_new_report_counts_each_false_alerts_last_tag(ward):
    user = signed_in_as(ward, "analyst")
    name = report_name(ward)
    vendor = VENDORS[0]
    false = [stay.case_id for stay in cases.list_cases(user, name, "false_alerts", vendor)]
    for index, tag in [
        (0, "artefact"),
        (0, "chronic"),
        (1, "chronic"),
        (2, "no_cause"),
        (3, "chronic"),
        (3, ""),
    ]:
        cases.tag_alert(user, name, false[index], vendor, tag)
    for case, tag in ((SEPTIC[0], "chronic"), (false[0], "free text")):
        with pytest.raises(InputError):
            cases.tag_alert(user, name, case, vendor, tag)
    new, folder = results.score_again(user, name, "source")
    before, after = (results.open_report(user, report).vendors for report in (name, new))
    assert after[vendor].alert_review.tags == {"chronic": 2, "no_cause": 1}
    assert after[vendor].model_copy(update={"alert_review": None}) == before[vendor]
    assert after[VENDORS[1]].alert_review is None
    text = " ".join(pdf_pages(ward.root / folder / "report.pdf"))
    assert (
        f"abnormal values 2 Nothing in the chart explains it 1 Not tagged {len(false) - 3}" in text
    )
    assert verify(ward.root / folder).problems == []


def test_each_hourly_value_is_drawn_in_its_own_icu_hour(ward):
    timeline = STAYS.timeline
    flowsheets = flowsheets_of(ward, "ward")
    for stay in (0, int(timeline.first_hours.argmax()), 399):
        rows = rows_of(flowsheets.flowsheet(stay))
        hours = timeline.slice(stay)
        for label, name in (("Heart rate", "HR"), ("White cells", "WBC")):
            values = STAYS.values[name][hours]
            assert rows[label]["values"] == values[~np.isnan(values)].tolist()
            assert (
                np.ceil(rows[label]["times"]).tolist()
                == timeline.hours[hours][~np.isnan(values)].tolist()
            )
