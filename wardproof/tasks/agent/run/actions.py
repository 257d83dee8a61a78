"""Collect an agent's actions on one shard: each hour's first, and why some hours have none."""

from collections.abc import Sequence

import numpy as np
from pydantic import ValidationError

from wardproof.schemas.base import Bools, Ints
from wardproof.schemas.ehr.agent import Action
from wardproof.schemas.ehr.stays import Timeline
from wardproof.schemas.faults import Cause
from wardproof.tasks.agent.schemas.actions import Actions
from wardproof.vendor_adapters.sandbox.process import Log
from wardproof.vendor_adapters.shard_outputs import HourlyOutputs, ShardResult


class ActionCollector(HourlyOutputs):
    """Keeps the first valid action of each hour, and blames a stay for an invalid one."""

    def __init__(self, timeline: Timeline) -> None:
        super().__init__(timeline)
        self.actions = Actions.idle(timeline.n_rows, valid=False)

    def record(self, rows: Ints, given: Sequence[object], log: Log) -> None:
        """Take parsed JSON for these distinct rows. Actions that are alike are checked once.

        The first action with each fault goes to the log, so that its author can see what it was.
        """
        alike: dict[str, tuple[object, list[int]]] = {}
        for row, is_first, fields in zip(
            rows.tolist(), self.first_answers(rows).tolist(), given, strict=True
        ):
            if is_first:  # by text, since 1 equals true, which alone is valid
                alike.setdefault(repr(fields), (fields, []))[1].append(row)
        for text, (fields, same_rows) in alike.items():
            action = parse_action(fields)
            if isinstance(action, Action):
                for row in same_rows:
                    self.actions.record(row, action)
                continue
            if action not in self.seen:
                log.write(f"[{action}] {text[:4096]}\n".encode())
            for stay in self.timeline.stay_of_row[same_rows]:
                self.blame(stay, action)

    def count_valid_answers(self) -> int:
        """Return how many hours have a valid action."""
        return int(np.count_nonzero(self.actions.valid))

    def arrays(self) -> ShardResult:
        """Return the actions as the columns of a shard's result."""
        return vars(self.actions)

    def missing_answers(self) -> Bools:
        """Return whether each stay has an hour with no valid action."""
        return self.timeline.total(~self.actions.valid) > 0


def parse_action(fields: object) -> Action | Cause:
    """Return the action, or what is wrong with it. A null stands for a field that is left out."""
    if not isinstance(fields, dict):
        return Cause.INVALID_ACTION
    given = {name: value for name, value in fields.items() if value is not None}
    try:
        return Action.model_validate(given)
    except ValidationError as error:
        kinds = {fault["type"] for fault in error.errors()}
    if given.pop("probabilities", None) is not None:
        # The probabilities are to blame only if the action is valid without them.
        without_them = parse_action(given)
        return without_them if isinstance(without_them, Cause) else Cause.BAD_PROBABILITIES
    if "extra_forbidden" in kinds:
        return Cause.UNKNOWN_FIELD
    return Cause.INCOMPLETE_ACTION if kinds <= {"missing", "value_error"} else Cause.INVALID_ACTION
