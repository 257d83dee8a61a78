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
        self, api: docker.APIClient, own: Attached, limits: Limits, log: Log, stop: threading.Event
    ) -> None:
        super().__init__(own.stream, limits, log, stop)
        self._api, self._own = api, own
        self._listen(own.stream, partial(_unframe, bytearray(), self._stdout.extend, self._print))
        self._asked = False
        self._closed: dict[str, float] = {}  # when each container's streams were seen to close

    def ask(self, line: bytes) -> bytes:
        self._asked = True
        return super().ask(line)

    def _ending(self) -> tuple[bool, Cause | None]:
        return self._ending_of(self._own)

    def _ending_of(self, one: Attached) -> tuple[bool, Cause | None]:
        if one.stream not in self._selector.get_map():
            self._closed.setdefault(one.container, time.time())
        state = self._api.inspect_container(one.container)["State"]
        if one.container in self._closed:
            check_streams(state, self._closed[one.container], needed=self._asked)
        if state["Running"] or state["ExitCode"] == 0:
            return not state["Running"], None
        return True, Cause.OUT_OF_MEMORY if state["OOMKilled"] else Cause.CRASHED

    def _cpu_seconds(self) -> float:
        stats = self._api.stats(self._own.container, stream=False, one_shot=True)
        return float(stats["cpu_stats"]["cpu_usage"]["total_usage"]) / 1e9


class RelayedServer(ContainerProcess):
    """Talks to a relay, and watches the server behind it. All that the server prints is its log."""

    @contextmanager
    def watching(self, server: Attached) -> Iterator[None]:
        """On leaving, kill the server and read its log to the end: replies can overtake it."""
        self._server, frames = server, bytearray()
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
        patience = self._now() + self._limits.stall
        while (reply := self._request("GET", path, "-", b""))[0] != 200:
            self._check_alive(_BETWEEN_PINGS)
            if self._now() > patience:
                self._refuse(*reply, Cause.NOT_READY)

    def post(self, path: str, kind: str, body: bytes) -> bytes:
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

    def _ending_within(self, one: Attached, seconds: float) -> tuple[bool, Cause | None]:
        """Keep the log meanwhile. An ending waits for the last words, which may explain it."""
        until = self._now() + seconds
        while True:
            self._pump()
            ended, cause = self._ending_of(one)
            if ended and one.stream not in self._selector.get_map():
                return ended, cause
            if self._now() > until + (_TIME_TO_DIE if ended else 0):
                return ended, cause

    def _fell_silent(self) -> NoReturn:
        """The relay has gone. Only a reply that it could not hold makes that the vendor's fault."""
        if self._ending_within(self._own, _TIME_TO_DIE)[1] is Cause.OUT_OF_MEMORY:
            raise VendorFault(Cause.OUTPUT_FLOOD)
        raise SetupError(
            "The relay to a vendor's server stopped. Run `wardproof doctor`, then repeat the "
            "command; finished shards are kept."
        )
