import gzip
import hashlib
import io
import json
import platform
import secrets
import shutil
from dataclasses import replace

import numpy as np
import pytest

from tests.support import ROOT, rogue, run_of, served, wardproof, write_manifest
from wardproof import InputError
from wardproof.pipeline import own_images
from wardproof.pipeline.vendor_check import check_vendor
from wardproof.pipeline.vendors import add_vendor, find_vendor
from wardproof.schemas.ehr.stays import Predictions
from wardproof.schemas.faults import list_faults
from wardproof.tasks.risk.conformance import check_batch_independence, conformance_suite
from wardproof.vendor_adapters.sandbox import base_image as base_images
from wardproof.vendor_adapters.sandbox import images, loading
from wardproof.vendor_adapters.sandbox.containers import tar_of

CPU = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
NAMED = {"name": "acme", "version": "1", "contract": "hourly", "command": ["x"]}


@pytest.fixture
def tiny_image(engine):
    """Make images of one file under one tag, which moves to each new one."""
    tag = f"wardproof-test:{secrets.token_hex(4)}"
    made = []

    def make():
        engine.api.import_image_from_data(tar_of({"x": secrets.token_bytes()}), *tag.split(":"))
        made.append(engine.api.inspect_image(tag)["Id"])
        return tag, made[-1]

    yield make
    for image in made:
        engine.api.remove_image(image, force=True)


def test_a_tag_that_moves_changes_nothing(session, tiny_image, tmp_path):
    tag, first = tiny_image()
    path = write_manifest(tmp_path, NAMED | {"image": tag})
    assert add_vendor(session, path) == add_vendor(session, path)
    _, second = tiny_image()
    assert find_vendor(session, "acme").image_id == first
    with pytest.raises(InputError, match="new version"):
        add_vendor(session, path)
    add_vendor(session, write_manifest(tmp_path, NAMED | {"image": tag, "version": "0.9"}))
    assert [find_vendor(session, name).image_id for name in ("acme", "acme@1")] == [second, first]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_an_archive_is_loaded_and_pinned(session, engine, tiny_image, tmp_path, pack):
    tag, image_id = tiny_image()
    (tmp_path / "acme.tar").write_bytes(pack(b"".join(engine.api.get_image(tag))))
    engine.api.remove_image(tag)
    path = write_manifest(tmp_path, NAMED | {"archive": "acme.tar"})
    assert add_vendor(session, path).image_id == image_id


def archive_of(*, tags=(), layers="layer.tar", **config):
    """Return what `docker save` would write for an image of one file with these settings."""
    layer = tar_of({"x": bytes(300_000) + secrets.token_bytes()})
    root = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}
    content = json.dumps(
        {"os": "linux", "architecture": CPU, "config": {}, "rootfs": root} | config
    ).encode()
    listing = json.dumps([{"Config": "config.json", "Layers": [layers], "RepoTags": tags}]).encode()
    archive = tar_of({"manifest.json": listing, "config.json": content, "layer.tar": layer})
    return archive, f"sha256:{hashlib.sha256(content).hexdigest()}"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"not an archive", "is damaged, or is not an image archive"),
        (tar_of({"etc/passwd": b""}), "is not an image archive"),
        (tar_of({"manifest.json": b"[{}, {}]"}), "holds 2 images"),
        (tar_of({"manifest.json": b'[{"Config": "absent.json"}]'}), "is damaged"),
        (archive_of(layers="absent.tar")[0], "could not load"),
        (archive_of(tags=["wardproof-base:latest"])[0], "would replace"),
    ],
    ids=range(6),
)
def test_a_bad_archive_is_refused(session, engine, tmp_path, content, message):
    (tmp_path / "acme.tar").write_bytes(content)
    with pytest.raises(InputError, match=f"acme.tar.*{message}"):
        add_vendor(session, write_manifest(tmp_path, NAMED | {"archive": "acme.tar"}))


@pytest.fixture
def add_archive(session, engine, tmp_path):
    """Add a vendor whose archive has a new image under these names."""
    made = []

    def add(tags, **fields):
        archive, image_id = archive_of(tags=tags)
        made.append(image_id)
        (tmp_path / "acme.tar").write_bytes(archive)
        manifest = NAMED | {"archive": "acme.tar"} | fields
        return add_vendor(session, write_manifest(tmp_path, manifest)).image_id

    yield add
    for image in made:
        if images.inspect(engine, image):
            engine.api.remove_image(image, force=True)


