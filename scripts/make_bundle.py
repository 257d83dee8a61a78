"""Write the archive that installs wardproof with no network. `make bundle` runs this.

It is for the Python version and the CPU of the interpreter that runs it.
"""

import gzip
import hashlib
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

from packaging.utils import parse_wheel_filename

from wardproof import SetupError, WardproofError, __version__
from wardproof.vendor_adapters.sandbox.base_image import BASE_IMAGE, ensure_base_image
from wardproof.vendor_adapters.sandbox.engine import connect, engine_errors

ROOT = Path(__file__).resolve().parent.parent
LOCK = ROOT / "requirements.lock"
PYTHON = "{}.{}".format(*sys.version_info)
PIP = (sys.executable, "-m", "pip", "--quiet")
OLDEST_GLIBC = 17  # manylinux2014


def make_bundle(out: Path) -> Path:
    """Write the archive and its checksum into `out`, and return the archive's path."""
    name = f"wardproof-{__version__}-py{PYTHON}-{platform.machine()}"
    archive = out / f"{name}.tar"
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        source = Path(scratch, "source")
        bundle = Path(scratch, name)
        staged_archive = Path(scratch, archive.name)
        copy_tracked(source, "wardproof", "pyproject.toml", "README.md", "LICENSE")
        copy_tracked(bundle, "deploy", "docs", "README.md", "LICENSE")
        (bundle / "deploy/install.sh").rename(bundle / "install.sh")
        save_base_image(bundle / "base-image.tar.gz")
        wheels = gather_wheels(source, bundle / "wheels")
        (bundle / "target").write_text(
            f"version={__version__}\npython_version={PYTHON}\ncpu={platform.machine()}\n"
            f"glibc=2.{max(map(glibc_needed, wheels))}\n"
        )
        files = sorted(path for path in bundle.rglob("*") if path.is_file())
        (bundle / "SHA256SUMS").write_text("".join(sum_line(path, bundle) for path in files))
        with tarfile.open(staged_archive, "w") as tar:
            tar.add(bundle, name, filter=_without_owner)
        staged_archive.replace(archive)
    archive.with_suffix(".tar.sha256").write_text(sum_line(archive, out))
    return archive


def copy_tracked(folder: Path, *paths: str) -> None:
    """Copy only what git tracks, so that no key or export left in the checkout is shipped."""
    listed = _run("git", "-C", ROOT, "ls-files", "-z", *paths)
    for name in filter(None, listed.split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)


def save_base_image(path: Path) -> None:
    """Save the base image, after checking that it has this Python.

    The viewer's image runs the bundle's wheels on it, so its Python must be theirs.
    """
    engine = connect()
    image = ensure_base_image(engine)
    if engine.api.inspect_image(BASE_IMAGE)["Id"] != image:
        raise SetupError(
            f"{BASE_IMAGE} was not built from this Python. "
            "Rebuild it: `wardproof vendor base-image`."
        )
    print_version = ("python3", "-c", "import sys; print('{}.{}'.format(*sys.version_info))")
    image_python = _run("docker", "run", "--rm", "--network=none", image, *print_version).strip()
    if image_python != PYTHON:
        raise SetupError(
            f"{BASE_IMAGE} has Python {image_python}, and this bundle is for {PYTHON}. "
            "Rebuild it: `wardproof vendor base-image`."
        )
    with engine_errors(), gzip.open(path, "wb", compresslevel=3) as file:
        file.writelines(engine.api.get_image(BASE_IMAGE))


def gather_wheels(source: Path, folder: Path) -> list[Path]:
    """Build our wheel, and download what it needs with every extra but `dev`."""
    project = tomllib.loads((source / "pyproject.toml").read_text())["project"]
    extras = ",".join(sorted(project["optional-dependencies"].keys() - {"dev"}))
    _run(*PIP, "wheel", "--no-deps", "--wheel-dir", folder, source)
    (our_wheel,) = folder.iterdir()
    pinned = ("--only-binary=:all:", "--constraint", LOCK)
    _run(*PIP, "download", *pinned, "--dest", folder, f"{our_wheel}[{extras}]")
    wheels = sorted(folder.iterdir())
    locked = {"wardproof", *re.findall(r"^(\S+)==", LOCK.read_text(), flags=re.MULTILINE)}
    if unpinned := {parse_wheel_filename(wheel.name)[0] for wheel in wheels} - locked:
        raise SetupError(
            f"{LOCK} does not pin {', '.join(sorted(unpinned))}. Compile it again, as "
            "docs/development.md says."
        )
    return wheels


def glibc_needed(wheel: Path) -> int:
    """Return the minor version of the oldest glibc that this wheel runs on."""
    return min(map(int, re.findall(r"manylinux_2_(\d+)_", wheel.name)), default=OLDEST_GLIBC)


def sum_line(path: Path, folder: Path) -> str:
    """Return a file's line for `sha256sum --check`, with its path relative to the folder."""
    with path.open("rb") as file:
        return f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {path.relative_to(folder)}\n"


def _without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """Clear a member's owner, and give it a standard mode."""
    member.uid = 0
    member.gid = 0
    member.uname = ""
    member.gname = ""
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return member


def _run(*command: str | Path) -> str:
    if not shutil.which(command[0]):
        raise SetupError(f"Making a bundle needs `{command[0]}`. Install it.")
    process = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if process.returncode:
        raise SetupError(f"`{' '.join(map(str, command))}` failed. Mend what it says above.")
    return process.stdout


if __name__ == "__main__":
    try:
        print(make_bundle(Path(sys.argv[1]).expanduser().absolute()))
    except WardproofError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
