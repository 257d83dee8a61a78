"""List all that a folder holds. Every reader of a user's folder starts here."""

import os
from collections import deque
from pathlib import Path
from typing import NamedTuple

from wardproof.schemas.errors import InputError

MAX_DEPTH = 100
NO_FILE = "pipes or devices"


class Entry(NamedTuple):
    """A file, or a folder that was not entered. `left_out` is the reason not to read it, if any."""

    path: str
    names: tuple[str, ...]  # from beneath the source down to its own
    left_out: str = ""


def entries_under(source: Path) -> list[Entry]:
    """Return them in order of name. A link is followed, unless its folder is listed already."""
    found = []
    seen = set(source.resolve().parents)
    waiting = deque([Entry(str(source), ())])
    while waiting:
        folder = waiting.popleft()
        if (real := Path(folder.path).resolve()) in seen:
            found.append(folder._replace(left_out="links to folders that are read or lie above"))
            continue
        seen.add(real)
        if len(folder.names) > MAX_DEPTH:
            raise InputError(
                f"The source has folders over {MAX_DEPTH} deep. Give the one that holds the files."
            )
        with os.scandir(folder.path) as scan:
            items = sorted(scan, key=lambda item: item.name)
        for item in items:
            entry = Entry(item.path, (*folder.names, item.name))
            if is_hidden(item.name):
                found.append(entry._replace(left_out="hidden"))
            elif item.is_dir(follow_symlinks=False):
                waiting.appendleft(entry)
            elif item.is_dir():
                waiting.append(entry)  # last, so that a folder goes by its own name if it can
            elif item.is_file() or not Path(item.path).exists():  # a broken link must fail to open
                found.append(entry)
            else:
                found.append(entry._replace(left_out=NO_FILE))
    return sorted(found, key=lambda entry: entry.names)


def is_hidden(name: str) -> bool:
    """Excel's locks and the notes that macOS adds to a zip count as hidden too."""
    return name.startswith((".", "~$")) or name == "__MACOSX"
