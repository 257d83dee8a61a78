"""Work out what is known by each hour of some stays."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from wardproof.schemas.base import Floats
from wardproof.schemas.ehr.agent import LAB_VARIABLES, VARIABLES, VITALS
from wardproof.schemas.ehr.stays import Timeline
from wardproof.tasks.agent.environment.replay import Chart
from wardproof.tasks.risk.metrics.news2 import NEWS2, news2_points


def carried(timeline: Timeline, values: Floats) -> tuple[Floats, Floats]:
    """Return the latest value at each hour of its stay, and how many hours old it is."""
    rows, recorded = np.arange(len(values)), ~np.isnan(values)
    recorded[timeline.starts] = True
    source = np.maximum.accumulate(np.where(recorded, rows, 0))
    return values[source], np.where(np.isnan(values[source]), np.nan, rows - source)


def severity(latest: Callable[[str], Floats]) -> Floats:
    """Return NEWS2's points for the vital signs, given a way to get each one's latest values."""
    return np.asarray(sum(news2_points(x, latest(x)) for x in VITALS if x in NEWS2))


def known(timeline: Timeline, values: Mapping[str, Floats]) -> Floats:
    """Return the rows of a `Chart` for all these stays, with NaN for None."""
    latest = {name: carried(timeline, values[name]) for name in VARIABLES}
    shown = (latest[x][0] for x in VARIABLES if x not in LAB_VARIABLES)
    labs = (latest[x][n] for n in (0, 1) for x in LAB_VARIABLES)
    return np.column_stack([*shown, severity(lambda x: latest[x][0]), *labs])


def as_rows(table: Floats) -> list[list[Any]]:
    cells = table.astype(object)
    cells[np.isnan(table)] = None
    rows: list[list[Any]] = cells.tolist()
    return rows


class Charts:
    def __init__(self, timeline: Timeline, values: Mapping[str, Floats]) -> None:
        self.timeline, self.table = timeline, known(timeline, values)

    def chart(self, stay: int, length: int | None = None) -> Chart:
        rows = self.table[self.timeline.slice(stay)][:length]
        return Chart(int(self.timeline.first_hours[stay]), as_rows(rows))
