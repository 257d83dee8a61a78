"""`cluster`: make certificates, serve a scheduler or a worker, and connect to them."""

import hashlib
import platform
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from wardproof.catalog.session import Session
from wardproof.schemas.errors import SetupError
from wardproof.vendor_adapters.cluster import addresses, certificates
from wardproof.version import __version__

if TYPE_CHECKING:  # it needs Dask
    from wardproof.vendor_adapters.cluster.dispatch import Cluster

WORKER_USED = "cluster.worker"


def create_certificates(session: Session) -> Path:
    """Make a new cluster's certificates, and return the folder that holds them."""
    certificates.create(_certificate_folder(session), datetime.now(UTC))
    return _certificate_folder(session)


def serve_scheduler(session: Session, address: str, on_ready: Callable[[str], None]) -> None:
    """Serve a scheduler until it is stopped. `on_ready` is given its address."""
    scheduler = _resolve_scheduler(address)
    from wardproof.vendor_adapters.cluster import nodes

    nodes.serve_scheduler(scheduler, _certificate_folder(session), on_ready)


def serve_worker(
    session: Session, address: str, port: int, on_ready: Callable[[str], None]
) -> None:
    """Serve a worker for the scheduler at `address`. `on_ready` is given the worker's address.

    Its workspace holds only the token by which a later start finds what this one left.
    """
    scheduler = _resolve_scheduler(address)
    folder = _certificate_folder(session)
    worker_address = addresses.Address(addresses.probe_tls(scheduler, folder, "worker"), port)
    from wardproof.vendor_adapters.cluster import janitor, nodes, worker

    engine = session.engine
    with session.workspace.owner("containers", engine.sweep) as owner, janitor.watching(owner):
        plugin = worker.ShardPlugin(engine, owner)
        nodes.serve_worker(scheduler, worker_address, folder, plugin, build(), on_ready)


def check(session: Session, address: str) -> None:
    """Raise now if the cluster could run nothing."""
    with connected(session, address) as cluster:
        assert cluster
        cluster.check_workers()


@contextmanager
def connected(session: Session, address: str | None) -> Iterator["Cluster | None"]:
    """Yield a connection to the scheduler at `address`, or None if there is no address."""
    if address is None:
        yield None
        return
    scheduler = _resolve_scheduler(address)
    folder = _certificate_folder(session)
    addresses.probe_tls(scheduler, folder, "client")
    from wardproof.vendor_adapters.cluster.dispatch import Cluster
    from wardproof.vendor_adapters.cluster.nodes import Connection

    def record_worker(worker: str) -> None:
        session.workspace.audit.append(WORKER_USED, scheduler=str(scheduler), worker=worker)

    with closing(Connection(scheduler, folder)) as connection:
        yield Cluster(connection, build(), session.progress.say, record_worker)


@cache
def build() -> str:
    """Name this code and its CPU. A version alone would let two checkouts pass as the same."""
    code = hashlib.sha256()
    for path in sorted(Path(__file__).parent.parent.rglob("*.py")):
        code.update(path.read_bytes())
    return f"wardproof {__version__}+{code.hexdigest()[:8]} for {platform.machine()}"


def _certificate_folder(session: Session) -> Path:
    return session.keys / "cluster"


def _resolve_scheduler(address: str) -> addresses.Address:
    """Return the scheduler's address, and check that Dask is installed."""
    scheduler = addresses.resolve(address)
    if not find_spec("distributed"):
        raise SetupError("A cluster needs Dask. Install wardproof[cluster] on each machine.")
    return scheduler
