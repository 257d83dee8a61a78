"""Dask's scheduler, worker and client, with settings that are safe for patient data."""

import asyncio
import logging
import pickle
import resource
import ssl
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask
import distributed

from wardproof.schemas.errors import SetupError
from wardproof.vendor_adapters.cluster import certificates
from wardproof.vendor_adapters.cluster.addresses import CONNECT_SECONDS, Address
from wardproof.vendor_adapters.cluster.worker import ShardPlugin, ShardTask, WorkerFailed, run_task

MAX_TRIES = 4  # a shard that ends each worker it meets must not go round for ever
WORKER_GONE = "It stopped, or no longer answers."
_SILENCE_SECONDS = 60  # after which a worker or the scheduler counts as lost
_MAX_SHARDS_AT_ONCE = 256  # on one worker
_DASK_SETTINGS = {
    "distributed.comm.timeouts.connect": f"{CONNECT_SECONDS}s",
    "distributed.scheduler.allowed-failures": MAX_TRIES - 1,
    "distributed.scheduler.http.routes": [],
    "distributed.scheduler.no-workers-timeout": "60s",
    "distributed.scheduler.reuse-broadcast-comm": True,
    "distributed.scheduler.work-stealing": False,  # it counts free threads, not free slots
    "distributed.scheduler.worker-ttl": f"{_SILENCE_SECONDS}s",
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}


@dataclass(frozen=True)
class WorkerInfo:
    """A worker as it announces itself. `token` is new at each start."""

    address: str
    token: str = ""
    build: str = "no wardproof"
    cpus: int = 0
    memory: int = 0


class _NoHttp:
    def start_http_server(self, *_: object, **__: object) -> None:
        """Serve no HTTP. Dask has no setting for this, and its server asks for no certificate."""


class _Scheduler(_NoHttp, distributed.Scheduler):  # type: ignore[misc]
    def worker_objective(self, ts: Any, ws: Any) -> tuple[float]:
        """Rank a worker by the share of its slots in use.

        Dask ranks by threads, and would queue shards on a small worker while a large one idles.
        """
        (run_id,) = ts.resource_restrictions
        in_use = sum(run_id in task.resource_restrictions for task in ws.processing)
        return (in_use / ws.resources[run_id],)

    def add_resources(self, worker: str, resources: dict[str, float] | None = None) -> str:
        """Also start the tasks that wait for these resources, as Dask does only for new workers."""
        super().add_resources(worker, resources)
        waiting = self.bulk_schedule_unrunnable_after_adding_worker(self.workers[worker])
        self.transitions(waiting, stimulus_id="add-resources")
        return "OK"


class _Worker(_NoHttp, distributed.Worker):  # type: ignore[misc]
    pass


def serve_scheduler(address: Address, folder: Path, on_ready: Callable[[str], None]) -> None:
    """Serve a scheduler until it is stopped. `on_ready` is given its address."""

    async def serve() -> None:
        try:
            scheduler = await _Scheduler(
                host=address.ip, port=address.port, protocol="tls", security=security
            )
        except RuntimeError as error:
            raise _cannot_listen(address, error) from None
        async with scheduler:
            on_ready(scheduler.address)
            await scheduler.finished()

    security = _configure_dask(folder, "scheduler")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core dump holds patient data
    asyncio.run(serve())


def serve_worker(
    scheduler: Address,
    address: Address,
    folder: Path,
    plugin: ShardPlugin,
    build: str,
    on_ready: Callable[[str], None],
) -> None:
    """Serve a worker for as long as the scheduler is there. `on_ready` is given its address."""

    async def serve() -> None:
        try:
            worker = await _Worker(
                str(scheduler),
                host=address.ip,
                port=address.port,
                protocol="tls",
                security=security,
                plugins=(plugin,),
                nthreads=_MAX_SHARDS_AT_ONCE,
                memory_limit=0,
                data={},  # a plain dict, so that no result can be spilt to disk
                death_timeout=_SILENCE_SECONDS,
                startup_information={"wardproof": lambda _: about},
            )
        except (RuntimeError, TimeoutError) as error:
            raise _cannot_listen(address, error) from None
        async with worker:
            on_ready(worker.address)
            while worker.status is not distributed.Status.closed and not interrupted.is_set():
                await asyncio.sleep(0.2)

    security = _configure_dask(folder, "worker")
    engine = plugin.engine
    about = {"token": plugin.owner, "build": build, "cpus": engine.cpus, "memory": engine.memory}
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Dask gets a thread of its own: a Ctrl-C that lands while it closes would hang it for ever.
    interrupted = threading.Event()
    with ThreadPoolExecutor(1) as dask_thread:
        try:
            dask_thread.submit(asyncio.run, serve()).result()
        finally:
            interrupted.set()
    raise SetupError(
        f"The scheduler at {scheduler} was lost, or heard nothing from this worker for too long. "
        "Check that it runs and can be reached, then start this worker again."
    )


