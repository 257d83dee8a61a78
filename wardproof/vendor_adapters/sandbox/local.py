"""The bundled models as local processes, for a machine with no Docker engine.

Nothing is confined here, so nothing but wardproof's own code may ever be run this way.
"""

import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from wardproof.schemas.faults import Cause, VendorFault
from wardproof.schemas.limits import SandboxPolicy
from wardproof.vendor_adapters.sandbox.process import FileOutput, Inputs, Log, Process


class LocalProcess(Process):
    """A child process. `talk` is its standard input and output, and `errors` its standard error."""

    def __init__(
        self,
        sandbox: "LocalSandbox",
        child: "subprocess.Popen[bytes]",
        talk: socket.socket,
        errors: socket.socket,
        log: Log,
    ) -> None:
        super().__init__(talk, sandbox.policy.limits, log, sandbox.stop)
        self._child = child
        self._listen(talk, self._stdout.extend)
        self._listen(errors, self._print)

    def _ending(self) -> tuple[bool, Cause | None]:
        status = self._child.poll()
        return status is not None, Cause.CRASHED if status else None

    def _cpu_seconds(self) -> float:
        return time.monotonic()  # taken as always at work; the time limit still holds


@dataclass(frozen=True)
class LocalSandbox:
    """Runs a Python script of `folder`. A command's first word stands for this interpreter."""

    folder: Path
    policy: SandboxPolicy
    scratch: Path
    stop: threading.Event = field(default_factory=threading.Event)

    @contextmanager
    def converse(self, command: Sequence[str] | None, log: Log) -> Iterator[Process]:
        """Start the script, to exchange lines with it."""
        assert command, "a bundled model's manifest names its command"
        talk, child_talk = socket.socketpair()
        errors, child_errors = socket.socketpair()
        with talk, errors:
            with child_talk, child_errors:
                child = subprocess.Popen(
                    [sys.executable, "-I", "-S", *command[1:]],
                    cwd=self.folder,
                    stdin=child_talk.fileno(),
                    stdout=child_talk.fileno(),
                    stderr=child_errors.fileno(),
                    start_new_session=True,  # so Ctrl-C does not look like its crash
                )
            try:
                yield LocalProcess(self, child, talk, errors, log)
            finally:
                child.kill()
                child.wait()

    def serve(self, command: Sequence[str] | None, port: int, log: Log) -> NoReturn:
        """Refuse to start a server."""
        raise AssertionError("no bundled model is a server: here it would listen on the host")

    def exchange_files(self, command: Sequence[str] | None, inputs: Inputs, log: Log) -> FileOutput:
        """Run the script on temporary folders that stand for /input and /output."""
        output = FileOutput()
        with tempfile.TemporaryDirectory(dir=self.scratch) as temporary:
            root = Path(temporary).absolute()
            folders = {f"/{name}": root / name for name in ("input", "output")}
            for folder in folders.values():
                folder.mkdir()
            for name, data in inputs.files:
                (folders["/input"] / name).parent.mkdir(exist_ok=True)
                (folders["/input"] / name).write_bytes(data)
            local_command = [str(folders.get(word, word)) for word in command or ()]
            try:
                with self.converse(local_command, log) as process:
                    process.finish(inputs, output)
            except VendorFault as fault:
                output.failure = fault.cause
            output.files = {path.name: path.read_bytes() for path in folders["/output"].iterdir()}
        return output
