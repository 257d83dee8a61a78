import pytest

from tests import scan_ward
from tests.nodules import detector, label, mark, report
from tests.viewer.harness import Person
from tests.ward import logged
from wardproof.catalog.cohort_kinds import named_cohort


@pytest.fixture
def scored(ward, tmp_path):
    """The ellipsoid is the nodule. One vendor marks it twice, and another misses it."""
    scan_ward.scan_round(ward, tmp_path)
    cohort = named_cohort(ward, "ct")
    label(ward, cohort, [[mark(scan_ward.CENTRE, 15, composition="solid")]])
    y, z = scan_ward.CENTRE[1:]
    rows = [(0, 17, 8, 0.9), (0, 26, 6, 0.8)]
    runs = [detector(ward, cohort, "acme", rows, at=(y, z)), detector(ward, cohort, "zed", [])]
    return report(ward, tmp_path / "out", cohort, *runs)[1]


def test_a_doubtful_match_is_ruled_on_at_the_image(browser, scored, viewer, ward):
    with Person(browser, viewer) as analyst:
        page = analyst.page
        analyst.sign_in("analyst")
        analyst.sees("2 vendor models on 1 synthetic CT scan")
        for view, text in {
            "Curves": "Negatives: scans",
            "Matching": "No match had been overridden",
            "Subgroups": "15 mm or more",
            "Scans and readers": "Studies with images: 1",
        }.items():
            analyst.view(view)
            analyst.sees(text)
        analyst.go("/runs")
        analyst.sees("zed 1")
        analyst.go(f"/cases?report={scored}&vendor=acme")
        page.get_by_text("It is a second mark on a nodule").click()
        analyst.sees("Slice 16 of 24")
        analyst.sees("Nodule 1: 15.0 mm, solid")
        page.keyboard.press("1")
        analyst.sees("Saved: detects nodule 1.")
        page.reload()
        analyst.sees("Saved: detects nodule 1.")
        page.keyboard.press("Enter")
        analyst.sees("1 with a ruling")
        analyst.go(f"/results?report={scored}")
        analyst.press("New report")
        analyst.press("Write the report")
        analyst.sees("is signed")
        analyst.view("Matching")
        analyst.sees("with 1 override")
    assert [(who, entry["tag"]) for who, entry in logged(ward, "match.override")] == [
        ("analyst", "nodule 1")
    ]
