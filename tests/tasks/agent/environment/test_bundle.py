import itertools
import json
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.metadata import distribution

import numpy as np
import pytest
import yaml
from packaging.requirements import Requirement

from tests.tasks.agent.environment.wire import MONITOR, ask, http, link, peer, started
from wardproof.reference.staged.policy import Staged
from wardproof.schemas.ehr.agent import LEVELS, Bedside
from wardproof.schemas.errors import InputError
from wardproof.tasks.agent.environment.grading import GradedActions, build_graders
from wardproof.tasks.agent.environment.indications import find_indications
from wardproof.tasks.agent.environment.observations import Charts
from wardproof.tasks.agent.environment.pairs import match_pairs
from wardproof.tasks.agent.environment.recorded import Recorded
from wardproof.tasks.agent.metrics.baselines import play
from wardproof.tasks.agent.serve import default_cohort, export_bundle, practice_pairs
from wardproof.tasks.risk.metrics.reference import ReferenceStandard
from wardproof.tasks.risk.schemas.plan import RiskPlan

KEY = "a-key-for-this-test"
GOOD = {"action_type": "request_lab", "suspect_sepsis": True, "lab_type": "lactate"}
TASK = re.compile(
    r"\[START\] task=(\w+) env=\S+ model=\S+\n"
    r"((?:\[STEP\] step=\d+ action=\S+ reward=-?\d\.\d\d done=(?:true|false) error=\S+\n)+)"
    r"\[END\] success=(true|false) steps=(\d+) score=([01]\.\d{3}) rewards=(\S+)\n"
)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    export_bundle(folder := tmp_path_factory.mktemp("bundle"))
    return folder


@pytest.fixture(scope="module")
def alone(bundle, tmp_path_factory):
    """The environment in which `python -S` finds only what the bundle's requirements bring."""
    folder = tmp_path_factory.mktemp("packages")
    wanted = (bundle / "requirements.txt").read_text().split()
    for requirement in map(Requirement, wanted):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            package = distribution(requirement.name)
            wanted += package.requires or []
            for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
                if not (folder / top).exists():
                    (folder / top).symlink_to(package.locate_file(top))
    assert not (folder / "numpy").exists()
    return {"PYTHONPATH": str(folder)}


def inference(bundle, folder, environment, pairs=1):
    command = [sys.executable, "-S", bundle / "inference.py", "--pairs", str(pairs)]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    text = (folder / "outputs/baseline_scores.json").read_text()
    assert KEY not in done.stdout + done.stderr + text
    scores = json.loads(text)
    tasks = TASK.findall(done.stdout)
    assert (TASK.sub("", done.stdout), tuple(match[0] for match in tasks)) == ("", LEVELS)
    for task, lines, success, steps, score, rewards in tasks:
        result = scores["tasks"][task]
        assert re.findall(r" reward=(\S+)", lines) == rewards.split(",")
        assert lines.count("\n") == int(steps) == result["steps"]
        assert lines.count("done=true") == 2 * pairs
        assert result["steps"] - lines.count("error=null\n") == result["replaced_actions"]
        assert (f"{result['score']:.3f}", result["success"]) == (score, success == "true")
    return scores, re.findall(r"action=(\S+) .* error=(\S+)", done.stdout)


@contextmanager
def endpoint(replies):
    """A mock of a model's server. A reply is a status, a text, a whole body, or None to hang up."""
    calls, replies = [], itertools.cycle(replies)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            calls.append((self.path, self.headers["Authorization"], body))
            if (reply := next(replies)) is None:
                return
            self.send_response(reply if isinstance(reply, int) else 200)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            whole = json.dumps({"choices": [{"message": {"content": reply}}]}, default=repr)
            self.wfile.write(reply if isinstance(reply, bytes) else whole.encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}/v1/"
        try:
            yield {"API_BASE_URL": url, "MODEL_NAME": "mock model", "HF_TOKEN": KEY}, calls
        finally:
            server.shutdown()


