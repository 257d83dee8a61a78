"""Build `wardproof-base` from this machine's own Python, with no registry and no network."""

import io
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

from docker.errors import ImageNotFound

from wardproof.schemas.errors import SetupError
from wardproof.vendor_adapters.sandbox.engine import Engine, engine_errors

BASE_IMAGE = "wardproof-base:latest"
_LEFT_OUT = re.compile(
    r"(^|/)(site-packages|dist-packages|test|idlelib|tkinter|turtledemo|ensurepip|config-[^/]*)/"
    r"|\.opt-\d\.pyc$|/_tkinter|/_test|sitecustomize"
)
# Not needed by Python, but manylinux wheels such as numpy's take them for granted.
_FOR_WHEELS = (
    *("libstdc++.so.6", "libgcc_s.so.1", "libz.so.1", "libpthread.so.0"),
    *("libdl.so.2", "librt.so.1", "libutil.so.1"),
)
_ACCOUNTS = {
    "etc/passwd": b"root:x:0:0::/tmp:/bin/sh\nnobody:x:65534:65534::/tmp:/bin/sh\n",
    "etc/group": b"root:x:0:\nnogroup:x:65534:\n",
}


def ensure_base_image(engine: Engine) -> str:
    """Return the base image's ID, building it if the engine has none."""
    with engine_errors():
        try:
            return str(engine.api.inspect_image(BASE_IMAGE)["Id"])
        except ImageNotFound:
            return build_base_image(engine)


def build_base_image(engine: Engine) -> str:
    """Import the interpreter, its standard library, a shell and the libraries that they load."""
    with engine_errors(), tempfile.TemporaryFile() as root:
        with tarfile.open(fileobj=root, mode="w") as tar:
            _fill(tar)
        root.seek(0)
        repository, tag = BASE_IMAGE.split(":")
        settings = ["ENV PATH=/usr/local/bin:/usr/bin:/bin LANG=C.UTF-8", 'CMD ["python3"]']
        engine.api.import_image_from_data(root, repository, tag, changes=settings)
        return str(engine.api.inspect_image(BASE_IMAGE)["Id"])


def _fill(tar: tarfile.TarFile) -> None:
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
    member.type, member.mode, member.size = kind, mode, size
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
    for path in library.rglob("*"):
        inside = path.relative_to(library)
        if not _LEFT_OUT.search(str(inside)) and path.is_file():
            yield f"usr/local/{sys.platlibdir}/{library.name}/{inside}", path
            if path.suffix == ".so":
                binaries.append(path)
    if not shutil.which("ldd"):
        raise SetupError("The base image needs `ldd` to find Python's libraries. Install libc-bin.")
    listing = subprocess.run(
        ["ldd", *binaries], capture_output=True, text=True, env=os.environ | {"LC_ALL": "C"}
    ).stdout
    for name, found in re.findall(r"^\t(?:(\S+) => )?(/.*) \(0x", listing, flags=re.MULTILINE):
        path = Path(found)
        if not name:  # the loader, which each program names by its full path
            yield found.lstrip("/"), path
        yield f"usr/lib/{path.name}", path
        if name == "libc.so.6":
            beside = (path.with_name(other) for other in _FOR_WHEELS)
            yield from ((f"usr/lib/{x.name}", x) for x in beside if x.exists())
