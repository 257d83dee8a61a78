"""Take the manual's screenshots, of synthetic patients, at laptop size: FOLDER.

It borrows the tests' harness, so run it with PYTHONPATH=. from the top of the repository.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from write_example_export import write_workbook

from tests.scan_ward import drawn, mark, scan_form
from tests.support import wardproof
from tests.viewer.harness import Person, Viewer, chromium
from tests.ward import READERS, enrol, form, open_round, signed_in_as
from wardproof.catalog.cohort_kinds import named_cohort
from wardproof.catalog.session import Session
from wardproof.tasks.nodules.labels import load_scan_labels
from wardproof.tasks.risk.labels import load_labels
from wardproof.viewer.services import reading
from wardproof.viewer.services.flowsheets import flowsheets_of

FILLED_IN = {
    "timezone": "Europe/London",
    "4 West": "other ICU",
    "scale": "[0, 100]",
    "threshold": "45",
}


def prepare(folder: Path) -> tuple[Session, str, int]:
    """Return a workspace with the demo and the example export, and a septic stay with its onset."""
    os.environ.update(WARDPROOF_WORKSPACE=f"{folder}/workspace", WARDPROOF_KEYS=f"{folder}/keys")
    wardproof("demo", "--out", folder / "demo")
    export = folder / "export.xlsx"
    mapping = folder / "mapping.yaml"
    write_workbook(export, 60)
    wardproof("mapping", "draft", export, "--out", mapping)
    lines = mapping.read_text().splitlines()
    for index, key in enumerate(line.partition(":")[0] for line in lines):
        if value := FILLED_IN.get(key.strip()):
            lines[index] = f"{key}: {value}"
    mapping.write_text("\n".join(lines))
    wardproof("cohort", "import", export, "--mapping", mapping, "--name", "synthetic")
    wardproof("labels", "derive", "--cohort", "synthetic", "--definition", "physionet2019")
    session = Session()
    for name in READERS[:3]:
        enrol(session, name, "reader")
    enrol(session, "arbiter", "arbiter")
    enrol(session, "analyst", "analyst")
    timeline = flowsheets_of(session, "synthetic").cohort.stays.timeline
    onsets = load_labels(session, "synthetic", None)[0].onset_hours
    stay = min(
        (
            index
            for index in range(len(onsets))
            if 25 < onsets[index] < timeline.lengths[index] - 15
        ),
        key=onsets.__getitem__,
    )
    open_round(session, None, cohort="synthetic", rule="arbiter", readers=READERS[:2])
    return session, str(timeline.stay_ids[stay]), int(onsets[stay])


def take(person: Person, file: Path) -> None:
    """Save a picture of the page, once it has settled."""
    person.page.mouse.move(0, 0)
    person.page.wait_for_timeout(2500)
    person.page.screenshot(path=file)


def of_scans(out: Path) -> None:
    """Take the pictures of marking a scan and of reviewing a match."""
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        os.environ.update(WARDPROOF_WORKSPACE=f"{scratch}/ws", WARDPROOF_KEYS=f"{scratch}/keys")
        wardproof("demo", "--task", "nodules", "--out", Path(scratch) / "demo")
        session = Session()
        enrol(session, "analyst", "analyst")
        enrol(session, "reader", "reader")
        cohort = named_cohort(session, "demo-ct")
        labels = load_scan_labels(session, "demo-ct", None)[0]
        sizes = labels.findings.diameters * (labels.attributes["spiculation"] == "yes")
        chosen = np.argmax(sizes * (labels.attributes["composition"] == "solid"))
        nodule = labels.findings.take([chosen])
        case = str(cohort.case_ids[nodule.scans[0]])
        grid = cohort.scans.grids[nodule.scans[0]]
        open_round(session, [case], cohort="demo-ct", readers=["reader"], arbiters=[], each=1)
        ends = np.array([[-1, 0, 0], [1, 0, 0], [0, -0.9, 0], [0, 0.9, 0]]) * nodule.diameters / 2
        voxels = grid.to_voxels(nodule.centres + ends)
        axes = drawn(voxels[:2, :2].tolist(), voxels[2:, :2].tolist(), round(voxels[0, 2]))
        answers = {question: str(column[chosen]) for question, column in labels.attributes.items()}
        fields = scan_form(case, mark(axes, **answers), cohort="demo-ct")
        reading.save_answer(signed_in_as(session, "reader"), fields)
        with Viewer() as viewer:
            reader = Person(browser, viewer).sign_in("reader")
            reader.sees("All done")
            reader.go(f"/read?case={case}").sees("Slice ")
            reader.page.keyboard.press("j")
            take(reader, out / "scan.png")
            analyst = Person(browser, viewer).sign_in("analyst")
            analyst.sees("We tested")
            analyst.go("/cases").page.locator("tr.choice").first.click()
            take(analyst, out / "match.png")


def of_agents(out: Path) -> None:
    """Take the picture of what an agent did in one stay."""
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        os.environ.update(WARDPROOF_WORKSPACE=f"{scratch}/ws", WARDPROOF_KEYS=f"{scratch}/keys")
        wardproof("demo", "--task", "agent", "--out", Path(scratch) / "demo")
        enrol(Session(), "analyst", "analyst")
        with Viewer() as viewer:
            analyst = Person(browser, viewer).sign_in("analyst")
            analyst.sees("We tested")
            analyst.go("/cases?list=under_treatment&vendor=reference-script")
            analyst.page.get_by_text("onset at hour").nth(5).click()
            take(analyst, out / "decisions.png")


def of_stays(out: Path) -> None:
    """Take the pictures of reading stays, of sepsis results and of a new round."""
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        session, case, onset = prepare(Path(scratch))
        with Viewer() as viewer:
            reader = Person(browser, viewer).sign_in(READERS[0])
            reader.case(1)
            reader.go(f"/read?case={case}").sees(case)
            reader.page.keyboard.type(f"s{onset}htA synthetic patient.")
            take(reader, out / "read.png")
            for name, hour, note in (
                (READERS[0], onset, "Fever, then pressors."),
                (READERS[1], onset - 9, ""),
            ):
                fields = form(case, "septic", hour, cohort="synthetic", note=note)
                reading.save_answer(signed_in_as(session, name), fields)
            arbiter = Person(browser, viewer).sign_in("arbiter")
            arbiter.case(1)
            take(arbiter, out / "arbitrate.png")
            analyst = Person(browser, viewer).sign_in("analyst")
            analyst.sees("We tested")
            take(analyst, out / "results.png")
            for view in ("Curves", "Threshold"):
                analyst.view(view)
                take(analyst, out / f"{view.lower()}.png")
            analyst.go("/cases?list=false_alerts").page.locator("tr.choice").first.click()
            take(analyst, out / "false-alert.png")
            analyst.go("/rounds?new=round").page.get_by_label("Name of the round").fill("spring")
            analyst.select("Readers", *READERS[:3])
            analyst.select("Arbiter", "arbiter")
            analyst.press("Preview")
            analyst.sees("Expect 95%")
            take(analyst, out / "new-round.png")


if __name__ == "__main__":
    of_stays(Path(sys.argv[1]))
    of_scans(Path(sys.argv[1]))
    of_agents(Path(sys.argv[1]))
