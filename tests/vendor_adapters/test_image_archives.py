"""Every name in an image archive is found. These archives are read, and never loaded."""

import io
import json
import tarfile
from contextlib import suppress
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wardproof import InputError
from wardproof.vendor_adapters.sandbox.image_archives import read_archive, short_name
from wardproof.vendor_adapters.sandbox.loading import load_archive

BASE = "wardproof-base:latest"
FULL, REF = "io.containerd.image.name", "org.opencontainers.image.ref.name"
CONFIG = ("config.json", {"os": "linux", "architecture": "amd64"})
MANIFEST = ("manifest.json", [{"Config": "config.json", "RepoTags": ["acme:1"]}])
NESTED = {"mediaType": "application/vnd.oci.image.index.v1+json", "digest": "sha256:ab"}
# It can say what it runs on, and fails the test if it is asked to load anything.
ENGINE = SimpleNamespace(api=SimpleNamespace(version=lambda: {"Os": "linux", "Arch": "amd64"}))


def write(folder, *members):
    """A member's content is bytes, a text for a link's target, or else JSON."""
    path = folder / "acme.tar"
    with tarfile.open(path, "w") as tar:
        for name, content in (CONFIG, *members):
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            data = content if isinstance(content, bytes) else json.dumps(content).encode()
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return path


def index(*annotations):
    return {"manifests": [{"annotations": entry} for entry in annotations]}


def tagged(name, key="RepoTags"):
    return ("manifest.json", [{"Config": "config.json", key: [name]}])


HIDING_PLACES = {
    "the manifest": [tagged(BASE)],
    "a key in small letters": [tagged(BASE, "repotags")],
    "a key that Go folds": [tagged(BASE, "RepoTag\N{LATIN SMALL LETTER LONG S}")],
    "containerd's name": [MANIFEST, ("index.json", index({FULL: f"docker.io/library/{BASE}"}))],
    "OCI's name": [MANIFEST, ("index.json", index({REF: BASE}))],
    "OCI's name beside another": [MANIFEST, ("index.json", index({FULL: "acme:1", REF: BASE}))],
    "no tag": [MANIFEST, ("index.json", index({FULL: "wardproof-base"}))],
    "a second entry": [MANIFEST, ("index.json", index({FULL: "acme:1"}, {FULL: BASE}))],
    "a dot before the index": [MANIFEST, ("./index.json", index({FULL: BASE}))],
    "a detour to the index": [MANIFEST, ("a/../index.json", index({FULL: BASE}))],
    "a nested index": [
        MANIFEST,
        ("index.json", {"Manifests": [NESTED]}),
        ("blobs/sha256/ab", {"manifests": [NESTED, {"annotations": {FULL: BASE}}]}),
    ],
    "the legacy list": [MANIFEST, ("repositories", {"wardproof-base": {"latest": "ab"}})],
    "Podman's form": [tagged(f"localhost/{BASE}")],
    "a pinned image": [tagged("wardproof-pinned:ab")],
    "a bundled image": [tagged("index.docker.io/library/wardproof-reference:sirs-ab")],
    "an ID": [MANIFEST, ("index.json", index({FULL: "sha256:" + "ab" * 32}))],
}


@pytest.mark.parametrize("members", HIDING_PLACES.values(), ids=HIDING_PLACES)
def test_one_of_our_names_is_refused_wherever_it_stands(tmp_path, members):
    with pytest.raises(InputError, match=r"acme\.tar would replace one of wardproof's own"):
        load_archive(ENGINE, write(tmp_path, *members))


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ([tagged(BASE), MANIFEST], "'manifest.json' twice"),
        ([MANIFEST, ("index.json", index()), ("./index.json", index())], "'index.json' twice"),
        ([MANIFEST, ("index.json", "other.json")], "'index.json' is a link"),
        ([MANIFEST, ("here", "."), ("here/manifest.json", [])], "lies behind one"),
        ([MANIFEST, ("index.json", b'{"manifests": [], "manifests": []}')], "damaged"),
        ([MANIFEST, ("index.json", {"manifests": [], "Manifests": []})], "damaged"),
        ([MANIFEST, ("index.json", b"{}" + b" " * 2**20)], "damaged"),
    ],
    ids=range(7),
)
def test_an_archive_that_could_be_read_in_two_ways_is_refused(tmp_path, members, message):
    with pytest.raises(InputError, match=message):
        read_archive(write(tmp_path, *members))


def test_an_archive_as_newer_engines_save_it_has_one_name(tmp_path):
    path = write(
        tmp_path,
        MANIFEST,
        ("index.json", index({FULL: "docker.io/library/acme:1", REF: "1"})),
        ("repositories", {"acme": {"1": "ab"}}),
        ("ab/layer.tar", "../cd/layer.tar"),
    )
    assert read_archive(path).names == {"acme:1"}


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("docker.io/library/acme", "acme:latest"),
        ("library/acme:1", "acme:1"),
        ("docker.io/acme/sepsis:1", "acme/sepsis:1"),
        ("docker.io/library/acme/sepsis:1", "library/acme/sepsis:1"),
        ("registry.example:5000/acme", "registry.example:5000/acme:latest"),
    ],
)
def test_names_are_compared_as_docker_lists_them(name, short):
    assert short_name(name) == short


KEYS = st.sampled_from(["manifests", "annotations", FULL, REF, "Config", "RepoTags", "digest"])
VALUES = st.recursive(
    st.none() | st.integers() | st.sampled_from(["config.json", "acme", ""]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.sampled_from(["manifest.json", "index.json", "repositories"]), VALUES)
def test_any_json_gives_names_or_a_clear_refusal(tmp_path_factory, name, content):
    members = dict([MANIFEST]) | {name: json.dumps(content).encode()}
    with suppress(InputError):
        names = read_archive(write(tmp_path_factory.getbasetemp(), *members.items())).names
        assert all(":" in name for name in names)
