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
_REMOVAL, _GRACE = 60, 5  # seconds for a removal under way, and for an exit to be noted
_LOST = "the connection was lost"
# Only a user of the engine causes these events. A container cannot, however it ends.
_MEDDLING = ["kill", "pause"]
_NEEDED = {
    "MemoryLimit": "memory",
    "PidsLimit": "processes",
    "CpuCfsQuota": "CPU",
}


@dataclass(frozen=True)
class Engine:
    api: docker.APIClient
    address: str  # of its socket
    version: str
    cpus: int
    memory: int

    def sweep(self, owner: str) -> None:
        """Remove every container and volume that carries this owner's token."""
        deadline = time.monotonic() + _REMOVAL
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
        with self._events(container) as events:
            try:
                yield
            except Exception:
                self._check(events, container)
                raise
            self._check(events, container)

    def _check(self, events: socket.socket, container: str) -> None:
        self._events(container).close()  # an engine that is stopping takes no new connection
        held = select.poll()
        held.register(events, select.POLLIN | select.POLLRDHUP)
        for _, seen in held.poll(0):
            if seen != select.POLLIN:
                raise _failure(_LOST) from None
            raise SetupError(
                "A container of this run was killed, stopped or paused through the Docker engine, "
                "which is not the vendor's fault. Repeat the command; finished shards are kept."
            ) from None

    def _events(self, container: str) -> socket.socket:
        filters = quote(json.dumps({"container": [container], "event": _MEDDLING}))
        line = socket.socket(socket.AF_UNIX)
        with suppress(OSError):
            line.connect(self.address)
            line.settimeout(_TIMEOUT)
            line.sendall(f"GET /events?filters={filters} HTTP/1.1\r\nHost: docker\r\n\r\n".encode())
            if line.recv(4096):
                return line
        line.close()
        raise _failure(_LOST) from None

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
    if missing := [name for key, name in _NEEDED.items() if not info.get(key)]:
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
        raise _failure(error.explanation if isinstance(error, APIError) else _LOST) from None


def check_streams(state: Mapping[str, Any], closed: float, *, needed: bool) -> None:
    """The engine closes a container's streams after it exits, so if it outlived them they were cut.

    That does no harm if it exits cleanly and nothing was `needed` from them.
    """
    if state["Running"]:
        cut = time.time() > closed + _GRACE
    else:
        later = datetime.fromisoformat(state["FinishedAt"]).timestamp() > closed
        cut = later and bool(needed or state["ExitCode"])
    if cut:
        raise _failure(_LOST)


def _failure(said: str) -> SetupError:
    return SetupError(
        f"The Docker engine failed: {said}. Run `wardproof doctor`, then repeat the command; "
        "finished shards are kept."
    )
