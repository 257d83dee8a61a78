"""Each reader of vendor output, with a valid seed and the property that any bytes must keep.

A target takes bytes through the contract's own code, asserts that what was kept is in range and
belongs to known cases, and returns each case's cause, which is empty if it was answered.
"""

import io
import json
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pydicom

from tests.support import timeline_of
from tests.tasks.nodules.run import test_sr as reports
from tests.tasks.nodules.run.scans import entered
from wardproof.schemas.faults import Cause, VendorFault
from wardproof.schemas.vendor import Manifest
from wardproof.tasks.agent.run.actions import ActionCollector
from wardproof.tasks.risk.run import files, hourly, http
from wardproof.tasks.risk.run.predictions import PredictionCollector, RiskShard
from wardproof.vendor_adapters import streaming
from wardproof.vendor_adapters.sandbox.process import FileOutput, Log

STAYS = timeline_of([2, 1])
SCANS = reports.SCANS
ROWS = np.arange(STAYS.n_rows)


class Target(NamedTuple):
    """A reader, the format that it takes, and a valid document to mutate."""

    form: str
    seed: bytes
    read: Callable[[bytes], list[str]]


def _check_causes(result):
    causes = result["causes"].tolist()
    assert set(causes) <= {"", *Cause}
    return causes


def _check_risks(collector, cause):
    """Close the collector, check the risks that it kept, and return each stay's cause."""
    result = collector.close(cause or Cause.GIVEN_UP)
    risk = result["risk"]
    causes = _check_causes(result)
    assert risk.shape == (STAYS.n_rows,)
    assert not ((risk < 0) | (risk > 1) | (np.isnan(risk) & result["alert"])).any()
    assert [bool(stay_cause) for stay_cause in causes] == (STAYS.total(np.isnan(risk)) > 0).tolist()
    return causes


def _read_stay_files(name, data, contract="batch", **fields):
    manifest = Manifest(name="a", version="1", image="a", contract=contract, **fields)
    collector = PredictionCollector(STAYS, 0.5)
    output = FileOutput(files={name: data})
    return _check_risks(
        collector, files.record_output(output, manifest, np.arange(len(STAYS)), collector)
    )


class _StubProcess(NamedTuple):
    line: bytes

    def ask(self, message):
        return self.line


def _read_reply(data, record):
    """Pass a container's reply to `record`, and return the cause of its fault, if any."""
    manifest = Manifest(name="a", version="1", image="a", contract="hourly")
    shard = RiskShard(manifest, STAYS, np.zeros((STAYS.n_rows, 40)))
    try:
        record(shard, streaming._ask(_StubProcess(data), {}, Log()))
    except VendorFault as fault:
        return fault.cause
    return None


def _read_hourly(data):
    collector = PredictionCollector(STAYS, 0.5)

    def record(shard, reply):
        hourly.HourlyMessages(shard, collector).record(ROWS, reply)

    return _check_risks(collector, _read_reply(data, record))


class _StubServer(NamedTuple):
    body: bytes

    def post(self, *_):
        return self.body


def _read_served(data, **server):
    """Read the bytes as a server's reply.

    Under `rows: stay`, it answers the first stay's second hour, whose first has an answer.
    """
    manifest = Manifest(name="a", version="1", image="a", contract="http", server=server)
    shard = RiskShard(manifest, STAYS, np.zeros((STAYS.n_rows, 40)))
    collector = PredictionCollector(STAYS, 0.5)
    rows = ROWS
    if manifest.server.rows == "stay":
        collector.record(ROWS[:1], np.array([0.125]), None)
        rows = ROWS[1:2]
    try:
        http.ScoringRequests(shard, _StubServer(data), collector, Log()).show([], rows, [])
    except VendorFault as fault:
        return _check_risks(collector, fault.cause)
    assert rows is ROWS or collector.risk[0] == 0.125
    return _check_risks(collector, None)


def _read_actions(data):
    collector = ActionCollector(STAYS)

    def record(_, reply):
        collector.record(ROWS, streaming.one_per_row(reply.get("actions"), ROWS), Log())

    causes = _check_causes(collector.close(_read_reply(data, record) or Cause.GIVEN_UP))
    actions = collector.actions
    probabilities = actions.probabilities[~np.isnan(actions.probabilities).all(axis=1)]
    assert (probabilities >= 0).all()
    assert (abs(probabilities.sum(axis=1) - 1) < 0.011).all()
    assert not (actions.suspects & ~actions.valid).any()
    assert [bool(cause) for cause in causes] == (STAYS.total(~actions.valid) > 0).tolist()
    return causes


def _read_marks(name, data, **manifest):
    marks, causes, _ = entered(SCANS, {name: data}, **manifest)
    assert set(causes) <= {"", *Cause}
    for scan, centre in zip(marks.scans, marks.centres, strict=True):
        assert scan >= 0
        assert not causes[scan]
        assert SCANS.grids[scan].contains(centre[None]).all()
    assert ((marks.diameters >= 0) & (marks.diameters <= 500)).all()
    assert not ((marks.scores < 0) | (marks.scores > 1)).any()
    return causes


def _seed_report():
    """Return a DICOM SR with fixed dates and UIDs, so that a seed always makes the same inputs."""
    measurements = [measure(0) for measure in reports.SIX_MM.values()][::3]
    report = pydicom.dcmread(io.BytesIO(reports.report(0, measurements)))
    fixed = {"UI": "2.25.1", "DA": "20000101", "TM": "0000", "DT": "20000101000000"}
    for element in report.iterall():
        if element.keyword in ("UID", "SOPInstanceUID") or element.VR in ("DA", "TM", "DT"):
            element.value = fixed[element.VR]
    report.SeriesInstanceUID = "2.25.2"
    file = io.BytesIO()
    report.save_as(file, enforce_file_format=True)
    return file.getvalue()


