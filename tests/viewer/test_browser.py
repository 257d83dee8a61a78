import json
import re
from dataclasses import replace

import numpy as np
from playwright.sync_api import expect
from sklearn.metrics import roc_auc_score

from tests.support import pdf_pages
from tests.viewer.harness import Person
from tests.ward import (
    IDS,
    LABELS,
    OTHERS,
    READERS,
    SEPTIC,
    STAYS,
    VENDORS,
    enrol,
    every_byte,
    form,
    logged,
    open_round,
    report_name,
    signed_in_as,
)
from wardproof.catalog import rounds
from wardproof.catalog.ehr_cohorts import store_cohort
from wardproof.pipeline import accounts, consensus, reads
from wardproof.pipeline.validate import validate
from wardproof.viewer.services import reading, results

MARKUP = "<img src=//x.example/a onerror=alert(1)> **b** ![i](//x.example/b) :red[c] $d$ 日本"


def test_readers_and_an_arbiter_make_the_reference_of_a_new_report(ward, viewer, browser, tmp_path):
    overturned, agreed, missed, disputed, plain = *SEPTIC[:2], *OTHERS[:3]
    keys = {
        overturned: ["n", "nh", "s9"],
        agreed: ["s14h", "s17m", "s15"],
        missed: ["s20", "n", "s23l"],
        disputed: ["s5", "n", "c"],
        plain: ["n", "n", "n"],
    }
    onsets = {overturned: np.nan, agreed: 15, missed: 22, disputed: 12, plain: np.nan}
    runs = logged(ward, "run.start")
    with Person(browser, viewer) as analyst:
        page = analyst.sign_in("analyst").page
        analyst.press("Rounds", "link")
        analyst.press("Set up a round")
        page.get_by_label("Name of the round").fill("one")
        analyst.select("Readers", *READERS[:3])
        analyst.select("Arbiter", "arbiter")
        analyst.press("Preview")
        analyst.sees("Expect 95% intervals")
        page.get_by_text("A list", exact=True).click()
        page.get_by_label("Stay ids").fill("\n".join(keys))
        page.keyboard.press("Control+Enter")
        analyst.press("Preview")
        analyst.sees("no random sample")
        analyst.press("Open the round")
        analyst.sees("0 of 15")

        for seat, name in enumerate(READERS[:3]):
            with Person(browser, viewer) as reader:
                password = accounts.reset_password(ward, name)
                reader.sign_in(name, password).choose_password()
                for number in range(1, 6):
                    reader.page.keyboard.type(keys[reader.case(number)][seat] + "\n")
                reader.sees("All done")
        with Person(browser, viewer) as arbiter:
            assert arbiter.sign_in("arbiter").case(1) == disputed
            arbiter.sees("Septic, onset at hour 5")
            arbiter.click_hour(12)
            arbiter.press("Save and next")
            arbiter.sees("No case is waiting")

        page.reload()
        analyst.sees("15 of 15")
        analyst.press("Freeze the consensus")
        analyst.sees("is frozen")
        analyst.press("Results", "link")
        analyst.press("New report")
        analyst.press("Write the report")
        analyst.sees("describe those stays only")
        with page.expect_download() as download:
            analyst.press("Download the PDF", "link")
        pages = pdf_pages(download.value.path())

    timeline = STAYS.timeline
    stays = json.loads((tmp_path / f"first/results/{VENDORS[1]}.json").read_text())["stays"]
    since = np.concatenate(
        [timeline.hours[timeline.slice(IDS.index(case))] - onset for case, onset in onsets.items()]
    )
    risk = np.concatenate([stays[IDS.index(case)]["risk"] for case in onsets])
    auroc = roc_auc_score(since[~(since > 3)] >= -6, risk[~(since > 3)])
    (folder,) = (ward.root / "reports").iterdir()
    after, before = (
        json.loads((out / "metrics.json").read_text()) for out in (folder, tmp_path / "first")
    )
    assert abs(after["vendors"][VENDORS[1]]["hourly"]["auroc"]["value"] - auroc) < 1e-12
    assert abs(before["vendors"][VENDORS[1]]["hourly"]["auroc"]["value"] - auroc) > 0.01
    assert "Sepsis occurred in 3 of those stays" in pages[0]
    assert any("By hour" in text and f" {auroc:.3f} " in text for text in pages)
    assert any("Settled by an arbiter 1" in text for text in pages)
    assert logged(ward, "run.start") == runs
    assert len(logged(ward, "case.open")) == len(logged(ward, "read.save")) == 16


