"""Nodule vendors in real containers. A scan with 13 rows makes the detector misbehave."""

import re
import secrets
import signal
import subprocess
import sys
import threading
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from tests.support import ROOT, write_manifest
from tests.tasks.nodules.run.scans import DICOM, bright_points, detector, scans_of
from tests.vendors.acts import SECRET
from wardproof.pipeline.run import execute
from wardproof.pipeline.vendors import find_vendor
from wardproof.schemas.ct.series import Grid
from wardproof.schemas.faults import Cause
from wardproof.schemas.limits import SandboxPolicy
from wardproof.schemas.vendor import Manifest, Vendor
from wardproof.store.checkpoints import Checkpoints
from wardproof.tasks.nodules.run import files as contract
from wardproof.tasks.nodules.run.dicom import ScanShard
from wardproof.tasks.nodules.run.shards import run_on_scans
from wardproof.vendor_adapters.runner import run_shard
from wardproof.vendor_adapters.sandbox.containers import DockerSandbox
from wardproof.vendor_adapters.sandbox.engine import OWNER_LABEL
from wardproof.vendor_adapters.sandbox.process import FileOutput


def rogue(image, behaviour="honest"):
    return detector(image=image, command=["python3", "detector.py", behaviour])


@pytest.fixture
def run(engine, rogue_image, base_image):
    owner = secrets.token_hex()

    def run(scans, stall="10m", **fields):
        policy = SandboxPolicy(limits={"stall": stall})
        sandbox = DockerSandbox(engine, rogue_image, base_image, policy, owner)
        shard = ScanShard(Manifest(**fields), scans, DICOM)
        return run_shard(shard, contract.run_scans, sandbox, retry=True)

    yield run
    mine = {"label": f"{OWNER_LABEL}={owner}"}
    assert engine.api.containers(all=True, filters=mine) == []
    assert not engine.api.volumes(filters=mine)["Volumes"]


@pytest.mark.parametrize(
    ("behaviour", "cause"),
    [
        ("crash", "crashed"),
        ("outside", "mark_outside"),
        ("skip", "no_output"),
        ("link", "special_file"),
    ],
)
def test_a_scan_that_a_vendor_fails_on_keeps_no_mark_and_the_other_goes_on(
    run, rogue_image, behaviour, cause
):
    scans = scans_of(2, bad=[0])
    result, log = run(scans, **rogue(rogue_image, behaviour))
    assert result["causes"].tolist() == [cause, ""]
    assert result["scans"].tolist() == [1, 1]
    np.testing.assert_allclose(result["centres"], bright_points(scans, 1))
    assert (SECRET.encode() in log) == (behaviour == "crash")


def test_a_vendor_that_spins_on_a_scan_is_stopped_and_the_other_goes_on(run, rogue_image):
    result, _ = run(scans_of(2, bad=[0]), stall="2s", **rogue(rogue_image, "spin"))
    assert result["causes"].tolist() == ["timed_out", ""]


