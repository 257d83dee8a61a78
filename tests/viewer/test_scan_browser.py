import json
from math import dist
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.scan_ward import (
    CENTRE,
    MIDDLE,
    RADII,
    ROD,
    SPACING,
    STORED,
    drawn,
    mark,
    scan_form,
    scan_round,
)
from tests.studies import import_rows
from tests.viewer.harness import Person
from tests.ward import READERS, logged, signed_in_as
from wardproof.catalog import rounds
from wardproof.pipeline.rounds import find_round
from wardproof.schemas.ct.annotations import MOST_MARKS
from wardproof.viewer.services import reading

MARKUP = "<img src=//x.example/a onerror=alert(1)> **b** :red[c] 日本"
EDGE = 149  # the grey halfway between the lung's and the nodule's, in the lung window


def test_a_nodule_is_measured_to_within_a_pixel_zoomed_and_panned(ward, viewer, browser, tmp_path):
    stored, cases = scan_round(ward, tmp_path)
    theirs = scan_form(cases["plain"], mark(drawn(((61.237, 40), (80, 40)))), note="Theirs")
    reading.save_answer(signed_in_as(ward, READERS[1]), theirs)
    import_rows(ward, tmp_path, [("ACC55211", "A spiculated mass.", "synthetic-1")])
    requests = []
    responses = []

    def heard(response):
        responses.append(response.body())
        return response

    with Person(browser, viewer, density=2) as reader:
        page = reader.page
        page.route("**/api/**", lambda route: route.fulfill(response=heard(route.fetch())))
        reader.sign_in(READERS[0]).sees("Slice 1 of 24")
        reader.sees("Synthetic patient")
        assert page.locator("canvas.image").evaluate("x => x.width / x.clientWidth") == 2

        page.on("request", lambda request: requests.append(request.url))
        frames = len(reader.received)
        page.get_by_label("Slice").fill("4")
        page.mouse.move(500, 300)
        page.mouse.wheel(0, 100)
        reader.sees("Slice 5 of 24")
        for key in ("PageDown", "ArrowDown", "ArrowDown", "ArrowUp"):
            page.keyboard.press(key)
        reader.sees("z -84.0 mm")
        fitted = reader.extent(EDGE, 255)
        page.mouse.move(*fitted[0])
        page.keyboard.type("+")
        zoomed = reader.extent(EDGE, 255)
        assert zoomed == pytest.approx(2 * fitted - fitted[0], abs=1.5)
        reader.drag((700, 500), (520, 360), "middle")
        (left, top), (right, bottom) = box = reader.extent(EDGE, 255)
        assert box == pytest.approx(zoomed - (180, 140), abs=1)
        x, y = (left + right) / 2, (top + bottom) / 2
        page.mouse.move(x, y)
        reader.sees("-100 HU")
        assert ([url for url in requests if "presence" not in url], len(reader.received)) == (
            [],
            frames,
        )

        reader.drag((left + 30, y - 20), (right - 60, y + 40))
        reader.drag((left + 30, y - 20), (left, y))
        reader.drag((x - 25, top), (x + 15, bottom - 50))  # askew, and too short
        reader.drag((right - 60, y + 40), (right, y))
        page.keyboard.type("16211")
        page.keyboard.press("Delete")
        page.keyboard.press("Control+z")
        reader.sees("slice 16")
        reader.press("Read", "link")  # which must not keep the Enter key for itself
        page.keyboard.type("\n")
        reader.sees("slices were never shown")
        page.keyboard.type("\n")
        reader.sees("All done")
        ((askew,),) = (read.answer.marks for read in stored.reads.latest(reader=READERS[0]))
        assert np.diff(askew.whole.short, axis=0)[0, 0] == pytest.approx(0, abs=0.01)
        assert abs(dist(*askew.whole.long) - 2 * RADII[0]) < SPACING[1]

        reader.go(f"/read?case={cases['plain']}").sees("Slice 1 of 24")
        page.get_by_role("button", name="slice 16").click()
        page.keyboard.press("Delete")
        page.mouse.move(700, 500)
        page.keyboard.type("+")
        reader.drag((600, 400), (630, 380), "middle")
        (left, top), (right, bottom) = reader.extent(EDGE, 255)
        x, y = (left + right) / 2, (top + bottom) / 2
        reader.drag((x, top), (x, bottom))  # the shorter first
        reader.drag((left, y), (right, y))
        page.keyboard.type("26211")
        reader.drag((x - 40, y), (x + 40, y))
        page.keyboard.type("\n")
        reader.sees("draw the solid part's short axis")
        with page.expect_response("**/api/draft"):
            reader.drag((x, y - 20), (x, y + 20))
        listed = page.get_by_role("group", name="Nodules").inner_text()
        page.unroute_all(behavior="wait")
        page.reload()
        expect(page.get_by_role("group", name="Nodules")).to_have_text(listed, use_inner_text=True)
        reader.press("Save and next")
        reader.sees("All done")
        reader.go("/studies").sees("for analysts")
    ((kept,),) = (read.answer.marks for read in stored.reads.latest(reader=READERS[0]))
    long = dist(*kept.whole.long)
    short = dist(*kept.whole.short)
    assert abs(long - 2 * RADII[0]) < SPACING[1]
    assert abs(short - 2 * RADII[1]) < SPACING[0]
    assert (np.abs(kept.centre - CENTRE) < [SPACING[1] / 2, SPACING[0] / 2, 1e-6]).all()
    assert f"{long:.1f} \N{MULTIPLICATION SIGN} {short:.1f}, mean {kept.size:.1f} mm" in listed
    assert kept.solid.mean == pytest.approx(60 * long / (right - left), abs=0.05)
    assert (kept.attributes["composition"], kept.attributes["lobe"]) == ("part_solid", "left_lower")
    sent = b"".join([*reader.received, *responses])
    assert all(text.encode() in sent for text in (cases["plain"], '"next"'))
    hidden = "Theirs", "61.237", READERS[1], "reference-", "spiculated mass", "ACC55211"
    assert not any(text.encode() in sent for text in hidden)
    assert len(logged(ward, "case.open")) == 3


