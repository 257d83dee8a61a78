"""The `hourly` contract for an agent: observations go in, and actions come out."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from wardproof.schemas.base import Floats, Ints
from wardproof.schemas.ehr.agent import LABS, Lab
from wardproof.schemas.ehr.stays import Timeline
from wardproof.tasks.agent.run.actions import ActionCollector
from wardproof.tasks.agent.schemas.actions import NO_LAB
from wardproof.vendor_adapters.retry import RetryBudget
from wardproof.vendor_adapters.sandbox.process import Log, Sandbox
from wardproof.vendor_adapters.shards import StayJob
from wardproof.vendor_adapters.streaming import one_each, stream_jsonl


@dataclass(frozen=True)
class Replay:
    """How the environment shows a stay: what is known by each hour, and what of that is seen."""

    known: Callable[[Timeline, Mapping[str, Floats]], Floats]
    as_rows: Callable[[Floats], list[list[Any]]]
    bedside: Callable[[int, Sequence[Any], Sequence[Lab]], dict[str, Any]]


@dataclass(frozen=True)
class AgentShard(StayJob):
    replay: Replay

    def account(self) -> ActionCollector:
        return ActionCollector(self.timeline)


def run_steps(
    shard: AgentShard, sandbox: Sandbox, ledger: ActionCollector, patience: RetryBudget, log: Log
) -> None:
    values = dict(zip(shard.manifest.inputs, shard.values.T, strict=True))
    known = shard.replay.known(shard.timeline, values)
    stream_jsonl(
        partial(_Steps, shard.replay, known, ledger, log), shard, sandbox, ledger, patience, log
    )


class _Steps:
    """Labs follow the recorded actions, so a restarted agent is shown the history that counts."""

    def __init__(self, replay: Replay, known: Floats, ledger: ActionCollector, log: Log) -> None:
        self._replay, self._known, self._ledger, self._log = replay, known, ledger, log
        self._requested: defaultdict[int, list[Lab]] = defaultdict(list)  # by stay

    def message(self, ids: list[str], rows: Ints) -> dict[str, object]:
        timeline, replay = self._ledger.timeline, self._replay
        observations = map(
            replay.bedside,
            timeline.hours[rows].tolist(),
            replay.as_rows(self._known[rows]),
            map(self._requested.__getitem__, timeline.stay_of_row[rows].tolist()),
        )
        return {"type": "step", "episodes": ids, "observations": list(observations)}

    def record(self, rows: Ints, reply: dict[str, Any]) -> None:
        self._ledger.record(rows, one_each(reply.get("actions"), rows), self._log)
        stays, labs = self._ledger.timeline.stay_of_row[rows], self._ledger.actions.labs[rows]
        for stay, lab in np.column_stack([stays, labs])[labs != NO_LAB].tolist():
            if LABS[lab] not in self._requested[stay]:
                self._requested[stay].append(LABS[lab])