def test_a_reload_or_a_restart_loses_nothing_and_a_revision_keeps_both(
    ward, viewer, browser, tmp_path
):
    stored = open_round(ward, OTHERS[:3])
    with Person(browser, viewer) as reader:
        page = reader.sign_in(READERS[0]).page
        first = reader.case(1)
        note = page.get_by_label("Note")
        page.keyboard.type("s\n")
        reader.sees("Not saved. Set the onset")
        page.keyboard.type("7mtSecret: sn c\nline")
        page.reload()
        expect(note).to_have_value("Secret: sn c\nline")
        expect(page.get_by_label("Onset")).to_have_value("7")
        expect(page.get_by_role("button", name="Medium")).to_have_attribute("aria-pressed", "true")
        assert stored.reads.versions() == []

        viewer.kill()
        note.fill("Secret, ")
        reader.sees("No connection to the server")
        page.wait_for_timeout(3000)
        page.keyboard.type("while down")
        page.keyboard.press("Control+Enter")
        reader.sees("Not saved. The server did not answer")
        with page.expect_response("**/api/draft", timeout=90_000):
            viewer.start()
        page.keyboard.press("Control+Enter")
        reader.case(2)
        reader.sees("1 answered")
        page.keyboard.press("ArrowLeft")
        assert reader.case(1) == first
        with page.expect_response("**/api/draft"):
            page.keyboard.type("n")
        reader.press("Your answers", "link")
        reader.sees("changed, not saved")
        reader.press("Case 1")
        reader.case(1)
        page.keyboard.press("Enter")
        reader.case(2)
        page.keyboard.press("ArrowLeft")
        page.get_by_text("Earlier versions (1)").click()
        reader.sees("Septic, onset at hour 7, medium confidence")
        reader.press("Sign out")
        page.wait_for_url("**/signin*")
        page.go_back()
        page.wait_for_url("**/signin*")
    kept = [
        (read.case_id, read.answer.onset_hour, read.note)
        for read in stored.reads.versions(notes=True)
    ]
    assert kept == [(first, 7, "Secret, while down"), (first, None, "Secret, while down")]
    assert b"Secret" not in every_byte(tmp_path)


def test_no_address_gives_a_reader_a_vendors_output_until_the_round_closes(ward, viewer, browser):
    stored = open_round(ward, SEPTIC[:2])
    report = report_name(ward)
    reading.save_answer(signed_in_as(ward, READERS[1]), form(SEPTIC[0], note="Theirs"))
    case = f"/cases?report={report}&vendor={VENDORS[0]}&case={SEPTIC[0]}"
    with Person(browser, viewer) as reader:
        reader.sign_in(READERS[0]).case(1)
        links = reader.page.get_by_role("navigation").get_by_role("link")
        assert links.all_inner_texts() == ["Read", "Your answers"]
        for path in (f"/results?report={report}&view=Curves", "/cases", case):
            reader.go(path).sees("Results are for analysts")
        for path in ("/rounds?cohort=ward&round=one", "/rounds?new=round", "/runs", "/audit"):
            reader.go(path).sees("This page is for analysts")
        reader.go(f"/read?case={OTHERS[0]}").sees("not one of yours")
        reader.go(f"/read?case={SEPTIC[0]}").sees("Did this patient have sepsis?")
        sent = b"".join(reader.received)
        assert SEPTIC[0].encode() in sent
        assert not any(secret in sent for secret in (b"reference-", b"Theirs", READERS[1].encode()))
        rounds.close_round(ward, stored)
        reader.go(case).sees(f"{VENDORS[1]}:")
        assert b"reference-" in b"".join(reader.received)
        assert b"Theirs" not in b"".join(reader.received)


