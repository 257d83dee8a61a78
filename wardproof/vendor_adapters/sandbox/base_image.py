"""Build `wardproof-base` from this machine's own Python, with no registry and no network."""

import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import IO, Any

from docker.errors import ImageNotFound

from wardproof.schemas.errors import SetupError
from wardproof.vendor_adapters.sandbox.engine import Engine, engine_errors

_REPOSITORY = "wardproof-base"
BASE_IMAGE = f"{_REPOSITORY}:latest"
_INSTALLED_ID = "base-image.id"  # `install.sh` writes it in the virtual environment
_ENVIRONMENT = ["PATH=/usr/local/bin:/usr/bin:/bin", "LANG=C.UTF-8"]
_COMMAND = ["python3"]
_SETTINGS_THAT_ACT = ("Env", "Cmd", "Entrypoint", "WorkingDir", "Volumes", "OnBuild")
_LEFT_OUT = re.compile(
    r"(^|/)(site-packages|dist-packages|test|idlelib|tkinter|turtledemo|ensurepip|config-[^/]*)/"
    r"|\.opt-\d\.pyc$|/_tkinter|/_test|sitecustomize"
)
# Not needed by Python, but manylinux wheels such as numpy's take them for granted.
_FOR_WHEELS = (
    "libstdc++.so.6",
    "libgcc_s.so.1",
    "libz.so.1",
    "libpthread.so.0",
    "libdl.so.2",
    "librt.so.1",
    "libutil.so.1",
)
_ACCOUNTS = {
    "etc/passwd": b"root:x:0:0::/tmp:/bin/sh\nnobody:x:65534:65534::/tmp:/bin/sh\n",
    "etc/group": b"root:x:0:\nnogroup:x:65534:\n",
}


def ensure_base_image(engine: Engine) -> str:
    """Return the ID of a base image that is known to be ours, building one if need be."""
    if image_id := find_base_image(engine):
        return image_id
    image_id = _import(engine)
    if not _inspect(engine, BASE_IMAGE):  # or it is someone else's to move
        _tag_as_latest(engine, image_id)
    return image_id


def find_base_image(engine: Engine) -> str | None:
    """Return the ID of an image that `install.sh` loaded, or that holds just what we would build.

    A tag only says where to look, since any archive that is loaded can take it.
    """
    installed = Path(sys.prefix) / _INSTALLED_ID
    if installed.exists():
        image_id = installed.read_text().strip()
        if _inspect(engine, image_id).get("Id") == image_id:
            return image_id
    for name in (BASE_IMAGE, f"{_REPOSITORY}:{_content_tag()}"):
        image = _inspect(engine, name)
        if image and _is_ours(image):
            return str(image["Id"])
    return None


def build_base_image(engine: Engine) -> str:
    """Build the image afresh, tag it `wardproof-base:latest`, and return its ID."""
    image_id = _import(engine)
    _tag_as_latest(engine, image_id)
    return image_id


def _import(engine: Engine) -> str:
    """Import the interpreter, its standard library, a shell and the libraries that they load."""
    with engine_errors(), tempfile.TemporaryFile() as root:
        _write_layer(root)
        root.seek(0)
        settings = [f"ENV {' '.join(_ENVIRONMENT)}", f"CMD {json.dumps(_COMMAND)}"]
        engine.api.import_image_from_data(root, _REPOSITORY, _content_tag(), changes=settings)
        return str(engine.api.inspect_image(f"{_REPOSITORY}:{_content_tag()}")["Id"])


def _tag_as_latest(engine: Engine, image_id: str) -> None:
    with engine_errors():
        engine.api.tag(image_id, *BASE_IMAGE.split(":"))


def _inspect(engine: Engine, name: str) -> dict[str, Any]:
    with engine_errors():
        try:
            return dict(engine.api.inspect_image(name))
        except ImageNotFound:
            return {}


