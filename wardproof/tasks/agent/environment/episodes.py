"""The episodes that an environment plays: a cohort's stays as they are, or pairs for practice."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from wardproof.schemas.base import Floats
from wardproof.schemas.ehr.agent import LEVELS, Level
from wardproof.schemas.ehr.care import Care
from wardproof.tasks.agent.environment.env import Episode
from wardproof.tasks.agent.environment.grading import graders
from wardproof.tasks.agent.environment.indications import needs_of
from wardproof.tasks.agent.environment.observations import Charts
from wardproof.tasks.agent.environment.pairs import pair
from wardproof.tasks.agent.environment.rewards import Hour, Stakes
from wardproof.tasks.risk.metrics.reference import ReferenceStandard


class WholeStays:
    """Every stay from its first hour to its last, whatever the task. It knows no label.

    `opened` is told of each stay before it is shown. `order` has each episode's stay.
    """

    practice = False

    def __init__(
        self,
        charts: Charts,
        *,
        treated: bool,
        opened: Callable[[int], object] = lambda _: None,
        order: Sequence[int] | None = None,
    ) -> None:
        self._order = order or range(len(charts.timeline))
        self._charts, self._opened, self.tasks = charts, opened, LEVELS if treated else LEVELS[:1]

    def __len__(self) -> int:
        return len(self._order)

    def episode(self, number: int, task: Level) -> Episode:
        self._opened(stay := self._order[number])
        return Episode(self._charts.chart(stay))


class PracticePairs:
    """Both stays of each pair, from their first hours to the last graded one."""

    practice = True

    def __init__(
        self,
        truth: ReferenceStandard,
        values: Mapping[str, Floats],
        care: Care | None,
        *,
        opened: Callable[[int], object] = lambda _: None,
    ) -> None:
        self._opened = opened
        self.pairs, self._charts, self._care = pair(truth), Charts(truth.timeline, values), care
        self._needs = needs_of(truth.timeline, values, care.given) if care else None
        self._graders = graders(truth, self.pairs, values, self._needs)
        self._ends = np.cumsum(self.pairs.lengths)
        self._swapped = np.random.default_rng([truth.plan.seed, 8]).integers(
            2, size=len(self.pairs)
        )
        self.tasks = LEVELS if care else LEVELS[:1]

    def __len__(self) -> int:
        return 2 * len(self.pairs)

    def episode(self, number: int, task: Level) -> Episode:
        pairs, grader, n = self.pairs, self._graders[task], number // 2
        side, hours = (
            number % 2 ^ self._swapped[n],
            slice(self._ends[n] - pairs.lengths[n], self._ends[n]),
        )
        stay, sign = pairs.stays[side, n], 1 - 2 * side
        self._opened(int(stay))
        rows = slice(pairs.timeline.starts[stay], pairs.rows[side, hours.stop - 1] + 1)
        worth = (
            (sign * x[hours]).tolist() for x in (grader.suspicion, grader.labs, grader.treatments)
        )
        graded = list(map(Hour, *worth, (-grader.escalation[side, hours]).tolist()))
        length, own = rows.stop - rows.start, self._needs
        hidden = (own.treatments, own.unsafe, own.urgent) if own else ()
        needs, unsafe, urgent = [x[rows].tolist() for x in hidden] or [[0] * length] * 3
        died = self._care.died[stay] if self._care else np.nan
        best = 0.0 if side else float(grader.best[n])
        stakes = Stakes(graded, best, needs, unsafe, urgent, None if np.isnan(died) else bool(died))
        return Episode(self._charts.chart(stay, length), stakes)
