"""How long a container may work on its files: by their size, and by the vendor's pace so far.

A busy loop cannot be told from slow work that is written at the end. So the limit on a group of
cases costs no answer: the group is only tried again in smaller parts. A case is lost only if it
runs out of time alone, under a far longer limit. All limits are in units of the policy's `stall`.
"""

from typing import NamedTuple

# The work for which a vendor of unknown pace is allowed one more `stall`.
ROWS_PER_STALL, SLICES_PER_STALL = 20_000, 100
_FOR_A_GROUP, _MOST_FOR_ITS_SIZE = 3, 3
_FOR_THE_FIRST_CASE, _FOR_A_CASE = 6, 2
_TO_SPARE = 0.1
_MOST_LOST = 24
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
        self._stall, self._known = stall, list(earlier.timings)
        self.timings: list[Timing] = []
        self.seconds_lost = 0.0
        self._cases_timed_out = earlier.cases_timed_out

    def finished(self, work: float, seconds: float) -> None:
        self.timings.append(Timing(work, seconds))
        self._known.append(self.timings[-1])

    def timed_out(self, seconds: float, *, alone: bool) -> None:
        self.seconds_lost += seconds
        self._cases_timed_out += alone

    def trusted_work(self) -> float:
        """Return the most work whose time can be predicted, which is 0 until a container ends."""
        return _GROWTH * max((timing.work for timing in self._known), default=0)

    def limit(self, work: float, *, alone: bool) -> float:
        """Return the seconds allowed for this work, which is one case's if `alone`."""
        if alone:
            untried = not (self._known or self._cases_timed_out)
            stalls = _FOR_THE_FIRST_CASE if untried else _FOR_A_CASE
            return self._stall * (stalls + work) + _SLOWDOWN * self._predicted(work)
        if work <= self.trusted_work():
            return self._stall * _TO_SPARE + _SLOWDOWN * self._predicted(work)
        by_size = self._stall * (_FOR_A_GROUP + min(work, _MOST_FOR_ITS_SIZE))
        return by_size + _SLOWDOWN * self._predicted(self.trusted_work())

    def too_much_lost(self) -> bool:
        """Whether the shard's time-outs have cost so much that it should be given up."""
        if not self._known and self._cases_timed_out > 1:
            return True
        useful = sum(timing.seconds for timing in self.timings)
        longest = max((timing.seconds for timing in self._known), default=0)
        allowed = self._stall * _MOST_LOST + _SLOWDOWN * (useful + longest)
        return bool(self._known) and self.seconds_lost > allowed

    def _predicted(self, work: float) -> float:
        """Less work takes no longer, as start-up may be all of the time; more, in proportion."""
        return min((x.seconds * max(1, work / x.work) for x in self._known), default=0)