def _is_ours(image: Mapping[str, Any]) -> bool:
    """Return whether an image has just the files and settings that we would give it."""
    config = image["Config"] or {}
    settings = {name: config[name] for name in _SETTINGS_THAT_ACT if config.get(name)}
    same_files = image["RootFS"].get("Layers") == [f"sha256:{_layer_digest()}"]
    return same_files and settings == {"Env": _ENVIRONMENT, "Cmd": _COMMAND}


def _content_tag() -> str:
    return _layer_digest()[:12]


@cache
def _layer_digest() -> str:
    with tempfile.TemporaryFile() as root:
        _write_layer(root)
        root.seek(0)
        return hashlib.file_digest(root, "sha256").hexdigest()


def _write_layer(file: IO[bytes]) -> None:
    with tarfile.open(fileobj=file, mode="w") as tar:
        _add_members(tar)


def _add_members(tar: tarfile.TarFile) -> None:
    files = dict(_files())
    links = {"usr/local/bin/python": "python3", "usr/lib64": "lib"}
    parents = {str(parent) for name in (*files, *_ACCOUNTS) for parent in Path(name).parents}
    for name in sorted(parents - {"."} | {"tmp"}):
        tar.addfile(_member(name, tarfile.DIRTYPE, 0o1777 if name == "tmp" else 0o755))
    for name, target in links.items():
        link = _member(name, tarfile.SYMTYPE, 0o777)
        link.linkname = target
        tar.addfile(link)
    for name, data in _ACCOUNTS.items():
        tar.addfile(_member(name, tarfile.REGTYPE, 0o644, len(data)), io.BytesIO(data))
    for name, path in files.items():
        status = path.stat()
        member = _member(name, tarfile.REGTYPE, 0o755, status.st_size)
        member.mtime = int(status.st_mtime)  # compiled files are checked against it
        with path.open("rb") as file:
            tar.addfile(member, file)


def _member(name: str, kind: bytes, mode: int, size: int = 0) -> tarfile.TarInfo:
    member = tarfile.TarInfo(name)
    member.type = kind
    member.mode = mode
    member.size = size
    return member


def _files() -> Iterator[tuple[str, Path]]:
    """Yield each file's name in the image, and where it is on this machine."""
    programs = {
        "usr/local/bin/python3": Path(sys.executable).resolve(),
        "bin/sh": Path("/bin/sh"),
        "usr/bin/env": Path("/usr/bin/env"),
    }
    yield from programs.items()
    binaries = list(programs.values())
    library = Path(sysconfig.get_path("stdlib"))
    for folder, folders, names in os.walk(library):
        inside = Path(folder).relative_to(library)
        folders[:] = [name for name in folders if not _LEFT_OUT.search(f"{inside / name}/")]
        for name in names:
            path = Path(folder, name)
            if not _LEFT_OUT.search(str(inside / name)) and path.is_file():
                yield f"usr/local/{sys.platlibdir}/{library.name}/{inside / name}", path
                if path.suffix == ".so":
                    binaries.append(path)
    yield from _shared_libraries(binaries)


def _shared_libraries(binaries: list[Path]) -> Iterator[tuple[str, Path]]:
    """Yield the name in the image and the path of each library that these binaries load."""
    if not shutil.which("ldd"):
        raise SetupError("The base image needs `ldd` to find Python's libraries. Install libc-bin.")
    listing = subprocess.run(
        ["ldd", *binaries], capture_output=True, text=True, env=os.environ | {"LC_ALL": "C"}
    ).stdout
    for name, location in re.findall(r"^\t(?:(\S+) => )?(/.*) \(0x", listing, flags=re.MULTILINE):
        path = Path(location)
        if not name:  # the loader, which each program names by its full path
            yield location.lstrip("/"), path
        yield f"usr/lib/{path.name}", path
        if name == "libc.so.6":
            beside = (path.with_name(other) for other in _FOR_WHEELS)
            yield from (
                (f"usr/lib/{library.name}", library) for library in beside if library.exists()
            )
