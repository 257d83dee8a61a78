"""The `http` contract on one shard in real containers. The stay aged 13 sets off misbehaviour."""

import json
import pickle
import secrets
import time
from contextlib import nullcontext, suppress
from types import SimpleNamespace

import numpy as np
import pytest

from tests.support import served, timeline_of
from tests.vendors.acts import BAD_AGE, SECRET, risk
from wardproof.schemas.errors import SetupError
from wardproof.schemas.faults import Cause, VendorFault
from wardproof.schemas.limits import SandboxPolicy
from wardproof.schemas.vendor import Manifest
from wardproof.tasks.risk.run.predictions import RiskShard
from wardproof.tasks.risk.run.shards import CONTRACTS
from wardproof.vendor_adapters.runner import run_shard
from wardproof.vendor_adapters.sandbox.containers import DockerSandbox
from wardproof.vendor_adapters.sandbox.engine import OWNER_LABEL
from wardproof.vendor_adapters.sandbox.process import Log

TIMELINE = timeline_of([6, 3, 7], first_hours=[1, 2, 1])
AGES = np.array([20, 21, BAD_AGE])[TIMELINE.stay_of_row]
VALUES = np.column_stack([np.full(len(AGES), np.nan), AGES, TIMELINE.hours])
HONEST = np.array(
    [risk(*inputs) for inputs in zip(TIMELINE.hours.tolist(), AGES.tolist(), strict=True)]
)
BAD_HOUR = (AGES == BAD_AGE) & (TIMELINE.hours == 5)


@pytest.fixture
def sandbox_of(engine, rogue_image, base_image):
    owner = secrets.token_hex()
    yield lambda **limits: DockerSandbox(
        engine, rogue_image, base_image, SandboxPolicy(limits={"memory": "96m"} | limits), owner
    )
    assert engine.api.containers(all=True, filters={"label": f"{OWNER_LABEL}={owner}"}) == []


@pytest.fixture
def run(sandbox_of, rogue_image):
    def run(behaviour, shape="numbers", *, retry=False, stall=60, **server):
        shard = RiskShard(
            Manifest(**served(rogue_image, behaviour, shape, **server)), TIMELINE, VALUES
        )
        shard, feed = pickle.loads(pickle.dumps((shard, CONTRACTS["http"].feed)))
        return run_shard(shard, feed, sandbox_of(stall=stall), retry=retry)

    return run


def requests_in(log):
    seen = [json.loads(line[5:]) for line in log.splitlines() if line.startswith(b"seen ")]
    assert all(request[:2] == [65534, ["lo"]] for request in seen)
    return [request[2] for request in seen]


def test_a_request_holds_one_hour_of_each_stay_and_the_servers_alerts_count(run):
    result, log = run("tells", "scores", format="features", risk="score", alert="predicted_label")
    assert result["risk"].tolist() == HONEST.tolist()
    assert result["alert"].tolist() == (HONEST < 0.5).tolist()
    steps = TIMELINE.hours - TIMELINE.first_hours[TIMELINE.stay_of_row]
    assert requests_in(log) == [
        [[None, *row] for row in VALUES[steps == index, 1:].tolist()] for index in range(7)
    ]


def test_a_request_holds_one_stay_so_far_and_no_later_hour(run):
    result, log = run("tells", "lines", rows="stay", format="csv")
    assert result["risk"].tolist() == HONEST.tolist()
    for age, hours in ((20, range(1, 7)), (21, range(2, 5)), (BAD_AGE, range(1, 8))):
        assert [request for request in requests_in(log) if request[-1][1] == age] == [
            [[None, age, hour] for hour in hours if hour <= now] for now in hours
        ]


def test_a_bare_nan_with_status_200_costs_its_hour_alone(run):
    result, _ = run("nan", "last", rows="stay")
    np.testing.assert_equal(result["risk"], np.where(BAD_HOUR, np.nan, HONEST))
    assert result["causes"].tolist() == ["", "", "risk_not_a_number"]


