"""The client's side: submit each shard as a Dask task, and send the task what it asks for.

Dask chooses the worker, holds each worker to its slots, and moves the tasks of one that fails.
"""

import pickle
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any

from distributed import KilledWorker
from distributed.scheduler import NoValidWorkerError, NoWorkerError

from wardproof.schemas.errors import SetupError
from wardproof.vendor_adapters.cluster.nodes import MAX_TRIES, WORKER_GONE, Connection, WorkerInfo
from wardproof.vendor_adapters.cluster.serialisation import pack
from wardproof.vendor_adapters.cluster.worker import (
    SHARD,
    RunConfig,
    ShardTask,
    WorkerFailed,
    offer_slots,
    receive_chunk,
)
from wardproof.vendor_adapters.pace import NO_HISTORY, TimingHistory
from wardproof.vendor_adapters.runner import Feed, J, Job
from wardproof.vendor_adapters.sandbox.engine import Engine, engine_errors
from wardproof.vendor_adapters.sandbox.process import Stopped
from wardproof.vendor_adapters.shard_outputs import ShardResult

_CHUNK_BYTES = 2**23
_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class Cluster:
    """A connection, and the build that a worker must have.

    `say` shows the user a line, and `record_worker` is given the address of each worker used.
    """

    connection: Connection
    build: str
    say: Callable[[str], None]
    record_worker: Callable[[str], None]

    def mismatch(self, worker: WorkerInfo) -> str | None:
        """Return what is wrong with a worker's build, or None if it is this machine's."""
        if worker.build == self.build:
            return None
        return (
            f"It has {worker.build}, but this machine has {self.build}. Install the same there, "
            "and start it with `wardproof cluster worker`."
        )

    def check_workers(self) -> None:
        """Raise unless some worker has the right build."""
        workers = self.connection.workers()
        if all(map(self.mismatch, workers)):
            raise self.no_workers({worker: str(self.mismatch(worker)) for worker in workers})

    def no_workers(self, reasons: dict[WorkerInfo, str]) -> SetupError:
        """Return the error for a cluster whose every worker is unusable, for these reasons."""
        return SetupError(
            f"The scheduler at {self.connection.scheduler} has no worker that can be used. Start "
            "one with `wardproof cluster worker`, then repeat the command; finished shards are "
            f"kept.{_list_reasons(reasons)}"
        )


