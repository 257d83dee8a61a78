"""Run one vendor on the cases of any task: in shards, side by side, and resumably."""

import threading
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any, Protocol, TypeVar, runtime_checkable

import numpy as np

from wardproof.schemas.base import Ints, Texts, digest
from wardproof.schemas.faults import Cause, Explanations, list_faults
from wardproof.schemas.limits import SandboxPolicy
from wardproof.schemas.runs import AUDIT_METHOD, Audit, LookAhead, Run, RunRecord
from wardproof.schemas.vendor import Vendor
from wardproof.vendor_adapters.pace import NO_HISTORY, Pace, Timing, TimingHistory
from wardproof.vendor_adapters.retry import RetryBudget
from wardproof.vendor_adapters.sandbox.process import Log, Sandbox
from wardproof.vendor_adapters.shard_outputs import ShardOutputs, ShardResult

_MAX_CASES_WITH_NO_ANSWER = 20  # then no further shard is started
_MAX_TIMED_OUT_WITH_NO_ANSWER = 2  # cases, each of which is a long wait
_MAX_SHARDS_GIVEN_UP = 3  # then further shards get no container after a failure


class Job(Protocol):
    """One shard's inputs: all that a sandbox needs to run a vendor on it."""

    def new_outputs(self) -> ShardOutputs:
        """Return an empty collector for its cases' outputs."""


J = TypeVar("J", bound=Job)
J_co = TypeVar("J_co", bound=Job, covariant=True)
A = TypeVar("A", bound=ShardOutputs)
T = TypeVar("T")
# A contract: it feeds a job to a vendor in a sandbox, and collects the outputs.
Feed = Callable[[J, Sandbox, A, RetryBudget, Log], None]


class ShardLayout(Protocol[J_co]):
    """How a task deals a cohort into jobs. `shards` has each job's cases."""

    shards: list[Ints]

    def key(self, number: int) -> str:
        """Return the name of a shard's checkpoint."""

    def job(self, number: int) -> J_co:
        """Build a shard's job."""

    def answered(self, result: ShardResult) -> bool:
        """Return whether a shard's result has any valid answer."""


class Checkpoints(Protocol):
    """Where a run's finished shards are kept, so that it can be resumed."""

    def seed(self) -> int:
        """Return the run's random seed, which is the same when it is resumed."""

    def load(self, key: str) -> ShardResult | None:
        """Return a finished shard's result, or None."""

    def save(self, key: str, result: ShardResult, log: bytes) -> None:
        """Keep a finished shard's result and the vendor's log."""


@runtime_checkable
class Remote(Protocol):
    """Other machines, each of which calls `run_shard` with a sandbox of its own."""

    policy: SandboxPolicy
    stop: threading.Event

    def run_shard(
        self, job: J, feed: Feed[J, Any], *, retry: bool, earlier: TimingHistory = NO_HISTORY
    ) -> tuple[ShardResult, bytes]:
        """Run a shard on one of the machines, and return its result and the vendor's log."""


Backend = Sandbox | Remote  # where shards run


def run_shard(
    job: J,
    feed: Feed[J, Any],
    sandbox: Sandbox,
    *,
    retry: bool,
    earlier: TimingHistory = NO_HISTORY,
) -> tuple[ShardResult, bytes]:
    """Return a shard's answers and faults as plain arrays, and the vendor's log."""
    outputs = job.new_outputs()
    log = Log()
    limits = sandbox.policy.limits
    retry_budget = RetryBudget(outputs, limits.timeout, Pace(limits.stall, earlier), retry=retry)
    feed(job, sandbox, outputs, retry_budget, log)
    timings = np.array(retry_budget.pace.timings).reshape(-1, 2)
    return {**outputs.close(retry_budget.final_cause), "timings": timings}, bytes(log)


def run_shards(
    layout: ShardLayout[J],
    feed: Feed[J, Any],
    backend: Backend,
    checkpoints: Checkpoints,
    jobs: int,
    progress: Callable[[int, int], None],
) -> dict[int, ShardResult]:
    """Run up to `jobs` shards at once, and return each one's result by its number.

    Shards found in `checkpoints` are not run again. One that is never started has no result.
    `progress` is told the shards finished and their total.
    """
    total = len(layout.shards)
    results: dict[int, ShardResult] = {}
    for number in range(total):
        if checkpoint := checkpoints.load(layout.key(number)):
            results[number] = checkpoint
    waiting = [number for number in reversed(range(total)) if number not in results]

    def run_and_save(number: int, retry: bool, earlier: TimingHistory) -> tuple[int, ShardResult]:
        if isinstance(backend, Remote):
            result, log = backend.run_shard(layout.job(number), feed, retry=retry, earlier=earlier)
        else:
            result, log = run_shard(layout.job(number), feed, backend, retry=retry, earlier=earlier)
        checkpoints.save(layout.key(number), result, log)
        return number, result

    running: set[Future[tuple[int, ShardResult]]] = set()
    with ThreadPoolExecutor(jobs) as pool:
        try:
            while True:
                progress(len(results), total)
                given_up = sum(Cause.GIVEN_UP in result["seen"] for result in results.values())
                while (
                    waiting and len(running) < jobs and not _is_hopeless(layout, results.values())
                ):
                    retry = given_up < _MAX_SHARDS_GIVEN_UP
                    earlier = _timing_history(results.values())
                    running.add(pool.submit(run_and_save, waiting.pop(), retry, earlier))
                if not running:
                    return results
                done, running = wait(running, return_when=FIRST_COMPLETED)
                results.update(future.result() for future in done)
        finally:
            backend.stop.set()  # each shard then removes its own containers


def _timing_history(results: Collection[ShardResult]) -> TimingHistory:
    timings = (Timing(*row) for result in results for row in result.get("timings", ()))
    timed_out = sum(int(np.sum(result["causes"] == Cause.TIMED_OUT)) for result in results)
    return TimingHistory(tuple(timings), timed_out)


def _is_hopeless(layout: ShardLayout[J], results: Collection[ShardResult]) -> bool:
    """Return whether the vendor has answered nothing on so many cases that it is given up."""
    if any(map(layout.answered, results)):
        return False
    cases_tried = sum(len(result["causes"]) for result in results)
    return (
        cases_tried >= _MAX_CASES_WITH_NO_ANSWER
        or _timing_history(results).cases_timed_out >= _MAX_TIMED_OUT_WITH_NO_ANSWER
    )


def assemble_run(
    vendor: Vendor,
    backend: Backend,
    results: Mapping[int, ShardResult],
    answers: T,
    causes: Texts,
    explanations: Explanations,
    *,
    look_ahead: LookAhead,
    audit: Audit | None = None,
    own_alerts: bool = False,
) -> Run[T]:
    """Assemble a run from its shards' results.

    `answers` is a dataclass of arrays. The run's hash covers them, its causes and its record.
    """
    seen = (cause for result in results.values() for cause in result["seen"])
    record = RunRecord(
        vendor=vendor,
        sandbox=backend.policy if vendor.image_id else None,
        look_ahead=look_ahead,
        audit=audit,
        faults=list_faults(causes, seen, explanations),
        own_alerts=own_alerts,
    )
    if audit:
        record = record.model_copy(update={"audit_method": AUDIT_METHOD})
    return Run(record, answers, causes, digest(record, *vars(answers).values(), causes))
