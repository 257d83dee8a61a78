"""The Docker sandbox: every container that wardproof starts is configured here."""

import io
import posixpath
import re
import secrets
import tarfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from importlib.resources import files as package_files
from typing import IO, Any

from docker.errors import APIError
from docker.types import DeviceRequest, LogConfig, Mount, Ulimit

from wardproof.schemas.faults import Cause, VendorFault
from wardproof.schemas.limits import Limits, SandboxPolicy
from wardproof.vendor_adapters.sandbox.attached import Attached, ContainerProcess, RelayedServer
from wardproof.vendor_adapters.sandbox.engine import OWNER_LABEL, Engine, engine_errors
from wardproof.vendor_adapters.sandbox.process import (
    MAX_REPLY_BYTES,
    FileOutput,
    Inputs,
    Log,
    Process,
    Server,
    Stopped,
)

NOBODY = "65534:65534"
_MAX_OUTPUT_FILES = 50_000
_PAGE = 65_536  # the largest page size, and so the least that a file may take in a tmpfs
_CHUNK = 2**20
# Where NVIDIA's runtime is the engine's default, an image could ask for GPUs by this variable.
_NO_GPU = {"NVIDIA_VISIBLE_DEVICES": "void"}
_HOLD = ("python3", "-S", "-c", "import os; os.read(0, 1)")
_RELAY = ("python3", "-S", "-c", package_files(__package__).joinpath("relay.py").read_text())
_HOLDER = SandboxPolicy(limits=Limits(cpus=1, memory=2**27, processes=16, scratch=2**20))


@dataclass(frozen=True)
class DockerSandbox:
    """Runs one image. `holder_image` is ours: it keeps folders mounted, and relays."""

    engine: Engine
    image_id: str
    holder_image: str
    policy: SandboxPolicy
    owner: str
    stop: threading.Event = field(default_factory=threading.Event)

    @contextmanager
    def converse(self, command: Sequence[str] | None, log: Log) -> Iterator[Process]:
        """Start the program, to exchange lines with it."""
        with engine_errors(), ExitStack() as cleanup:
            attached = self._start(cleanup, self.image_id, command, self.policy, [])
            yield ContainerProcess(self.engine.api, attached, self.policy.limits, log, self.stop)

    @contextmanager
    def serve(self, command: Sequence[str] | None, port: int, log: Log) -> Iterator[Server]:
        """Start the program as a server, and a relay through which to reach it.

        The server joins the relay's network, which is a loopback and nothing else.
        """
        with engine_errors(), ExitStack() as cleanup:
            relaying = (*_RELAY, str(port), str(MAX_REPLY_BYTES))
            relay = self._start(cleanup, self.holder_image, relaying, _HOLDER, [])
            server = RelayedServer(self.engine.api, relay, self.policy.limits, log, self.stop)
            network = f"container:{relay.container}"
            self._start(cleanup, self.image_id, command, self.policy, [], network, server.watching)
            yield server

    def exchange_files(self, command: Sequence[str] | None, inputs: Inputs, log: Log) -> FileOutput:
        """Run the program with `inputs` in /input, and return what it left in /output.

        Both folders are size-capped volumes in memory, so no patient data reaches a disk.
        """
        api = self.engine.api
        output = FileOutput()
        with engine_errors(), ExitStack() as cleanup:
            input_size = inputs.size + inputs.count * _PAGE
            input_volume = self._create_volume(cleanup, f"size={input_size},mode=0755")
            cap = self.policy.limits.output
            output_volume = self._create_volume(
                cleanup, f"size={cap},nr_inodes={_MAX_OUTPUT_FILES},mode=0777"
            )
            output_mount = Mount("/output", output_volume, no_copy=True)
            holder_mounts = [Mount("/input", input_volume, no_copy=True), output_mount]
            holder, _ = self._start(cleanup, self.holder_image, _HOLD, _HOLDER, holder_mounts)
            api.put_archive(holder, "/input", self._stream_tar(inputs))
            mounts = [Mount("/input", input_volume, read_only=True, no_copy=True), output_mount]
            try:
                with ExitStack() as running:  # it must be gone before its output is read
                    attached = self._start(running, self.image_id, command, self.policy, mounts)
                    process = ContainerProcess(api, attached, self.policy.limits, log, self.stop)
                    process.finish(inputs, output)
            except VendorFault as fault:
                output.failure = fault.cause
            # The SDK's get_archive cannot be closed early, and an open one blocks the engine.
            url = f"{api.base_url}/v{api.api_version}/containers/{holder}/archive"
            with api.get(
                url, params={"path": "/output"}, stream=True, timeout=api.timeout
            ) as reply:
                reply.raise_for_status()
                reply.raw.decode_content = True
                _read_output(reply.raw, cap, output)
        return output

    def _stream_tar(self, inputs: Inputs) -> Iterator[bytes]:
        """Yield a tar as `tar_of` makes it, holding little more than one file at a time."""
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w") as tar:
            for name, data in inputs.files:
                if self.stop.is_set():
                    raise Stopped
                _add_file(tar, name, data)
                if buffer.tell() >= _CHUNK:
                    yield buffer.getvalue()
                    buffer.seek(0)
                    buffer.truncate()
        yield buffer.getvalue()

    def _create_volume(self, cleanup: ExitStack, tmpfs: str | None = None) -> str:
        """Create a volume that `cleanup` removes. With `tmpfs` options, it is in memory."""
        name = f"wardproof-{secrets.token_hex(8)}"
        options = tmpfs and {"type": "tmpfs", "device": "tmpfs", "o": f"{tmpfs},nodev,nosuid"}
        self.engine.api.create_volume(name, "local", options, {OWNER_LABEL: self.owner})
        cleanup.callback(self.engine.api.remove_volume, name, force=True)
        return name

    def _start(
        self,
        cleanup: ExitStack,
        image: str,
        command: Sequence[str] | None,
        policy: SandboxPolicy,
        mounts: list[Mount],
        network: str = "none",
        around: Callable[[Attached], AbstractContextManager[object]] = nullcontext,
    ) -> Attached:
        """Start a confined container that `cleanup` removes, and return its streams.

        `around` is entered before the start and left before the removal, and may kill the
        container.
        """
        api = self.engine.api
        mounts = mounts + self._mount_declared_volumes(cleanup, image, policy, mounts)
        container: str = api.create_container(  # unlike `run`, this never pulls
            image,
            command and list(command),
            name=f"wardproof-{secrets.token_hex(8)}",
            labels={OWNER_LABEL: self.owner},
            hostname="localhost" if network == "none" else None,  # no other name would resolve
            user="0:0" if policy.root_user else NOBODY,
            environment={"HOME": "/tmp"} | ({} if policy.gpus else _NO_GPU),
            use_config_proxy=False,
            stdin_open=True,
            healthcheck={"test": ["NONE"]},  # the engine would store its output
            host_config=self._host_config(policy, mounts, network),
        )["Id"]
        cleanup.callback(api.remove_container, container, force=True, v=True)
        streams = dict.fromkeys(("stdin", "stdout", "stderr", "stream"), 1)
        connection = api.attach_socket(container, streams)
        cleanup.callback(connection._response.close)
        attached = Attached(container, connection._sock)
        cleanup.enter_context(around(attached))
        cleanup.enter_context(self.engine.watched(container))  # which ends before any kill of ours
        try:
            api.start(container)
        except APIError as error:
            if image == self.image_id and re.search(
                r"exec\b|chdir|error mounting", str(error.explanation)
            ):
                raise VendorFault(Cause.NOT_STARTED) from None
            raise
        return attached

    def _mount_declared_volumes(
        self, cleanup: ExitStack, image: str, policy: SandboxPolicy, mounts: list[Mount]
    ) -> list[Mount]:
        """Return a read-only mount for each VOLUME, which would be writable disk with no cap."""
        paths = declared_volumes(self.engine.api.inspect_image(image))
        return [
            Mount(path, self._create_volume(cleanup), read_only=not policy.writable_root)
            for path in sorted(paths - {"/tmp", *(mount["Target"] for mount in mounts)})
        ]

    def _host_config(self, policy: SandboxPolicy, mounts: list[Mount], network: str) -> Any:
        """Return the engine's settings that confine a container to this policy."""
        limits = policy.limits
        return self.engine.api.create_host_config(
            network_mode=network,
            runtime=policy.runtime,
            device_requests=_gpu_requests(policy),
            ipc_mode="private",
            read_only=not policy.writable_root,
            tmpfs={"/tmp": f"rw,exec,nosuid,nodev,mode=1777,size={limits.scratch}"},
            mounts=mounts,
            cap_drop=["ALL"],
            cap_add=list(policy.capabilities),
            security_opt=[] if policy.new_privileges else ["no-new-privileges"],
            nano_cpus=int(min(limits.cpus, self.engine.cpus) * 1e9),
            mem_limit=limits.memory,
            memswap_limit=limits.memory,
            pids_limit=limits.processes,
            ulimits=[Ulimit(name="core", soft=0, hard=0)],  # a core dump holds patient data
            log_config=LogConfig(type="none"),  # the default copies every reply to disk
        )


