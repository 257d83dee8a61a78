"""Agents in real containers: what they are sent, and what a fault costs them."""

import io
import json
import secrets

import numpy as np
import pytest

from tests.support import ROOT, timeline_of, write_manifest
from tests.vendors.acts import BAD_AGE
from wardproof.pipeline.run import execute
from wardproof.pipeline.vendor_check import check_vendor
from wardproof.schemas.ehr.agent import VARIABLES, Bedside
from wardproof.schemas.ehr.stays import Stays
from wardproof.schemas.limits import SandboxPolicy
from wardproof.schemas.vendor import Manifest, Vendor
from wardproof.store.checkpoints import Checkpoints
from wardproof.tasks.agent.run.hourly import AgentShard, run_steps
from wardproof.tasks.agent.runner import REPLAY
from wardproof.tasks.agent.schemas.actions import NO_LAB, Actions
from wardproof.vendor_adapters.runner import run_shard
from wardproof.vendor_adapters.sandbox.containers import DockerSandbox, tar_of

BAD = 0
LENGTH = 8
FROM_HOUR_5 = range(4, LENGTH)
HOUR_5 = [4]


def manifest_of(image, *command):
    fields = {"name": "rogue", "version": "1", "task": "agent", "contract": "hourly"}
    return fields | {"image": image, "command": ["python3", *command]}


def messages(log):
    return [json.loads(line) for line in log.splitlines() if line.startswith(b'{"type":"step"')]


def honest():
    actions = Actions.idle(3 * LENGTH)
    hours = timeline_of([LENGTH] * 3).hours
    actions.labs[hours <= 3] = hours[hours <= 3] - 1
    actions.suspects[hours > 3] = actions.treatments[hours > 3] = 1
    actions.probabilities[hours > 3] = [0.25, 0.75, 0, 0]
    return actions


@pytest.fixture
def run(engine, rogue_image, base_image):
    def run(behaviour):
        timeline = timeline_of([LENGTH] * 3)
        values = np.tile(timeline.hours[:, None], len(VARIABLES)).astype(float)
        values[:, VARIABLES.index("Age")] = np.where(timeline.stay_of_row == BAD, BAD_AGE, 50)
        manifest = Manifest(**manifest_of(rogue_image, "agent.py", behaviour))
        policy = SandboxPolicy(limits={"stall": "3s"} if behaviour == "hang" else {})
        sandbox = DockerSandbox(engine, rogue_image, base_image, policy, secrets.token_hex())
        shard = AgentShard(manifest, timeline, values, REPLAY)
        result, log = run_shard(shard, run_steps, sandbox, retry=True)
        return Actions(*(result[name] for name in vars(honest()))), result["causes"].tolist(), log

    return run


