"""The flowsheets of all 140 stays of the MIMIC-IV demo, against its raw tables."""

import re
from math import ceil

import pandas as pd
import pytest

from tests.annotation.chart_review.test_flowsheet import UNITS, points, rows_of
from wardproof.annotation.chart_review import flowsheet
from wardproof.annotation.sepsis.chart import charts
from wardproof.schemas.ehr.drugs import ANTIMICROBIALS

PRESSORS = {
    "norepinephrine": [221906],
    "epinephrine": [221289, 229617],
    "dopamine": [221662],
    "dobutamine": [221653],
    "phenylephrine": [221749, 229630, 229631, 229632],
    "vasopressin": [222315],
}
DEVICES = {
    "invasive": "Endotracheal|Trach",
    "tracheostomy": "Trach",
    "non-invasive": "Bipap|CPAP",
    "high flow": "High flow nasal",
}
OXYGEN_DEVICE = 226732
MODES = [223849, 229314]


@pytest.fixture(scope="module")
def sheets(mimic):
    both = zip(mimic.links, charts(mimic.events), strict=True)
    by_stay = {int(link["stay"]): flowsheet.from_events(chart, UNITS) for link, chart in both}
    assert len(by_stay) == 140
    return by_stay


@pytest.fixture(scope="module")
def stays(mimic_demo):
    icu = pd.read_csv(mimic_demo / "icu/icustays.csv.gz", parse_dates=["intime", "outtime"])
    admissions = pd.read_csv(mimic_demo / "hosp/admissions.csv.gz", parse_dates=["deathtime"])
    icu = icu.merge(admissions[["hadm_id", "deathtime"]])
    icu["length"], icu["death"] = (
        hours(icu[column], icu.intime) for column in ("outtime", "deathtime")
    )
    return icu[["subject_id", "stay_id", "intime", "length", "death"]]


def hours(times, since):
    return ((pd.to_datetime(times) - since).dt.total_seconds() / 3600).round(4)


def raw(folder, table, stays, start, end=None):
    """Return each stay's patient's rows, in hours from that stay's start and cut at death."""
    rows = pd.read_csv(folder / f"{table}.csv.gz", low_memory=False)
    rows = rows.drop(columns="stay_id", errors="ignore").merge(stays)
    rows["start"] = hours(rows[start], rows.intime)
    rows["end"] = hours(rows[end or start], rows.intime)
    rows["end"] = rows[["start", "end"]].max(axis=1).clip(upper=rows.death)
    return rows


def bars(sheets, names):
    return {
        (stay, label, max(round(span[0], 4), -48), round(span[1], 4))
        for stay, sheet in sheets.items()
        for label, row in rows_of(sheet).items()
        if label in names
        for span in row["spans"]
    }


def drawable(rows):
    rows = rows.assign(start=rows.start.clip(lower=-48))
    return rows[(rows.end >= -48) & (rows.start <= rows.length + 24) & ~(rows.start > rows.death)]


def test_a_row_with_a_name_holds_only_that_and_a_summary_holds_no_more(sheets):
    for sheet in sheets.values():
        (rows,) = (
            section["rows"] for section in sheet["sections"] if section.get("title") == "Treatment"
        )
        named_bars = [
            (row["label"], span) for row in rows if row.get("indented") for span in row["spans"]
        ]
        assert all(label == span[4] for label, span in named_bars)
        summed = [span for row in rows if row["named"] for span in row["spans"]]
        assert sorted(summed) == sorted(span for _, span in named_bars)


def test_every_antimicrobial_bar_is_an_order_for_that_drug(sheets, stays, mimic_demo):
    orders = drawable(raw(mimic_demo, "hosp/prescriptions", stays, "starttime", "stoptime"))
    drawn = bars(sheets, ANTIMICROBIALS)
    expected = set()
    systemic = set()
    for name in {bar[1] for bar in drawn}:
        word = {"trimethoprim-sulfamethoxazole": "sulfameth"}.get(name, re.split("-", name)[0])
        drug_orders = orders[orders.drug.str.contains(word, case=False)]
        expected |= {
            (order.stay_id, name, order.start, order.end) for order in drug_orders.itertuples()
        }
        if name in ("meropenem", "cefepime", "vancomycin", "ceftriaxone", "metronidazole"):
            by_vein = drug_orders[drug_orders.route == "IV"]
            systemic |= {
                (order.stay_id, name, order.start, order.end) for order in by_vein.itertuples()
            }
    assert len(systemic) > 300
    assert systemic <= drawn <= expected


def test_every_vasopressor_bar_is_an_infusion_of_that_drug(sheets, stays, mimic_demo):
    given = drawable(raw(mimic_demo, "icu/inputevents", stays, "starttime", "endtime"))
    given = given[(given.rate > 0) & (given.statusdescription != "Rewritten")]
    expected = {
        (row.stay_id, name, row.start, row.end)
        for name, items in PRESSORS.items()
        for row in given[given.itemid.isin(items)].itertuples()
    }
    assert len(expected) > 1000
    assert bars(sheets, PRESSORS) == expected


def test_no_ventilation_bar_covers_a_time_when_only_another_device_was_charted(
    sheets, stays, mimic_demo
):
    charted = raw(mimic_demo, "icu/chartevents", stays, "charttime")
    charted = charted[charted.itemid.isin([OXYGEN_DEVICE, *MODES])]
    drawn = bars(sheets, DEVICES)
    assert len(drawn) > 100
    for stay, name, start, end in drawn:
        entries = charted[charted.stay_id == stay]
        assert {start, end} <= {-48, *entries.start}
        inside = entries[(entries.start > start) & (entries.start < end)]
        by_mode = inside.start[inside.itemid.isin(MODES)]
        devices = inside[(inside.itemid == OXYGEN_DEVICE) & ~inside.start.isin(by_mode)]
        devices = devices[devices.value.notna() & (devices.value != "Other")]
        agrees = devices.value.str.contains(DEVICES[name]).groupby(devices.start).any()
        assert agrees.all(), (stay, name, start)


def test_every_white_cell_count_and_death_is_shown(sheets, stays, mimic_demo):
    labs = raw(mimic_demo, "hosp/labevents", stays, "charttime")
    counts = labs[(labs.itemid == 51301) & labs.valuenum.notna()]
    counts = counts[(counts.start >= -48) & (counts.start <= counts.length)]
    for stay in stays.itertuples():
        sheet = sheets[stay.stay_id]
        stay_counts = counts[counts.stay_id == stay.stay_id]
        expected = set(zip(stay_counts.start, stay_counts.valuenum, strict=True))
        assert set(points(rows_of(sheet)["White cells"])) >= expected
        assert ("Died" in sheet["ending"]) == pd.notna(stay.death)
        if pd.notna(stay.death):
            assert re.search(rf"hour {max(ceil(stay.death), 1)}\b", sheet["ending"])
    assert sheets[36871784]["ending"] == "Died in the ICU in hour 2, 1 h 15 min after arriving."
    assert rows_of(sheets[36871784])["White cells"]["times"][-1] == pytest.approx(-2, abs=1)
