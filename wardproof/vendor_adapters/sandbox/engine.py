"""The connection to the Docker engine, and whether that engine can confine a vendor."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import docker
from docker.errors import APIError, DockerException, NotFound
from requests import RequestException
from urllib3.exceptions import HTTPError

from wardproof.schemas.errors import SetupError

OWNER_LABEL = "org.wardproof.owner"
_TIMEOUT = 3600  # seconds for one call: loading a large image is slow
_NEEDED = {
    "MemoryLimit": "memory",
    "PidsLimit": "processes",
    "CpuCfsQuota": "CPU",
}


@dataclass(frozen=True)
class Engine:
    api: docker.APIClient
    version: str
    cpus: int
    memory: int

    def sweep(self, owner: str) -> None:
        """Remove every container and volume that carries this owner's token."""
        mine = {"label": f"{OWNER_LABEL}={owner}"}
        with engine_errors():
            for container in self.api.containers(all=True, filters=mine):
                with suppress(NotFound):
                    self.api.remove_container(container["Id"], force=True, v=True)
            for volume in self.api.volumes(filters=mine)["Volumes"] or ():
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
    return Engine(api, info["ServerVersion"], info["NCPU"], info["MemTotal"])


@contextmanager
def engine_errors() -> Iterator[None]:
    """Report the engine's own failures as such, so that no vendor is blamed for them."""
    try:
        yield
    except (DockerException, RequestException, HTTPError) as error:
        said = error.explanation if isinstance(error, APIError) else "the connection was lost"
        raise SetupError(
            f"The Docker engine failed: {said}. Run `wardproof doctor`, then repeat the command; "
            "finished shards are kept."
        ) from None
