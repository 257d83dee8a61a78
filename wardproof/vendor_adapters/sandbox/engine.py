"""The connection to the Docker engine, and whether that engine can confine a vendor."""

import json
import os
import select
import socket
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import quote

import docker
from docker.errors import APIError, DockerException, NotFound
from requests import RequestException
from urllib3.exceptions import HTTPError

from wardproof.schemas.errors import SetupError

OWNER_LABEL = "org.wardproof.owner"
_TIMEOUT = 3600  # seconds for one call: loading a large image is slow
_REMOVAL_SECONDS = 60  # for a removal that is under way
_EXIT_SECONDS = 5  # for the engine to note an exit
_LOST = "the connection was lost"
# Only a user of the engine causes these events. A container cannot, however it ends.
_INTERFERENCE = ["kill", "pause"]
_NEEDED_LIMITS = {
    "MemoryLimit": "memory",
    "PidsLimit": "processes",
    "CpuCfsQuota": "CPU",
}


@dataclass(frozen=True)
class Engine:
    """A connection to a Docker engine, and the size of its machine."""

    api: docker.APIClient
    address: str  # of its socket
    version: str
    cpus: int
    memory: int

    def sweep(self, owner: str) -> None:
        """Remove every container and volume that carries this owner's token."""
        deadline = time.monotonic() + _REMOVAL_SECONDS
        with engine_errors():
            while True:
                try:
                    return self._remove({"label": f"{OWNER_LABEL}={owner}"})
                except APIError as error:  # a conflict: a killed command's removal is under way
                    if error.status_code != 409 or time.monotonic() > deadline:
                        raise
                    time.sleep(0.1)

    @contextmanager
    def watched(self, container: str) -> Iterator[None]:
        """Void what happens inside if the engine was out of reach, or someone stopped `container`.

        Either makes it exit or crash, and the engine reports that like any other exit. A stream of
        events, held open meanwhile, shows the gap or the command.
        """
        with self._open_events(container) as events:
            try:
                yield
            except Exception:
                self._check_undisturbed(events, container)
                raise
            self._check_undisturbed(events, container)

    def _check_undisturbed(self, events: socket.socket, container: str) -> None:
        self._open_events(container).close()  # an engine that is stopping takes no new connection
        poller = select.poll()
        poller.register(events, select.POLLIN | select.POLLRDHUP)
        for _, flags in poller.poll(0):
            if flags != select.POLLIN:
                raise _engine_failure(_LOST) from None
            raise SetupError(
                "A container of this run was killed, stopped or paused through the Docker engine, "
                "which is not the vendor's fault. Repeat the command; finished shards are kept."
            ) from None

    def _open_events(self, container: str) -> socket.socket:
        """Return a socket on which the engine reports each kill or pause of this container."""
        filters = quote(json.dumps({"container": [container], "event": _INTERFERENCE}))
        connection = socket.socket(socket.AF_UNIX)
        with suppress(OSError):
            connection.connect(self.address)
            connection.settimeout(_TIMEOUT)
            connection.sendall(
                f"GET /events?filters={filters} HTTP/1.1\r\nHost: docker\r\n\r\n".encode()
            )
            if connection.recv(4096):
                return connection
        connection.close()
        raise _engine_failure(_LOST) from None

    def _remove(self, filters: dict[str, str]) -> None:
        for container in self.api.containers(all=True, filters=filters):
            with suppress(NotFound):
                self.api.remove_container(container["Id"], force=True, v=True)
        for volume in self.api.volumes(filters=filters)["Volumes"] or ():
            with suppress(NotFound):
                self.api.remove_volume(volume["Name"], force=True)


def connect() -> Engine:
    """Return the engine that DOCKER_HOST names, by default this machine's."""
    if sys.platform != "linux":
        raise SetupError("Vendors' images run only on Linux. Use a Linux host with Docker Engine.")
    host = os.environ.get("DOCKER_HOST") or "unix:///var/run/docker.sock"
    if not host.startswith("unix://"):
        raise SetupError(
            "DOCKER_HOST is not a local socket, and patient data must stay on this machine. "
            "Unset it, or run wardproof on the engine's host."
        )
    try:
        api = docker.APIClient(base_url=host, version="auto", timeout=20)
        api.trust_env = False  # no proxy or .netrc applies to a local socket
        info = api.info()
    except (DockerException, RequestException) as error:
        if "Permission" in str(error):
            raise SetupError(
                f"This user may not use the Docker engine at {host}. "
                "Add the user to the docker group, then log in again."
            ) from None
        raise SetupError(
            f"No Docker engine answers at {host}. Install Docker Engine 20.10 or later and start "
            "it, or set DOCKER_HOST to its socket."
        ) from None
    if missing := [name for key, name in _NEEDED_LIMITS.items() if not info.get(key)]:
        raise SetupError(
            f"The Docker engine cannot limit {' or '.join(missing)}, so it cannot confine a "
            "vendor. Enable those cgroup controllers; for rootless Docker, delegate them."
        )
    api.timeout = _TIMEOUT
    return Engine(
        api,
        "/" + host.removeprefix("unix://").lstrip("/"),
        info["ServerVersion"],
        info["NCPU"],
        info["MemTotal"],
    )


@contextmanager
def engine_errors() -> Iterator[None]:
    """Report the engine's own failures as such, so that no vendor is blamed for them."""
    try:
        yield
    except (DockerException, RequestException, HTTPError) as error:
        raise _engine_failure(error.explanation if isinstance(error, APIError) else _LOST) from None


def check_streams(state: Mapping[str, Any], closed: float, *, needed: bool) -> None:
    """Raise if a container's streams, which closed at the time `closed`, were cut.

    The engine closes them after the container exits, so if it outlived them they were cut. That
    does no harm if it exits cleanly and nothing was `needed` from them.
    """
    if state["Running"]:
        cut = time.time() > closed + _EXIT_SECONDS
    else:
        outlived = datetime.fromisoformat(state["FinishedAt"]).timestamp() > closed
        cut = outlived and bool(needed or state["ExitCode"])
    if cut:
        raise _engine_failure(_LOST)


def _engine_failure(reason: str) -> SetupError:
    return SetupError(
        f"The Docker engine failed: {reason}. Run `wardproof doctor`, then repeat the command; "
        "finished shards are kept."
    )
