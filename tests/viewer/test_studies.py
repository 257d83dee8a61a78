import re

from playwright.sync_api import expect

from tests.studies import import_rows
from tests.viewer.harness import Person, Viewer
from tests.ward import enrol, every_byte, logged
from wardproof.catalog import study_selections

MARKUP = "<img src=//x.example/a onerror=alert(1)> **b** ![i](//x.example/b) \U0001fac1"
ROWS = [
    *(
        (f"ZQ55{number}", f"Quorra {MARKUP}\nA lung nodule. No effusion.", f"M{number}")
        for number in range(4)
    ),
    ("ZQ554", "A lung nodule. Left effusion.", "M4"),
    ("ZQ555", "History: lung nodule?\nFindings: No lung nodules.", "M5"),
]


def test_an_analyst_labels_reviews_and_draws_by_keyboard(session, browser, tmp_path):
    import_rows(session, tmp_path, ROWS)
    enrol(session, "analyst", "analyst")
    enrol(session, "reader", "reader")
    with Viewer() as viewer, Person(browser, viewer) as analyst:
        page = analyst.page
        addresses = []
        page.on("request", lambda request: addresses.append(request.url))
        analyst.sign_in("analyst").press("Studies", "link")
        analyst.sees("All 6")
        page.keyboard.type("/effusions\n")
        analyst.sees("Negated 4")
        expect(page.locator(".text mark.affirmed")).to_have_text("effusion")
        page.locator(".text mark").dblclick()
        expect(page.get_by_label("Word or phrase")).to_have_value("effusion")
        page.get_by_label("Label, which").fill("Fluid")
        page.keyboard.press("Enter")
        analyst.sees("To review 1")
        analyst.press("Negated 4")
        expect(page.locator(".text mark.negated")).to_have_text("effusion")
        expect(page.locator(".text")).to_have_text(ROWS[0][1])

        for phrase in ("quorra", "lung nodule"):
            page.get_by_label("Word or phrase").fill(phrase)
            page.get_by_label("Label, which").fill("finding")
            analyst.press("Tie to label")
            expect(page.get_by_label(f"Untie {phrase}")).to_be_visible()
        analyst.press("Untie quorra")
        expect(page.get_by_label("Untie quorra")).to_have_count(0)
        rejected = None
        while not rejected:
            expect(page.locator("[aria-busy=false] .sheet")).to_be_visible()
            accession = re.search(r"ZQ\d+", page.locator(".sheet h3").inner_text())[0]
            rejected = accession != "ZQ554" and accession
            page.keyboard.press("n" if rejected else "j")
        analyst.sees("4 to review, 0 confirmed, 1 rejected")
        page.keyboard.press("y")
        analyst.sees("3 to review, 1 confirmed, 1 rejected")
        page.keyboard.press("u")
        analyst.sees("4 to review, 0 confirmed, 1 rejected")

        analyst.view("Draw a sample")
        analyst.select("Include reports", "finding")
        analyst.select("Exclude reports", "fluid")
        analyst.sees("Excluded, fluid: 1 (1 with only an unreviewed soft label)")
        analyst.sees("Not labelled finding: 2")
        page.get_by_label("Name of the selection").fill("first")
        page.keyboard.press("Enter")
        analyst.press("Draw")
        analyst.sees("Selection first")
        analyst.sees("Studies drawn with seed 1: 3")

        asked = {"account": "reader", "name": "chest", "number": 1}
        for who, status in (("reader", 403), ("analyst", 401), (None, 401)):
            assert viewer.client(who).post("/api/studies/open", json=asked).status_code == status
        exposed = "".join([*addresses, page.url, viewer.log]).encode()
    drawn = {
        study.accession for study in study_selections.load_study_sample(session, "first").studies
    }
    assert drawn == {row[0] for row in ROWS[:4]} - {rejected}
    assert [entry["verdict"] for _, entry in logged(session, "studies.decide")] == [
        "rejected",
        "confirmed",
        "taken back",
    ]
    assert not re.search(rb"(?i)quorra|effusion|ZQ55\d", exposed + every_byte(session.root))
