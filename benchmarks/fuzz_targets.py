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

STAYS, SCANS = timeline_of([2, 1]), reports.SCANS
ROWS = np.arange(STAYS.n_rows)


class Target(NamedTuple):
    form: str
    seed: bytes
    read: Callable[[bytes], list[str]]


def _causes(result):
    causes = result["causes"].tolist()
    assert set(causes) <= {"", *Cause}
    return causes


def _risks(ledger, cause):
    result = ledger.close(cause or Cause.GIVEN_UP)
    risk, causes = result["risk"], _causes(result)
    assert risk.shape == (STAYS.n_rows,)
    assert not ((risk < 0) | (risk > 1) | (np.isnan(risk) & result["alert"])).any()
    assert [bool(x) for x in causes] == (STAYS.total(np.isnan(risk)) > 0).tolist()
    return causes


def _stay_files(name, data, contract="batch", **fields):
    manifest = Manifest(name="a", version="1", image="a", contract=contract, **fields)
    ledger, output = PredictionCollector(STAYS, 0.5), FileOutput(files={name: data})
    return _risks(ledger, files._enter(output, manifest, np.arange(len(STAYS)), ledger))


class _Replying(NamedTuple):
    line: bytes

    def ask(self, message):
        return self.line


def _reply(data, record):
    manifest = Manifest(name="a", version="1", image="a", contract="hourly")
    shard = RiskShard(manifest, STAYS, np.zeros((STAYS.n_rows, 40)))
    try:
        record(shard, streaming._ask(_Replying(data), {}, Log()))
    except VendorFault as fault:
        return fault.cause
    return None


def _hourly(data):
    ledger = PredictionCollector(STAYS, 0.5)
    return _risks(ledger, _reply(data, lambda x, y: hourly._Hours(x, ledger).record(ROWS, y)))


class _Serving(NamedTuple):
    body: bytes

    def post(self, *_):
        return self.body


def _served(data, **server):
    """Under `rows: stay`, it answers the first stay's second hour, whose first has an answer."""
    manifest = Manifest(name="a", version="1", image="a", contract="http", server=server)
    shard, ledger = (
        RiskShard(manifest, STAYS, np.zeros((STAYS.n_rows, 40))),
        PredictionCollector(STAYS, 0.5),
    )
    rows = ROWS
    if manifest.server.rows == "stay":
        ledger.record(ROWS[:1], np.array([0.125]), None)
        rows = ROWS[1:2]
    try:
        http._Requests(shard, _Serving(data), ledger, Log()).show([], rows, [])
    except VendorFault as fault:
        return _risks(ledger, fault.cause)
    assert rows is ROWS or ledger.risk[0] == 0.125
    return _risks(ledger, None)


def _actions(data):
    ledger = ActionCollector(STAYS)

    def record(_, reply):
        ledger.record(ROWS, streaming.one_each(reply.get("actions"), ROWS), Log())

    causes = _causes(ledger.close(_reply(data, record) or Cause.GIVEN_UP))
    done = ledger.actions
    chances = done.probabilities[~np.isnan(done.probabilities).all(axis=1)]
    assert (chances >= 0).all()
    assert (abs(chances.sum(axis=1) - 1) < 0.011).all()
    assert not (done.suspects & ~done.valid).any()
    assert [bool(x) for x in causes] == (STAYS.total(~done.valid) > 0).tolist()
    return causes


def _marks(name, data, **manifest):
    marks, causes, _ = entered(SCANS, {name: data}, **manifest)
    assert set(causes) <= {"", *Cause}
    for scan, centre in zip(marks.scans, marks.centres, strict=True):
        assert scan >= 0
        assert not causes[scan]
        assert SCANS.grids[scan].holds(centre[None]).all()
    assert ((marks.diameters >= 0) & (marks.diameters <= 500)).all()
    assert not ((marks.scores < 0) | (marks.scores > 1)).any()
    return causes


def _report():
    """Its dates and UIDs are fixed, so that a seed always makes the same inputs."""
    report = pydicom.dcmread(
        io.BytesIO(reports.report(0, [x(0) for x in reports.SIX_MM.values()][::3]))
    )
    for element in report.iterall():
        if element.keyword in ("UID", "SOPInstanceUID") or element.VR in ("DA", "TM"):
            element.value = {"UI": "2.25.1", "DA": "20000101", "TM": "0000"}[element.VR]
    report.SeriesInstanceUID = "2.25.2"
    report.save_as(file := io.BytesIO(), enforce_file_format=True)
    return file.getvalue()


