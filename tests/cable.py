"""A Unix-socket proxy in front of the Docker engine, which can be cut. The engine is left alone."""

import socket
import socketserver
import tempfile
import threading
from contextlib import suppress


class Cable:
    def __init__(self, engine_address):
        self._folder = tempfile.TemporaryDirectory()  # a socket's path must be short
        self.host = f"unix://{self._folder.name}/engine.sock"
        self.plugged = True
        self._engine_address = engine_address
        self._open = {}  # the last request on each pair of sockets
        self._server = socketserver.ThreadingUnixStreamServer(
            self.host.removeprefix("unix://"), self._relay
        )
        self._server.daemon_threads = True
        self._server.socket.listen(128)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self.cut()
        self._server.server_close()
        self._folder.cleanup()

    def cut(self, only=b""):
        """Drop the open connections, or `only` those whose last request holds these bytes."""
        for ends, request in list(self._open.items()):
            if only in request:
                _drop(ends)

    def _relay(self, client, *_):
        if not self.plugged:
            return
        with socket.socket(socket.AF_UNIX) as engine:
            engine.connect(self._engine_address)
            ends = (client, engine)
            self._open[ends] = b""
            replies = threading.Thread(target=self._pass, args=(engine, client, ends), daemon=True)
            replies.start()
            self._pass(client, engine, ends)
            if b"/events" in self._open[ends]:
                _drop(ends)
            replies.join()
            del self._open[ends]

    def _pass(self, source, target, ends):
        with suppress(OSError):
            while data := source.recv(2**16):
                if data.startswith((b"GET /", b"POST /", b"PUT /", b"DELETE /")):
                    self._open[ends] = data.partition(b"\r")[0]
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)
            return
        _drop(ends)


def _drop(ends):
    for end in ends:
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
