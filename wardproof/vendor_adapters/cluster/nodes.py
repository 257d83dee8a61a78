"""Dask's scheduler, worker and client, with settings that are safe for patient data.

Work goes by `Client.run` and not as tasks. Dask would keep a task's arguments and result, and
log them when it fails, and it could not stop one that has begun.
"""

import asyncio
import logging
import pickle
import resource
import ssl
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask
import distributed

from wardproof.schemas.errors import SetupError, WardproofError
from wardproof.vendor_adapters.cluster import certificates
from wardproof.vendor_adapters.cluster.addresses import CONNECT_SECONDS, Address
from wardproof.vendor_adapters.cluster.errands import MOST_AT_ONCE, Errands
from wardproof.vendor_adapters.sandbox.process import Stopped

_CALL_SECONDS = 60
_SETTINGS = {
    "distributed.comm.timeouts.connect": f"{CONNECT_SECONDS}s",
    "distributed.scheduler.http.routes": [],
    "distributed.scheduler.reuse-broadcast-comm": True,
    "distributed.scheduler.worker-ttl": f"{_CALL_SECONDS}s",
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}
_GONE = "It stopped, or no longer answers."


@dataclass(frozen=True)
class Member:
    """A worker as it announces itself. `token` is new at each start."""

    address: str
    token: str = ""
    build: str = "no wardproof"
    cpus: int = 0
    memory: int = 0


class WorkerFailed(Exception):
    """A worker could not do what it was asked. It is no fault of the vendor's."""


class _NoHttp:
    def start_http_server(self, *_: object, **__: object) -> None:
        """Dask has no setting that turns this off, and it asks for no certificate."""


class _Scheduler(_NoHttp, distributed.Scheduler):  # type: ignore[misc]
    pass


class _Worker(_NoHttp, distributed.Worker):  # type: ignore[misc]
    errands: Errands
    calls: ThreadPoolExecutor


def serve_scheduler(address: Address, folder: Path, ready: Callable[[str], None]) -> None:
    async def serve() -> None:
        try:
            scheduler = await _Scheduler(
                host=address.ip, port=address.port, protocol="tls", security=security
            )
        except RuntimeError as error:
            raise _not_listening(address, error) from None
        async with scheduler:
            ready(scheduler.address)
            await scheduler.finished()

    security = _prepared(folder, "scheduler")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core dump holds patient data
    asyncio.run(serve())


def serve_worker(
    scheduler: Address,
    own: Address,
    folder: Path,
    errands: Errands,
    build: str,
    ready: Callable[[str], None],
) -> None:
    """Serve for as long as the scheduler is there."""

    async def serve() -> None:
        worker = _Worker(
            str(scheduler),
            host=own.ip,
            port=own.port,
            protocol="tls",
            security=security,
            nthreads=1,
            memory_limit=0,
            data={},  # so nothing can be spilt to disk
            death_timeout=_CALL_SECONDS,
            startup_information={"wardproof": lambda _: about},
        )
        worker.errands, worker.calls = errands, ThreadPoolExecutor(MOST_AT_ONCE)
        try:
            await worker
        except (RuntimeError, TimeoutError) as error:
            raise _not_listening(own, error) from None
        async with worker:
            ready(worker.address)
            while worker.status is not distributed.Status.closed:
                errands.close_forsaken()
                await asyncio.sleep(0.5)

    security, engine = _prepared(folder, "worker"), errands.engine
    about = {"token": errands.owner, "build": build, "cpus": engine.cpus, "memory": engine.memory}
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        asyncio.run(serve())
    finally:
        errands.shut_down()
    raise SetupError(
        f"The scheduler at {scheduler} was lost, or heard nothing from this worker for too long. "
        "Check that it runs and can be reached, then start this worker again."
    )


class Connection:
    """The client's end. Any thread may use it, and no call waits without end."""

    def __init__(self, scheduler: Address, folder: Path) -> None:
        self.scheduler = scheduler
        try:
            self._client = distributed.Client(
                str(scheduler),
                security=_prepared(folder, "client"),
                timeout=CONNECT_SECONDS,
                set_as_default=False,
            )
        except OSError:
            raise self._lost() from None

    def members(self) -> list[Member]:
        client = self._client
        if client.status != "running":
            raise self._lost()
        try:
            known = client.sync(client.scheduler.identity, callback_timeout=_CALL_SECONDS)
        except (OSError, RuntimeError):
            raise self._lost() from None
        return [Member(at, **x.get("wardproof", {})) for at, x in known["workers"].items()]

    def call(self, member: Member, method: str, *arguments: Any) -> Any:
        """Call a method of this worker's `Errands`."""
        try:
            replies = self._client.run(
                _answer,
                member.token,
                pickle.dumps((method, arguments)),
                workers=[member.address],
                callback_timeout=_CALL_SECONDS,
            )
        except Exception:  # Dask has many ways to say that one end or the other has gone
            if member not in self.members():
                raise WorkerFailed(_GONE) from None
            raise WorkerFailed(f"{_GONE} Check that the scheduler can reach its port.") from None
        failure, result = pickle.loads(replies[member.address])
        if failure:
            raise WorkerFailed(failure)
        return result

    def close(self) -> None:
        with suppress(OSError):
            self._client.close(timeout=CONNECT_SECONDS)

    def _lost(self) -> SetupError:
        return SetupError(
            f"The scheduler at {self.scheduler} was lost. Start it and the workers again, then "
            "repeat the command; finished shards are kept."
        )


async def _answer(token: str, request: bytes, dask_worker: _Worker) -> bytes:
    """No exception may escape, or be quoted: its text could hold a patient's values."""

    def answer() -> tuple[str, Any]:
        try:
            if token != dask_worker.errands.owner:
                raise Stopped
            method, arguments = pickle.loads(request)
            return "", getattr(dask_worker.errands, method)(*arguments)
        except Stopped:
            return _GONE, None
        except WardproofError as error:
            return str(error), None
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            what = getattr(error, "strerror", None) or type(error).__name__
            return f"It met an error: {what}, at {Path(place.filename).name}:{place.lineno}.", None

    return pickle.dumps(await asyncio.wrap_future(dask_worker.calls.submit(answer)))


def _prepared(folder: Path, role: certificates.Role) -> Any:
    """Apply the settings, and return a `Security` that insists on this cluster's certificates."""
    authority, own = map(str, certificates.find(folder, role))
    dask.config.set(_SETTINGS)
    logging.getLogger("distributed").setLevel(logging.CRITICAL + 1)  # it quotes messages
    return distributed.Security(
        require_encryption=True,
        tls_min_version=ssl.TLSVersion.TLSv1_3,
        tls_ca_file=authority,
        **{f"tls_{role}_cert": own, f"tls_{role}_key": own},
    )


def _not_listening(address: Address, error: Exception) -> SetupError:
    why = getattr(error.__cause__, "strerror", None) or "Dask did not start"
    return SetupError(
        f"Cannot serve at {address}: {why}. Give a free port, on an address of this machine."
    )