def test_a_name_moves_only_between_one_vendors_versions(engine, add_archive):
    tag = f"wardproof-test:{secrets.token_hex(4)}"
    add_archive([tag])
    second = add_archive([tag], version="2")
    with pytest.raises(InputError, match=f"would take the name '{tag}' from another image"):
        add_archive([f"docker.io/library/{tag}"], name="rival")
    assert images.inspect(engine, tag)["Id"] == second


def test_an_image_that_is_there_already_can_come_again(session, engine, tiny_image, tmp_path):
    tag, image_id = tiny_image()
    (tmp_path / "acme.tar").write_bytes(b"".join(engine.api.get_image(tag)))
    path = write_manifest(tmp_path, NAMED | {"archive": "acme.tar"})
    assert add_vendor(session, path).image_id == image_id


def test_names_that_only_the_engine_saw_are_put_back(engine, tiny_image, add_archive, monkeypatch):
    read = loading.read_archive
    monkeypatch.setattr(loading, "read_archive", lambda path: replace(read(path), names=set()))
    (tag, image_id) = tiny_image()
    ours = f"wardproof-reference:test-{secrets.token_hex(4)}"
    with pytest.raises(InputError, match="would replace"):
        add_archive([tag, ours])
    assert (images.inspect(engine, tag)["Id"], images.inspect(engine, ours)) == (image_id, None)


def test_the_base_image_is_not_whatever_has_its_tag(session, base_image, tiny_image, monkeypatch):
    assert own_images.base_image_id(session) == base_image
    tag, impostor = tiny_image()
    monkeypatch.setattr(base_images, "BASE_IMAGE", tag)
    assert own_images.base_image_id(session) == own_images.existing_base_id(session) == base_image
    assert base_images.find_base_image(session.engine) != impostor  # as a new workspace would ask


def test_a_bundled_image_is_not_whatever_has_its_tag(session, engine, base_image, tiny_image):
    files = {"m.py": secrets.token_hex().encode()}
    image_id = own_images.bundled_id(session, "test", files)
    (tag,) = (name for name in images.inspect(engine, image_id)["RepoTags"] if "reference" in name)
    try:
        engine.api.tag(tiny_image()[1], *tag.split(":"))
        assert own_images.bundled_id(session, "test", files) == image_id
        assert images.build_bundled(engine, "test", files, base_image) == image_id
    finally:
        engine.api.remove_image(image_id, force=True)


def test_adding_describes_the_image_and_prints_its_words_as_text(engine, tmp_path):
    config = {"User": "model\x1b[2J", "Volumes": {"/data/": {}, "/cache": {}}}
    archive, image_id = archive_of(config=config)
    (tmp_path / "acme.tar").write_bytes(archive)
    result = wardproof("vendor", "add", write_manifest(tmp_path, NAMED | {"archive": "acme.tar"}))
    engine.api.remove_image(image_id, force=True)
    assert [" ".join(line.split()) for line in result.stdout.splitlines()[1:]] == [
        "Size: 0.3 MB",
        f"Architecture: linux/{CPU}",
        r"User: 'model\x1b[2J' (it will run as 65534:65534)",
        "Volumes: /cache, /data (only /tmp and /output will be writable)",
    ]


@pytest.mark.parametrize("built", ["linux/s390x", f"windows/{CPU}", f"freebsd/{CPU}"])
def test_an_archive_for_another_platform_is_refused_unloaded(session, engine, tmp_path, built):
    system, cpu = built.split("/")
    archive, image_id = archive_of(os=system, architecture=cpu)
    (tmp_path / "acme.tar").write_bytes(archive)
    with pytest.raises(InputError, match=f"acme.tar: .* for '{built}'.*--platform linux/{CPU}"):
        add_vendor(session, write_manifest(tmp_path, NAMED | {"archive": "acme.tar"}))
    assert not images.inspect(engine, image_id)


