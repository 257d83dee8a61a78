"""The episodes that an environment plays: a cohort's stays as they are, or pairs for practice."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from wardproof.schemas.base import Floats
from wardproof.schemas.ehr.agent import LEVELS, Level
from wardproof.schemas.ehr.care import Care
from wardproof.tasks.agent.environment.env import Episode
from wardproof.tasks.agent.environment.grading import Grader, build_graders
from wardproof.tasks.agent.environment.indications import find_indications
from wardproof.tasks.agent.environment.observations import Charts
from wardproof.tasks.agent.environment.pairs import SEPTIC_SIDE, match_pairs
from wardproof.tasks.agent.environment.rewards import Hour, Stakes
from wardproof.tasks.risk.metrics.reference import ReferenceStandard


class WholeStays:
    """Every stay from its first hour to its last, whatever the task. It knows no label.

    `opened` is called with each stay before it is shown. `order` has each episode's stay.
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
        self._charts = charts
        self._opened = opened
        self.tasks = LEVELS if treated else LEVELS[:1]

    def __len__(self) -> int:
        return len(self._order)

    def episode(self, number: int, task: Level) -> Episode:
        """Return one whole stay, with no rewards."""
        stay = self._order[number]
        self._opened(stay)
        return Episode(self._charts.chart(stay))


class PracticePairs:
    """Both stays of each pair, from their first hours to the last graded one."""

    practice = True

    def __init__(
        self,
        reference: ReferenceStandard,
        values: Mapping[str, Floats],
        care: Care | None,
        *,
        opened: Callable[[int], object] = lambda _: None,
    ) -> None:
        timeline = reference.timeline
        self.pairs = match_pairs(reference)
        self.tasks = LEVELS if care else LEVELS[:1]
        self._opened = opened
        self._care = care
        self._charts = Charts(timeline, values)
        self._indications = find_indications(timeline, values, care.given) if care else None
        self._graders = build_graders(reference, self.pairs, values, self._indications)
        self._ends = np.cumsum(self.pairs.lengths)
        # A coin decides which side of each pair comes first, so that a number reveals no label.
        rng = np.random.default_rng([reference.plan.seed, 8])
        self._swapped = rng.integers(2, size=len(self.pairs))

    def __len__(self) -> int:
        return 2 * len(self.pairs)

    def episode(self, number: int, task: Level) -> Episode:
        """Return one side of a pair, with what each of its hours is worth under `task`."""
        pairs = self.pairs
        grader = self._graders[task]
        pair = number // 2
        side = (number % 2) ^ self._swapped[pair]
        stay = pairs.stays[side, pair]
        self._opened(int(stay))

        hours = slice(self._ends[pair] - pairs.lengths[pair], self._ends[pair])
        rows = slice(pairs.timeline.starts[stay], pairs.rows[side, hours.stop - 1] + 1)
        length = rows.stop - rows.start
        if self._indications:
            needs = self._indications.treatments[rows].tolist()
            unsafe = self._indications.unsafe[rows].tolist()
            urgent = self._indications.urgent[rows].tolist()
        else:
            needs = [0] * length
            unsafe = urgent = [False] * length
        died = self._care.died[stay] if self._care else np.nan
        stakes = Stakes(
            graded=_graded_hours(grader, side, hours),
            best=float(grader.best[pair]) if side == SEPTIC_SIDE else 0.0,
            needs=needs,
            unsafe=unsafe,
            urgent=urgent,
            died=None if np.isnan(died) else bool(died),
        )
        return Episode(self._charts.chart(stay, length), stakes)


def _graded_hours(grader: Grader, side: int, hours: slice) -> list[Hour]:
    """Return what each hour is worth. What the septic side earns, the other side loses."""
    sign = 1 if side == SEPTIC_SIDE else -1
    suspicion = (sign * grader.suspicion[hours]).tolist()
    labs = (sign * grader.labs[hours]).tolist()
    treatments = (sign * grader.treatments[hours]).tolist()
    escalation = (-grader.escalation[side, hours]).tolist()
    return list(map(Hour, suspicion, labs, treatments, escalation))
