"""Charts of one vendor's figures, from report to report."""

from collections.abc import Mapping

import numpy as np
from matplotlib.ticker import MaxNLocator

from wardproof.reports import formatting
from wardproof.reports.charts.canvas import as_percent, chart, column
from wardproof.schemas.comparison import Trend
from wardproof.schemas.metrics import Estimate

PANELS = 3  # the most in a row
_COLOUR, _ABSENT = "#0072B2", Estimate(value=None, low=None, high=None)


def over_reports(figures: Mapping[str, Trend], panels: int) -> str:
    """Draw a panel for each figure. A report that lacks it leaves a gap in the line."""
    with chart(panels, 1.9, ()) as drawn:
        for axes, (path, trend) in zip(drawn.axes, figures.items(), strict=False):
            estimates, places = (
                [x or _ABSENT for x in trend.values],
                np.arange(len(trend.values)) + 1,
            )
            value, low, high = (column(estimates, x) for x in ("value", "low", "high"))
            if not np.isnan(value[0]):
                axes.axhline(value[0], color="#8a939b", linestyle="--", linewidth=0.8)
            axes.vlines(places, low, high, _COLOUR, linewidth=1)
            axes.plot(places, value, "o-", color=_COLOUR, markersize=3.5)
            axes.set(title=formatting.metric_in_full(path), xlabel="Report")
            axes.set_xlim(0.5, len(places) + 0.5)
            axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
            axes.locator_params(axis="y", nbins=5)
            if formatting.metric(path)[1] is formatting.percent:
                as_percent(axes.yaxis)
        for spare in drawn.axes[len(figures) :]:
            spare.remove()
    return drawn.svg
