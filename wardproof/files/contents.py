"""Read the files in a folder or archive without their names, which could identify patients."""

import gzip
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

from wardproof.files.archives import members
from wardproof.files.folders import FolderEntry, entries_under
from wardproof.files.sources import ARCHIVES, Say, read_at_most
from wardproof.schemas.errors import InputError


class NestedArchive(InputError):
    """An archive holds another, whose files would be missed."""


def contents_of(source: Path, limit: int, say: Say, ending: str = "") -> Iterator[bytes]:
    """Yield up to `limit` bytes of each file with this ending, gzipped or not. Count the others.

    Files come in order of name, and an archive's in its own order. The caller must reword errors,
    which may hold a name.
    """
    passed_over = Counter[str]()
    for name, file in _open_each(source, passed_over):
        if not name.lower().removesuffix(".gz").endswith(ending):
            passed_over[f"not {ending} files"] += 1
        elif file is None:
            raise InputError("An archive holds a link. Pack the file itself.")
        elif name.lower().endswith(".gz"):
            yield read_at_most(cast(IO[bytes], gzip.GzipFile(fileobj=file)), limit)
        else:
            yield read_at_most(file, limit)
    for reason, count in passed_over.items():
        say(f"Passed over, as {reason}: {count:,}")


def _open_each(source: Path, passed_over: Counter[str]) -> Iterator[tuple[str, IO[bytes] | None]]:
    """Yield each file's name and open content, entering archives. Count the entries left out."""
    entries = entries_under(source) if source.is_dir() else [FolderEntry(str(source), ())]
    for entry in entries:
        path = Path(entry.path)
        if entry.left_out:
            passed_over[entry.left_out] += 1
        elif not path.name.lower().endswith(ARCHIVES):
            with path.open("rb") as file:
                yield path.name, file
        else:
            for name, member in members(path):
                if name.lower().endswith(ARCHIVES):
                    raise NestedArchive("An archive holds another. Unpack the outer one.")
                yield name, member
