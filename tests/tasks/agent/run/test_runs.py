"""An agent from its manifest to its stored run and its standard result."""

import json
from dataclasses import replace

import jsonschema
import numpy as np
import pytest
from lxml import etree

from tests.support import ROOT, run_of, timeline_of, write_manifest
from wardproof import InputError, read_results
from wardproof.catalog.ehr_cohorts import StayCohort
from wardproof.catalog.runs import last_runs, provenance_of
from wardproof.files.settings import read_settings
from wardproof.pipeline.run import check_runnable, obtain_run
from wardproof.pipeline.vendors import bundled_model_names, find_vendor, task_of
from wardproof.reference.staged.policy import Staged
from wardproof.schemas.base import digest
from wardproof.schemas.ehr.agent import Action
from wardproof.schemas.ehr.stays import Predictions, Stays
from wardproof.schemas.vendor import Manifest
from wardproof.tasks.agent.environment.observations import Charts
from wardproof.tasks.agent.metrics.baselines import play
from wardproof.tasks.agent.schemas.actions import Actions
from wardproof.tasks.agent.schemas.results import AgentResults
from wardproof.tasks.agent.task import agent_result_files
from wardproof.tasks.risk.conformance import awkward_stays

PUBLISHED = ROOT / "wardproof/schemas/published"
MANIFEST = {"name": "acme", "version": "1", "task": "agent", "image": "a", "contract": "hourly"}


def cohort_of(stays):
    return StayCohort("ward", digest("ward"), digest("stays"), True, stays)


def run(session, cohort, name):
    vendor = find_vendor(session, name)
    check_runnable(session, cohort, vendor, rerun=False)
    return obtain_run(session, cohort, vendor, jobs=None, rerun=False).run


def test_the_staged_agent_in_a_container_acts_as_the_baseline_does_in_process(session, base_image):
    stays = awkward_stays()
    agent_run = run(session, cohort_of(stays), "reference-staged")
    expected = play(Charts(stays.timeline, stays.values), lambda: Staged().act)
    assert len(set(expected.labs)) == 7
    np.testing.assert_equal(vars(agent_run.outputs), vars(expected))
    assert (agent_run.record.look_ahead, agent_run.record.faults) == ("impossible", ())
    assert agent_run.causes.tolist() == [""] * len(stays.timeline)
    assert provenance_of(agent_run).isolation == "isolated"
    assert len(provenance_of(agent_run).protected_traits) == 2


def test_the_script_runs_with_no_engine_and_is_no_model_to_sample_by(session, no_engine):
    cohort = cohort_of(awkward_stays())
    actions = run(session, cohort, "reference-script").outputs
    timeline = cohort.stays.timeline
    assert actions.suspects.all()
    assert np.flatnonzero(actions.labs == 0).tolist() == timeline.starts.tolist()
    assert np.flatnonzero(actions.treatments == 1).tolist() == (timeline.starts + 1).tolist()
    run(session, cohort, "reference-sirs")
    assert list(last_runs(session, cohort.cases_hash, "sepsis")) == ["reference-sirs"]


def test_a_task_is_read_with_no_engine_and_no_workspace(session, no_engine, tmp_path):
    assert bundled_model_names("agent") == ["reference-staged", "reference-script"]
    names = ["reference-staged", "reference-blobs", str(write_manifest(tmp_path, MANIFEST)), "zed"]
    assert [task_of(session, name) for name in names] == ["agent", "nodules", "agent", None]
    assert not session.root.exists()
    version = find_vendor(session, "reference-script").manifest.version
    assert task_of(session, f"reference-script@{version}") == "agent"


@pytest.mark.parametrize(
    "setting",
    [
        {"variables": ["HR"]},
        {"scale": [0, 100]},
        {"threshold": 0.5},
        {"threshold": 0},
        {"output": {"format": "csv", "risk": "risk"}},
        {"contract": "batch"},
    ],
)
def test_a_setting_that_an_agent_cannot_have_is_refused_by_its_line(tmp_path, setting):
    path = write_manifest(tmp_path, MANIFEST | setting)
    with pytest.raises(InputError, match=rf"^\S+, line \d+: {next(iter(setting))}: an agent.*\.$"):
        read_settings(path, Manifest)


def test_the_result_follows_both_schemas_and_reads_back(tmp_path):
    actions = Actions.idle(7, valid=False)
    chances = {"monitor": 0.25, "combination": 0.75}
    for row, fields in {
        0: {"action_type": "request_lab", "lab_type": "lactate", "suspect_sepsis": True},
        2: {"action_type": "monitor", "probabilities": chances},
        5: {"action_type": "request_treatment", "treatment_type": "combination"},
        6: {"action_type": "request_lab", "lab_type": "bilirubin"},
    }.items():
        actions.record(row, Action(**fields))
    causes = np.array(["invalid_action", "crashed", ""])
    agent_run = replace(
        run_of("acme", Predictions.unscored(7), task="agent"), outputs=actions, causes=causes
    )
    cohort = cohort_of(Stays(timeline_of([3, 2, 2], [4, 1, 1]), {}, {}))
    ((_, as_json, as_xml),) = agent_result_files(cohort, {"acme": agent_run})
    schema = json.loads((PUBLISHED / "agent-1.schema.json").read_text())
    assert schema.items() >= AgentResults.model_json_schema().items()
    document = json.loads(as_json)
    jsonschema.validate(document, schema)
    etree.XMLSchema(file=PUBLISHED / "agent-1.xsd").assertValid(etree.fromstring(as_xml))
    for name, data in {"a.json": as_json, "a.xml": as_xml}.items():
        (tmp_path / name).write_bytes(data)
        assert read_results(tmp_path / name) == document
    assert (document["task"], document["synthetic"]) == ("agent", True)
    assert document["stays"] == [
        {
            "stay_id": "s00000",
            "cause": "invalid_action",
            "hours": [4, 6],
            "suspect_sepsis": [True, False],
            "action": ["lactate", "monitor"],
            "probability_monitor": [None, 0.25],
            "probability_fluids": [None, 0],
            "probability_vasopressors": [None, 0],
            "probability_combination": [None, 0.75],
        },
        {"stay_id": "s00001", "cause": "crashed", "hours": [], "suspect_sepsis": [], "action": []},
        {
            "stay_id": "s00002",
            "hours": [1, 2],
            "suspect_sepsis": [False, False],
            "action": ["combination", "bilirubin"],
        },
    ]
    (tmp_path / "a.xml").write_bytes(as_xml.replace(b"lactate monitor", b"lactate"))
    with pytest.raises(InputError, match=r"stays/0 .*of one length"):
        read_results(tmp_path / "a.xml")
