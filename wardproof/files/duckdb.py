"""DuckDB, set up so that it fetches nothing, encrypts its spills and quotes no data in an error."""

import itertools
import os
import re
import resource
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import IO, Any

import duckdb
import pyarrow as pa

from wardproof.files.archives import check_gzip
from wardproof.files.scratch import private_folder
from wardproof.schemas.errors import InputError, SetupError, WardproofError

MEMORY = "1500MB"
_MAX_THREADS = 4  # each needs its own share of that memory
DAMAGED = "it is damaged or cut short, or it is of another format. Export it again"
_NOT_TEXT = dict.fromkeys((0, *range(0xD800, 0xE000)))


def literal(text: str | None) -> str:
    """Return text as an SQL value, which stays text whatever it holds."""
    return "NULL" if text is None else "'" + text.replace("'", "''").translate(_NOT_TEXT) + "'"


def literals(texts: Iterable[str]) -> str:
    return f"({', '.join(map(literal, texts))})"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Database:
    def __init__(self, folder: Path, connection: duckdb.DuckDBPyConnection) -> None:
        self.folder, self._connection = folder, connection
        self.reading = "The export"  # what an error is about, if DuckDB names no file
        self.files_read: set[Path] = set()  # any other file of the export was passed over
        self._places: dict[str, str] = {}
        self._intact: set[Path] = set()
        self._handles: dict[Path, int] = {}
        self._unnamed = ExitStack()
        self._count = itertools.count()

    def run(self, sql: str) -> list[tuple[Any, ...]]:
        try:
            return self._connection.execute(sql).fetchall()
        except duckdb.Error as error:
            fault = self._reworded(error)
        except RuntimeError:  # what DuckDB makes of a signal
            raise KeyboardInterrupt from None
        raise fault

    def first(self, sql: str) -> tuple[Any, ...] | None:
        return next(iter(self.run(f"{sql} LIMIT 1")), None)

    def fresh_name(self, kind: str) -> str:
        return f"{kind}_{next(self._count)}"

    def view(self, sql: str) -> str:
        """Return a name for this query."""
        self.run(f"CREATE VIEW {(name := self.fresh_name('view'))} AS {sql}")
        return name

    def keep(self, sql: str) -> str:
        """Run this query once, and return a name for its result."""
        self.run(f"CREATE TABLE {(name := self.fresh_name('table'))} AS {sql}")
        return name

    def load(self, types: Mapping[str, str], rows: Iterable[Sequence[Any]]) -> str:
        """Return the name of a new table of these rows. `types` are Arrow's, by column."""
        columns = list(zip(*rows, strict=True)) or [()] * len(types)
        arrays = [pa.array(x, kind) for x, kind in zip(columns, types.values(), strict=True)]
        self._connection.register("given", pa.table(arrays, names=list(types)))
        name = self.keep("FROM given")
        self._connection.unregister("given")
        return name

    def link(self, path: Path, place: str, ending: str, *, checked: bool = False) -> str:
        """Return the file as SQL, under a name that holds no identifier and no wildcard.

        The link leads to an open handle, for a kill leaves it behind, and a path can be a name.
        DuckDB ignores a gzip's checksum, so that is checked here, unless the caller has `checked`.
        """
        if ending.endswith(".gz") and not checked and path not in self._intact:
            check_gzip(path, place)
            self._intact.add(path)
        link = self.folder / f"source-{next(self._count)}-file{ending}"
        if path not in self._handles:
            self._handles[path] = os.open(path, os.O_RDONLY)
            self._unnamed.callback(os.close, self._handles[path])
        link.symlink_to(f"/proc/self/fd/{self._handles[path]}")
        self._places[link.name] = place
        return literal(str(link))

    def unnamed_file(self) -> tuple[IO[bytes], str]:
        """Return a new file that not even a kill leaves behind, and its path as SQL."""
        file = self._unnamed.enter_context(tempfile.TemporaryFile(dir=self.folder))  # noqa: SIM115
        return file, literal(f"/proc/self/fd/{file.fileno()}")

    def close(self) -> None:
        """Free the memory and the unnamed files. The folder stays."""
        self._connection.close()
        self._unnamed.close()

    def _reworded(self, error: duckdb.Error) -> WardproofError:
        message = str(error)
        if isinstance(error, duckdb.OutOfMemoryException) or "No space left" in message:
            return SetupError(
                "The import ran out of room. Set TMPDIR to a folder on a disk with free space "
                "for twice the export, unpacked."
            )
        place = next((y for x, y in self._places.items() if x in message), self.reading)
        if line := re.search(r"(?i)(?:on line:|in line|record/value) (\d+)", message):
            place += f", line {int(line[1]) - ('Malformed JSON' in message)}"  # it names the next
        return InputError(f"{place}: {DAMAGED}.")


@contextmanager
def open_database() -> Iterator[Database]:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # each source stays open
    with private_folder() as folder:
        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "allow_community_extensions": False,
            "allow_persistent_secrets": False,
            "enable_external_file_cache": False,
            "temp_directory": str(folder / "spill"),
            "temp_file_encryption": True,
            "memory_limit": MEMORY,
            "threads": min(os.cpu_count() or 1, _MAX_THREADS),
        }
        with closing(Database(folder, duckdb.connect(config=settings))) as database:
            # Without the extension httpfs, which is a download, DuckDB encrypts only if told to
            # accept its own random numbers. They have a seed of 64 bits: see docs/privacy.md.
            database.run("SET force_mbedtls_unsafe = true")
            database.run(
                "SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'; "
                "SET enable_progress_bar = false; SET python_enable_replacements = false"
            )
            yield database
