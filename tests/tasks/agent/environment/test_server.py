import json
import socket
from dataclasses import replace

import jsonschema
import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.support import COMMAND, labels_of
from tests.tasks.agent.environment.wire import MONITOR, ask, http, link, peer, raw, serving, started
from wardproof.catalog.ehr_cohorts import StayCohort, store_cohort
from wardproof.cohort.ehr.synthetic import synthetic_cohort
from wardproof.cohort.ehr.synthetic_care import synthetic_care
from wardproof.schemas.ehr.agent import LABS, Action
from wardproof.schemas.ehr.care import Care
from wardproof.schemas.ehr.stays import spans
from wardproof.schemas.errors import InputError, SetupError
from wardproof.tasks.agent import serve
from wardproof.tasks.agent.environment.env import SepsisEnvironment
from wardproof.tasks.agent.environment.server.app import application
from wardproof.tasks.agent.environment.server.messages import Refused, Reset
from wardproof.tasks.agent.environment.server.sessions import Limits, Player, Sessions
from wardproof.tasks.agent.serve import TOKEN, practice_pairs, serve_environment, whole_stays

STAYS, LABELS = synthetic_cohort(60, seed=3)
COHORT = StayCohort("ward", "", "", True, STAYS, None, synthetic_care(STAYS, LABELS, seed=3))
SECRET = "a-token-for-this-test"
BEARER = {"Authorization": f"Bearer {SECRET}"}
CLIENT = """
import json, sys
from openenv import GenericEnvClient
played = {}
with GenericEnvClient(sys.argv[1], headers=json.loads(sys.argv[2])).sync() as env:
    for task in ("easy", "medium", "hard"):
        result, steps = env.reset(task=task, episode=1, episode_id="mine"), []
        try:
            env.step({"action_type": "request_lab"})
        except RuntimeError as error:
            played["error"] = str(error)
        while not result.done:
            result = env.step({"action_type": "request_lab", "lab_type": "wbc"})
            steps.append(result.observation | {"reward": result.reward, "done": result.done})
        played[task] = steps, env.state()["step_count"], result.metadata
print(json.dumps(played))
"""


@pytest.fixture(scope="module")
def url():
    with serving(whole_stays(COHORT)) as address:
        yield address


def as_real():
    """Return the synthetic stays, under ids that do not say so."""
    ids = np.array([f"p{stay:03d}" for stay in range(len(STAYS.timeline))])
    return replace(STAYS, timeline=replace(STAYS.timeline, stay_ids=ids, patient_ids=ids))


def in_process(episodes, task, episode, action):
    environment = SepsisEnvironment(episodes)
    seen = [environment.reset(task=task, episode=episode)]
    while not seen[-1].done:
        seen.append(environment.step(Action(**action)))
    return [observation.model_dump() for observation in seen[1:]]


def test_openenvs_client_plays_whole_episodes_with_a_token():
    episodes = practice_pairs(COHORT, LABELS)
    action = {"action_type": "request_lab", "lab_type": "wbc"}
    with serving(episodes, token=SECRET) as address:
        played = peer("python", "-c", CLIENT, address, json.dumps(BEARER))
    assert "needs a lab_type" in played["error"]
    for task in episodes.tasks:
        expected = in_process(episodes, task, 1, action)
        assert played[task] == [expected, len(expected), {"synthetic": True}]


def test_the_default_server_passes_openenvs_validator_and_makes_no_workspace(session):
    with started(*COMMAND, "env", "serve") as (address, printed), http(address) as client:
        assert "Synthetic stays, without rewards" in printed
        assert client.post("/reset").json()["metadata"] == {"synthetic": True}
        assert client.post("/step", json={"action": MONITOR}).json()["reward"] is None
        assert not session.root.exists()
        report = peer("openenv", "validate", "--url", address, "--json")
    assert (report["passed"], report["mode"]) == (True, "simulation")


