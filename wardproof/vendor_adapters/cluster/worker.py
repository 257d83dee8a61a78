"""The worker's side: the Dask task that runs one shard, and the plugin that can stop it.

A task's arguments hold no patient data, because the scheduler keeps them until the task ends.
Once it has started, the task asks the client for its shard, and for any image that it lacks.
"""

import io
import pickle
import secrets
import tempfile
import threading
import time
import traceback
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any

from distributed import Reschedule, Worker, WorkerPlugin, get_worker
from distributed.utils import sync

from wardproof.schemas.errors import SetupError, WardproofError
from wardproof.schemas.limits import SandboxPolicy
from wardproof.vendor_adapters.cluster.serialisation import unpack
from wardproof.vendor_adapters.pace import TimingHistory
from wardproof.vendor_adapters.runner import Feed, run_shard
from wardproof.vendor_adapters.sandbox import images
from wardproof.vendor_adapters.sandbox.containers import DockerSandbox
from wardproof.vendor_adapters.sandbox.engine import Engine, engine_errors
from wardproof.vendor_adapters.sandbox.grants import check_grants
from wardproof.vendor_adapters.sandbox.process import Stopped

SHARD = "shard"  # what a task asks the client for, when it is not an image's ID
_SHARD_WAIT_SECONDS = 180
_IMAGE_WAIT_SECONDS = 3600  # an engine saves the whole image before it gives the first byte


@dataclass(frozen=True)
class RunConfig:
    """What all the shards of a run share."""

    image_id: str
    holder_image: str
    policy: SandboxPolicy
    serving: bool = False  # whether the vendor is a server, reached through a relay


@dataclass(frozen=True)
class ShardTask:
    """How to run one shard. `run_id` names both the run's Dask resource and its event topic."""

    key: str
    run_id: str
    config: RunConfig
    feed: Feed[Any, Any]
    retry: bool
    earlier: TimingHistory


class WorkerFailed(Exception):
    """A worker could not do what it was asked. It is no fault of the vendor's."""


class ShardPlugin(WorkerPlugin):  # type: ignore[misc]
    """Runs shards in a worker's engine, and stops each one whose task Dask has cancelled.

    Dask cancels a task when its client releases it or goes away, but cannot stop its thread.
    `owner` marks this worker's containers.
    """

    name = "wardproof"

    def __init__(self, engine: Engine, owner: str) -> None:
        self.engine = engine
        self.owner = owner
        self.transfers: dict[str, SimpleQueue[bytes]] = {}
        self._stop_signals: dict[str, threading.Event] = {}  # by the key of each executing task
        # These three are by run.
        self._preparing: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._prepared: set[str] = set()
        self._failures: dict[str, str] = {}

    def setup(self, worker: Worker) -> None:
        """Keep the worker that this plugin has been added to."""
        self._worker = worker

    def transition(self, key: str, start: str, finish: str, **_: object) -> None:
        """Give a task a stop signal as it starts executing, and set it as the task leaves."""
        if finish == "executing":
            self._stop_signals[key] = threading.Event()
        elif start == "executing" and key in self._stop_signals:
            self._stop_signals.pop(key).set()

    def teardown(self, worker: Worker) -> None:
        """Stop every shard. The closing worker then waits for them to remove their containers."""
        while self._stop_signals:
            self._stop_signals.popitem()[1].set()

    def run(self, task: ShardTask) -> bytes:
        """Return a shard's pickled result and log, or leave the run and have Dask move the task."""
        stop = self._stop_signals.get(task.key)
        if stop is None:  # it was cancelled before its thread started
            raise Reschedule
        config = task.config
        sandbox = DockerSandbox(
            self.engine, config.image_id, config.holder_image, config.policy, self.owner, stop
        )
        begun = False
        try:
            self._prepare(task, sandbox)
            begun = True
            with io.BytesIO() as buffer:  # a shard never leaves memory
                self._fetch(task, SHARD, buffer, stop)
                job = unpack(buffer)
            result = run_shard(job, task.feed, sandbox, retry=task.retry, earlier=task.earlier)
            return pickle.dumps(result)
        except Stopped:
            raise Reschedule from None
        except Exception as error:
            failure = _describe_safely(error)
        # This is outside the handler, since Dask would send the first error along as its context.
        self._leave_run(task, failure)
        raise WorkerFailed(failure) if begun else Reschedule()  # only the first uses up a retry

    def _prepare(self, task: ShardTask, sandbox: DockerSandbox) -> None:
        """Get both images and try the granted GPUs and runtime, once for each run."""
        with self._preparing[task.run_id]:
            if task.run_id in self._failures:
                raise SetupError(self._failures[task.run_id])
            if task.run_id in self._prepared:
                return
            try:
                for image_id in (sandbox.holder_image, sandbox.image_id):
                    if not images.has_id(self.engine, image_id):
                        with tempfile.TemporaryFile() as archive:  # it may not fit in memory
                            self._fetch(task, image_id, archive, sandbox.stop)
                            _load_image(self.engine, archive, image_id)
                check_grants(sandbox, "The client's sandbox.yaml", serving=task.config.serving)
            except WardproofError as error:  # so that the next task does not fetch it all again
                self._failures[task.run_id] = str(error)
                raise
            self._prepared.add(task.run_id)

    def _fetch(self, task: ShardTask, item: str, file: IO[bytes], stop: threading.Event) -> None:
        """Ask the client for the shard or an image, write it to `file`, and rewind the file."""
        seconds = _SHARD_WAIT_SECONDS if item == SHARD else _IMAGE_WAIT_SECONDS
        transfer_id = secrets.token_hex(8)
        chunks = self.transfers[transfer_id] = SimpleQueue()
        try:
            self._tell_client(task, item=item, transfer_id=transfer_id)
            while chunk := _next_chunk(chunks, stop, seconds):
                file.write(chunk)
        finally:
            del self.transfers[transfer_id]
        file.seek(0)

    def _leave_run(self, task: ShardTask, failure: str) -> None:
        """Tell the client why, and tell the scheduler that this worker has no slots for the run.

        The worker's own count stays, so that tasks that wait here still start, and are moved.
        """
        self._failures.setdefault(task.run_id, failure)
        self._tell_client(task, failure=failure)
        worker = self._worker
        no_slots = {task.run_id: 0}
        sync(worker.loop, worker.scheduler.set_resources, worker=worker.address, resources=no_slots)

    def _tell_client(self, task: ShardTask, **message: str) -> None:
        sender = {"key": task.key, "address": self._worker.address}
        self._worker.log_event(task.run_id, sender | message)


