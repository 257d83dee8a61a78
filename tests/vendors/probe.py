"""Print what a container can see of its own confinement. It contacts nothing."""

import json
import os
import socket
from pathlib import Path

status = dict(
    line.split(":\t")
    for line in Path("/proc/self/status").read_text().splitlines()
    if ":\t" in line
)


def writable(folder):
    try:
        Path(folder, "probe").write_text("x")
    except OSError:
        return False
    return True


def size(folder):
    return os.statvfs(folder).f_blocks * os.statvfs(folder).f_frsize


seen = {
    "uid": os.getuid(),
    "capabilities": int(status["CapBnd"], 16),
    "no_new_privileges": status["NoNewPrivs"] == "1",
    "interfaces": [name for _, name in socket.if_nameindex() if name.startswith(("eth", "lo"))],
    "writable": [x for x in ("/", "/model", "/data", "/input", "/tmp", "/output") if writable(x)],
    "sizes": [size("/tmp"), size("/output")],
    "input": {path.name: path.read_text() for path in Path("/input").iterdir()},
    "data": [path.name for path in Path("/data").glob("*.bin")],
}
Path("/output/seen.json").write_text(json.dumps(seen))