def test_the_patients_right_is_on_the_left_however_a_scan_is_stored(
    ward, viewer, browser, tmp_path
):
    stored, cases = scan_round(ward, tmp_path, STORED)
    with Person(browser, viewer) as reader:
        page = reader.sign_in(READERS[0]).page
        for number in range(1, len(cases) + 1):
            reader.case(number)
            reader.sees("Slice 1 of 24")
            sides = {
                side: page.locator(".stage").get_by_text(side, exact=True).bounding_box()
                for side in "RLAP"
            }
            rod = reader.extent(EDGE, 255).mean(axis=0)
            for key in ("PageDown", "i"):
                page.keyboard.press(key)
            assert reader.extent(EDGE, 255) is None
            # No nodule is on the slice that this leads to, but one is in its slab.
            for key in ("PageDown", "ArrowUp"):
                page.keyboard.press(key)
            page.mouse.click(*reader.extent(EDGE, 255).mean(axis=0))
            reader.sees("z -88.0 mm")
            for _ in range(2):
                page.keyboard.press("ArrowUp")
            (left, top), (right, bottom) = box = reader.extent(EDGE, 255)
            x, y = box.mean(axis=0)
            assert sides["R"]["x"] < rod[0] < x < sides["L"]["x"]
            assert sides["A"]["y"] < rod[1] < y < sides["P"]["y"]
            scale = (x - rod[0]) / (CENTRE[0] - ROD[0])
            assert (y - rod[1]) / scale == pytest.approx(CENTRE[1] - ROD[1], abs=1)
            stage = page.locator(".stage").bounding_box()
            middle = stage["x"] + stage["width"] / 2
            assert (x - middle) / scale == pytest.approx(CENTRE[0] - MIDDLE[0], abs=1)
            reader.drag((left, y), (right, y))
            reader.drag((x, top), (x, bottom))
            page.keyboard.type("16211\n\n")
        reader.sees("All done")
    for read in stored.reads.latest():
        (kept,) = read.answer.marks
        assert dist(kept.centre, CENTRE) < max(SPACING)
        assert abs(kept.size - RADII[:2].sum()) < max(SPACING)


