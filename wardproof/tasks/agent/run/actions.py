"""The account of an agent on one shard: each hour's first action, and why the others have none."""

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
    def __init__(self, timeline: Timeline) -> None:
        super().__init__(timeline)
        self.actions = Actions.idle(timeline.n_rows, valid=False)

    def record(self, rows: Ints, given: Sequence[object], log: Log) -> None:
        """Take parsed JSON for these distinct rows. Actions that are alike are checked once.

        The first action with each fault goes to the log, so that its author can see what it was.
        """
        alike: dict[str, tuple[object, list[int]]] = {}
        for row, fresh, fields in zip(
            rows.tolist(), self.first_answers(rows).tolist(), given, strict=True
        ):
            if fresh:  # by text, since 1 equals true, which alone is valid
                alike.setdefault(repr(fields), (fields, []))[1].append(row)
        for text, (fields, own) in alike.items():
            if isinstance(action := checked(fields), Action):
                for row in own:
                    self.actions.record(row, action)
                continue
            if action not in self.seen:
                log.write(f"[{action}] {text[:4096]}\n".encode())
            for stay in self.timeline.stay_of_row[own]:
                self.blame(stay, action)

    def scored(self) -> int:
        return int(np.count_nonzero(self.actions.valid))

    def arrays(self) -> ShardResult:
        return vars(self.actions)

    def lacking(self) -> Bools:
        return self.timeline.total(~self.actions.valid) > 0


def checked(fields: object) -> Action | Cause:
    """Return the action, or what is wrong with it. A null stands for a field that is left out."""
    if not isinstance(fields, dict):
        return Cause.INVALID_ACTION
    given = {name: value for name, value in fields.items() if value is not None}
    try:
        return Action.model_validate(given)
    except ValidationError as error:
        kinds = {fault["type"] for fault in error.errors()}
    if given.pop("probabilities", None) is not None:
        return rest if isinstance(rest := checked(given), Cause) else Cause.BAD_PROBABILITIES
    if "extra_forbidden" in kinds:
        return Cause.UNKNOWN_FIELD
    return Cause.INCOMPLETE_ACTION if kinds <= {"missing", "value_error"} else Cause.INVALID_ACTION
