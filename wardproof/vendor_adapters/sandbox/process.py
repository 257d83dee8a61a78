"""What every sandbox offers, and the watch that is kept on a running program."""

import math
import selectors
import socket
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from typing import NoReturn, Protocol, Self

from wardproof.schemas.faults import Cause, VendorFault
from wardproof.schemas.limits import Limits, SandboxPolicy

MAX_REPLY_BYTES = 4 * 2**20
MAX_LOG_BYTES = 2**20
_TICK = 0.2  # seconds between looks at the clock and the stop signal
_LONGEST_GAP = 0.5  # seconds that count from one look to the next
_LOG_CLUES = {
    b"No space left on device": Cause.DISK_FULL,
    b"Read-only file system": Cause.READ_ONLY,
}


class Stopped(Exception):
    """A shard was told to stop, by the user or by another's error. The vendor is not at fault."""


class Log:
    """The start and the end of what a vendor printed. It may hold patient data."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def write(self, data: bytes) -> None:
        """Add to the log, cutting out its middle if it grows too long."""
        self._buffer += data
        excess = len(self._buffer) - MAX_LOG_BYTES
        if excess > 0:
            middle = MAX_LOG_BYTES // 2
            mark = b"\n[cut]\n"
            self._buffer[middle : middle + excess + len(mark)] = mark

    def __bytes__(self) -> bytes:
        return bytes(self._buffer)


@dataclass(frozen=True)
class Inputs:
    """The files of /input, by path. They pass once, so they need not all be in memory."""

    files: Iterable[tuple[str, bytes]]
    count: int
    size: int  # of them all, at most
    time_limit: float = math.inf  # seconds to answer them in, within the policy's `timeout`

    @classmethod
    def of(cls, files: Mapping[str, bytes], time_limit: float = math.inf) -> Self:
        """Return the inputs for files that are already in memory."""
        return cls(files.items(), len(files), sum(map(len, files.values())), time_limit)


@dataclass
class FileOutput:
    """What a program left in /output, and how it ended."""

    failure: Cause | None = None
    files: dict[str, bytes] = field(default_factory=dict)
    special: list[str] = field(default_factory=list)  # links, pipes and devices, never opened
    seconds: float = 0  # for which it was watched


class Process(ABC):
    """A started program. A subclass wires up its streams and says how it ended."""

    def __init__(self, stdin: socket.socket, limits: Limits, log: Log, stop: threading.Event):
        self._stdin = stdin
        self._limits = limits
        self._log = log
        self._stop = stop
        self._last_look = time.monotonic()
        self._seconds_watched = 0.0
        self._selector = selectors.PollSelector()
        self._stdout = bytearray()
        self._unsent = memoryview(b"")
        self._printed = 0
        self._last_printed = b""

    @abstractmethod
    def _ending(self) -> tuple[bool, Cause | None]:
        """Return whether the program has ended, and its cause if it ended badly."""

    @abstractmethod
    def _cpu_seconds(self) -> float:
        """Return the CPU time that the program has used."""

    def ask(self, line: bytes) -> bytes:
        """Send one line, with its ending, and return the next line of standard output."""
        if self._stdout:
            raise VendorFault(Cause.MALFORMED_OUTPUT)  # it spoke before it was asked
        deadline = self._now() + self._limits.stall
        self._unsent = memoryview(line)
        self._send()
        while (end := self._stdout.find(b"\n")) < 0:
            if self._stdin not in self._selector.get_map():
                self._fail_after_silence()
            self._pump(deadline)
            if len(self._stdout) > MAX_REPLY_BYTES:
                raise VendorFault(Cause.OUTPUT_FLOOD)
        if self._unsent:
            raise VendorFault(Cause.MALFORMED_OUTPUT)
        reply = bytes(self._stdout[:end])
        del self._stdout[: end + 1]
        return reply

    def hang_up(self) -> bool:
        """Close standard input and allow a moment to exit. Return whether it then flooded."""
        self._close_stdin()
        deadline = self._now() + 1
        with suppress(VendorFault):
            while self._selector.get_map() and len(self._stdout) <= MAX_REPLY_BYTES:
                self._pump(deadline)
        self._log.write(bytes(self._stdout[:4096]))
        return len(self._stdout) > MAX_REPLY_BYTES

    def finish(self, inputs: Inputs, output: FileOutput) -> None:
        """Wait for its work on these files, and note in `output` how long that took."""
        try:
            self.wait(inputs.time_limit)
        finally:
            output.seconds = self._seconds_watched

    def wait(self, time_limit: float = math.inf) -> None:
        """Close standard input and wait for a clean exit, logging all that is printed."""
        self._close_stdin()
        last_check = self._now()
        cpu_seconds = 0.0
        while True:
            if not self._selector.get_map():
                ended, cause = self._ending()
                if ended:
                    break
            self._pump(time_limit)
            self._print(bytes(self._stdout))
            self._stdout.clear()
            if self._now() - last_check > self._limits.stall and self._selector.get_map():
                cpu_before = cpu_seconds
                cpu_seconds = self._cpu_seconds()
                last_check = self._now()
                # A program that used under a thousandth of its CPUs for a whole `stall` is stuck.
                if 0 <= cpu_seconds - cpu_before < self._limits.stall * self._limits.cpus / 1000:
                    raise VendorFault(Cause.TIMED_OUT)
        if cause:
            raise self._fault(cause)

    def _fail_after_silence(self) -> NoReturn:
        """Raise the cause of a program that closed its output while a reply was due."""
        self.wait()
        raise VendorFault(Cause.NO_OUTPUT)

    def _fault(self, cause: Cause) -> VendorFault:
        """Return the fault for a cause. A crash gets a more exact one if the log has a clue."""
        clues = (named for clue, named in _LOG_CLUES.items() if clue in self._last_printed)
        return VendorFault(next(clues, cause) if cause is Cause.CRASHED else cause)

    def _listen(self, stream: socket.socket, on_data: Callable[[bytes], None]) -> None:
        stream.setblocking(False)
        self._selector.register(stream, selectors.EVENT_READ, on_data)

    def _print(self, data: bytes) -> None:
        """Log what the program printed, and count it against the limit on output."""
        self._log.write(data)
        self._last_printed = (self._last_printed + data)[-2048:]
        self._printed += len(data)
        if self._printed > self._limits.output:
            raise VendorFault(Cause.OUTPUT_FLOOD)

    def _now(self) -> float:
        """Return the seconds watched so far, without those that we spent frozen, as by Ctrl-Z."""
        before = self._last_look
        self._last_look = time.monotonic()
        self._seconds_watched += min(self._last_look - before, _LONGEST_GAP)
        return self._seconds_watched

    def _pump(self, deadline: float = math.inf) -> None:
        """Move whatever can be moved, in either direction, waiting one tick at most."""
        if self._stop.is_set():
            raise Stopped
        if self._now() > min(deadline, self._limits.timeout):
            raise VendorFault(Cause.TIMED_OUT)
        for key, events in self._selector.select(_TICK if self._selector.get_map() else 0.02):
            if events & selectors.EVENT_WRITE:
                self._send()
            if events & selectors.EVENT_READ:
                assert isinstance(key.fileobj, socket.socket)
                self._receive(key.fileobj, key.data)

    def _receive(self, stream: socket.socket, on_data: Callable[[bytes], None]) -> None:
        try:
            data = stream.recv(2**16)
        except BlockingIOError:
            return
        except ConnectionError:
            data = b""
        if data:
            on_data(data)
        else:
            self._selector.unregister(stream)

    def _send(self) -> None:
        try:
            self._unsent = self._unsent[self._stdin.send(self._unsent) :]
        except BlockingIOError:
            pass
        except ConnectionError:
            self._unsent = memoryview(b"")  # it has gone; reading will show how
        if key := self._selector.get_map().get(self._stdin):
            events = selectors.EVENT_READ | (selectors.EVENT_WRITE if self._unsent else 0)
            self._selector.modify(self._stdin, events, key.data)

    def _close_stdin(self) -> None:
        self._unsent = memoryview(b"")
        with suppress(OSError):
            self._send()
            self._stdin.shutdown(socket.SHUT_WR)


class Server(Protocol):
    """A started program that speaks HTTP."""

    def await_health(self, path: str) -> None:
        """Return once a GET of this path gives status 200."""

    def post(self, path: str, kind: str, body: bytes) -> bytes:
        """Send a body of this media type, and return the reply's. Only status 200 will do."""


class Sandbox(Protocol):
    """Runs one program afresh each time. Nothing of it outlives the call."""

    @property
    def policy(self) -> SandboxPolicy:
        """Return the limits and grants under which programs run."""

    @property
    def stop(self) -> threading.Event:
        """Set this to end every running program with `Stopped`."""

    def converse(self, command: Sequence[str] | None, log: Log) -> AbstractContextManager[Process]:
        """Start the program, to exchange lines with it."""

    def serve(
        self, command: Sequence[str] | None, port: int, log: Log
    ) -> AbstractContextManager[Server]:
        """Start the program, to send requests to this port of its own loopback."""

    def exchange_files(self, command: Sequence[str] | None, inputs: Inputs, log: Log) -> FileOutput:
        """Run the program with `inputs` in /input. Its output is kept even if it fails."""
