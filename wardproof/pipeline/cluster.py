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
    certificates.create(_folder(session), datetime.now(UTC))
    return _folder(session)


def serve_scheduler(session: Session, address: str, ready: Callable[[str], None]) -> None:
    own = _scheduler(address)
    from wardproof.vendor_adapters.cluster import nodes

    nodes.serve_scheduler(own, _folder(session), ready)


def serve_worker(session: Session, address: str, port: int, ready: Callable[[str], None]) -> None:
    """Its workspace holds only the token by which a later start finds what this one left."""
    scheduler, folder = _scheduler(address), _folder(session)
    own = addresses.Address(addresses.knock(scheduler, folder, "worker"), port)
    from wardproof.vendor_adapters.cluster import errands, janitor, nodes

    engine = session.engine
    with session.workspace.owner("containers", engine.sweep) as owner, janitor.watching(owner):
        nodes.serve_worker(scheduler, own, folder, errands.Errands(engine, owner), build(), ready)


def check(session: Session, address: str) -> None:
    """Raise now if the cluster could run nothing."""
    with connected(session, address) as cluster:
        assert cluster
        cluster.workers()


@contextmanager
def connected(session: Session, address: str | None) -> Iterator["Cluster | None"]:
    if address is None:
        yield None
        return
    scheduler, folder = _scheduler(address), _folder(session)
    addresses.knock(scheduler, folder, "client")
    from wardproof.vendor_adapters.cluster.dispatch import Cluster
    from wardproof.vendor_adapters.cluster.nodes import Connection

    def note(worker: str) -> None:
        session.workspace.audit.append(WORKER_USED, scheduler=str(scheduler), worker=worker)

    with closing(Connection(scheduler, folder)) as connection:
        yield Cluster(connection, build(), session.progress.say, note)


@cache
def build() -> str:
    """Name this code and its CPU. A version alone would let two checkouts pass as the same."""
    code = hashlib.sha256()
    for path in sorted(Path(__file__).parent.parent.rglob("*.py")):
        code.update(path.read_bytes())
    return f"wardproof {__version__}+{code.hexdigest()[:8]} for {platform.machine()}"


def _folder(session: Session) -> Path:
    return session.keys / "cluster"


def _scheduler(address: str) -> addresses.Address:
    found = addresses.resolve(address)
    if not find_spec("distributed"):
        raise SetupError("A cluster needs Dask. Install wardproof[cluster] on each machine.")
    return found
