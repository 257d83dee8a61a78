"""The `batch` contract for nodules: a folder of DICOM for each scan in /input, marks in /output."""

import numpy as np

from wardproof.schemas.base import Ints
from wardproof.schemas.faults import Cause
from wardproof.tasks.nodules.run.detections import MarkCollector
from wardproof.tasks.nodules.run.dicom import ScanBatch, ScanShard
from wardproof.tasks.nodules.run.read_output import read_marks
from wardproof.vendor_adapters.bisection import Attempt, bisect_failures
from wardproof.vendor_adapters.pace import SLICES_PER_STALL
from wardproof.vendor_adapters.retry import RetryBudget
from wardproof.vendor_adapters.sandbox.process import FileOutput, Inputs, Log, Sandbox

INPUT_BYTES = 2**30  # /input is in memory. A series that is larger than this goes alone.


def run_scans(
    shard: ScanShard,
    sandbox: Sandbox,
    collector: MarkCollector,
    retry_budget: RetryBudget,
    log: Log,
) -> None:
    """Run the detector on a shard's scans, in batches that fit /input. A failed one is split."""
    slices = np.array([len(grid.slices) for grid in shard.scans.grids])

    def attempt(scans: Ints, limit: float) -> Attempt:
        inputs = Inputs(
            (file for scan in scans for file in shard.files(scan)),
            count=int(slices[scans].sum()),
            size=sum(map(shard.size, scans)),
            time_limit=limit,
        )
        output = sandbox.exchange_files(shard.manifest.command, inputs, log)
        # A list of marks does not show whether it is whole, so a failed container's is not read.
        failure = output.failure or record_output(output, ScanBatch(shard, scans), collector)
        return Attempt(failure, output.seconds)

    bisect_failures(_batches(shard), slices / SLICES_PER_STALL, attempt, collector, retry_budget)


def record_output(output: FileOutput, batch: ScanBatch, collector: MarkCollector) -> Cause | None:
    """Record a container's answers. Return a cause if scans were left out, to try them again."""
    parsed = read_marks(output, batch)
    for scan, answers in parsed.answers.items():
        collector.record(scan, answers)
    collector.seen.update(parsed.stray)
    if not len(collector.unfinished(batch.scans)):
        return None
    if parsed.stray:
        return parsed.stray[0]
    return Cause.MISSING_SCAN if parsed.files else Cause.NO_OUTPUT


def _batches(shard: ScanShard) -> list[Ints]:
    """Split a shard's scans, in order, into batches of at most INPUT_BYTES."""
    batches: list[list[int]] = []
    for scan in range(len(shard.scans)):
        if not batches or sum(map(shard.size, [*batches[-1], scan])) > INPUT_BYTES:
            batches.append([])
        batches[-1].append(scan)
    return [np.array(batch) for batch in batches]