@pytest.mark.parametrize(
    ("behaviour", "cause", "lost"),
    [
        ("invalid", "invalid_action", HOUR_5),
        ("probabilities", "bad_probabilities", HOUR_5),
        ("few", "too_few_rows", FROM_HOUR_5),
        ("hang", "timed_out", FROM_HOUR_5),
        ("crash", "crashed", FROM_HOUR_5),
        ("flood-stdout", "output_flood", FROM_HOUR_5),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_a_lost_hour_counts_as_monitor_and_costs_no_other_stay(run, behaviour, cause, lost):
    actions, causes, _ = run(behaviour)
    expected = honest()
    rows = BAD * LENGTH + np.array(lost)
    expected.valid[rows] = expected.suspects[rows] = expected.treatments[rows] = 0
    expected.labs[rows] = NO_LAB
    expected.probabilities[rows] = np.nan
    np.testing.assert_equal(vars(actions), vars(expected))
    assert causes == [cause, "", ""]


def test_a_restarted_agent_is_shown_the_same_history_and_cannot_change_it(run):
    actions, causes, log = run("recants")
    np.testing.assert_equal(vars(actions), vars(honest()))
    assert causes == [""] * 3
    sent = messages(log)
    before = sent[:5]
    after = sent[5:]
    assert [message["episodes"] for message in after] == [
        [f"s0000{stay}"] for stay in range(3) for _ in range(LENGTH)
    ]
    assert [message["ended"] for message in after[LENGTH::LENGTH]] == [["s00000"], ["s00001"]]
    for stay in range(3):
        again = [message["observations"][0] for message in after[stay * LENGTH :][:5]]
        assert again == [message["observations"][stay] for message in before]
        assert [observation["labs"] for observation in again[:3]] == [
            {},
            {"lactate": 2},
            {"lactate": 3, "wbc": 3},
        ]


def test_change_a_stays_future_and_every_byte_sent_before_is_the_same(
    session, rogue_image, tmp_path
):
    manifest = Manifest(**manifest_of(rogue_image, "agent.py", "honest"))
    changed = 3
    kept = 5
    rng = np.random.default_rng(0)
    charts = rng.integers(20, 150, (8, 12, len(VARIABLES))).astype(float)
    charts[rng.random(charts.shape) < 0.6] = np.nan

    def sent(name, length):
        timeline = timeline_of([length if stay == changed else 4 + stay for stay in range(8)], 2)
        rows = np.concatenate(
            [chart[:hours] for chart, hours in zip(charts, timeline.lengths, strict=True)]
        )
        folder = tmp_path / name
        folder.mkdir()
        (folder / "seed").write_bytes(b"the same")
        stays = Stays(timeline, dict(zip(VARIABLES, rows.T, strict=True)), {})
        vendor = Vendor(manifest=manifest, image_id=rogue_image)
        run = execute(session, vendor, stays, Checkpoints(folder, folder), None)
        assert run.outputs.valid.all()
        return {path.read_bytes() for path in folder.glob("*.log")}

    first = sent("first", kept + 1)
    charts[changed, kept:] = 999
    second = sent("second", 12)
    (one,) = first - second
    (other,) = second - first
    assert one.splitlines()[: 1 + kept] == other.splitlines()[: 1 + kept]
    assert b"999.0" in other.splitlines()[1 + kept]
    assert json.loads(one.splitlines()[0]).keys() == {"type", "contract", "variables"}
    for message in messages(other):
        assert list(message) == ["type", "episodes", "observations", "ended"]
        assert all(Bedside(**fields).model_dump() == fields for fields in message["observations"])
    assert not any(b"s0000" in log for log in first)


def test_the_kits_agent_passes_the_check(session, engine, base_image, tmp_path):
    kit = ROOT / "deploy/vendor-kit"
    tag = f"wardproof-test:{secrets.token_hex(4)}"
    context = io.BytesIO(tar_of({path.name: path.read_bytes() for path in kit.glob("agent.*")}))
    options = {"dockerfile": "agent.Dockerfile", "tag": tag, "rm": True, "network_mode": "none"}
    list(engine.api.build(fileobj=context, custom_context=True, **options))
    manifest = tmp_path / "agent.yaml"
    manifest.write_text((kit / "agent.yaml").read_text().replace("example/agent:1.0", tag))
    try:
        findings = check_vendor(session, str(manifest)).findings
    finally:
        engine.api.remove_image(tag)
    assert [finding.passed for finding in findings] == [True] * 3


def test_the_check_names_a_fault_and_quotes_the_action_in_the_log_only(
    session, base_image, tmp_path
):
    program = """
import json, sys
input(); print('{"type":"ready"}', flush=True)
for line in sys.stdin:
    action = {"action_type": "monitor", "rationale": "a secret"}
    print(json.dumps({"actions": [action] * len(json.loads(line)["episodes"])}), flush=True)
"""
    manifest = write_manifest(tmp_path, manifest_of(base_image, "-c", program))
    checked = check_vendor(session, str(manifest))
    assert not any(finding.passed for finding in checked.findings)
    assert "(unknown_field). Check the fields' spelling" in checked.findings[1].text
    assert "secret" not in str(checked.findings)
    assert {log.read_text().count("a secret") for log in checked.logs.iterdir()} == {1}
