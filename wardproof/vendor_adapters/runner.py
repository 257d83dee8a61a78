"""Run one vendor on the cases of any task: in shards, side by side, and resumably."""

import threading
from collections.abc import Callable, Mapping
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
    def account(self) -> ShardOutputs:
        """Return an empty account of its cases."""


J = TypeVar("J", bound=Job)
J_co = TypeVar("J_co", bound=Job, covariant=True)
A = TypeVar("A", bound=ShardOutputs)
T = TypeVar("T")
Feed = Callable[[J, Sandbox, A, RetryBudget, Log], None]  # a contract


class ShardLayout(Protocol[J_co]):
    """How a task deals a cohort into jobs. `shards` has each job's cases."""

    shards: list[Ints]

    def key(self, number: int) -> str: ...
    def job(self, number: int) -> J_co: ...
    def answered(self, result: ShardResult) -> bool: ...


class Checkpoints(Protocol):
    def seed(self) -> int: ...
    def load(self, key: str) -> ShardResult | None: ...
    def save(self, key: str, result: ShardResult, log: bytes) -> None: ...


@runtime_checkable
class Remote(Protocol):
    """Other machines, each of which calls `run_shard` with a sandbox of its own."""

    policy: SandboxPolicy
    stop: threading.Event

    def run_shard(
        self, job: J, feed: Feed[J, Any], *, retry: bool, earlier: TimingHistory = NO_HISTORY
    ) -> tuple[ShardResult, bytes]: ...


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
    account, log, limits = job.account(), Log(), sandbox.policy.limits
    patience = RetryBudget(account, limits.timeout, Pace(limits.stall, earlier), retry=retry)
    feed(job, sandbox, account, patience, log)
    own_timings = np.array(patience.pace.timings).reshape(-1, 2)
    return {**account.close(patience.final_cause), "timings": own_timings}, bytes(log)


def run_shards(
    layout: ShardLayout[J],
    feed: Feed[J, Any],
    sandbox: Backend,
    checkpoints: Checkpoints,
    jobs: int,
    progress: Callable[[int, int], None],
) -> dict[int, ShardResult]:
    """Shards found in `checkpoints` are not run again. One that is never started has no result.

    `progress` is told the shards finished and their total.
    """
    total = len(layout.shards)
    results = {n: found for n in range(total) if (found := checkpoints.load(layout.key(n)))}
    waiting = [number for number in reversed(range(total)) if number not in results]

    def work(number: int, retry: bool, earlier: TimingHistory) -> tuple[int, ShardResult]:
        if isinstance(sandbox, Remote):
            result, log = sandbox.run_shard(layout.job(number), feed, retry=retry, earlier=earlier)
        else:
            result, log = run_shard(layout.job(number), feed, sandbox, retry=retry, earlier=earlier)
        checkpoints.save(layout.key(number), result, log)
        return number, result

    def history() -> TimingHistory:
        timings = (Timing(*x) for result in results.values() for x in result.get("timings", ()))
        timed_out = sum(int(np.sum(x["causes"] == Cause.TIMED_OUT)) for x in results.values())
        return TimingHistory(tuple(timings), timed_out)

    def hopeless() -> bool:
        if any(map(layout.answered, results.values())):
            return False
        tried = sum(len(result["causes"]) for result in results.values())
        return (
            tried >= _MAX_CASES_WITH_NO_ANSWER
            or history().cases_timed_out >= _MAX_TIMED_OUT_WITH_NO_ANSWER
        )

    running: set[Future[tuple[int, ShardResult]]] = set()
    with ThreadPoolExecutor(jobs) as pool:
        try:
            while True:
                progress(len(results), total)
                given_up = sum(Cause.GIVEN_UP in result["seen"] for result in results.values())
                while waiting and len(running) < jobs and not hopeless():
                    retry = given_up < _MAX_SHARDS_GIVEN_UP
                    running.add(pool.submit(work, waiting.pop(), retry, history()))
                if not running:
                    return results
                done, running = wait(running, return_when=FIRST_COMPLETED)
                results.update(future.result() for future in done)
        finally:
            sandbox.stop.set()  # each worker then removes its own containers


def finished_run(
    vendor: Vendor,
    sandbox: Backend,
    results: Mapping[int, ShardResult],
    answers: T,
    causes: Texts,
    explanations: Explanations,
    *,
    look_ahead: LookAhead,
    audit: Audit | None = None,
    own_alerts: bool = False,
) -> Run[T]:
    """`answers` is a dataclass of arrays. The run's hash covers them, its causes and its record."""
    seen = (x for result in results.values() for x in result["seen"])
    record = RunRecord(
        vendor=vendor,
        sandbox=sandbox.policy if vendor.image_id else None,
        look_ahead=look_ahead,
        audit=audit,
        faults=list_faults(causes, seen, explanations),
        own_alerts=own_alerts,
    )
    if audit:
        record = record.model_copy(update={"audit_method": AUDIT_METHOD})
    return Run(record, answers, causes, digest(record, *vars(answers).values(), causes))
