"""Which actions are valid, and what the others are called."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import timeline_of
from wardproof.schemas.ehr.agent import LABS, TREATMENTS, Action
from wardproof.tasks.agent.run.actions import ActionCollector
from wardproof.tasks.agent.run.faults import AGENT_EXPLANATIONS
from wardproof.vendor_adapters.parsing import parse_json
from wardproof.vendor_adapters.sandbox.process import Log

MONITOR = {"action_type": "monitor"}
WORDS = st.sampled_from([*Action.model_fields, *LABS, *TREATMENTS, "request_lab"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=5,
)


def causes_of(*actions):
    timeline = timeline_of([1] * len(actions))
    collector = ActionCollector(timeline)
    collector.record(timeline.starts, actions, Log())
    causes = collector.close(None)["causes"].tolist()
    assert collector.actions.valid.tolist() == [not cause for cause in causes]
    return causes


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (dict.fromkeys(Action.model_fields) | MONITOR, ""),
        (MONITOR | {"lab_type": "wbc", "treatment_type": "fluids", "metadata": {"why": [1]}}, ""),
        (
            MONITOR | {"probabilities": {"monitor": 0.333, "fluids": 0.333, "combination": 0.333}},
            "",
        ),
        (None, "invalid_action"),
        ("monitor", "invalid_action"),
        (MONITOR | {"suspect_sepsis": 0.9}, "invalid_action"),
        ({"action_type": "wait", "probabilities": {"monitor": 1}}, "invalid_action"),
        ({"suspect_sepsis": True}, "incomplete_action"),
        ({"action_type": "request_lab", "lab_type": None}, "incomplete_action"),
        (MONITOR | {"suspect": True}, "unknown_field"),
        (MONITOR | {"probabilities": [1, 0, 0, 0]}, "bad_probabilities"),
        (MONITOR | {"probabilities": {"monitor": 0.5}}, "bad_probabilities"),
        (MONITOR | {"probabilities": {"fluids": 1}}, "bad_probabilities"),
        (MONITOR | {"probabilities": {"monitor": 1.5, "fluids": -0.5}}, "bad_probabilities"),
        (MONITOR | {"probabilities": {"monitor": parse_json(b"9" * 4300)}}, "bad_probabilities"),
    ],
)
def test_an_action_is_valid_or_has_a_named_cause(action, cause):
    assert causes_of(MONITOR, action, MONITOR) == ["", cause, ""]


def test_one_does_not_pass_for_true_because_true_came_first():
    actions = (MONITOR | {"suspect_sepsis": value} for value in (True, 1, None, float("nan")))
    assert causes_of(*actions) == ["", "invalid_action", "", "invalid_action"]


@given(
    st.lists(
        JSON | st.dictionaries(WORDS, JSON, max_size=2).map(MONITOR.__or__), min_size=1, max_size=4
    )
)
def test_any_json_is_judged_as_it_would_be_alone(actions):
    causes = causes_of(*actions)
    assert causes == [causes_of(action)[0] for action in actions]
    assert set(causes) <= {"", *AGENT_EXPLANATIONS}
