import shutil
import subprocess
import sys
import zipfile
from email import message_from_bytes
from importlib.metadata import distributions

import pytest
from packaging.version import Version

from tests.support import ROOT, skip_or_fail


def tracked(*paths):
    listed = subprocess.run(["git", "ls-files", *paths], cwd=ROOT, capture_output=True, text=True)
    if listed.returncode:
        skip_or_fail("This is no git checkout.")
    return listed.stdout.splitlines()


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from a copy, because a checkout's own build/ and .egg-info would hide an omission."""
    held = next(distributions(name="setuptools"), None)
    if not held or Version(held.version).major < 77:
        skip_or_fail("No setuptools 77 or later. Run `make install`.")
    folder = tmp_path_factory.mktemp("wheel")
    for name in tracked("wardproof", "pyproject.toml", "README.md", "LICENSE"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=folder, check=True)
    with zipfile.ZipFile(*folder.glob("dist/*.whl")) as built:
        yield built


def test_the_wheel_has_every_tracked_file_of_the_package_and_the_extras(wheel):
    (metadata,) = (x for x in wheel.namelist() if x.endswith(".dist-info/METADATA"))
    assert {x for x in wheel.namelist() if ".dist-info/" not in x} == set(tracked("wardproof"))
    extras = message_from_bytes(wheel.read(metadata)).get_all("Provides-Extra")
    assert {"imaging", "agents"} <= set(extras)