def test_http_sessions_play_their_own_episodes_to_the_end(url):
    episodes = whole_stays(COHORT)
    with http(url) as lone, http(url, **{"X-Session-Id": "b"}) as named:
        schema = lone.get("/schema").json()
        for number, client in enumerate((lone, named)):
            client.post("/reset", json={"episode": number, "task": "hard"})
        for number, client in enumerate((lone, named)):
            for expected in in_process(episodes, "hard", number, MONITOR):
                reply = client.post("/step", json={"action": MONITOR, "timeout_s": 5}).json()
                whole = reply["observation"] | {key: reply[key] for key in ("reward", "done")}
                assert whole == expected
            jsonschema.validate(whole, schema["observation"])
            jsonschema.validate(client.get("/state").json(), schema["state"])
            over = client.post("/step", json={"action": MONITOR})
            assert (over.status_code, "Call reset" in over.text) == (409, True)


@pytest.mark.parametrize(
    ("message", "code", "named"),
    [
        ("{", "INVALID_JSON", "Send one JSON object"),
        (b"\xff", "INVALID_JSON", "Not JSON"),
        ("[" * 5000, "INVALID_JSON", "Not JSON"),
        ('{"type":"reset","data":{"episode_id":"\\ud800"}}', "INVALID_JSON", "Not JSON"),
        ("[]", "VALIDATION_ERROR", "dictionary"),
        ('{"type":"jump"}', "UNKNOWN_TYPE", "type: Input should be 'reset'"),
        ('{"type":"step"}', "VALIDATION_ERROR", "action_type: Field required"),
        ('{"type":"step","data":{"action_type":"request_lab"}}', "VALIDATION_ERROR", "a lab_type"),
        ('{"type":"step","data":{"lab_type":"x"}}', "VALIDATION_ERROR", "lab_type: Input should"),
        ('{"type":"reset","data":{"task":"x"}}', "VALIDATION_ERROR", "task: Input should be"),
        ('{"type":"reset","data":{"sed":1}}', "VALIDATION_ERROR", "sed: Extra"),
        ('{"type":"reset","data":{"episode":-1}}', "EXECUTION_ERROR", "episode from 0 to 59"),
    ],
    ids=lambda x: repr(x)[:30],
)
def test_a_bad_message_gets_an_error_and_the_episode_goes_on(url, message, code, named):
    with link(url) as connection:
        assert "Call reset" in ask(connection, "step", MONITOR)["message"]
        hour = ask(connection, "reset", {"seed": 1})["observation"]["hour"]
        connection.send(message)
        reply = json.loads(connection.recv(30))
        assert (reply["type"], reply["data"]["code"]) == ("error", code)
        assert named in reply["data"]["message"]
        assert ask(connection, "step", MONITOR)["observation"]["hour"] == hour + 1


def test_bad_http_requests_leave_the_episode_as_it_was(url):
    with http(url, **{"X-Session-Id": "bad"}) as client:
        assert client.get("/state").status_code == 409
        client.post("/reset", json={"episode_id": "kept"})
        for body, status in (("{", 400), ("{}", 422), (" " * 2**16 + "{}", 413)):
            assert client.post("/step", content=body).status_code == status
        assert client.post("/reset", json={"episode": 60}).status_code == 409
        state = client.get("/state").json()
    assert (state["episode_id"], state["step_count"]) == ("kept", 0)


def transcripts(cohort, hours):
    """Return every byte sent about each stay's first hours, by both routes."""
    actions = [{"action_type": "request_lab", "lab_type": lab} for lab in LABS][: hours - 1]
    sent = []
    with serving(whole_stays(cohort)) as address, link(address) as ws, http(address) as client:
        for number in range(12):
            reset = {"seed": number, "episode_id": "x", "task": "hard"}
            sent += [raw(ws, "reset", reset), raw(ws, "state")]
            replies = [client.post("/reset", json=reset), client.get("/metadata")]
            for action in actions:
                sent += [raw(ws, "step", action), raw(ws, "state"), raw(ws, "step", {})]
                replies += [client.post("/step", json={"action": action}), client.get("/state")]
            sent += [(reply.status_code, reply.headers.raw, reply.content) for reply in replies]
    return sent


