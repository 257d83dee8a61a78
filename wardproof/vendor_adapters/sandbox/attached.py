"""Running containers, as seen through the streams that the engine attaches to them."""

import socket
import struct
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple, NoReturn

import docker
from docker.errors import APIError

from wardproof.schemas.errors import SetupError
from wardproof.schemas.faults import Cause, VendorFault
from wardproof.schemas.limits import Limits
from wardproof.vendor_adapters.sandbox.engine import check_streams
from wardproof.vendor_adapters.sandbox.process import Log, Process

_BETWEEN_PINGS = 0.1  # seconds
_TIME_TO_DIE = 2  # seconds from a broken connection to the engine's word of an exit
_Sink = Callable[[bytes], None]


class Attached(NamedTuple):
    """A container's ID, and the socket that carries its streams."""

    container: str
    stream: socket.socket


def _unframe(frames: bytearray, stdout: _Sink, stderr: _Sink, data: bytes) -> None:
    """Pass on each whole frame. `frames` keeps what is left over."""
    frames += data
    while len(frames) >= 8:
        stream, size = struct.unpack_from(">BxxxL", frames)
        if len(frames) < 8 + size:
            return
        payload = bytes(frames[8 : 8 + size])
        del frames[: 8 + size]
        (stdout if stream == 1 else stderr)(payload)


class ContainerProcess(Process):
    """A container's streams, which the engine sends as frames over one socket."""

    def __init__(
        self,
        api: docker.APIClient,
        attached: Attached,
        limits: Limits,
        log: Log,
        stop: threading.Event,
    ) -> None:
        super().__init__(attached.stream, limits, log, stop)
        self._api = api
        self._attached = attached
        self._listen(
            attached.stream, partial(_unframe, bytearray(), self._stdout.extend, self._print)
        )
        self._asked = False
        self._closed_at: dict[str, float] = {}  # when each container's streams were seen closed

    def ask(self, line: bytes) -> bytes:
        """Send a line and return the reply, noting that the streams are now needed."""
        self._asked = True
        return super().ask(line)

    def _ending(self) -> tuple[bool, Cause | None]:
        return self._ending_of(self._attached)

    def _ending_of(self, attached: Attached) -> tuple[bool, Cause | None]:
        """Return whether a container has ended, and its cause if it ended badly."""
        if attached.stream not in self._selector.get_map():
            self._closed_at.setdefault(attached.container, time.time())
        state = self._api.inspect_container(attached.container)["State"]
        if attached.container in self._closed_at:
            check_streams(state, self._closed_at[attached.container], needed=self._asked)
        if state["Running"]:
            return False, None
        if state["ExitCode"] == 0:
            return True, None
        return True, Cause.OUT_OF_MEMORY if state["OOMKilled"] else Cause.CRASHED

    def _cpu_seconds(self) -> float:
        stats = self._api.stats(self._attached.container, stream=False, one_shot=True)
        return float(stats["cpu_stats"]["cpu_usage"]["total_usage"]) / 1e9


class RelayedServer(ContainerProcess):
    """Talks to a relay, and watches the server behind it. All that the server prints is its log."""

    @contextmanager
    def watching(self, server: Attached) -> Iterator[None]:
        """Log what the server prints, and kill it on leaving.

        Its log is then read to the end, because replies can overtake it.
        """
        self._server = server
        frames = bytearray()
        self._listen(server.stream, partial(_unframe, frames, self._print, self._print))

        def read_on() -> None:
            with suppress(OSError):
                while data := server.stream.recv(2**16):
                    _unframe(frames, self._log.write, self._log.write, data)

        try:
            yield
        finally:
            server.stream.setblocking(True)
            reader = threading.Thread(target=read_on)  # unread output would block the kill
            reader.start()
            try:
                with suppress(APIError):  # it has ended already
                    self._api.kill(server.container)
                reader.join(_TIME_TO_DIE)
            finally:
                with suppress(OSError):
                    server.stream.shutdown(socket.SHUT_RDWR)
                reader.join()

    def await_health(self, path: str) -> None:
        """Return once a GET of this path gives status 200."""
        deadline = self._now() + self._limits.stall
        while True:
            status, reply = self._request("GET", path, "-", b"")
            if status == 200:
                return
            self._check_alive(_BETWEEN_PINGS)
            if self._now() > deadline:
                self._refuse(status, reply, Cause.NOT_READY)

    def post(self, path: str, kind: str, body: bytes) -> bytes:
        """Send a body of this media type, and return the reply's. Only status 200 will do."""
        status, reply = self._request("POST", path, kind, body)
        if status != 200:
            self._check_alive(_BETWEEN_PINGS if status else _TIME_TO_DIE)
            self._refuse(status, reply, Cause.HTTP_ERROR)
        return reply

    def _request(self, method: str, path: str, kind: str, body: bytes) -> tuple[int, bytes]:
        line = self.ask(f"{method} {path} {kind} {len(body)}\n".encode() + body)
        status, _, reply = line.partition(b" ")
        return int(status), reply.replace(b"\r", b"\n")

    def _refuse(self, status: int, reply: bytes, cause: Cause) -> NoReturn:
        self._log.write(b"[status %d] " % status if status else b"[no reply] ")
        self._log.write(reply[:4096] + b"\n")
        raise VendorFault(cause)

    def _check_alive(self, seconds: float) -> None:
        """Raise the server's cause if it ends within this time."""
        ended, cause = self._ending_within(self._server, seconds)
        if ended:
            raise self._fault(cause or Cause.NO_OUTPUT)

    def _ending_within(self, attached: Attached, seconds: float) -> tuple[bool, Cause | None]:
        """Wait this long for a container to end, logging meanwhile, and return how it ended.

        An ending waits for the last words, which may explain it.
        """
        deadline = self._now() + seconds
        while True:
            self._pump()
            ended, cause = self._ending_of(attached)
            if ended and attached.stream not in self._selector.get_map():
                return ended, cause
            if self._now() > deadline + (_TIME_TO_DIE if ended else 0):
                return ended, cause

    def _fail_after_silence(self) -> NoReturn:
        """Raise for a relay that has gone. The vendor is blamed only for too large a reply."""
        if self._ending_within(self._attached, _TIME_TO_DIE)[1] is Cause.OUT_OF_MEMORY:
            raise VendorFault(Cause.OUTPUT_FLOOD)
        raise SetupError(
            "The relay to a vendor's server stopped. Run `wardproof doctor`, then repeat the "
            "command; finished shards are kept."
        )