@pytest.mark.parametrize(
    ("config", "message"),
    [({"architecture": "s390x"}, "built for 'linux/s390x'"), ({"config": None}, "no command")],
)
def test_a_loaded_image_that_cannot_run_is_refused(session, engine, tmp_path, config, message):
    archive, image_id = archive_of(**config)
    list(engine.api.load_image(archive))
    with pytest.raises(InputError, match=f"acme.yaml: .*{message}"):
        add_vendor(session, write_manifest(tmp_path, NAMED | {"image": image_id, "command": None}))
    engine.api.remove_image(image_id, force=True)
    assert not session.workspace.find("vendor")


def test_a_missing_image_is_not_pulled(session, engine, tmp_path):
    with pytest.raises(InputError, match="never pulls"):
        add_vendor(session, write_manifest(tmp_path, NAMED | {"image": "wardproof-test:absent"}))


def test_a_manifest_cannot_raise_a_limit(session, tmp_path):
    path = write_manifest(tmp_path, NAMED | {"image": "a", "limits": {"memory": "64g"}})
    with pytest.raises(InputError, match=r"limits\.memory is 64g, above the operator's 12g"):
        add_vendor(session, path)


def test_a_vendors_image_never_runs_without_an_engine(no_engine, tmp_path):
    path = write_manifest(tmp_path, NAMED | {"image": "a"})
    assert "No Docker engine" in wardproof("vendor", "check", path, status=2).stderr
    assert "Install Docker Engine" in wardproof("doctor", status=1).stdout


def test_doctor_runs_a_container(base_image):
    assert "ran and returned a file" in wardproof("doctor").stdout


def test_the_vendor_kit_passes_the_check(engine, base_image, tmp_path):
    kit = shutil.copytree(ROOT / "deploy/vendor-kit", tmp_path / "kit")
    tag = f"wardproof-test:{secrets.token_hex(4)}"
    context = io.BytesIO(tar_of({path.name: path.read_bytes() for path in kit.iterdir()}))
    list(
        engine.api.build(
            fileobj=context, custom_context=True, tag=tag, rm=True, network_mode="none"
        )
    )
    manifest = kit / "vendor.yaml"
    manifest.write_text(manifest.read_text().replace("example/sepsis:1.0", tag))
    try:
        assert "The check passed" in wardproof("vendor", "check", manifest).stdout
    finally:
        engine.api.remove_image(tag)


@pytest.mark.parametrize(
    ("behaviour", "finding"), [("length", "Look-ahead: detected"), ("always-quit", "(no_output)")]
)
def test_the_check_fails_a_model_that_breaks_its_contract(
    rogue_image, tmp_path, behaviour, finding
):
    path = write_manifest(tmp_path, rogue(rogue_image, "batch", behaviour))
    assert finding in wardproof("vendor", "check", path, status=1).stdout


@pytest.mark.parametrize(("behaviour", "passes"), [("honest", True), ("mixes", False)])
def test_the_check_fails_a_server_only_if_it_mixes_patients(
    session, rogue_image, tmp_path, monkeypatch, behaviour, passes
):
    monkeypatch.setattr("wardproof.vendor_adapters.shards.MIN_SHARDS", 1)  # fewer containers
    path = write_manifest(tmp_path, served(rogue_image, behaviour))
    *others, company = check_vendor(session, str(path)).findings
    assert [finding.passed for finding in others] == [True, True]
    assert (company.passed, "set server.rows to stay" in company.text) == (passes, not passes)


def test_rounding_is_not_taken_for_mixing_but_an_alert_that_moves_alone_is():
    risk = np.array([0.1, 0.7])
    run, rounded = (
        run_of("a", Predictions(risks, risks >= 0.7))
        for risks in (risk, risk.astype("f4").astype(float))
    )
    assert check_batch_independence(run, rounded).passed
    assert not check_batch_independence(run, run_of("a", Predictions(risk, risk < 0.7))).passed


def test_a_fault_in_the_second_run_is_named_as_itself():
    run = run_of("a", Predictions(np.array([0.1]), np.array([False])))
    record = run.record.model_copy(update={"faults": list_faults([], ["crashed"])})
    finding = check_batch_independence(run, replace(run, record=record))
    assert (finding.passed, "(crashed)" in finding.text) == (False, True)


def test_the_check_remarks_on_classes_given_as_risks():
    judge = conformance_suite().judge
    risk = np.array([0.0, 1.0])
    for risks, remarked in ((risk, True), (risk / 2, False)):
        findings = judge(run_of("a", Predictions(risks, risks > 0)))
        assert any("0 or 1" in finding.text for finding in findings) == remarked
