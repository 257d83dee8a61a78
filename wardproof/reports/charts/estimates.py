"""Charts of figures with their intervals: by group, and by hour before onset."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wardproof.reports import formatting
from wardproof.reports.charts.canvas import Series, chart, column
from wardproof.schemas.metrics import estimate_at


def by_group(
    lines: list[Series[Any]], groups: Sequence[tuple[str, str]], metrics: Sequence[str]
) -> str:
    """Draw a row for each group, and in it a point and an interval for each model."""
    height = 0.8 + len(groups) * (0.08 + 0.07 * len(lines))
    with chart(len(metrics), height, lines, left=1.9) as drawn:
        for axes, metric in zip(drawn.axes, metrics, strict=True):
            for n, line in enumerate(lines):
                found = [estimate_at(line.model.groups[x][value], metric) for x, value in groups]
                rows = np.arange(len(groups)) + 0.7 * ((n + 0.5) / len(lines) - 0.5)
                colour = line.look["color"]
                axes.hlines(
                    rows, column(found, "low"), column(found, "high"), colour, linewidth=1.2
                )
                axes.plot(column(found, "value"), rows, line.marker, color=colour, markersize=3)
            labels = [
                _plain(f"{attribute}: {value}".replace("_", " "), n)
                for n, (attribute, value) in enumerate(groups)
            ]
            axes.set_yticks(
                range(len(groups)), labels if axes is drawn.axes[0] else [""] * len(groups)
            )
            axes.set(title=formatting.metric_in_full(metric), ylim=(len(groups) - 0.5, -0.5))
            axes.tick_params(axis="y", length=0)
            axes.locator_params(axis="x", nbins=4)
            axes.grid(axis="y", visible=False)
            if not any(np.isfinite(x.get_xdata()).any() for x in axes.lines):
                axes.set_xticks([])
                axes.text(0.5, 0.5, "none to show", ha="center", transform=axes.transAxes)
            for row in range(1, len(groups), 2):
                axes.axhspan(row - 0.5, row + 0.5, color="#f3f5f7", linewidth=0, zorder=0)
    return drawn.svg


def _plain(label: str, row: int) -> str:
    """A name that a chart's font might lack is given by its row in the tables."""
    if not (label.isascii() and label.isprintable()):
        return f"group in row {row + 1}"
    return label if len(label) <= 30 else f"{label[:14]}…{label[-15:]}"