def test_no_byte_sent_depends_on_a_stays_future_length_or_outcome():
    timeline = STAYS.timeline
    hours = 5
    shorter = replace(timeline, lengths=np.full(len(timeline), hours + 1))
    rows = spans(timeline.starts, shorter.lengths)
    later = np.arange(len(rows)) % (hours + 1) == hours
    values = {name: np.where(later, 1.0, column[rows]) for name, column in STAYS.values.items()}
    care = Care(3 - COHORT.care.given[rows], 1 - COHORT.care.died)
    other = replace(
        COHORT, stays=replace(STAYS, timeline=shorter, values=values), invented_care=care
    )
    assert transcripts(other, hours) == transcripts(COHORT, hours)
    assert transcripts(other, hours + 1) != transcripts(COHORT, hours + 1)


def test_no_byte_sent_depends_on_the_labels_unless_in_practice(session, monkeypatch):
    def sent(name, practice):
        apps = []
        options = {"port": 0, "public": False, "labels": None}
        monkeypatch.setattr(serve, "application", lambda episodes, **_: apps.append(episodes))
        monkeypatch.setattr(serve, "run", lambda *_: None)
        serve_environment(session, name, practice=practice, **options)
        with serving(apps[0]) as address, link(address) as ws:
            lines = [raw(ws, "reset", {"episode": 0, "episode_id": "x"})]
            while not ask(ws, "state")["done"]:
                lines += [raw(ws, "step", MONITOR | {"suspect_sepsis": True}), raw(ws, "state")]
        return lines

    store_cohort(session, ["a"], STAYS, LABELS)
    store_cohort(session, ["b"], STAYS, labels_of(np.where(np.arange(60) % 2, 12, np.nan)))
    store_cohort(session, ["none"], STAYS, None)
    assert sent("a", False) == sent("b", False) == sent("none", False)
    assert sent("a", True) != sent("b", True)


def test_an_episodes_number_does_not_follow_the_cohorts_order():
    opened = []
    episodes = whole_stays(COHORT, opened.append)
    for number in range(len(episodes)):
        episodes.episode(number, "easy")
    assert opened != sorted(opened) == sorted(COHORT.case_ids)


@pytest.mark.parametrize(
    "header", [{"Host": "other.test"}, {"Origin": "http://other.test"}, {"Origin": "null"}]
)
def test_a_foreign_host_or_origin_is_refused(url, header):
    with http(url) as client:
        assert client.post("/reset", headers=header).status_code == 403
        assert client.post("/reset", headers={"Origin": url}).status_code == 200
    if "Origin" in header:
        with pytest.raises(InvalidStatus, match="403"), link(url, additional_headers=header):
            pass


def test_too_many_connections_and_too_long_a_message_are_refused():
    with serving(whole_stays(COHORT), Limits(200, 1)) as address, link(address) as first:
        ask(first, "reset")
        with link(address) as second, http(address) as client:
            assert json.loads(second.recv(30))["data"]["code"] == "CAPACITY_REACHED"
            assert client.post("/reset").status_code == 503
        with pytest.raises(ConnectionClosed, match="1009"):
            ask(first, "reset", {"episode_id": "x" * 200})


def test_an_idle_connection_is_closed_and_frees_its_place():
    with serving(whole_stays(COHORT), Limits(sessions=1, idle_seconds=0.01)) as address:
        for _ in range(2):
            with link(address) as connection:
                assert "Idle" in json.loads(connection.recv(30))["data"]["message"]
                with pytest.raises(ConnectionClosed):
                    connection.recv(30)


def test_an_http_session_gives_way_when_it_is_idle_or_over():
    now = [0]
    episodes = whole_stays(COHORT)
    sessions = Sessions(lambda: Player(episodes, True), Limits(sessions=1), lambda: now[0])
    sessions.reset("a", Reset())
    for seconds in (800, 1600):
        now[0] = seconds
        with pytest.raises(Refused) as refused:
            sessions.reset("b", Reset())
        assert refused.value.status == 503
        sessions.player_named("a")
    now[0] += 901
    sessions.reset("b", Reset())
    while not sessions.player_named("b").step(Action(**MONITOR))["done"]:
        pass
    sessions.reset("c", Reset())
    for name in "ab":
        with pytest.raises(Refused):
            sessions.player_named(name)


