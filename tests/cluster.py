"""A real scheduler and real workers on loopback, none of which may reach any other host."""

import os
import subprocess
import sys
from pathlib import Path

# Refuses every look-up and connection outside loopback, and writes it down.
WATCH = """
import sys

outside, watching = [], [True]

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.bind", "socket.getaddrinfo",
                 "socket.gethostbyname") and watching:
        target = arguments[0] if event.startswith("socket.get") else arguments[1]
        host = target[0] if isinstance(target, tuple) else target
        if host not in ("127.0.0.1", "::1") and not str(host).startswith("/"):
            outside.append(host)
            print("OUTSIDE", event, host, file=sys.stderr, flush=True)
            raise OSError("refused by the test")

sys.addaudithook(watch)
"""


def watched(*arguments, first=""):
    """Return a wardproof command that runs under WATCH, after the code in `first`."""
    code = f"{WATCH}\n{first}\nfrom wardproof.cli.main import main\nmain()"
    return [sys.executable, "-c", code, *map(str, arguments)]


class Node:
    """`wardproof cluster ROLE ADDRESS`, with all that it may write in `folder`."""

    def __init__(self, folder: Path, keys: Path, role, scheduler="tls://127.0.0.1:0", first=""):
        self.folder = folder
        self._address = None
        folder.mkdir()
        environment = {
            "WARDPROOF_KEYS": keys,
            "WARDPROOF_WORKSPACE": folder / "ws",
            "TMPDIR": folder,
        }
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                watched("cluster", role, scheduler, first=first),
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env=os.environ | environment,
            )

    @property
    def address(self):
        """Wait until the node is ready, and return its address."""
        if not self._address:
            line = self.process.stdout.readline()
            assert " is at tls://127.0.0.1:" in line, self.log
            self._address = line.split()[-1]
        return self._address

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        try:
            self.process.communicate(timeout=60)
        finally:
            self.process.kill()
        assert "OUTSIDE" not in self.log, self.log
        assert "Traceback" not in self.log, self.log