class ClusterBackend:
    """Runs one vendor's shards on a cluster. `slots_of` says how many a worker takes at once.

    Slots are a Dask resource of this run alone, since they depend on the vendor's limits.
    `total_slots` counts those of the workers that are there at the start.
    """

    def __init__(
        self,
        cluster: Cluster,
        engine: Engine,
        config: RunConfig,
        slots_of: Callable[[WorkerInfo], int],
    ) -> None:
        self.policy = config.policy
        self.stop = threading.Event()
        self._cluster = cluster
        self._engine = engine
        self._config = config
        self._slots_of = slots_of
        self._run_id = f"slots-{uuid.uuid4()}"
        self._inboxes: dict[str, SimpleQueue[dict[str, str] | None]] = {}  # by task key
        self._workers: dict[str, WorkerInfo] = {}  # the latest one seen at each address
        self._used: set[WorkerInfo] = set()
        self._left_out: dict[WorkerInfo, str] = {}
        self._reporting = threading.Lock()
        self._refreshing = threading.Lock()
        self._next_refresh = 0.0

        cluster.connection.subscribe(self._run_id, self._deliver)
        self._refresh_workers()
        self.total_slots = sum(map(slots_of, set(self._workers.values()) - set(self._left_out)))
        if not self.total_slots:
            raise cluster.no_workers(self._left_out)

    def run_shard(
        self, job: J, feed: Feed[J, Any], *, retry: bool, earlier: TimingHistory = NO_HISTORY
    ) -> tuple[ShardResult, bytes]:
        """Run a shard as a Dask task. If its worker fails, another starts it afresh."""
        task = ShardTask(f"shard-{uuid.uuid4()}", self._run_id, self._config, feed, retry, earlier)
        inbox = self._inboxes[task.key] = SimpleQueue()
        with self._cluster.connection.submit(task) as outcome:
            outcome.add_done_callback(lambda _: inbox.put(None))
            while message := self._next_message(inbox):
                self._answer(message, job)
            try:
                result, log = pickle.loads(outcome.result())
            except (NoValidWorkerError, NoWorkerError):
                raise self._cluster.no_workers(self._left_out) from None
            except (KilledWorker, WorkerFailed):
                raise SetupError(
                    f"One shard was lost on {MAX_TRIES} workers in turn. Check their memory, then "
                    "repeat the command with a lower --jobs; finished shards are kept."
                    + _list_reasons(self._left_out)
                ) from None
            except Exception as error:
                self._cluster.connection.workers()  # which raises if the scheduler has gone
                raise SetupError(
                    f"The scheduler could not run a shard ({type(error).__name__}). Check that it "
                    "has the same wardproof, then repeat the command; finished shards are kept."
                ) from None
        return result, log

    def _deliver(self, event: tuple[float, dict[str, str]]) -> None:
        """Pass a task's message from Dask's thread to the thread that waits for that task."""
        _, message = event
        self._inboxes[message["key"]].put(message)

    def _next_message(self, inbox: SimpleQueue[dict[str, str] | None]) -> dict[str, str] | None:
        """Wait for a task's next message, which is None once it has ended."""
        while not self.stop.is_set():
            self._refresh_workers()
            with suppress(Empty):
                return inbox.get(timeout=_POLL_SECONDS)
        raise Stopped

    def _answer(self, message: dict[str, str], job: Job) -> None:
        """Note a worker's failure, or send its task the shard or the image that it asks for."""
        worker = self._workers[message["address"]]
        if "failure" in message:
            self._leave_out(worker, message["failure"])
        elif message["item"] == SHARD:
            with self._reporting:
                if worker not in self._used:
                    self._used.add(worker)
                    self._cluster.record_worker(worker.address)
            self._send(worker, message["transfer_id"], pack(job))
        else:
            image_id = message["item"]
            self._cluster.say(f"Sending image {image_id[:19]} to worker {worker.address}")
            self._send(worker, message["transfer_id"], _save_image(self._engine, image_id))

    def _send(self, worker: WorkerInfo, transfer_id: str, parts: Iterable[bytes]) -> None:
        """Stream bytes to a task. If that fails, the task fails too, and Dask moves it."""
        with suppress(WorkerFailed):
            for chunk in _chunks(parts):
                if self.stop.is_set():
                    raise Stopped
                if not self._cluster.connection.call(worker, receive_chunk, transfer_id, chunk):
                    return

    def _refresh_workers(self) -> None:
        """Give each new worker its slots, and report each that has gone. One thread does this."""
        if time.monotonic() < self._next_refresh or not self._refreshing.acquire(blocking=False):
            return
        try:
            workers = self._cluster.connection.workers()
            for worker in set(self._workers.values()) - set(workers):
                self._leave_out(worker, WORKER_GONE)
            for worker in set(workers) - set(self._workers.values()):
                self._enrol(worker)
        finally:
            self._next_refresh = time.monotonic() + _POLL_SECONDS
            self._refreshing.release()

    def _enrol(self, worker: WorkerInfo) -> None:
        """Offer a new worker's slots to this run, unless it has another build."""
        self._workers[worker.address] = worker
        if mismatch := self._cluster.mismatch(worker):
            self._leave_out(worker, mismatch)
            return
        try:
            self._cluster.connection.call(worker, offer_slots, self._run_id, self._slots_of(worker))
        except WorkerFailed as failure:
            self._leave_out(worker, str(failure))

    def _leave_out(self, worker: WorkerInfo, reason: str) -> None:
        """Tell the user, once, why a worker takes no more of this run's shards."""
        with self._reporting:
            if worker not in self._left_out:
                self._left_out[worker] = reason
                self._cluster.say(f"Going on without worker {worker.address}. {reason}")


def _chunks(parts: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the bytes in chunks, and then the empty chunk that ends a transfer."""
    for part in parts:
        for start in range(0, len(part), _CHUNK_BYTES):
            yield part[start : start + _CHUNK_BYTES]
    yield b""


def _save_image(engine: Engine, image_id: str) -> Iterator[bytes]:
    """Yield an image's archive. The SDK's `get_image` does too, but cannot be closed early."""
    api = engine.api
    url = f"{api.base_url}/v{api.api_version}/images/{image_id}/get"
    with engine_errors(), api.get(url, stream=True, timeout=api.timeout) as reply:
        reply.raise_for_status()
        while chunk := reply.raw.read(_CHUNK_BYTES, decode_content=True):
            yield chunk


def _list_reasons(reasons: dict[WorkerInfo, str]) -> str:
    return "".join(f"\nWorker {worker.address}: {why}" for worker, why in reasons.copy().items())
