"""What the benchmarks share: the real stays, timing, and one way to print a result."""

import argparse
import os
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from wardproof.catalog.ehr_cohorts import find_cohort, import_cohort, load_cohort
from wardproof.catalog.session import Session
from wardproof.pipeline.run import obtain_run
from wardproof.pipeline.vendors import bundled_model_names, find_vendor
from wardproof.schemas.ehr.labels import Labels
from wardproof.schemas.ehr.stays import Predictions, Stays
from wardproof.tasks.risk.labels import load_labels

T = TypeVar("T")
WARDPROOF = str(Path(sys.executable).with_name("wardproof"))


@dataclass(frozen=True)
class Cost:
    """What a command used, and what it printed. `gigabytes` is its peak memory."""

    cpu_seconds: float
    wall_seconds: float
    gigabytes: float
    output: str


def parser(description: str | None) -> argparse.ArgumentParser:
    """Return an argument parser with the options `--data` and `--workspace`."""
    data = Path(os.environ.get("WARDPROOF_TEST_DATA", "../shared/data")) / "physionet2019"
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--data", type=Path, default=data, help="holds training_set[AB].tar.xz")
    arguments.add_argument(
        "--workspace", type=Path, default="out/benchmarks", help="keeps the runs"
    )
    return arguments


def archives(data: Path) -> list[Path]:
    """Return the paths of the PhysioNet 2019 archives of hospitals A and B."""
    return [data / f"training_set{site}.tar.xz" for site in "AB"]


def reference_runs(data: Path, workspace: Path) -> tuple[Stays, Labels, dict[str, Predictions]]:
    """Return both hospitals' stays and labels, and each bundled model's predictions.

    The stays are kept in the workspace as the cohort `both`, and so are the runs.
    """
    session = Session(workspace)
    if not session.workspace.find("cohort", name="both"):
        import_cohort(session, archives(data), "both")
    cohort = load_cohort(session, find_cohort(session, "both"))
    predictions = {
        name: obtain_run(
            session, cohort, find_vendor(session, name), jobs=None, rerun=False
        ).run.outputs
        for name in bundled_model_names("sepsis")
    }
    return cohort.stays, load_labels(session, "both", "source")[0], predictions


def unpack(data: Path, folder: Path) -> Path:
    """Put both hospitals' files in one folder, as the official scorer needs them."""
    folder.mkdir()
    for archive in archives(data):
        with tarfile.open(archive) as tar:
            for member in tar:
                if file := tar.extractfile(member):
                    (folder / Path(member.name).name).write_bytes(file.read())
    return folder


def cost_of(*command: object) -> Cost:
    """Run a command and return what it cost, or exit with its errors if it fails.

    A small process starts it, because a child's peak memory starts at its parent's.
    """
    meter = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); "
        "print(); print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
    )
    start = time.perf_counter()
    process = subprocess.run(
        [sys.executable, "-S", "-c", meter, *map(str, command)], capture_output=True, text=True
    )
    if process.returncode:
        sys.exit(process.stderr)
    output, _, usage = process.stdout.rstrip().rpartition("\n")
    cpu, kilobytes = map(float, usage.split())
    return Cost(cpu, time.perf_counter() - start, kilobytes * 1024 / 1e9, output.strip())


def timed(work: Callable[[], T]) -> tuple[T, float]:
    """Call `work`, and return its result and the CPU seconds of all this process's threads."""
    start = time.process_time()
    return work(), time.process_time() - start


def report(name: str, measured: str, target: str, met: bool) -> None:
    """Print a measurement beside its target, and say whether the target was met."""
    print(f"{name}: {measured} (target: {target}) {'met' if met else 'MISSED'}", flush=True)
