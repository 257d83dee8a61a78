"""Files that only their owner may read."""

from contextlib import suppress
from pathlib import Path

from wardproof.files.atomic import Draft


def create_private(path: Path, data: bytes) -> None:
    """Write a whole file that is not there yet. One that is there is left as it is."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with Draft(path, 0o600) as draft, suppress(FileExistsError):
        draft.write(data)
        draft.keep(replace=False)
