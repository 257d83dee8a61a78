"""Work out what is known by each hour of some stays."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from wardproof.schemas.base import Floats
from wardproof.schemas.ehr.agent import LAB_VARIABLES, VARIABLES, VITALS
from wardproof.schemas.ehr.stays import Timeline
from wardproof.tasks.agent.environment.replay import Chart
from wardproof.tasks.risk.metrics.news2 import NEWS2, news2_points


def carry_forward(timeline: Timeline, values: Floats) -> tuple[Floats, Floats]:
    """Return the latest value at each hour of its stay, and how many hours old it is."""
    rows = np.arange(len(values))
    recorded = ~np.isnan(values)
    recorded[timeline.starts] = True  # so that nothing is carried from one stay into the next
    source = np.maximum.accumulate(np.where(recorded, rows, 0))
    return values[source], np.where(np.isnan(values[source]), np.nan, rows - source)


def severity(latest: Callable[[str], Floats]) -> Floats:
    """Return NEWS2's points for the vital signs, given a way to get each one's latest values."""
    return np.asarray(sum(news2_points(name, latest(name)) for name in VITALS if name in NEWS2))


def chart_table(timeline: Timeline, values: Mapping[str, Floats]) -> Floats:
    """Return the rows of a `Chart` for all these stays, with NaN for None."""
    latest: dict[str, Floats] = {}
    ages: dict[str, Floats] = {}
    for name in VARIABLES:
        latest[name], ages[name] = carry_forward(timeline, values[name])
    columns = [latest[name] for name in VARIABLES if name not in LAB_VARIABLES]
    columns.append(severity(lambda name: latest[name]))
    columns += [latest[name] for name in LAB_VARIABLES]
    columns += [ages[name] for name in LAB_VARIABLES]
    return np.column_stack(columns)


def as_rows(table: Floats) -> list[list[Any]]:
    """Return a table as plain lists, with None for NaN."""
    cells = table.astype(object)
    cells[np.isnan(table)] = None
    rows: list[list[Any]] = cells.tolist()
    return rows


class Charts:
    """The charts of some stays, worked out once for all of them."""

    def __init__(self, timeline: Timeline, values: Mapping[str, Floats]) -> None:
        self.timeline = timeline
        self.table = chart_table(timeline, values)

    def chart(self, stay: int, length: int | None = None) -> Chart:
        """Return one stay's chart, or only its first `length` hours."""
        rows = self.table[self.timeline.slice(stay)][:length]
        return Chart(int(self.timeline.first_hours[stay]), as_rows(rows))
