"""GPUs and runtimes. No GPU is needed, and any name of the engine's own runtime will do."""

import secrets
from dataclasses import replace

import pytest
from pydantic import ValidationError

from tests.support import evaluation_of, run_of, skilled, write_manifest
from wardproof.cohort.ehr.synthetic import synthetic_cohort
from wardproof.pipeline.vendor_check import check_vendor
from wardproof.schemas.base import digest
from wardproof.schemas.errors import SetupError
from wardproof.schemas.limits import SandboxPolicy
from wardproof.schemas.vendor import Manifest
from wardproof.tasks.risk.report.vendors import blocks
from wardproof.vendor_adapters.sandbox.containers import DockerSandbox
from wardproof.vendor_adapters.sandbox.engine import OWNER_LABEL
from wardproof.vendor_adapters.sandbox.grants import check_grants
from wardproof.vendor_adapters.sandbox.process import Log

MANIFEST = {"name": "a", "version": "1", "image": "a", "contract": "hourly"}


@pytest.fixture
def sandbox_of(engine, base_image):
    return lambda **policy: DockerSandbox(
        engine, base_image, base_image, SandboxPolicy(**policy), secrets.token_hex()
    )


def test_digests_are_those_under_which_runs_were_stored():
    assert digest(Manifest(**MANIFEST))[:16] == "7d2f2014f1f249a3"
    assert digest(SandboxPolicy(root_user=True))[:16] == "1ec3c85c2541700f"


@pytest.mark.parametrize("grant", [{"gpus": "all"}, {"runtime": "runc"}])
def test_a_vendor_cannot_grant_itself_anything(grant):
    with pytest.raises(ValidationError, match="only the operator"):
        Manifest(**MANIFEST, **grant)


def test_a_runtime_reaches_the_engine_and_no_gpu_comes_unasked(sandbox_of, engine):
    sandbox = sandbox_of(runtime="io.containerd.runc.v2")
    check_grants(sandbox, "sandbox.yaml", serving=True)
    with sandbox.converse(["python3", "-c", "input()"], Log()):
        (container,) = engine.api.containers(filters={"label": f"{OWNER_LABEL}={sandbox.owner}"})
        seen = engine.api.inspect_container(container)
    assert seen["HostConfig"]["Runtime"] == "io.containerd.runc.v2"
    assert not seen["HostConfig"]["DeviceRequests"]
    assert "NVIDIA_VISIBLE_DEVICES=void" in seen["Config"]["Env"]


@pytest.mark.parametrize(
    ("grant", "message"),
    [
        ("runtime: absent", "runtime is absent, but the Docker engine has only .*runc"),
        ("gpus: [GPU-absent]", "gpus is set, but the Docker engine cannot give them"),
    ],
)
def test_a_grant_that_the_engine_lacks_stops_everything_before_a_run(
    session, base_image, tmp_path, grant, message
):
    (session.workspace.root / "sandbox.yaml").write_text(grant)
    path = write_manifest(tmp_path, MANIFEST | {"image": base_image})
    with pytest.raises(SetupError, match=f"sandbox.yaml: {message}"):
        check_vendor(session, str(path))


def test_the_report_says_what_was_granted():
    stays, labels = synthetic_cohort(30, seed=1)
    run = run_of("a", skilled(stays, labels, 1))
    policy = SandboxPolicy(gpus=[0, 2], runtime="runsc")
    run = replace(run, record=run.record.model_copy(update={"sandbox": policy}))
    evaluation = evaluation_of(stays, labels, [run], resamples=100)
    assert evaluation.vendors["a"].provenance.isolation == "relaxed"
    section = str(list(blocks(evaluation)))
    assert "GPUs granted (device 0, 2)" in section
    assert "container runtime runsc" in section
