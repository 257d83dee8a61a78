"""How long a container may work on its files: by their size, and by the vendor's pace so far.

A busy loop cannot be told from slow work that is written at the end. So the limit on a group of
cases costs no answer: the group is only tried again in smaller parts. A case is lost only if it
runs out of time alone, under a far longer limit. All limits are in units of the policy's `stall`.
"""

from typing import NamedTuple

# The work for which a vendor of unknown pace is allowed one more `stall`.
ROWS_PER_STALL = 20_000
SLICES_PER_STALL = 100

_GROUP_STALLS = 3  # for a group of cases whose time cannot be predicted
_MAX_STALLS_FOR_SIZE = 3  # the most that such a group's size adds
_FIRST_CASE_STALLS = 6  # for a case alone, while nothing is known of the vendor
_CASE_STALLS = 2  # for any later case alone
_SPARE_STALLS = 0.1  # added to a predicted time
_MAX_STALLS_LOST = 24  # to time-outs, in one shard
_SLOWDOWN = 4  # a container may take this many times what the vendor's pace predicts
_GROWTH = 8  # a pace is trusted for up to this many times the work on which it was measured


class Timing(NamedTuple):
    """A container that ended well and gave answers."""

    work: float
    seconds: float


class TimingHistory(NamedTuple):
    """What a run's finished shards have shown."""

    timings: tuple[Timing, ...] = ()
    cases_timed_out: int = 0


NO_HISTORY = TimingHistory()


class Pace:
    """The timings of one shard, and the limits that follow from them and from earlier shards'."""

    def __init__(self, stall: float, earlier: TimingHistory = NO_HISTORY) -> None:
        self._stall = stall
        self._known = list(earlier.timings)
        self.timings: list[Timing] = []
        self.seconds_lost = 0.0
        self._cases_timed_out = earlier.cases_timed_out

    def finished(self, work: float, seconds: float) -> None:
        """Record a container that ended well and gave answers."""
        self.timings.append(Timing(work, seconds))
        self._known.append(self.timings[-1])

    def timed_out(self, seconds: float, *, alone: bool) -> None:
        """Record a container that ran out of time, on a single case if `alone`."""
        self.seconds_lost += seconds
        if alone:
            self._cases_timed_out += 1

    def trusted_work(self) -> float:
        """Return the most work whose time can be predicted, which is 0 until a container ends."""
        return _GROWTH * max((timing.work for timing in self._known), default=0)

    def limit(self, work: float, *, alone: bool) -> float:
        """Return the seconds allowed for this work, which is one case's if `alone`."""
        if alone:
            untried = not (self._known or self._cases_timed_out)
            stalls = _FIRST_CASE_STALLS if untried else _CASE_STALLS
            return self._stall * (stalls + work) + _SLOWDOWN * self._predict_seconds(work)
        if work <= self.trusted_work():
            return self._stall * _SPARE_STALLS + _SLOWDOWN * self._predict_seconds(work)
        by_size = self._stall * (_GROUP_STALLS + min(work, _MAX_STALLS_FOR_SIZE))
        return by_size + _SLOWDOWN * self._predict_seconds(self.trusted_work())

    def has_lost_too_much(self) -> bool:
        """Return whether the shard's time-outs have cost so much that it should be given up."""
        if not self._known and self._cases_timed_out > 1:
            return True
        useful = sum(timing.seconds for timing in self.timings)
        longest = max((timing.seconds for timing in self._known), default=0)
        allowed = self._stall * _MAX_STALLS_LOST + _SLOWDOWN * (useful + longest)
        return bool(self._known) and self.seconds_lost > allowed

    def _predict_seconds(self, work: float) -> float:
        """Return the shortest time that any known timing predicts for this work.

        Less work takes no longer, as start-up may be all of the time. More work takes longer in
        proportion.
        """
        return min(
            (timing.seconds * max(1, work / timing.work) for timing in self._known), default=0
        )
