"""Read what a vendor's image archive holds, and every name that loading it could give an image.

Docker's classic store takes names from manifest.json, its containerd store from index.json, and
older engines from `repositories`. All three are read, whichever engine is in use.
"""

import json
import posixpath
import re
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wardproof.files.archives import DAMAGE_ERRORS, StrictTarInfo, check_end
from wardproof.schemas.errors import InputError

REMEDY = "Ask the vendor for the output of `docker save` of one image."
_LISTS_OF_NAMES = ("manifest.json", "index.json", "repositories")
_NAME_ANNOTATIONS = ("io.containerd.image.name", "org.opencontainers.image.ref.name")
_INDEX_TYPES = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
)
_MAX_JSON_BYTES = 2**20
_MAX_INDEXES = 100


@dataclass(frozen=True)
class ImageArchive:
    """What an archive says of its one image."""

    names: set[str]  # as `short_name` writes them
    system: str
    cpu: str
    layers: list[str]  # the digest of each, unpacked


def short_name(name: str) -> str:
    """Return an image's name as Docker lists it: without Docker Hub's address, and with a tag."""
    name = re.sub(r"^((index\.)?docker\.io/)?(library/(?=[^/]*$))?", "", name)
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"


def read_archive(path: Path) -> ImageArchive:
    """Read a `docker save` archive of one image, plain or gzipped."""
    try:
        with tarfile.open(path, tarinfo=StrictTarInfo) as tar:
            contents = _Contents(tar, path)
            images = contents.json("manifest.json")
            if len(images) != 1:
                raise InputError(f"{path} holds {len(images)} images. {REMEDY}")
            config = contents.json(_field(images[0], "Config"))
            names = {short_name(name) for name in contents.names(images[0])}
        layers = _field(_field(config, "rootfs") or {}, "diff_ids") or []
        system = _field(config, "os") or "linux"
        cpu = _field(config, "architecture")
        return ImageArchive(names, str(system), str(cpu), layers)
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(
            f"{path}: {error.strerror}. The manifest's archive is a path from its own folder."
        ) from None
    except (*DAMAGE_ERRORS, OSError, LookupError, ValueError, TypeError, AttributeError):
        raise InputError(f"{path} is damaged, or is not an image archive. {REMEDY}") from None


class _Contents:
    """An archive's members, by the paths that an engine would unpack them to."""

    def __init__(self, tar: tarfile.TarFile, path: Path) -> None:
        self._tar = tar
        self._members: dict[str, tarfile.TarInfo] = {}
        for member in tar.getmembers():
            name = _normalise_path(member.name)
            if not member.isdir() and name in self._members:
                raise InputError(
                    f"{path} holds {name[:80]!a} twice, and engines differ in which they read. "
                    + REMEDY
                )
            self._members[name] = member
        check_end(tar)
        for name, member in self._members.items():
            # Through a link to a folder, a later member could replace a list that was checked.
            parents = (self._members.get(str(folder)) for folder in Path(name).parents)
            linked = any(parent and not parent.isdir() for parent in parents)
            if linked or (name in _LISTS_OF_NAMES and not member.isfile()):
                raise InputError(f"{path}: {name[:80]!a} is a link, or lies behind one. {REMEDY}")

    def json(self, name: str) -> Any:
        """Parse a member as JSON, refusing one that is too large."""
        file = self._tar.extractfile(self._members[_normalise_path(name)])
        data = file.read(_MAX_JSON_BYTES + 1) if file else b""
        if len(data) > _MAX_JSON_BYTES:
            raise ValueError
        return json.loads(data, object_pairs_hook=_without_repeats)

    def names(self, image: dict[str, Any]) -> Iterator[str]:
        """Yield every name that any of the three lists gives the image."""
        yield from _field(image, "RepoTags") or ()
        if "repositories" in self._members:
            for repository, tags in (self.json("repositories") or {}).items():
                yield from (f"{repository}:{tag}" for tag in tags)
        if "index.json" in self._members:
            yield from self._index_names()

    def _index_names(self) -> Iterator[str]:
        """Yield the names in index.json, and in each index that it leads to."""
        waiting = ["index.json"]
        seen = set()
        while waiting:
            index = self.json(waiting.pop())
            for entry in _field(index, "manifests") or ():
                annotations = _field(entry, "annotations") or {}
                full_name, reference = (annotations.get(key) for key in _NAME_ANNOTATIONS)
                # Beside a full name, `docker save` gives the second annotation only the tag.
                if reference and not (full_name and full_name.endswith(f":{reference}")):
                    yield reference
                if full_name:
                    yield full_name
                blob = "blobs/" + str(_field(entry, "digest")).replace(":", "/")
                nested = _field(entry, "mediaType") in _INDEX_TYPES and blob in self._members
                if nested and blob not in seen:
                    seen.add(blob)
                    waiting.append(blob)
            if len(seen) > _MAX_INDEXES:
                raise ValueError


def _normalise_path(name: str) -> str:
    return posixpath.normpath("/" + name.lstrip("/")).lstrip("/") or "."


def _field(record: dict[str, Any], name: str) -> Any:
    """Return a field as Docker finds it, which is in any letter case."""
    matches = [value for key, value in record.items() if key.casefold() == name.casefold()]
    if len(matches) > 1:
        raise ValueError
    return matches[0] if matches else None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Return a JSON object, refusing one with a repeated key.

    Docker merges the values of such a key, where Python would keep only the last.
    """
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError
    return record