class Connection:
    """The client's connection to a scheduler. Any thread may use it, and no call waits for ever."""

    def __init__(self, scheduler: Address, folder: Path) -> None:
        self.scheduler = scheduler
        try:
            self._client = distributed.Client(
                str(scheduler),
                security=_configure_dask(folder, "client"),
                timeout=CONNECT_SECONDS,
                set_as_default=False,
            )
        except OSError:
            raise self._lost() from None

    def workers(self) -> list[WorkerInfo]:
        """Return the workers that the scheduler has now."""
        client = self._running_client()
        try:
            identity = client.sync(client.scheduler.identity, callback_timeout=_SILENCE_SECONDS)
        except (OSError, RuntimeError):
            raise self._lost() from None
        return [
            WorkerInfo(address, **details.get("wardproof", {}))
            for address, details in identity["workers"].items()
        ]

    @contextmanager
    def submit(self, task: ShardTask) -> Iterator[Future[bytes]]:
        """Submit a task that takes one slot, and yield its outcome. Leaving cancels the task."""
        client = self._running_client()
        future = client.submit(
            run_task,
            pickle.dumps(task),
            key=task.key,
            resources={task.run_id: 1},
            retries=MAX_TRIES - 1,
        )

        async def gather() -> Any:
            return await future

        try:
            # No thread blocks on the result: if it is lost, the task asks for its shard again.
            yield asyncio.run_coroutine_threadsafe(gather(), client.loop.asyncio_loop)
        finally:
            future.release()

    def subscribe(self, topic: str, handler: Callable[[Any], None]) -> None:
        """Have `handler` called, in Dask's thread, with each event that is logged on this topic."""
        self._running_client().subscribe_topic(topic, handler)

    def call(self, worker: WorkerInfo, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call a function on one worker at once, outside any task."""
        try:
            replies = self._client.run(
                function, *arguments, workers=[worker.address], callback_timeout=_SILENCE_SECONDS
            )
        except Exception:  # Dask has many ways to say that one end or the other has gone
            if worker not in self.workers():
                raise WorkerFailed(WORKER_GONE) from None
            remedy = "Check that the scheduler can reach its port."
            raise WorkerFailed(f"{WORKER_GONE} {remedy}") from None
        return replies[worker.address]

    def close(self) -> None:
        """Disconnect, which cancels any task that is left."""
        with suppress(OSError):
            self._client.close(timeout=CONNECT_SECONDS)

    def _lost(self) -> SetupError:
        """Return the error for a scheduler that no longer answers."""
        return SetupError(
            f"The scheduler at {self.scheduler} was lost. Start it and the workers again, then "
            "repeat the command; finished shards are kept."
        )

    def _running_client(self) -> Any:
        if self._client.status != "running":
            raise self._lost()
        return self._client


def _configure_dask(folder: Path, role: certificates.Role) -> Any:
    """Apply the settings, and return a `Security` that insists on this cluster's certificates."""
    authority_file, role_file = map(str, certificates.find(folder, role))
    dask.config.set(_DASK_SETTINGS)
    for name in ("distributed", "distributed.client"):  # their logs quote messages and arguments
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    return distributed.Security(
        require_encryption=True,
        tls_min_version=ssl.TLSVersion.TLSv1_3,
        tls_ca_file=authority_file,
        **{f"tls_{role}_cert": role_file, f"tls_{role}_key": role_file},
    )


def _cannot_listen(address: Address, error: Exception) -> SetupError:
    reason = getattr(error.__cause__, "strerror", None) or "Dask did not start"
    return SetupError(
        f"Cannot serve at {address}: {reason}. Give a free port, on an address of this machine."
    )
