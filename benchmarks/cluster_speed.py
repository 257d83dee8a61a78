"""Two workers against one, on this machine, for a vendor that keeps its one CPU busy."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from common import report

from wardproof.catalog.session import Session
from wardproof.cohort.ehr.synthetic import synthetic_cohort
from wardproof.pipeline import cluster as clusters
from wardproof.pipeline.run import execute
from wardproof.schemas.limits import RequestedLimits
from wardproof.schemas.vendor import Manifest, Vendor
from wardproof.store.checkpoints import Checkpoints
from wardproof.vendor_adapters.sandbox.base_image import ensure_base_image

STAYS = 400
# 2 ms of CPU for each stay-hour, as the cheapest real challenge entries take.
MODEL = """
import json, sys, time
input(); print('{"type":"ready"}', flush=True)
for line in sys.stdin:
    rows = json.loads(line)["values"]
    end = time.process_time() + 0.002 * len(rows)
    while time.process_time() < end:
        sum(range(2000))
    print(json.dumps({"risk": [(x[0] or 0) / 400 for x in rows]}), flush=True)
"""


@contextmanager
def node(role: str, scheduler: str) -> Iterator[str]:
    """Start a scheduler or a worker, and yield its address once it is ready."""
    command = [sys.executable, "-m", "wardproof", "cluster", role, scheduler]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            line = process.stdout.readline()
            if not line:
                sys.exit(f"The {role} did not start.")
            yield line.split()[-1]
        finally:
            process.terminate()


def main() -> None:
    """Time one run with one worker and one with two, and report the ratio."""
    stays, _ = synthetic_cohort(STAYS, seed=1)
    with tempfile.TemporaryDirectory() as name, ExitStack() as nodes:
        folder = Path(name)
        os.environ.update(WARDPROOF_KEYS=f"{name}/keys", WARDPROOF_WORKSPACE=f"{name}/workspace")
        session = Session()
        clusters.create_certificates(session)
        image = ensure_base_image(session.engine)
        manifest = Manifest(
            name="busy",
            version="1",
            image=image,
            contract="hourly",
            command=("python3", "-c", MODEL),
            limits=RequestedLimits(cpus=1),
        )
        vendor = Vendor(manifest=manifest, image_id=image)
        scheduler = nodes.enter_context(node("scheduler", "tls://127.0.0.1:0"))
        seconds = []
        hashes = set()
        for workers in (1, 2):
            nodes.enter_context(node("worker", scheduler))
            run_folder = folder / str(workers)
            run_folder.mkdir()
            (run_folder / "seed").write_bytes(b"the same shards")
            with clusters.connected(session, scheduler) as cluster:
                start = time.perf_counter()
                run = execute(
                    session, vendor, stays, Checkpoints(run_folder, run_folder), 1, cluster
                )
                seconds.append(time.perf_counter() - start)
            assert not run.record.faults
            hashes.add(run.hash)
    assert len(hashes) == 1
    one, two = seconds
    measured = (
        f"{one / two:.2f} times ({one:.1f} s, then {two:.1f} s, on {stays.timeline.n_rows:,} hours)"
    )
    report("two workers against one", measured, "1.7 times at least", one / two >= 1.7)


if __name__ == "__main__":
    main()
