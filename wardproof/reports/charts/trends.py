"""Charts of one vendor's metrics, from report to report."""

from collections.abc import Mapping

import numpy as np
from matplotlib.ticker import MaxNLocator

from wardproof.reports import formatting
from wardproof.reports.charts.canvas import as_percent, chart, column
from wardproof.schemas.comparison import Trend
from wardproof.schemas.metrics import Estimate

PANELS = 3  # the most in a row
_COLOUR = "#0072B2"
_ABSENT = Estimate(value=None, low=None, high=None)


def over_reports(trends: Mapping[str, Trend], panels: int) -> str:
    """Draw a panel for each metric. A report that lacks it leaves a gap in the line."""
    with chart(panels, 1.9, ()) as canvas:
        for axes, (path, trend) in zip(canvas.axes, trends.items(), strict=False):
            estimates = [estimate or _ABSENT for estimate in trend.values]
            report_numbers = np.arange(len(trend.values)) + 1
            value, low, high = (column(estimates, name) for name in ("value", "low", "high"))
            if not np.isnan(value[0]):
                axes.axhline(value[0], color="#8a939b", linestyle="--", linewidth=0.8)
            axes.vlines(report_numbers, low, high, _COLOUR, linewidth=1)
            axes.plot(report_numbers, value, "o-", color=_COLOUR, markersize=3.5)
            axes.set(title=formatting.full_label(path), xlabel="Report")
            axes.set_xlim(0.5, len(report_numbers) + 0.5)
            axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
            axes.locator_params(axis="y", nbins=5)
            if formatting.label_and_style(path)[1] is formatting.percent:
                as_percent(axes.yaxis)
        for spare in canvas.axes[len(trends) :]:
            spare.remove()
    return canvas.svg
