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
from wardproof.vendor_adapters.streaming import one_per_row, stream_jsonl


@dataclass(frozen=True)
class Replay:
    """How the environment shows a stay: what is known by each hour, and what of that is seen."""

    chart_table: Callable[[Timeline, Mapping[str, Floats]], Floats]
    as_rows: Callable[[Floats], list[list[Any]]]
    bedside: Callable[[int, Sequence[Any], Sequence[Lab]], dict[str, Any]]


@dataclass(frozen=True)
class AgentShard(StayJob):
    """Some stays to play to an agent, with the functions that show them."""

    replay: Replay

    def new_outputs(self) -> ActionCollector:
        """Return an empty collector for this shard's actions."""
        return ActionCollector(self.timeline)


def run_steps(
    shard: AgentShard,
    sandbox: Sandbox,
    collector: ActionCollector,
    retry_budget: RetryBudget,
    log: Log,
) -> None:
    """Play a shard's stays to the agent hour by hour, and record its actions in `collector`."""
    values = dict(zip(shard.manifest.inputs, shard.values.T, strict=True))
    table = shard.replay.chart_table(shard.timeline, values)
    new_exchange = partial(_StepExchange, shard.replay, table, collector, log)
    stream_jsonl(new_exchange, shard, sandbox, collector, retry_budget, log)


class _StepExchange:
    """Writes each hour's message to the agent, and reads its reply.

    Labs follow the recorded actions, so a restarted agent is shown the history that counts.
    """

    def __init__(self, replay: Replay, table: Floats, collector: ActionCollector, log: Log) -> None:
        self._replay = replay
        self._table = table
        self._collector = collector
        self._log = log
        self._requested: defaultdict[int, list[Lab]] = defaultdict(list)  # by stay

    def message(self, ids: list[str], rows: Ints) -> dict[str, object]:
        """Return the step that shows these rows, one for each episode in `ids`."""
        timeline = self._collector.timeline
        replay = self._replay
        observations = map(
            replay.bedside,
            timeline.hours[rows].tolist(),
            replay.as_rows(self._table[rows]),
            map(self._requested.__getitem__, timeline.stay_of_row[rows].tolist()),
        )
        return {"type": "step", "episodes": ids, "observations": list(observations)}

    def record(self, rows: Ints, reply: dict[str, Any]) -> None:
        """Store the reply's actions, and note the labs that each stay has now requested."""
        self._collector.record(rows, one_per_row(reply.get("actions"), rows), self._log)
        stays = self._collector.timeline.stay_of_row[rows]
        labs = self._collector.actions.labs[rows]
        for stay, lab in np.column_stack([stays, labs])[labs != NO_LAB].tolist():
            if LABS[lab] not in self._requested[stay]:
                self._requested[stay].append(LABS[lab])
