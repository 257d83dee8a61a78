"""Files that only their owner may read."""

import os
import tempfile
from pathlib import Path


def create_private(path: Path, data: bytes) -> bool:
    """Write a whole file that is not there yet. Return false, and leave it be, if it is."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
        try:
            path.hardlink_to(file.name)
        except FileExistsError:
            return False
    return True
