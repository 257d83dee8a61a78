"""The `batch` contract for nodules: a folder of DICOM for each scan in /input, marks in /output."""

import numpy as np

from wardproof.schemas.base import Ints
from wardproof.schemas.faults import Cause
from wardproof.tasks.nodules.run.detections import MarkCollector
from wardproof.tasks.nodules.run.dicom import Given, ScanShard
from wardproof.tasks.nodules.run.read_output import read_marks
from wardproof.vendor_adapters.bisection import Attempt, bisect_failures
from wardproof.vendor_adapters.pace import SLICES_PER_STALL
from wardproof.vendor_adapters.retry import RetryBudget
from wardproof.vendor_adapters.sandbox.process import FileOutput, Inputs, Log, Sandbox

INPUT_BYTES = 2**30  # /input is in memory. A series that is larger than this goes alone.


def run_scans(
    shard: ScanShard, sandbox: Sandbox, ledger: MarkCollector, patience: RetryBudget, log: Log
) -> None:
    slices = np.array([len(grid.slices) for grid in shard.scans.grids])

    def attempt(group: Ints, limit: float) -> Attempt:
        inputs = Inputs(
            (file for scan in group for file in shard.files(scan)),
            count=int(slices[group].sum()),
            size=sum(map(shard.size, group)),
            time_limit=limit,
        )
        output = sandbox.exchange_files(shard.manifest.command, inputs, log)
        # A list of marks does not show whether it is whole, so a failed container's is not read.
        return Attempt(output.failure or enter(output, Given(shard, group), ledger), output.seconds)

    bisect_failures(_groups(shard), slices / SLICES_PER_STALL, attempt, ledger, patience)


def enter(output: FileOutput, given: Given, ledger: MarkCollector) -> Cause | None:
    """Enter the answers. Return a cause if the scans that were left out deserve another try."""
    reading = read_marks(output, given)
    for scan, answers in reading.answers.items():
        ledger.record(scan, answers)
    ledger.seen.update(reading.stray)
    if not len(ledger.unfinished(given.group)):
        return None
    return next(iter(reading.stray), Cause.MISSING_SCAN if reading.files else Cause.NO_OUTPUT)


def _groups(shard: ScanShard) -> list[Ints]:
    groups: list[list[int]] = []
    for scan in range(len(shard.scans)):
        if not groups or sum(map(shard.size, [*groups[-1], scan])) > INPUT_BYTES:
            groups.append([])
        groups[-1].append(scan)
    return [np.array(x) for x in groups]