@pytest.mark.parametrize(
    ("behaviour", "cause"),
    [
        ("hog", "out_of_memory"),
        ("redirect", "http_error"),
        ("cut", "http_error"),
        ("header", "http_error"),
        ("huge", "output_flood"),
    ],
)
def test_a_failure_is_named_and_keeps_the_hours_before_it(run, behaviour, cause):
    result, log = run(behaviour, "lines", format="csv")
    np.testing.assert_equal(result["risk"], np.where(TIMELINE.hours < 5, HONEST, np.nan))
    assert set(result["seen"]) == {cause, "given_up"}
    assert log.count(b'"POST /invocations') <= 5  # a redirect that was followed would add one


def test_a_restart_finishes_the_stays_and_takes_back_no_alert(run):
    result, log = run("recants", retry=True)
    steps = TIMELINE.hours - TIMELINE.first_hours[TIMELINE.stay_of_row]
    assert result["risk"].tolist() == (steps < 3).tolist()
    assert result["seen"].tolist() == ["http_error"]
    assert f"[status 500] {SECRET}".encode() in log


@pytest.mark.parametrize(
    ("rows", "counts", "cause"),
    [
        ("hour", [1], "too_few_rows"),
        ("hour", [4], "too_many_rows"),
        ("stay", [2], "too_many_rows"),
        ("stay", [1] * 6 + [2], "too_few_rows"),
    ],
)
def test_predictions_that_cannot_be_placed_are_not_taken(rows, counts, cause):
    replies = (json.dumps([0.5] * count).encode() for count in counts)
    server = SimpleNamespace(await_health=lambda _: None, post=lambda *_: next(replies))
    sandbox = SimpleNamespace(policy=SandboxPolicy(), serve=lambda *_: nullcontext(server))
    shard = RiskShard(Manifest(**served("unused", rows=rows)), TIMELINE, VALUES)
    result, _ = run_shard(shard, CONTRACTS["http"].feed, sandbox, retry=False)
    assert cause in result["seen"]
    assert np.sum(~np.isnan(result["risk"])) == len(counts) - 1


def test_a_server_that_is_never_healthy_is_sent_nothing(run):
    result, log = run("tells", stall=1, port=8081)
    assert "not_ready" in result["seen"]
    assert requests_in(log) == []
    assert b"[no reply] ConnectionRefusedError" in log


def test_a_server_that_dies_at_its_start_is_not_waited_for(run):
    result, log = run("always-write-root")
    assert "read_only" in result["seen"]
    assert b"Traceback" in log


@pytest.mark.parametrize(("stream", "floods"), [("stdout", False), ("stderr", True)])
def test_a_log_keeps_what_a_server_printed_last(sandbox_of, engine, stream, floods):
    """Nothing is read while it prints. Left unread, a flood would block the engine's kill."""
    sandbox = sandbox_of(output="1m")
    log = Log()
    program = (
        "import os, sys; from acts import ACTS\n"
        f"print(*range(20_000), file=sys.{stream}, flush=True)\n"
        f"ACTS['flood-{stream}' if os.fork() and {floods} else 'hang']()"
    )
    with suppress(VendorFault), sandbox.serve(["python3", "-c", program], 8080, log):
        both = engine.api.containers(filters={"label": f"{OWNER_LABEL}={sandbox.owner}"})
        (server,) = (container for container in both if container["ImageID"] == sandbox.image_id)
        while len(engine.api.top(server)["Processes"]) < 2:  # the fork follows the printing
            time.sleep(0.05)
        if floods:
            time.sleep(0.5)  # to fill the engine's buffers
            raise VendorFault(Cause.MALFORMED_OUTPUT)
    assert bytes(log).partition(b"\n")[0].split() == [b"%d" % index for index in range(20_000)]


def test_the_relay_is_confined_and_its_loss_is_not_the_vendors_fault(sandbox_of, engine):
    sandbox = sandbox_of()
    with sandbox.serve(["python3", "server.py", "honest", "last"], 8080, Log()) as server:
        both = engine.api.containers(filters={"label": f"{OWNER_LABEL}={sandbox.owner}"})
        (relay,) = (container for container in both if container["ImageID"] == sandbox.holder_image)
        host = engine.api.inspect_container(relay)["HostConfig"]
        assert (host["NetworkMode"], host["CapDrop"]) == ("none", ["ALL"])
        assert (host["ReadonlyRootfs"], host["LogConfig"]["Type"]) == (True, "none")
        with pytest.raises(SetupError, match=r"The relay .* stopped"):
            server.ask(b"no request\n")
