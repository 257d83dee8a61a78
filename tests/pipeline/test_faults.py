"""One quick test for each kind of fault. benchmarks/faults.py strikes at random."""

import errno
import shutil
import threading
import time

import pytest
import sqlalchemy as sa

from tests.cable import Cable
from tests.ward import VENDORS, report_name, signed_in_as
from wardproof import SetupError
from wardproof.catalog import history
from wardproof.catalog.ehr_cohorts import find_cohort, load_cohort
from wardproof.files.atomic import sole_writer
from wardproof.pipeline.publish import publish
from wardproof.pipeline.run import obtain_run
from wardproof.pipeline.vendors import find_vendor
from wardproof.reports.signing import verify
from wardproof.schemas.limits import SandboxPolicy
from wardproof.vendor_adapters.sandbox.containers import DockerSandbox
from wardproof.vendor_adapters.sandbox.engine import OWNER_LABEL, connect
from wardproof.vendor_adapters.sandbox.process import Log
from wardproof.viewer.services.results import load_report

ECHO = ["python3", "-S", "-c", "import os, time\nwhile x := os.read(0, 9): os.write(1, x)\n"]


@pytest.mark.parametrize("how", ["for an instant", "for good", "one stream"])
def test_a_lost_engine_is_not_the_vendors_fault(session, engine, base_image, monkeypatch, how):
    pause = "time.sleep(0.5)" if how == "one stream" else ""
    command = [*ECHO[:-1], ECHO[-1] + pause]

    def talk(sandbox):
        with sandbox.converse(command, Log()) as process:
            assert process.ask(b"1\n") == b"1"
            cable.plugged = how != "for good"
            cable.cut(b"/attach" if how == "one stream" else b"")
            time.sleep(0.5 * (how == "for an instant"))  # so that its exit looks its own
            process.ask(b"2\n")

    with Cable(engine.address) as cable, session.workspace.owner("test", engine.sweep) as owner:
        monkeypatch.setenv("DOCKER_HOST", cable.host)
        with pytest.raises(SetupError, match="The Docker engine failed: the connection was lost"):
            talk(DockerSandbox(connect(), base_image, base_image, SandboxPolicy(), owner))
    assert not engine.api.containers(all=True, filters={"label": f"{OWNER_LABEL}={owner}"})


def test_a_database_that_cannot_grow_says_so_and_not_that_it_is_damaged(session):
    audit = session.workspace.audit
    sa.event.listen(
        audit.engine,
        "connect",
        lambda connection, _: connection.execute("PRAGMA max_page_count = 1"),
    )
    with pytest.raises(SetupError, match=r"workspace.sqlite cannot grow: its disk is full"):
        audit.append("any", filler="x" * 100_000)
    assert audit.entries() == []


def test_the_shards_of_a_run_killed_as_it_ended_are_removed(ward):
    (ward.root / "unfinished" / (started := _first_run(ward))).mkdir()
    (ward.root / "unfinished" / started / "seed").touch()
    cohort = load_cohort(ward, find_cohort(ward, "ward"))
    obtain_run(ward, cohort, find_vendor(ward, VENDORS[0]), jobs=1, rerun=False)
    assert not list((ward.root / "unfinished").iterdir())


def _first_run(session):
    return session.workspace.audit.entries(history.RUN_START)[0].content["run"]


def test_a_report_stays_whole_through_a_full_disk_and_a_rival(ward, tmp_path):
    report = load_report(signed_in_as(ward, "analyst"), report_name(ward))
    out = tmp_path / "first"
    tried = history.count_earlier_attempts(ward, report.cohort.same_cases, report.evaluation)
    before = shutil.copytree(out, tmp_path / "before")

    def too_much():
        yield "results/a.json", b"{}"
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match="No space"):
        publish(ward, out, report.evaluation, tried, too_much())
    assert verify(out) == verify(before)

    (out / "results/.0123456789abcdef.partial").touch()
    rival = threading.Thread(target=publish, args=(ward, out, report.evaluation, tried))
    signed = len(ward.workspace.audit.entries("report.sign"))
    with sole_writer(out):
        rival.start()
        while rival.is_alive() and len(ward.workspace.audit.entries("report.sign")) == signed:
            time.sleep(0.02)
        rival.join(0.2)
        assert verify(out).evidence == verify(before).evidence
    rival.join()
    assert verify(out).problems == []
    assert verify(out).evidence != verify(before).evidence
