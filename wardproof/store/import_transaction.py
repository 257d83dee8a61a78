"""A de-identified cohort on its way in. A kill leaves all of it, or what the next import removes.

Its artefacts wait in a folder of their own. Once its link is among the keys, the import is bound
to finish: here, or at the start of the next. So nothing is ever removed from the artefacts, which
records share, or from the links, which workspaces share.
"""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace

import orjson

from wardproof.files.atomic import move_up
from wardproof.schemas.errors import SetupError
from wardproof.store.files import Artefacts, write_whole
from wardproof.store.links import Links
from wardproof.store.workspace import NameTaken, Record, Workspace

_IMPORTS, _INTENT = "imports", "record.json"


class ImportTransaction(Artefacts):
    def __init__(self, workspace: Workspace, links: Links, owner: str) -> None:
        # Among the artefacts, which may lie on a disk of their own. A backup passes over this name.
        super().__init__(workspace.folder("artefacts") / f".{owner}.partial")
        self._workspace, self._links, self._names = workspace, links, set[str]()

    def put_file(self, data: bytes | memoryview, suffix: str) -> str:
        name = super().put_file(data, suffix)
        self._names.add(name + suffix)
        return name

    def store(self, record: Record, link: Sequence[dict[str, str]]) -> Record:
        """Return the cohort that now has this name, which is another if that was first."""
        record = replace(
            record, details=record.details | {"link_key": self._links.key_fingerprint()}
        )
        with self._workspace.exclusive(_IMPORTS, lambda: None):
            if not self._workspace.find("cohort", name=record.name):
                intent = {"record": asdict(record), "files": sorted(self._names)}
                self._folder.mkdir(exist_ok=True)
                write_whole(self._folder / _INTENT, orjson.dumps(intent))
                self._links.put(record.hash, link)
                self._admit()
        if not (held := self._workspace.find("cohort", name=record.name)):
            raise SetupError(f"Something removed files from {self._folder}. Repeat the import.")
        return held[0]

    def settle(self) -> None:
        """Finish the import if it got as far as its link, and remove what is left."""
        if (self._folder / _INTENT).exists():
            with self._workspace.exclusive(_IMPORTS, lambda: None):
                self._admit()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _admit(self) -> None:
        try:
            intent = orjson.loads((self._folder / _INTENT).read_bytes())
        except (FileNotFoundError, ValueError):
            return
        record, among = Record(**intent["record"]), self._folder.parent
        waiting = {x for x in intent["files"] if (self._folder / x).exists()}
        whole = all(x in waiting or (among / x).exists() for x in intent["files"])
        free = not self._workspace.find("cohort", name=record.name)
        if whole and free and self._links.holds(record.hash):
            move_up(self._folder, waiting)
            with suppress(NameTaken):
                self._workspace.add(record)


@contextmanager
def arrival(workspace: Workspace, links: Links) -> Iterator[ImportTransaction]:
    """Yield a place for one import's artefacts, after settling any import that was killed."""
    with workspace.owner(
        _IMPORTS, lambda x: ImportTransaction(workspace, links, x).settle()
    ) as owner:
        yield ImportTransaction(workspace, links, owner)