def test_a_round_with_its_own_form_is_set_up_read_and_frozen(ward, viewer, browser, tmp_path):
    first, cases = scan_round(ward, tmp_path, ("plain", "prone"))
    rounds.close_round(ward, first)
    options = f'<option value="2">{escape(MARKUP)}</option><option value="1">Other</option>'
    xml = (
        f'<form><question name="constructor" label={quoteattr(MARKUP)}>{options}</question></form>'
    )
    (path := tmp_path / "form.xml").write_text(xml, "utf-16")
    with Person(browser, viewer) as analyst, Person(browser, viewer) as reader:
        analyst.sign_in("analyst").press("Rounds", "link")
        analyst.press("Set up a round")
        analyst.select("Cohort", "ct")
        analyst.sees("Readers for each scan")
        for label, text in (("Name of the round", "own"), ("Readers for each scan", "1")):
            analyst.page.get_by_label(label).fill(text)
        analyst.select("Readers", READERS[0])
        analyst.page.get_by_text("An XML file").click()
        analyst.page.locator("input[type=file]").set_input_files(path)
        analyst.sees("form.xml")
        analyst.press("Preview")
        analyst.sees(MARKUP)
        analyst.press("Open the round")
        analyst.sees("1 reader for each scan")

        page = reader.sign_in(READERS[0]).page
        reader.sees("Slice 1 of 24")
        page.keyboard.type("\n")
        reader.sees("Not saved. Mark a nodule")
        page.keyboard.type("n")
        for _ in range(23):
            page.keyboard.press("ArrowDown")
            page.evaluate("new Promise(requestAnimationFrame)")
        page.keyboard.type("\n")
        reader.case(2)
        reader.sees("Slice 1 of 24")
        reader.drag((500, 300), (560, 300))
        reader.drag((530, 280), (530, 320))
        reader.sees(f"Needs: {MARKUP}")
        page.keyboard.type("1\n\n")
        reader.press("See your answers")
        reader.sees("no nodule")
        reader.sees("1 nodule")

        analyst.page.reload()
        analyst.page.get_by_label("Smallest, mm").fill("3")
        analyst.page.keyboard.press("Enter")
        analyst.sees("1, of 3 to 30 mm")
        analyst.press("Freeze the consensus")
        analyst.sees("the round is closed")
        reader.press("Case 2")
        reader.sees("This round is closed")
        reader.sees("Slice 1 of 24")
        reader.drag((700, 400), (760, 400))
        page.keyboard.type("j2")
        page.keyboard.press("Delete")
        expect(page.get_by_role("group", name="Nodules").get_by_role("button")).to_have_count(1)
        expect(page.get_by_label(MARKUP)).to_have_value("2")
        assert page.locator("img").count() == analyst.page.locator("img").count() == 0
    (labels,) = ward.workspace.find("labels", scope="ct")
    assert labels.details["reading"]["sizes"] == [3, 30]
    reads = find_round(ward, "ct", "own").reads.latest()
    assert [saved.attributes for read in reads for saved in read.answer.marks] == [
        {"constructor": "2"}
    ]
    assert {read.case_id for read in reads} == set(cases.values())


def test_the_route_checks_who_asks_and_the_largest_answer_fits(ward, viewer, tmp_path):
    names = [f"{number:064}" for number in range(11)]
    options = "".join(
        f'<option value="{name}">{number}</option>' for number, name in enumerate(names)
    )
    questions = "".join(f'<question name="{name}" label="Q">{options}</question>' for name in names)
    kinds = '<option value="solid"/><option value="part_solid"/>'
    solid = f'<question name="composition">{kinds}</question>'
    stored, cases = scan_round(ward, tmp_path, form=f"<form>{questions}{solid}</form>".encode())
    scan = f"/api/scans/ct/{cases['plain']}"
    reader = viewer.client(READERS[0])
    got = reader.get(scan)
    assert (got.num_bytes_downloaded, got.headers["cache-control"]) == (
        2 * 128 * 80 * 24,
        "no-store",
    )
    assert [viewer.client(name).get(scan).status_code for name in (None, READERS[5])] == [401, 403]
    axes = drawn(((100.123, 40.123), (120.123, 40.123)), ((110.123, 35.123), (110.123, 45.123)))
    answers = {name: name for name in names} | {"composition": "part_solid"}
    marks = [{"whole": axes, "solid": axes, "attributes": answers}] * MOST_MARKS
    body = json.dumps(scan_form(cases["plain"], *marks, note="\N{LUNGS}" * 4000))
    assert reader.post("/api/answer", content=body).status_code == 200
    assert len(stored.reads.latest()[0].answer.marks) == MOST_MARKS