def targets():
    """Return every target, by its name."""
    first_stay, second_stay = STAYS.stay_ids.tolist()
    hour, next_hour, other_hour = STAYS.hours.tolist()
    scan = str(SCANS.case_ids[0])
    x, y, z = reports.centre(0).tolist()
    stay = {
        "stay_id": first_stay,
        "hours": [hour, next_hour],
        "risk": [0.25, 0.75],
        "alert": [False, True],
    }
    mark = {"x": x, "y": y, "z": z, "diameter": 6, "score": 0.5, "lobe": "left_upper"}
    as_xml = " ".join(f'{name}="{value}"' for name, value in mark.items())
    risk_fields = {"stay": "id", "hour": "t", "risk": "p", "alert": "a"}
    mark_fields = {"scan": "id", "diameter": "diameter", "score": "score", "lobe": "lobe"}
    flat_mark_fields = mark_fields | {"centre": list("xyz")}
    voxels = {"coordinates": "voxels", "first_voxel": [0] * 3}
    actions = [
        {"action_type": "monitor", "suspect_sepsis": True, "probabilities": {"monitor": 1}},
        {"action_type": "request_lab", "lab_type": "lactate", "metadata": {"a": 1}},
        {"action_type": "request_treatment", "treatment_type": "fluids"},
    ]

    def file(read, form, seed, mapping=None):
        output = mapping and mapping | {"format": form}
        return form, seed, partial(read, f"a.{form}", output=output)

    readers = {
        "risks, our JSON": file(
            _read_stay_files,
            "json",
            {"format": 1, "stays": [stay, {"stay_id": second_stay, "risk": [1]}]},
        ),
        "risks, our XML": file(
            _read_stay_files,
            "xml",
            f'<results format="1"><stay stay_id="{first_stay}"><hours>{hour} {next_hour}</hours>'
            "<risk>0.25 0.75</risk><alert>false true</alert></stay></results>",
        ),
        "risks, mapped CSV": file(
            _read_stay_files,
            "csv",
            f"id,t,p,a\n{first_stay},{hour},0.25,0\n{first_stay},{next_hour},0.75,1\n",
            risk_fields,
        ),
        "risks, mapped JSON": file(
            _read_stay_files,
            "json",
            [
                {
                    "id": first_stay,
                    "t": [hour, next_hour],
                    "of": [{"p": [0.25, "0.75"], "a": [0, 1]}],
                },
                {"id": second_stay, "t": other_hour, "of": [{"p": 0.5, "a": True}]},
            ],
            risk_fields,
        ),
        "risks, mapped XML": file(
            _read_stay_files,
            "xml",
            f'<r xmlns="u"><s id="{first_stay}"><h t="{hour}" p="0.25" a="0"/>'
            f"<h><t>{next_hour}</t><p>0.75</p><a>1</a></h></s></r>",
            risk_fields,
        ),
        "risks, the challenge's": (
            "csv",
            "PredictedProbability|PredictedLabel\n0.25|0\n0.75|1\n",
            partial(_read_stay_files, f"{first_stay}.psv", contract="physionet2019"),
        ),
        "hourly reply": (
            "json",
            {"risk": [0.25, 0.75, 1], "alert": [False, True, 1]},
            _read_hourly,
        ),
        "server's reply, JSON": (
            "json",
            {
                "predictions": [
                    {"score": risk, "label": int(risk > 0.5)} for risk in (0.25, 0.75, 1)
                ]
            },
            partial(_read_served, risk="score", alert="label"),
        ),
        "server's reply, CSV": (
            "csv",
            "0,0.25\n1,0.75\n1,1\n",
            partial(_read_served, format="csv", risk=1, alert=0),
        ),
        "server's reply, a stay so far": (
            "json",
            [[0.25], [0.75]],
            partial(_read_served, format="csv", rows="stay"),
        ),
        "agent's reply": ("json", {"actions": actions}, _read_actions),
        "marks, our JSON": file(
            _read_marks, "json", {"format": 1, "scans": [{"scan_id": scan, "nodules": [mark]}]}
        ),
        "marks, our XML": file(
            _read_marks,
            "xml",
            f'<results format="1"><scan scan_id="{scan}"><nodule {as_xml}/></scan></results>',
        ),
        "marks, mapped CSV": file(
            _read_marks,
            "csv",
            f"id,{','.join(mark)}\n{scan},{x},{y},{z},6,0.5,LUL\n",
            flat_mark_fields,
        ),
        "marks, mapped JSON": file(
            _read_marks,
            "json",
            [{"id": scan, "found": [mark | {"at": {"voxel": at}} for at in ([1, 2, 3], "4 5 2")]}],
            mark_fields | voxels | {"nodules": "found", "centre": "at.voxel"},
        ),
        "marks, mapped XML": file(
            _read_marks,
            "xml",
            f'<r xmlns="u"><id>{scan}</id><found><n {as_xml}/></found></r>',
            flat_mark_fields | {"nodules": "found.n"},
        ),
        "marks, DICOM SR": (
            "dicom",
            _seed_report(),
            partial(_read_marks, "a.dcm", output={"format": "sr"}),
        ),
    }
    return {
        name: Target(form, _as_bytes(seed), read) for name, (form, seed, read) in readers.items()
    }


def _as_bytes(seed):
    if isinstance(seed, bytes):
        return seed
    return (seed if isinstance(seed, str) else json.dumps(seed)).encode()
