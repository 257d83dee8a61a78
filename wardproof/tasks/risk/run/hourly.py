"""The `hourly` contract for a model that scores: an hour's values go in, and risks come out."""

from functools import partial
from typing import Any

from wardproof.schemas.base import Ints
from wardproof.tasks.risk.run.predictions import PredictionCollector, RiskShard
from wardproof.vendor_adapters.parsing import numbers
from wardproof.vendor_adapters.retry import RetryBudget
from wardproof.vendor_adapters.sandbox.process import Log, Sandbox
from wardproof.vendor_adapters.streaming import one_each, stream_jsonl


def run_hourly(
    shard: RiskShard, sandbox: Sandbox, ledger: PredictionCollector, patience: RetryBudget, log: Log
) -> None:
    stream_jsonl(partial(_Hours, shard, ledger), shard, sandbox, ledger, patience, log)


class _Hours:
    def __init__(self, shard: RiskShard, ledger: PredictionCollector) -> None:
        self._values, self._ledger = shard.values, ledger

    def message(self, ids: list[str], rows: Ints) -> dict[str, object]:
        return {"type": "hour", "stays": ids, "values": self._values.take(rows, axis=0)}

    def record(self, rows: Ints, reply: dict[str, Any]) -> None:
        risk, alert = one_each(reply.get("risk"), rows), reply.get("alert")
        alerts = None if alert is None else numbers(one_each(alert, rows), truth_values=True)
        self._ledger.record(rows, numbers(risk), alerts)
