"""From the key that saves an answer to the next case on the screen, in Chromium.

It borrows the tests' harness, so run it with PYTHONPATH=. from the top of the repository.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import httpx
import numpy as np
from common import parser, reference_runs, report
from playwright.sync_api import Page

from tests.viewer.harness import LAPTOP, Person, Viewer, chromium
from tests.ward import READERS, enrol, open_round
from wardproof.catalog.ehr_cohorts import store_cohort
from wardproof.catalog.session import Session
from wardproof.pipeline.validate import validate
from wardproof.schemas.ehr.stays import Stays
from wardproof.schemas.reads import Read, StayAnnotation

PRESSES = 40
# Times the next key until the first frame that is painted after a node's markup has changed.
_STOPWATCH = """(find) => {
    const now = () => eval(find)?.outerHTML;
    const before = now();
    window.took = new Promise((done) => addEventListener("keydown", ({timeStamp}) => {
        const look = () => now() && now() !== before
            ? setTimeout(() => done(performance.now() - timeStamp)) : requestAnimationFrame(look);
        look();
    }, {once: true, capture: true}));
}"""
_OURS = (
    "[...document.querySelectorAll('.st-key-reading *')].find((x) => x.shadowRoot)"
    ".shadowRoot.querySelector('h2')"
)
_THEIRS = "document.querySelector('.mark-line path')"
_RECALL = "document.querySelectorAll('[data-testid=stMetricValue]')[3]"


def seconds(page: Page, node: str, key: str = "Enter", before: str = "") -> float:
    """Type `before`, press a key, and return how long it takes for `node` to be redrawn."""
    page.keyboard.type(before)
    page.evaluate(_STOPWATCH, node)
    page.keyboard.press(key)
    took = page.evaluate("window.took") / 1000
    page.wait_for_timeout(150)
    return took


def main() -> None:
    options = parser(__doc__).parse_args()
    stays, labels, _ = reference_runs(options.data, options.workspace)
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        folder = Path(scratch)
        os.environ.update(
            WARDPROOF_WORKSPACE=f"{folder}/workspace", WARDPROOF_KEYS=f"{folder}/keys"
        )
        session = Session(shutil.copytree(options.workspace, folder / "workspace"))
        few = np.random.default_rng(0).choice(len(stays.timeline), 400, replace=False)
        rows = stays.timeline.rows(few)
        small = Stays(
            stays.timeline.take(few),
            {name: column[rows] for name, column in stays.values.items()},
            {name: column[few] for name, column in stays.attributes.items()},
        )
        store_cohort(session, ["few"], small, labels.take(few))
        validate(session, "both", ["reference-weibull"], folder / "out", labels_name="source")
        enrol(session, "analyst", "analyst")
        rounds = {
            "400 stays": ("few", 300),
            "40,336 stays": ("both", 300),
            "a round of all 40,336": ("both", None),
        }
        for index, (cohort, size) in enumerate(rounds.values()):
            team = READERS[3 * index : 3 * index + 3]
            for name in team:
                enrol(session, name, "reader")
            stored = open_round(
                session, size, f"round-{index}", cohort=cohort, readers=team, arbiters=[]
            )
            done = stored.cases.ids[-200:].tolist()
            no = StayAnnotation(call="not_septic")
            stored.reads.add(
                [Read(case_id=case, reader=reader, answer=no) for case in done for reader in team]
            )

        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        peer = subprocess.Popen(
            [sys.executable, Path(__file__).with_name("bare_streamlit_peer.py"), str(port)]
        )
        try:
            httpx.Client(transport=httpx.HTTPTransport(retries=8)).get(f"http://127.0.0.1:{port}")
            with Viewer() as viewer:
                bare = browser.new_page(viewport=LAPTOP)
                bare.goto(f"http://127.0.0.1:{port}")
                bare.wait_for_selector(".mark-line path")
                pages = {}
                for index, name in enumerate(rounds):
                    person = Person(browser, viewer)
                    start = time.perf_counter()
                    person.sign_in(READERS[3 * index]).case(1)
                    print(f"{name}: sign-in to the first case, {time.perf_counter() - start:.1f} s")
                    pages[name] = person.page
                times = [
                    [
                        seconds(bare, _THEIRS),
                        *(seconds(page, _OURS, before="n") for page in pages.values()),
                    ]
                    for _ in range(PRESSES)
                ]
                analyst = Person(browser, viewer).sign_in("analyst")
                analyst.view("Threshold")
                analyst.sees("Alerts per day")
                analyst.page.get_by_role("slider").focus()
                slider = median(
                    seconds(analyst.page, _RECALL, "PageUp" if press % 2 else "PageDown")
                    for press in range(10)
                )
        finally:
            peer.kill()
    theirs, little, *large = np.median(times, axis=0)
    print(f"Medians of {PRESSES}: a bare page {theirs:.3f} s, 400 stays {little:.3f} s")
    for name, took in zip(list(rounds)[1:], large, strict=True):
        report(
            name, f"{took:.3f} s, {took / little:.2f} times 400 stays", "1.5", took <= 1.5 * little
        )
        report(name, f"{took / theirs:.2f} times the bare page", "3", took <= 3 * theirs)
    print(f"The slider on 40,336 stays: {slider:.3f} s, {slider / theirs:.2f} times the bare page")


if __name__ == "__main__":
    main()
