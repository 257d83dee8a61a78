import io
import json
import secrets
import time
from itertools import chain, repeat
from types import SimpleNamespace

import pytest

from wardproof.schemas.errors import SetupError
from wardproof.schemas.faults import VendorFault
from wardproof.schemas.limits import SandboxPolicy
from wardproof.vendor_adapters.sandbox.containers import DockerSandbox, tar_of
from wardproof.vendor_adapters.sandbox.engine import OWNER_LABEL
from wardproof.vendor_adapters.sandbox.process import MAX_LOG_BYTES, Inputs, Log

SMALL = {"cpus": 0.5, "memory": "64m", "processes": 20, "scratch": "8m", "output": "2m"}


@pytest.fixture(scope="module")
def grasping_image(engine, rogue_image):
    """An image that asks to be root, and declares a volume that it has made writable."""
    recipe = f"""FROM {rogue_image}
        COPY weights.bin /data/
        RUN ["python3", "-c", "import os; os.chmod('/data', 0o777); os.chmod('/model', 0o777)"]
        VOLUME /data/ /tmp /output
        USER root"""
    context = io.BytesIO(tar_of({"Dockerfile": recipe.encode(), "weights.bin": b"1"}))
    tag = f"wardproof-test:{secrets.token_hex(4)}"
    list(
        engine.api.build(
            fileobj=context, custom_context=True, tag=tag, rm=True, network_mode="none"
        )
    )
    yield tag
    engine.api.remove_image(tag)


def probe(engine, image, base_image, **policy):
    sandbox = DockerSandbox(engine, image, base_image, SandboxPolicy(**policy), secrets.token_hex())
    output = sandbox.exchange_files(["python3", "probe.py"], Inputs.of({"a.psv": b"hello"}), Log())
    mine = {"label": f"{OWNER_LABEL}={sandbox.owner}"}
    assert engine.api.containers(all=True, filters=mine) == []
    assert not engine.api.volumes(filters=mine)["Volumes"]
    return json.loads(output.files["seen.json"])


def test_a_container_is_confined_whatever_its_image_asks(engine, grasping_image, base_image):
    assert probe(engine, grasping_image, base_image, limits=SMALL) == {
        "uid": 65534,
        "capabilities": 0,
        "no_new_privileges": True,
        "interfaces": ["lo"],
        "writable": ["/tmp", "/output"],
        "sizes": [8 * 2**20, 2 * 2**20],
        "input": {"a.psv": "hello"},
        "data": ["weights.bin"],
    }


def test_the_operator_can_relax_all_but_the_network(engine, grasping_image, base_image):
    relaxed = {"writable_root": True, "root_user": True, "new_privileges": True}
    seen = probe(engine, grasping_image, base_image, capabilities=["CHOWN"], **relaxed)
    assert (seen["uid"], seen["capabilities"], seen["no_new_privileges"]) == (0, 1, False)
    assert seen["writable"] == ["/", "/model", "/data", "/tmp", "/output"]
    assert seen["interfaces"] == ["lo"]


def test_limits_hold_and_the_engine_keeps_no_log(engine, base_image):
    sandbox = DockerSandbox(
        engine, base_image, base_image, SandboxPolicy(limits=SMALL), secrets.token_hex()
    )
    count_threads = """if 1:
        import contextlib, threading, time
        input()
        with contextlib.suppress(RuntimeError):
            for _ in range(100):
                threading.Thread(target=time.sleep, args=[9], daemon=True).start()
        print(threading.active_count(), flush=True)
        input()"""
    with sandbox.converse(["python3", "-c", count_threads], Log()) as process:
        assert 10 < int(process.ask(b"go\n")) <= 20
        (container,) = engine.api.containers(filters={"label": f"{OWNER_LABEL}={sandbox.owner}"})
        host = engine.api.inspect_container(container)["HostConfig"]
    assert (host["NanoCpus"], host["Memory"], host["MemorySwap"]) == (5 * 10**8, 2**26, 2**26)
    assert (host["NetworkMode"], host["LogConfig"]["Type"]) == ("none", "none")


@pytest.fixture
def sandbox(engine, base_image):
    policy = SandboxPolicy(limits=SMALL | {"stall": 10})
    return DockerSandbox(engine, base_image, base_image, policy, secrets.token_hex())


def test_a_container_can_look_up_its_own_name(sandbox):
    code = "from socket import *; input(); print(gethostbyname(gethostname()))"
    with sandbox.converse(["python3", "-c", code], Log()) as process:
        assert process.ask(b"\n") == b"127.0.0.1"


@pytest.mark.parametrize("act", ["kill", "pause"])
def test_what_the_operator_does_to_a_container_is_not_the_vendors_fault(sandbox, engine, act):
    def meddle():
        with sandbox.converse(["sh", "-c", "read x"], Log()) as process:
            mine = {"label": f"{OWNER_LABEL}={sandbox.owner}"}
            getattr(engine.api, act)(*engine.api.containers(filters=mine))
            if act == "kill":
                process.wait()

    with pytest.raises(SetupError, match="killed, stopped or paused"):
        meddle()


def test_a_vendor_that_ends_as_if_it_were_killed_has_crashed(sandbox):
    with (
        pytest.raises(VendorFault, match="crashed"),
        sandbox.converse(["sh", "-c", "sh -c 'kill -9 $$'; exit $?"], Log()) as process,
    ):
        process.wait()


def test_time_that_wardproof_spends_frozen_is_not_the_vendors(sandbox, monkeypatch):
    """Two days pass between the question and the first look for its answer."""
    with sandbox.converse(["sh", "-c", "read x; echo $x"], Log()) as process:
        jumps = chain([0], repeat(2 * 86400))
        clock = SimpleNamespace(monotonic=lambda: time.monotonic() + next(jumps))
        monkeypatch.setattr("wardproof.vendor_adapters.sandbox.process.time", clock)
        assert process.ask(b"still here\n") == b"still here"


def test_a_log_keeps_its_start_and_its_end_within_the_cap():
    log = Log()
    for data in (b"first", *[b"x" * 99_999] * 40, b"last"):
        log.write(data)
    assert len(bytes(log)) == MAX_LOG_BYTES
    assert bytes(log).startswith(b"first")
    assert bytes(log).endswith(b"last")
