"""The `hourly` contract: reveal one hour at a time, from outside the container."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import orjson
from pydantic_core import from_json

from wardproof.schemas.base import Ints
from wardproof.schemas.faults import Cause, VendorFault
from wardproof.vendor_adapters.ledger import Ledger, numbers
from wardproof.vendor_adapters.patience import Patience
from wardproof.vendor_adapters.sandbox.process import Log, Process, Sandbox
from wardproof.vendor_adapters.shards import Shard

_AS_A_LINE = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE
_BAD_REPLIES = (Cause.MALFORMED_OUTPUT, Cause.TOO_FEW_ROWS, Cause.TOO_MANY_ROWS)


def run_hourly(
    shard: Shard, sandbox: Sandbox, ledger: Ledger, patience: Patience, log: Log
) -> None:
    """Feed all stays side by side. After a failure, feed the rest one stay at a time.

    A stay is blamed only if it fails as the first in a fresh container. A restarted container is
    fed each stay from its first hour, and the ledger discards answers that it already has.
    """
    waiting, together = np.arange(len(shard.timeline)), True
    while len(waiting) and patience.remains():
        done = None
        try:
            with _conversation(shard, sandbox, ledger, log) as conversation:
                for done, stays in enumerate([waiting] if together else waiting[:, None]):  # noqa: B007
                    conversation.feed(stays)
            return
        except VendorFault as fault:
            if done is None:
                patience.failed_to_start(fault.cause)
            elif together or done:
                patience.failed(fault.cause)
                waiting, together = ledger.unfinished(waiting), False
            else:
                patience.failed(fault.cause, waiting[0])
                waiting = waiting[1:]


class _Conversation:
    def __init__(self, shard: Shard, process: Process, ledger: Ledger, log: Log) -> None:
        self._shard, self._process, self._ledger, self._log = shard, process, ledger, log
        self._ended: list[str] = []

    def start(self) -> None:
        start = {"type": "start", "contract": 1, "variables": self._shard.manifest.variables}
        if self._ask(start).get("type") != "ready":
            raise VendorFault(Cause.MALFORMED_OUTPUT)

    def feed(self, stays: Ints) -> None:
        timeline = self._shard.timeline
        rows, lengths = timeline.starts[stays], timeline.lengths[stays]
        ids = timeline.stay_ids[stays].astype(object)
        names, ends, sent = ids.tolist(), set(lengths.tolist()), 0
        while names:
            values = self._shard.values.take(rows, axis=0)
            hour = {"type": "hour", "stays": names, "values": values, "ended": self._ended}
            self._record(rows, self._ask(hour))
            rows, sent, self._ended = rows + 1, sent + 1, []
            if sent in ends:
                going_on = lengths > sent
                self._ended = ids[~going_on].tolist()
                rows, lengths, ids = rows[going_on], lengths[going_on], ids[going_on]
                names = ids.tolist()

    def _ask(self, message: dict[str, object]) -> dict[str, Any]:
        line = self._process.ask(orjson.dumps(message, option=_AS_A_LINE))
        try:
            reply = from_json(line, allow_inf_nan=True)  # one NaN must not cost the other stays
        except ValueError:
            reply = None
        if not isinstance(reply, dict):
            self._log.write(b"[not a reply] " + line[:4096] + b"\n")
            raise VendorFault(Cause.MALFORMED_OUTPUT)
        return reply

    def _record(self, rows: Ints, reply: dict[str, Any]) -> None:
        risk, alert = reply.get("risk"), reply.get("alert")
        for column in (risk,) if alert is None else (risk, alert):
            if not isinstance(column, list):
                raise VendorFault(Cause.MALFORMED_OUTPUT)
            if len(column) != len(rows):
                short = len(column) < len(rows)
                raise VendorFault(Cause.TOO_FEW_ROWS if short else Cause.TOO_MANY_ROWS)
        alerts = None if alert is None else numbers(alert, truth_values=True)
        self._ledger.record(rows, numbers(reply["risk"]), alerts)


@contextmanager
def _conversation(
    shard: Shard, sandbox: Sandbox, ledger: Ledger, log: Log
) -> Iterator[_Conversation]:
    with sandbox.converse(shard.manifest.command, log) as process:
        conversation = _Conversation(shard, process, ledger, log)
        try:
            conversation.start()
            yield conversation
        except VendorFault as fault:
            if fault.cause in _BAD_REPLIES and process.hang_up():
                raise VendorFault(Cause.OUTPUT_FLOOD) from None
            raise
        process.hang_up()