def targets():
    (a, b), (hour, later, other) = STAYS.stay_ids.tolist(), STAYS.hours.tolist()
    scan, (x, y, z) = str(SCANS.case_ids[0]), reports.centre(0).tolist()
    stay = {"stay_id": a, "hours": [hour, later], "risk": [0.25, 0.75], "alert": [False, True]}
    mark = {"x": x, "y": y, "z": z, "diameter": 6, "score": 0.5, "lobe": "left_upper"}
    written = " ".join(f'{name}="{value}"' for name, value in mark.items())
    rows = {"stay": "id", "hour": "t", "risk": "p", "alert": "a"}
    own = {"scan": "id", "diameter": "diameter", "score": "score", "lobe": "lobe"}
    flat, voxels = own | {"centre": list("xyz")}, {"coordinates": "voxels", "first_voxel": [0] * 3}
    actions = [
        {"action_type": "monitor", "suspect_sepsis": True, "probabilities": {"monitor": 1}},
        {"action_type": "request_lab", "lab_type": "lactate", "metadata": {"a": 1}},
        {"action_type": "request_treatment", "treatment_type": "fluids"},
    ]

    def file(read, form, seed, mapping=None):
        output = mapping and mapping | {"format": form}
        return form, seed, partial(read, f"a.{form}", output=output)

    made = {
        "risks, our JSON": file(
            _stay_files, "json", {"format": 1, "stays": [stay, {"stay_id": b, "risk": [1]}]}
        ),
        "risks, our XML": file(
            _stay_files,
            "xml",
            f'<results format="1"><stay stay_id="{a}"><hours>{hour} {later}</hours>'
            "<risk>0.25 0.75</risk><alert>false true</alert></stay></results>",
        ),
        "risks, mapped CSV": file(
            _stay_files, "csv", f"id,t,p,a\n{a},{hour},0.25,0\n{a},{later},0.75,1\n", rows
        ),
        "risks, mapped JSON": file(
            _stay_files,
            "json",
            [
                {"id": a, "t": [hour, later], "of": [{"p": [0.25, "0.75"], "a": [0, 1]}]},
                {"id": b, "t": other, "of": [{"p": 0.5, "a": True}]},
            ],
            rows,
        ),
        "risks, mapped XML": file(
            _stay_files,
            "xml",
            f'<r xmlns="u"><s id="{a}"><h t="{hour}" p="0.25" a="0"/>'
            f"<h><t>{later}</t><p>0.75</p><a>1</a></h></s></r>",
            rows,
        ),
        "risks, the challenge's": (
            "csv",
            "PredictedProbability|PredictedLabel\n0.25|0\n0.75|1\n",
            partial(_stay_files, f"{a}.psv", contract="physionet2019"),
        ),
        "hourly reply": ("json", {"risk": [0.25, 0.75, 1], "alert": [False, True, 1]}, _hourly),
        "server's reply, JSON": (
            "json",
            {"predictions": [{"score": x, "label": int(x > 0.5)} for x in (0.25, 0.75, 1)]},
            partial(_served, risk="score", alert="label"),
        ),
        "server's reply, CSV": (
            "csv",
            "0,0.25\n1,0.75\n1,1\n",
            partial(_served, format="csv", risk=1, alert=0),
        ),
        "server's reply, a stay so far": (
            "json",
            [[0.25], [0.75]],
            partial(_served, format="csv", rows="stay"),
        ),
        "agent's reply": ("json", {"actions": actions}, _actions),
        "marks, our JSON": file(
            _marks, "json", {"format": 1, "scans": [{"scan_id": scan, "nodules": [mark]}]}
        ),
        "marks, our XML": file(
            _marks,
            "xml",
            f'<results format="1"><scan scan_id="{scan}"><nodule {written}/></scan></results>',
        ),
        "marks, mapped CSV": file(
            _marks, "csv", f"id,{','.join(mark)}\n{scan},{x},{y},{z},6,0.5,LUL\n", flat
        ),
        "marks, mapped JSON": file(
            _marks,
            "json",
            [{"id": scan, "found": [mark | {"at": {"voxel": at}} for at in ([1, 2, 3], "4 5 2")]}],
            own | voxels | {"nodules": "found", "centre": "at.voxel"},
        ),
        "marks, mapped XML": file(
            _marks,
            "xml",
            f'<r xmlns="u"><id>{scan}</id><found><n {written}/></found></r>',
            flat | {"nodules": "found.n"},
        ),
        "marks, DICOM SR": ("dicom", _report(), partial(_marks, "a.dcm", output={"format": "sr"})),
    }
    return {name: Target(form, _bytes(seed), read) for name, (form, seed, read) in made.items()}


def _bytes(seed):
    if isinstance(seed, bytes):
        return seed
    return (seed if isinstance(seed, str) else json.dumps(seed)).encode()