def run_task(pickled_task: bytes) -> bytes:
    """Run a `ShardTask`. It comes pickled, so that the scheduler imports none of its parts."""
    plugin: ShardPlugin = get_worker().plugins[ShardPlugin.name]
    return plugin.run(pickle.loads(pickled_task))


async def offer_slots(run_id: str, slots: int, dask_worker: Worker) -> None:
    """Let this worker take as many of a run's shards at once as `slots`."""
    await dask_worker.set_resources(**{run_id: slots})


def receive_chunk(transfer_id: str, chunk: bytes, dask_worker: Worker) -> bool:
    """Hand a chunk to the task that asked for it, and return whether that task still waits.

    An empty chunk ends the transfer.
    """
    chunks = dask_worker.plugins[ShardPlugin.name].transfers.get(transfer_id)
    if chunks is not None:
        chunks.put(chunk)
    return chunks is not None


def _next_chunk(chunks: SimpleQueue[bytes], stop: threading.Event, seconds: float) -> bytes:
    deadline = time.monotonic() + seconds
    while not stop.is_set():
        try:
            return chunks.get(timeout=0.2)
        except Empty:
            if time.monotonic() > deadline:
                raise SetupError(f"Nothing reached it from the client for {seconds} s.") from None
    raise Stopped


def _load_image(engine: Engine, archive: IO[bytes], image_id: str) -> None:
    """Load an image, check that the engine gave it this ID, and pin it."""
    with engine_errors():
        messages = list(engine.api.load_image(archive, quiet=True))
    if not images.has_id(engine, image_id):
        errors = (message["error"] for message in messages if "error" in message)
        reason = next(errors, "it gave it another ID")
        raise SetupError(
            f"Its Docker engine has no image {image_id} after loading it: {reason}. "
            "Check its disk, and that both engines use the same image store."
        )
    images.pin(engine, image_id)


def _describe_safely(error: Exception) -> str:
    """Describe an error. Only ours are quoted, since another's text could hold patients' values."""
    if isinstance(error, WardproofError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    kind = getattr(error, "strerror", None) or type(error).__name__
    return f"It met an error: {kind}, at {Path(frame.filename).name}:{frame.lineno}."