def test_every_page_draws_and_markup_stays_text(ward, viewer, browser, tmp_path):
    first = report_name(ward)
    hostile = replace(STAYS, attributes={"site": np.where(np.arange(400) % 2, MARKUP, "b")})
    store_cohort(ward, ["odd"], hostile, LABELS)
    enrol(ward, "analyst", "analyst", display_name=MARKUP)
    enrol(ward, READERS[0], "reader", display_name=MARKUP)
    open_round(ward, OTHERS[:1], rule="arbiter", readers=READERS[:2])
    for reader, call in zip(READERS, ("not_septic", "cannot_tell"), strict=False):
        reading.save_answer(signed_in_as(ward, reader), form(OTHERS[0], call, note=MARKUP))
    with Person(browser, viewer) as arbiter:
        arbiter.sign_in("arbiter").sees(MARKUP)

    rows = [
        f"{case},{reader},{int(case in SEPTIC)},{20 if case in SEPTIC else ''},{MARKUP}"
        for case in IDS
        for reader in (MARKUP, "b")
    ]
    (path := tmp_path / "reads.csv").write_text(
        "\n".join(["stay_id,reader,septic,onset_hour,note", *rows])
    )
    reads.import_reads(ward, "odd", path, None)
    consensus.freeze(ward, "odd", "read", None)
    shown = validate(
        ward, "odd", VENDORS, tmp_path / "out", labels_name="read", plan_path=tmp_path / "plan.yaml"
    )
    best_name, best = next(entry for entry in shown.vendors.items() if entry[1].rank == 1)
    with Person(browser, viewer) as analyst:
        page = analyst.sign_in("analyst").page
        analyst.sees(f"{best.utility.value:.3f}".replace("-", "\N{MINUS SIGN}"))
        analyst.sees(MARKUP)
        analyst.view("Curves")
        for curve in ("Precision and recall", "Calibration", "Utility", "ROC"):
            analyst.press(curve, "tab")
            expect(page.get_by_role("tabpanel").locator(".mark-line path").nth(1)).to_be_visible()
        page.get_by_role("tabpanel").locator(".marks").hover()
        expect(page.locator("#vg-tooltip-element")).to_contain_text("threshold")
        analyst.view("Threshold")
        recall = page.get_by_test_id("stMetricValue").first
        expect(recall).to_have_text(f"{best.stay.recall.value:.1%}")
        page.get_by_role("slider").press("Home")
        expect(recall).to_have_text("100.0%")
        analyst.view("Subgroups")
        expect(page.get_by_role("cell").get_by_text(MARKUP)).to_be_visible()
        analyst.view("Readers and tags")
        analyst.sees("Fleiss' kappa")
        analyst.press("Cases", "link")
        analyst.view("False alerts")
        analyst.sees(f"{best.stay.confusion.false_positives} stays: never septic")
        page.locator("tr.choice").first.click()
        expect(page.locator("q").first).to_have_text(MARKUP)
        expect(page.locator("path.risk")).to_have_count(2)
        page.get_by_label(re.compile("Why was")).first.select_option("chronic")
        analyst.sees("Saved.")
        page.keyboard.press("ArrowRight")
        analyst.sees("False alerts: 2 of")
        page.keyboard.press("Escape")
        analyst.sees("1 tagged")
        analyst.select("Report", "ward against source")
        other = results.open_report(signed_in_as(ward, "analyst"), first).vendors[best_name]
        analyst.sees(f"{other.stay.confusion.false_positives} stays: never septic")
        analyst.go("/rounds?new=round").select("Readers", MARKUP)
        analyst.press("Runs", "link")
        analyst.sees("not isolated")
        analyst.press("Audit log", "link")
        page.get_by_label("Search the audit log").fill("alert.tag")
        analyst.press("Check the chain")
        analyst.sees("form one chain")
        expect(page.locator("tbody tr")).to_have_count(1)
        assert page.locator("img").count() == 0


def test_zooming_and_a_second_window_change_no_answer_unasked(ward, viewer, browser):
    stored = open_round(ward, OTHERS[:1])
    with Person(browser, viewer) as reader:
        page = reader.sign_in(READERS[0]).page
        reader.case(1)
        onset = page.get_by_label("Onset")
        ticks = page.locator(".axis text")
        whole = ticks.all_text_contents()
        page.keyboard.type("s+-20++-")
        page.keyboard.press("ArrowDown")
        expect(onset).to_have_value("20")
        zoomed = ticks.all_text_contents()
        page.mouse.move(500, 300)
        page.mouse.down()
        page.mouse.move(900, 300, steps=4)
        page.mouse.up()
        expect(onset).to_have_value("20")
        assert whole != zoomed != ticks.all_text_contents()
        hour = int(ticks.nth(3).text_content())
        reader.click_hour(hour)
        expect(onset).to_have_value("20")
        page.keyboard.press("o")
        reading.save_answer(signed_in_as(ward, READERS[0]), form(OTHERS[0]))
        reader.press("Zoom out")
        page.keyboard.press("Enter")
        reader.sees("another window")
        page.keyboard.press("Enter")
        reader.sees("All done")
    assert [read.answer.onset_hour for read in stored.reads.versions()] == [None, hour]


def test_an_answer_that_arrives_meanwhile_does_not_tick_the_box_that_closes_a_round(
    ward, viewer, browser
):
    open_round(ward, OTHERS[:1])
    for name in READERS[:2]:
        reading.save_answer(signed_in_as(ward, name), form(OTHERS[0]))
    with Person(browser, viewer) as analyst:
        analyst.sign_in("analyst").press("Rounds", "link")
        analyst.sees("Answers awaited: 1")
        reading.save_answer(signed_in_as(ward, READERS[2]), form(OTHERS[0]))
        analyst.press("Freeze the consensus")
        analyst.sees("the round is still open")
