import json

import numpy as np
import pytest

from tests.support import pdf_pages
from tests.ward import SEPTIC, STAYS, VENDORS, logged, report_name, visit_by
from wardproof import InputError
from wardproof.metrics import bootstrap
from wardproof.reports.signing import verify
from wardproof.schemas.metrics import estimate_at, metric_names
from wardproof.tasks.risk.schemas.metrics import AlertMetrics
from wardproof.viewer.services import results
from wardproof.viewer.services.flowsheets import charts_of
from wardproof.viewer.services.risk import cases, risks


def rows_of(sheet):
    rows = [
        y for section in sheet["sections"] for x in section["rows"] for y in x.get("lines", [x])
    ]
    return {x["label"]: x for x in rows}


def test_the_lists_hold_the_stays_that_the_report_counts(ward, tmp_path):
    visit, name = visit_by(ward, "analyst"), report_name(ward)
    evaluation, alerted = results.open_report(visit, name), {}
    assert results.download(visit, name)[1] == (tmp_path / "first/report.pdf").read_bytes()
    for vendor in VENDORS:
        missed, false = (cases.cases(visit, name, x, vendor) for x in ("missed", "false_alerts"))
        counts = evaluation.vendors[vendor].stay.confusion
        assert (len(missed), len(false)) == (counts.false_negatives, counts.false_positives)
        assert [x.peak for x in false] == sorted((x.peak for x in false), reverse=True)
        alerted[vendor] = {x.case_id for x in (*missed, *false)}
    disputed = cases.cases(visit, name, "disagreements", VENDORS[0])
    assert {x.case_id for x in disputed} == alerted[VENDORS[0]] ^ alerted[VENDORS[1]]
    risks = {x["label"]: x for x in cases.open_case(visit, name, SEPTIC[0])["risks"]}
    assert logged(ward, "results.open")[-1][1]["case"] == SEPTIC[0]
    for vendor in VENDORS:
        stays = json.loads((tmp_path / f"first/results/{vendor}.json").read_text())["stays"]
        (own,) = (x for x in stays if x["stay_id"] == SEPTIC[0])
        shown = risks[vendor]
        assert (shown["first_hour"], shown["values"], shown["alerts"]) == (
            own["hours"][0],
            own["risk"],
            own["alert"],
        )


def test_the_slider_gives_the_reports_figures_without_resampling(ward, monkeypatch):
    visit, name = visit_by(ward, "analyst"), report_name(ward)
    model = results.open_report(visit, name).vendors[VENDORS[1]]
    monkeypatch.delattr(bootstrap, "over")
    assert len(model.thresholds) == 6
    for row in model.thresholds:
        got = risks.at_threshold(visit, name, VENDORS[1], row.threshold)
        for metric in metric_names(AlertMetrics):
            assert got[metric] == pytest.approx(estimate_at(row, metric).value)


def test_a_new_report_counts_each_false_alerts_last_tag(ward):
    visit, name, vendor = visit_by(ward, "analyst"), report_name(ward), VENDORS[0]
    false = [x.case_id for x in cases.cases(visit, name, "false_alerts", vendor)]
    for n, tag in [
        (0, "artefact"),
        (0, "chronic"),
        (1, "chronic"),
        (2, "no_cause"),
        (3, "chronic"),
        (3, ""),
    ]:
        cases.tag_alert(visit, name, false[n], vendor, tag)
    for case, tag in ((SEPTIC[0], "chronic"), (false[0], "free text")):
        with pytest.raises(InputError):
            cases.tag_alert(visit, name, case, vendor, tag)
    new, folder = results.score_again(visit, name, "source")
    before, after = (results.open_report(visit, x).vendors for x in (name, new))
    assert after[vendor].alert_review.tags == {"chronic": 2, "no_cause": 1}
    assert after[vendor].model_copy(update={"alert_review": None}) == before[vendor]
    assert after[VENDORS[1]].alert_review is None
    text = " ".join(pdf_pages(ward.root / folder / "report.pdf"))
    assert (
        f"abnormal values 2 Nothing in the chart explains it 1 Not tagged {len(false) - 3}" in text
    )
    assert verify(ward.root / folder).problems == []


def test_each_hourly_value_is_drawn_in_its_own_icu_hour(ward):
    timeline, charts = STAYS.timeline, charts_of(ward, "ward")
    for stay in (0, int(timeline.first_hours.argmax()), 399):
        rows, own = rows_of(charts.flowsheet(stay)), timeline.slice(stay)
        for label, name in (("Heart rate", "HR"), ("White cells", "WBC")):
            values = STAYS.values[name][own]
            assert rows[label]["values"] == values[~np.isnan(values)].tolist()
            assert (
                np.ceil(rows[label]["times"]).tolist()
                == timeline.hours[own][~np.isnan(values)].tolist()
            )