def test_a_real_cohort_needs_its_token_and_each_stay_opened_is_logged(session, monkeypatch):
    monkeypatch.delenv(TOKEN, raising=False)
    stays = as_real()
    store_cohort(session, ["ward"], stays, None)
    with started(*COMMAND, "env", "serve", "--cohort", "ward") as (address, printed):
        token = printed.split("Bearer ")[1].split()[0]
        assert "only easy" in printed
        for given in ("", token, f"Basic {token}", f"Bearer {token[:-1]}", b"Bearer \xe9"):
            with http(address, Authorization=given) as client:
                replies = [client.post("/reset"), client.post("/step"), client.get("/state")]
                assert {reply.status_code for reply in replies} == {401}
        with pytest.raises(InvalidStatus, match="401"), link(address):
            pass
        with link(address, additional_headers={"Authorization": f"Bearer {token}"}) as ws:
            assert "treatments and outcomes" in ask(ws, "reset", {"task": "hard"})["message"]
            reply = ask(ws, "reset", {"episode": 4})
    (entry,) = session.workspace.audit.entries("env.open")
    case = json.loads(entry.details)["case"]
    row = stays.timeline.starts[stays.timeline.stay_ids.tolist().index(case)]
    assert reply["observation"]["demographics"]["Age"] == stays.values["Age"][row]
    assert reply["metadata"] == {"synthetic": False}
    assert case not in json.dumps(reply)
    assert token not in str(session.workspace.audit.entries())


def test_practice_on_a_cohort_declared_public_is_logged(session, monkeypatch):
    monkeypatch.setenv(TOKEN, SECRET)
    excluded = np.where(np.arange(60) < 9, "too short", "")
    store_cohort(session, ["ward"], as_real(), replace(LABELS, excluded=excluded), COHORT.care)
    options = "--cohort", "ward", "--practice", "--public"
    with started(*COMMAND, "env", "serve", *options) as (address, printed), http(address) as client:
        assert SECRET not in printed
        assert client.post("/reset").status_code == 401
        client.post("/reset", json={"episode": 0, "task": "hard"}, headers=BEARER)
        reply = client.post("/step", json={"action": MONITOR}, headers=BEARER).json()
    assert reply["reward"] == reply["observation"]["practice"]["total_reward"]
    began = session.workspace.audit.entries("env.serve")[0]
    opened = session.workspace.audit.entries("env.open")[0]
    assert json.loads(began.details)["declared_public"] is True
    case = int(json.loads(opened.details)["case"][1:])
    age = STAYS.values["Age"][STAYS.timeline.starts[case]]
    assert reply["observation"]["demographics"]["Age"] == age


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("real", {"practice": True}, "add --public"),
        ("real", {"public": True}, "go with --practice"),
        ("real", {}, "16 or more"),
        ("well", {"practice": True}, "to pair with"),
    ],
)
def test_what_cannot_be_served_is_refused(session, monkeypatch, name, options, message):
    monkeypatch.setenv(TOKEN, "short")
    monkeypatch.setattr(serve, "run", lambda *_: None)
    store_cohort(session, ["real"], as_real(), LABELS)
    store_cohort(session, ["well"], STAYS, labels_of([np.nan] * 60))
    defaults = {"port": 0, "practice": False, "public": False, "labels": None}
    with pytest.raises(InputError, match=message):
        serve_environment(session, name, **defaults | options)


def test_a_port_in_use_is_named(session):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(SetupError, match="--port"):
        serve_environment(
            session, None, port=taken.getsockname()[1], practice=False, public=False, labels=None
        )


def test_real_stays_are_never_served_without_a_token():
    with pytest.raises(ValueError, match="token"):
        application(whole_stays(COHORT), synthetic=False)