def test_the_bundles_baseline_scores_what_the_graders_give(bundle, alone, tmp_path):
    scores, _ = inference(bundle, tmp_path, alone, pairs=6)
    cohort, labels = default_cohort()
    timeline = cohort.stays.timeline
    values = cohort.stays.values
    reference = ReferenceStandard(timeline, labels, RiskPlan())
    pairs = match_pairs(reference)
    played = GradedActions.of(pairs, play(Charts(timeline, values), lambda: Staged().act))
    graders = build_graders(
        reference, pairs, values, find_indications(timeline, values, cohort.care.given)
    )
    for task in LEVELS:
        expected = graders[task].earned(played)[:6].sum() / graders[task].best[:6].sum()
        assert scores["tasks"][task]["signed_score"] == pytest.approx(expected)
        assert scores["tasks"][task]["score"] == pytest.approx(np.clip(expected, 0, 1))
    assert (scores["synthetic"], scores["model"]) == (True, "staged-baseline")


def test_a_model_is_sent_only_the_bedside_and_its_actions_are_played(bundle, alone, tmp_path):
    with endpoint([json.dumps(GOOD), f"```json\n{json.dumps(GOOD)}\n```"]) as (named, calls):
        scores, steps = inference(bundle, tmp_path, alone | named)
    assert [(json.loads(action), error) for action, error in steps] == [(GOOD, "null")] * len(calls)
    assert scores["mean_score"] == pytest.approx(0), "a blind policy"
    for path, key, body in calls:
        assert (path, key, body["model"]) == ("/v1/chat/completions", f"Bearer {KEY}", "mock model")
        for hour in json.loads(body["messages"][1]["content"]):
            assert hour.keys() == Bedside.model_fields.keys()


def test_every_replaced_action_is_shown_and_counted(bundle, alone, tmp_path):
    malformed = ["fluids", '{"action_type": "x", "\\n[END] a=b": 1}', b"<html>", b'{"choices": []}']
    replies = [json.dumps(GOOD), *malformed, 500, 307, None]
    kinds = [None, *["malformed"] * 4, *["failed"] * 3]
    with endpoint(replies) as (named, calls):
        scores, steps = inference(bundle, tmp_path, alone | named)
    assert len(calls) == len(steps)
    for (action, error), kind in zip(steps, itertools.cycle(kinds)):
        assert error.startswith(f"played_monitor,{kind}:" if kind else "null")
        assert json.loads(action) == (MONITOR | {"suspect_sepsis": False} if kind else GOOD)
    assert scores["replaced_actions"] == len(steps) - len(steps[:: len(kinds)])
    assert not any(result["success"] for result in scores["tasks"].values())


def test_an_endpoint_that_keeps_failing_is_asked_no_more(bundle, alone, tmp_path):
    with endpoint([401]) as (named, calls):
        scores, steps = inference(bundle, tmp_path, alone | named)
    assert (len(calls), scores["replaced_actions"]) == (5, len(steps))
    assert scores["tasks"]["easy"]["replaced_because"]["failed"] == 5


def test_the_bundle_serves_alone_with_rewards_in_its_declared_range(bundle, alone):
    manifest = yaml.safe_load((bundle / "openenv.yaml").read_text())
    low, high = manifest["validation"]["reward"]["range"]
    command = (sys.executable, "-S", bundle / "server.py")
    named = {"ALLOWED_HOSTS": "a.test"}
    with started(*command, env=alone | named) as (url, _), link(url) as ws, http(url) as client:
        about = client.get("/metadata", headers={"Host": "a.test"}).json()
        assert all(about[key] == manifest[key] for key in ("name", "version", "tasks"))
        assert about["synthetic"] is about["practice"] is True
        reply = ask(ws, "reset", {"task": "hard"})
        while not reply["done"]:
            reply = ask(ws, "step", GOOD)
            assert low < reply["reward"] < high


def test_the_bundle_holds_the_very_episodes_of_practice_mode(bundle):
    recorded = Recorded.read(bundle)
    live = practice_pairs(*default_cohort())
    assert len(recorded) == len(live) > 100
    for number, task in itertools.product(range(len(live)), LEVELS):
        assert recorded.episode(number, task) == live.episode(number, task)


def test_openenvs_validator_passes_the_folder(bundle):
    report = peer("openenv", "validate", bundle, "--level", "static", "--json")
    assert report["verdict"] == "pass"


def test_a_folder_in_use_is_left_alone(bundle):
    with pytest.raises(InputError, match="not empty"):
        export_bundle(bundle)
