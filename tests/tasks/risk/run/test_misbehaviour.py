"""One shard in real containers. The stay whose age is 13 makes the model misbehave."""

import secrets

import numpy as np
import pytest

from tests.support import rogue, timeline_of
from tests.vendors.acts import BAD_AGE, SECRET, risk
from wardproof.schemas.limits import SandboxPolicy
from wardproof.schemas.vendor import Manifest
from wardproof.tasks.risk.run.predictions import RiskShard
from wardproof.tasks.risk.run.shards import CONTRACTS
from wardproof.vendor_adapters.runner import run_shard
from wardproof.vendor_adapters.sandbox.containers import DockerSandbox
from wardproof.vendor_adapters.sandbox.engine import OWNER_LABEL

BAD = 2
LENGTH = 10
LIMITS = {"memory": "96m", "scratch": "4m", "output": "8m"}
IMPATIENT = {"hang": {"stall": "3s"}, "spin": {"stall": "2s"}}
WHOLE_STAY = range(LENGTH)
FROM_HOUR_5 = range(4, LENGTH)
HOUR_5 = [4]


@pytest.fixture
def run(engine, rogue_image, base_image):
    owner = secrets.token_hex()

    def run(contract, behaviour, n_stays=4, **fields):
        timeline = timeline_of([LENGTH] * n_stays)
        ages = np.where(timeline.stay_of_row == BAD, BAD_AGE, 20 + timeline.stay_of_row)
        values = np.column_stack([np.full(len(ages), np.nan), ages, timeline.hours])
        shard = RiskShard(
            Manifest(**rogue(rogue_image, contract, behaviour, **fields)), timeline, values
        )
        policy = SandboxPolicy(limits=LIMITS | IMPATIENT.get(behaviour, {}))
        sandbox = DockerSandbox(engine, rogue_image, base_image, policy, owner)
        result, log = run_shard(shard, CONTRACTS[contract].feed, sandbox, retry=True)
        honest = [
            risk(*inputs) for inputs in zip(timeline.hours.tolist(), ages.tolist(), strict=True)
        ]
        return result, np.array(honest), log

    yield run
    mine = {"label": f"{OWNER_LABEL}={owner}"}
    assert engine.api.containers(all=True, filters=mine) == []
    assert not engine.api.volumes(filters=mine)["Volumes"]


@pytest.mark.parametrize("contract", ["hourly", "physionet2019", "batch"])
def test_every_contract_gives_an_honest_models_answers(run, contract):
    result, honest, _ = run(contract, "honest")
    assert result["risk"].tolist() == honest.tolist()
    assert result["alert"].tolist() == (honest >= 0.5).tolist()
    assert result["seen"].tolist() == []


@pytest.mark.parametrize(
    ("contract", "behaviour", "cause", "lost"),
    [
        ("hourly", "crash", "crashed", FROM_HOUR_5),
        ("hourly", "hang", "timed_out", FROM_HOUR_5),
        ("hourly", "hog", "out_of_memory", FROM_HOUR_5),
        ("hourly", "quit", "no_output", FROM_HOUR_5),
        ("hourly", "flood-stdout", "output_flood", FROM_HOUR_5),
        ("hourly", "flood-stderr", "output_flood", FROM_HOUR_5),
        ("hourly", "fill-tmp", "disk_full", FROM_HOUR_5),
        ("hourly", "write-root", "read_only", FROM_HOUR_5),
        ("hourly", "few", "too_few_rows", FROM_HOUR_5),
        ("hourly", "nan", "risk_not_a_number", HOUR_5),
        ("hourly", "text", "risk_not_a_number", HOUR_5),
        ("hourly", "range", "risk_out_of_range", HOUR_5),
        ("physionet2019", "crash", "crashed", WHOLE_STAY),
        ("physionet2019", "hang", "timed_out", WHOLE_STAY),
        ("physionet2019", "spin", "timed_out", WHOLE_STAY),
        ("physionet2019", "fill-output", "disk_full", WHOLE_STAY),
        ("physionet2019", "sparse", "disk_full", WHOLE_STAY),
        ("physionet2019", "link", "special_file", WHOLE_STAY),
        ("physionet2019", "pipe", "special_file", WHOLE_STAY),
        ("physionet2019", "few", "too_few_rows", WHOLE_STAY),
        ("physionet2019", "skip", "missing_stay", WHOLE_STAY),
        ("physionet2019", "nan", "risk_not_a_number", HOUR_5),
        ("physionet2019", "range", "risk_out_of_range", HOUR_5),
        ("physionet2019", "quit", "missing_stay", WHOLE_STAY),
        ("batch", "crash", "crashed", WHOLE_STAY),
        ("batch", "hog", "out_of_memory", WHOLE_STAY),
        ("batch", "quit", "no_output", WHOLE_STAY),
        ("batch", "flood-stdout", "output_flood", WHOLE_STAY),
        ("batch", "entities", "xml_entities", WHOLE_STAY),
        ("batch", "nan", "risk_not_a_number", HOUR_5),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_bad_stay_gets_a_named_cause_and_costs_no_other(run, contract, behaviour, cause, lost):
    result, honest, _ = run(contract, behaviour)
    honest[BAD * LENGTH + np.array(lost)] = np.nan
    np.testing.assert_equal(result["risk"], honest)
    assert result["alert"].tolist() == (honest >= 0.5).tolist()
    assert result["causes"].tolist() == ["", "", cause, ""]


def test_a_bad_alert_costs_its_hour(run):
    result, _, _ = run("hourly", "alert")
    assert np.flatnonzero(np.isnan(result["risk"])).tolist() == [BAD * LENGTH + 4]
    assert result["causes"][BAD] == "bad_alert"


@pytest.mark.parametrize("contract", ["physionet2019", "batch"])
def test_an_unknown_stay_is_ignored_and_named(run, contract):
    result, _, _ = run(contract, "unknown")
    assert {"missing_stay", "unknown_stay"} <= set(result["seen"])
    assert np.isnan(result["risk"]).sum() == LENGTH


def test_a_repeated_stay_keeps_its_first_answer(run):
    result, honest, _ = run("batch", "repeat")
    assert result["risk"].tolist() == honest.tolist()
    assert result["seen"].tolist() == ["repeated_stay"]


def test_a_crash_cannot_take_back_earlier_alerts(run):
    result, _, log = run("hourly", "recants")
    assert result["alert"].reshape(4, LENGTH).tolist() == [[True] * 3 + [False] * 7] * 4
    assert not np.isnan(result["risk"]).any()
    assert SECRET.encode() in log


def test_a_model_that_wears_out_is_restarted_and_no_stay_is_blamed(run):
    result, honest, _ = run("hourly", "tires", n_stays=30)
    assert result["risk"].tolist() == honest.tolist()
    assert result["seen"].tolist() == ["crashed"]


def test_a_model_that_fails_on_every_file_is_given_up_after_six_containers(run):
    result, _, log = run("batch", "always-crash", n_stays=200)
    assert log.count(b"RuntimeError: ") == 6
    assert sorted(result["causes"]) == ["crashed"] * 5 + ["given_up"] * 195


def test_a_model_that_is_never_ready_is_given_up_after_two(run):
    result, _, log = run("hourly", "always-crash", n_stays=200)
    assert log.count(b"RuntimeError: ") == 2
    assert result["causes"].tolist() == ["crashed"] * 200


def test_a_command_that_does_not_exist_is_named(run):
    result, _, _ = run("hourly", "honest", n_stays=1, command=["/absent"])
    assert result["causes"].tolist() == ["not_started"]
