"""The file contracts, `physionet2019` and `batch`: whole stays in /input, answers in /output."""

import numpy as np

from wardproof.files.tables.psv import write_table
from wardproof.schemas.base import Ints
from wardproof.schemas.faults import Cause
from wardproof.schemas.vendor import Manifest
from wardproof.tasks.risk.run.predictions import PredictionCollector, RiskShard
from wardproof.tasks.risk.run.read_output import read_output, stay_of_file
from wardproof.vendor_adapters.bisection import Attempt, bisect_failures
from wardproof.vendor_adapters.pace import ROWS_PER_STALL
from wardproof.vendor_adapters.retry import RetryBudget
from wardproof.vendor_adapters.sandbox.process import FileOutput, Inputs, Log, Sandbox

_CHALLENGE_COMMAND = ("python", "driver.py")
# Parsing takes many times a file's size, so output far beyond any honest answer is not read.
_BYTES_PER_ROW = 1000
_BYTES_TO_SPARE = 2**20


def run_files(
    shard: RiskShard,
    sandbox: Sandbox,
    collector: PredictionCollector,
    retry_budget: RetryBudget,
    log: Log,
) -> None:
    """Run the model on a shard's files, halving any group that fails to find the stays at fault."""

    def attempt(group: Ints, limit: float) -> Attempt:
        inputs = Inputs.of(_input_files(shard, group), limit)
        output = sandbox.exchange_files(_command(shard.manifest), inputs, log)
        return Attempt(record_output(output, shard.manifest, group, collector), output.seconds)

    work = shard.timeline.lengths / ROWS_PER_STALL
    bisect_failures([np.arange(len(shard.timeline))], work, attempt, collector, retry_budget)


def _command(manifest: Manifest) -> tuple[str, ...] | None:
    if manifest.contract == "batch":
        return manifest.command
    program = _CHALLENGE_COMMAND if manifest.command is None else manifest.command
    return (*program, "/input", "/output")


def _input_files(shard: RiskShard, group: Ints) -> dict[str, bytes]:
    timeline = shard.timeline
    names = shard.manifest.variables
    return {
        f"{timeline.stay_ids[stay]}.psv": write_table(names, shard.values[timeline.slice(stay)])
        for stay in group
    }


def record_output(
    output: FileOutput, manifest: Manifest, group: Ints, collector: PredictionCollector
) -> Cause | None:
    """Record the predictions in a container's output, and why any stay has none.

    Return a cause if the stays still lacking some deserve another try.
    """
    stay_of_id = {str(collector.timeline.stay_ids[stay]): int(stay) for stay in group}
    max_bytes = _BYTES_TO_SPARE + _BYTES_PER_ROW * int(collector.timeline.lengths[group].sum())
    parsed = read_output(output, manifest, max_bytes)
    faults = parsed.unreadable + [
        (stay_of_file(name), Cause.SPECIAL_FILE) for name in output.special
    ]
    mentioned: set[str] = set()
    for prediction in parsed.predictions:
        if prediction.stay_id not in stay_of_id:
            collector.seen.add(Cause.UNKNOWN_STAY)
            continue
        if prediction.stay_id in mentioned:
            collector.seen.add(Cause.REPEATED_STAY)
        mentioned.add(prediction.stay_id)
        if cause := collector.record_stay(stay_of_id[prediction.stay_id], prediction):
            faults.append((prediction.stay_id, cause))
    if output.failure:
        return output.failure
    collector.seen.update(cause for _, cause in faults)
    first_fault = dict(reversed(faults))
    waiting = {str(collector.timeline.stay_ids[stay]) for stay in collector.unfinished(group)}
    unexplained = waiting - first_fault.keys()
    general = [cause for name, cause in faults if name not in stay_of_id]
    if unexplained and general:
        return general[0]
    if len(unexplained) == len(group):
        return Cause.UNKNOWN_STAY if parsed.predictions else Cause.NO_OUTPUT
    for stay_id in waiting:
        collector.blame(stay_of_id[stay_id], first_fault.get(stay_id, Cause.MISSING_STAY))
    # A wrapper can hide a crash behind status 0, so stays that were left out get another try.
    return Cause.MISSING_STAY if unexplained else None
