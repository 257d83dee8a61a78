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
    shard: RiskShard, sandbox: Sandbox, ledger: PredictionCollector, patience: RetryBudget, log: Log
) -> None:
    def attempt(group: Ints, limit: float) -> Attempt:
        inputs = Inputs.of(_files(shard, group), limit)
        output = sandbox.exchange_files(_command(shard.manifest), inputs, log)
        return Attempt(_enter(output, shard.manifest, group, ledger), output.seconds)

    work = shard.timeline.lengths / ROWS_PER_STALL
    bisect_failures([np.arange(len(shard.timeline))], work, attempt, ledger, patience)


def _command(manifest: Manifest) -> tuple[str, ...] | None:
    if manifest.contract == "batch":
        return manifest.command
    own = _CHALLENGE_COMMAND if manifest.command is None else manifest.command
    return (*own, "/input", "/output")


def _files(shard: RiskShard, group: Ints) -> dict[str, bytes]:
    timeline, names = shard.timeline, shard.manifest.variables
    return {
        f"{timeline.stay_ids[stay]}.psv": write_table(names, shard.values[timeline.slice(stay)])
        for stay in group
    }


def _enter(
    output: FileOutput, manifest: Manifest, group: Ints, ledger: PredictionCollector
) -> Cause | None:
    """Enter the answers. Return a cause if the stays still lacking some deserve another try."""
    given = {str(ledger.timeline.stay_ids[stay]): int(stay) for stay in group}
    room = _BYTES_TO_SPARE + _BYTES_PER_ROW * int(ledger.timeline.lengths[group].sum())
    reading = read_output(output, manifest, room)
    faults = reading.unreadable + [(stay_of_file(x), Cause.SPECIAL_FILE) for x in output.special]
    mentioned: set[str] = set()
    for answer in reading.answers:
        if answer.stay_id not in given:
            ledger.seen.add(Cause.UNKNOWN_STAY)
            continue
        if answer.stay_id in mentioned:
            ledger.seen.add(Cause.REPEATED_STAY)
        mentioned.add(answer.stay_id)
        if cause := ledger.record_stay(given[answer.stay_id], answer):
            faults.append((answer.stay_id, cause))
    if output.failure:
        return output.failure
    ledger.seen.update(cause for _, cause in faults)
    by_stay = dict(reversed(faults))
    waiting = {str(ledger.timeline.stay_ids[stay]) for stay in ledger.unfinished(group)}
    unexplained = waiting - by_stay.keys()
    if unexplained and (general := [cause for name, cause in faults if name not in given]):
        return general[0]
    if len(unexplained) == len(group):
        return Cause.UNKNOWN_STAY if reading.answers else Cause.NO_OUTPUT
    for stay_id in waiting:
        ledger.blame(given[stay_id], by_stay.get(stay_id, Cause.MISSING_STAY))
    # A wrapper can hide a crash behind status 0, so stays that were left out get another try.
    return Cause.MISSING_STAY if unexplained else None