def test_memory_holds_one_series_however_many_a_container_gets(run, rogue_image):
    small = scans_of(6)
    acquisition = small.grids[0].acquisition.model_copy(update={"rows": 1024, "columns": 1024})
    series = 2 * 1024 * 1024 * 12
    grids = [Grid(acquisition, grid.slices * 2) for grid in small.grids]
    scans = replace(small, grids=grids, pixels=lambda scan: np.ones((12, 1024, 1024), "<i2"))
    count = "import glob, os; print(sum(map(os.path.getsize, glob.glob('/input/*/*.dcm'))))"
    tracemalloc.start()
    _, log = run(scans, **detector(command=["python3", "-c", f"{count}; {ANSWER}"]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 6 * series < int(log) < 6.01 * series
    assert peak < 2 * series


ANSWER = (
    "import json; scans = [{'scan_id': x, 'nodules': []} for x in os.listdir('/input')];"
    "json.dump({'format': 1, 'scans': scans}, open('/output/a.json', 'w'))"
)


class Recorder:
    """A sandbox that runs in process, and crashes on the scans with 13 rows."""

    policy = SandboxPolicy()

    def __init__(self):

        self.stop = threading.Event()
        self.given = []

    def exchange_files(self, command, inputs, log):
        files = dict(inputs.files)
        assert len(files) == inputs.count
        assert sum(map(len, files.values())) <= inputs.size
        self.given.append(files)
        if any(b"\x28\0\x10\0US\2\0\x0d\0" in data for data in files.values()):
            return FileOutput(Cause.CRASHED)
        empty = b'{"format": 1, "scans": [{"scan_id": "%s", "nodules": []}]}'
        return FileOutput(
            files={f"{folder}.json": empty % folder.encode() for folder in folders(files)}
        )


def folders(files):
    return {name.partition("/")[0] for name in files}


def recorded(scans, folder):
    folder.mkdir(exist_ok=True)
    vendor = Vendor(manifest=Manifest(**detector()), image_id=None)
    sandbox = Recorder()
    options = {"dicom": DICOM, "jobs": 1, "progress": lambda *_: None}
    return run_on_scans(vendor, scans, sandbox, Checkpoints(folder, folder), **options), sandbox


def test_ids_and_uids_are_new_in_each_run_and_stay_in_the_adapter(tmp_path):
    scans = scans_of(3, patients=["ann", "ann", "bob"])
    (first, one), (second, two) = (recorded(scans, tmp_path / name) for name in "ab")
    seen = [
        b"".join(data for files in recorder.given for data in files.values())
        for recorder in (one, two)
    ]
    names = [set(re.findall(rb"p[0-9a-f]{12}|2\.25\.\d+", data)) for data in seen]
    assert len(names[0]) == 3 * (1 + 3 + 6)  # an id; study, series and frame; six images
    assert not names[0] & names[1]
    assert not re.search(rb"ann|bob|pabcdef", b"".join(seen))
    assert first.hash == second.hash


def test_a_patients_scans_never_share_a_container_and_input_is_capped(tmp_path, monkeypatch):
    scans = scans_of(6, patients=["ann"] * 6)
    assert [len(folders(files)) for files in recorded(scans, tmp_path / "a")[1].given] == [1] * 6
    monkeypatch.setattr(contract, "INPUT_BYTES", 60_000)
    run, sandbox = recorded(scans_of(12), tmp_path / "b")
    assert sorted(len(folders(files)) for files in sandbox.given) == [1] * 4 + [2] * 4
    assert not any(run.causes)


def test_bad_scans_cost_no_good_one_and_are_counted_in_words_for_scans(tmp_path):
    run, _ = recorded(scans_of(20, bad=[3, 4, 17]), tmp_path / "a")
    assert np.flatnonzero(run.causes).tolist() == [3, 4, 17]
    assert [(fault.cause, fault.stays) for fault in run.record.faults] == [("crashed", 3)]
    run, sandbox = recorded(scans_of(48, bad=range(48)), tmp_path / "b")
    assert (len(run.outputs), len(sandbox.given), all(run.causes)) == (0, 12, True)
    assert "remaining scans" in run.record.faults[-1].message


RESUMABLE = """
import sys
from pathlib import Path
from tests.tasks.nodules.run.test_runs import resumable
from wardproof.catalog.session import Session
resumable(Session(), Path(sys.argv[1]), lambda name, done, total: print(done, flush=True))
"""


def resumable(session, folder, progress):
    session.progress.shards = progress
    vendor = find_vendor(session, str(folder / "acme.yaml"))
    return execute(session, vendor, scans_of(4, empty=[2]), Checkpoints(folder, folder), 1)


def test_a_killed_run_resumes_with_the_right_marks_in_every_position(
    session, rogue_image, tmp_path
):
    write_manifest(tmp_path, rogue(rogue_image, "slow"))
    command = [sys.executable, "-c", RESUMABLE, tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=ROOT) as child:
        next(line for line in child.stdout if line == b"2\n")
        child.send_signal(signal.SIGKILL)
    done = []
    run = resumable(session, tmp_path, lambda name, finished, total: done.append(finished))
    assert done == [2, 3, 4]
    assert run.causes.tolist() == [""] * 4
    assert run.outputs.scans.tolist() == [0, 0, 1, 1, 3, 3]
    wanted = [point for scan in (0, 1, 3) for point in bright_points(scans_of(4), scan)]
    np.testing.assert_allclose(run.outputs.centres, wanted)
