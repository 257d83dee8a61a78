"""Files that only their owner may read."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path


def create_private(path: Path, data: bytes) -> None:
    """Write a whole file that is not there yet. One that is there is left as it is."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
        with suppress(FileExistsError):
            path.hardlink_to(file.name)
