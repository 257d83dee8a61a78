"""Recovery at a real shard's size, against a sandbox that runs in process."""

import json

import numpy as np

from tests.support import rogue, timeline_of
from wardproof.schemas.faults import Cause
from wardproof.schemas.limits import SandboxPolicy
from wardproof.schemas.vendor import Manifest
from wardproof.tasks.risk.run.files import run_files
from wardproof.tasks.risk.run.predictions import RiskShard
from wardproof.vendor_adapters.runner import run_shard
from wardproof.vendor_adapters.sandbox.process import FileOutput


class AllOrNothing:
    policy = SandboxPolicy()

    def __init__(self, bad):
        self.bad = bad

    def exchange_files(self, command, inputs, log):
        stays = [{"stay_id": name.removesuffix(".psv"), "risk": [0.1]} for name, _ in inputs.files]
        if any(stay["stay_id"] in self.bad for stay in stays):
            return FileOutput(Cause.CRASHED)
        return FileOutput(files={"a.json": json.dumps({"format": 1, "stays": stays}).encode()})


def test_many_bad_stays_cost_no_good_one():
    timeline = timeline_of([1] * 2000)
    bad = np.random.default_rng(0).random(2000) < 0.1
    shard = RiskShard(Manifest(**rogue("any", "batch")), timeline, np.ones((2000, 3)))
    result, _ = run_shard(shard, run_files, AllOrNothing(set(timeline.stay_ids[bad])), retry=True)
    assert np.isnan(result["risk"]).tolist() == bad.tolist()
    assert set(result["causes"][bad]) == {"crashed"}
