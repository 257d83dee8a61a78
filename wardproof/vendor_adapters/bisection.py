"""Find the cases that a vendor fails on by halving its input, as every file contract does."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wardproof.schemas.base import Floats, Ints
from wardproof.schemas.faults import Cause
from wardproof.vendor_adapters.pace import Pace
from wardproof.vendor_adapters.retry import RetryBudget
from wardproof.vendor_adapters.shard_outputs import ShardOutputs


class Attempt(NamedTuple):
    """How one container ended. It has a `failure` if the cases that wait deserve another try."""

    failure: Cause | None
    seconds: float


def bisect_failures(
    groups: list[Ints],
    work: Floats,
    attempt: Callable[[Ints, float], Attempt],
    outputs: ShardOutputs,
    retry_budget: RetryBudget,
) -> None:
    """Hand over each group. After a failure, halve what is left until the bad case is alone.

    `work` is each case's size, as `Pace` counts it, and `attempt` is told its time limit. While
    nothing at all has been scored, single cases go first, so that a vendor that fails on everything
    is soon given up.
    """
    pace = retry_budget.pace
    while groups and retry_budget.can_retry():
        group = groups.pop()
        size = _next_size(work[group], outputs, pace)
        if size < len(group):
            groups.append(group[size:])
            group = group[:size]
        group_work = float(work[group].sum())
        scored_before = outputs.count_valid_answers()
        limit = pace.limit(group_work, alone=len(group) == 1)
        failure, seconds = attempt(group, limit)
        if failure is None:
            if outputs.count_valid_answers() > scored_before:
                pace.finished(group_work, seconds)
            continue
        waiting = outputs.unfinished(group)
        alone = len(group) == len(waiting) == 1
        if failure is Cause.TIMED_OUT:
            pace.timed_out(seconds, alone=alone)
        if failure is Cause.TIMED_OUT and len(group) > 1 and seconds >= limit:
            retry_budget.interrupted()
        else:
            retry_budget.failed(failure, group[0] if alone else None)
        if not alone:
            groups += [half for half in np.array_split(waiting, 2) if len(half)]
    if groups and pace.seconds_lost:
        outputs.seen.add(Cause.TIMED_OUT)


def _next_size(work: Floats, outputs: ShardOutputs, pace: Pace) -> int:
    """Return how many of a group's cases to hand over."""
    if outputs.seen and not outputs.count_valid_answers():
        return 1
    if pace.seconds_lost:  # from here on, only as much as its pace is known for
        return max(int(np.count_nonzero(work.cumsum() <= pace.trusted_work())), 1)
    return len(work)