def _gpu_requests(policy: SandboxPolicy) -> list[DeviceRequest] | None:
    """Return the request for the granted GPUs, as `docker run --gpus` makes it."""
    gpus = policy.gpus
    if not gpus:
        return None
    if isinstance(gpus, tuple):
        return [DeviceRequest(device_ids=list(gpus), capabilities=[["gpu"]])]
    return [DeviceRequest(count=-1 if gpus == "all" else gpus, capabilities=[["gpu"]])]


def declared_volumes(image: Mapping[str, Any]) -> set[str]:
    """Return the normalised paths that an image declares with VOLUME."""
    paths = (image["Config"] or {}).get("Volumes") or ()
    return {posixpath.normpath("/" + path.lstrip("/")) for path in paths}


def tar_of(files: Mapping[str, bytes]) -> bytes:
    """Return a tar of world-readable files that carries no owner and no time."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, data in files.items():
            _add_file(tar, name, data)
    return buffer.getvalue()


def _add_file(tar: tarfile.TarFile, name: str, data: bytes) -> None:
    member = tarfile.TarInfo(name)
    member.size = len(data)
    tar.addfile(member, io.BytesIO(data))


def _read_output(stream: IO[bytes], cap: int, output: FileOutput) -> None:
    """Read the plain files of /output into memory. Nothing is extracted or followed."""
    size = 0
    with tarfile.open(fileobj=stream, mode="r|") as tar:
        for count, member in enumerate(tar, 2):
            name = member.name.partition("/")[2]
            size += member.size  # a sparse file can claim more than the volume holds
            if size > cap - _PAGE or count > _MAX_OUTPUT_FILES:
                output.failure = Cause.DISK_FULL
                return
            if member.isfile() and (content := tar.extractfile(member)):
                output.files[name] = content.read()
            elif not member.isdir():
                output.special.append(name)
