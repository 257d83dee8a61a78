"""The FROC curves, and the ROC curves of each composition."""

import numpy as np
from matplotlib.ticker import NullLocator

from wardproof.reports import formatting
from wardproof.reports.charts.canvas import Series, as_percent, chart, column
from wardproof.tasks.nodules.schemas.evaluation import DetectorEvaluation
from wardproof.tasks.nodules.schemas.metrics import FROC_RATES

Lines = list[Series[DetectorEvaluation]]
_RATE_LABELS = ("1/8", "1/4", "1/2", "1", "2", "4", "8")
_LOWEST_RATE = FROC_RATES[0] / 2
_HIGHEST_RATE = FROC_RATES[-1] * 1.2


def froc(lines: Lines) -> str:
    """Draw each vendor's FROC curve with its interval, and return the SVG.

    A vendor's own threshold is a dot, which stands at the edge if it lies beyond the axis.
    """
    with chart(1, 3, lines) as figure:
        (axes,) = figure.axes
        for line in lines:
            model = line.model
            sensitivities = [point.sensitivity for point in model.froc]
            if model.froc_curve:
                rates = np.geomspace(_LOWEST_RATE, _HIGHEST_RATE, 400)
                line.line(axes, rates, np.interp(rates, *np.transpose(model.froc_curve)))
            low = column(sensitivities, "low")
            high = column(sensitivities, "high")
            colour = line.look["color"]
            axes.fill_between(FROC_RATES, low, high, color=colour, alpha=0.12, linewidth=0)
            rate = model.false_positives_per_scan.value
            if rate is not None:
                line.point(axes, np.clip(rate, _LOWEST_RATE, _HIGHEST_RATE), model.recall.value, 8)
        axes.set(
            title="FROC",
            xscale="log",
            xlim=(_LOWEST_RATE / 1.06, _HIGHEST_RATE * 1.06),
            ylim=(-0.02, 1.02),
        )
        axes.set(xlabel="False marks a scan (log scale)", ylabel="Nodules detected")
        axes.set_xticks(FROC_RATES, _RATE_LABELS)
        axes.xaxis.set_minor_locator(NullLocator())
        as_percent(axes.yaxis)
    return figure.svg


def roc(lines: Lines) -> str:
    """Draw the vendors' ROC curves, with a panel for each composition, and return the SVG."""
    with chart(3, 2.55, lines) as figure:
        for axes, (name, label) in zip(figure.axes, formatting.COMPOSITIONS.items(), strict=True):
            with_curve = [line for line in lines if line.model.roc_curves.get(name)]
            for line in with_curve:
                line.line(axes, *np.transpose(line.model.roc_curves[name]))
            if not with_curve:
                axes.text(0.5, 0.5, formatting.UNDEFINED, ha="center")
            axes.set(title=label.capitalize(), xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
            axes.set(xlabel="Negative scans falsely marked", xticks=(0, 0.5, 1), yticks=(0, 0.5, 1))
            as_percent(axes.xaxis, axes.yaxis)
        figure.axes[0].set_ylabel("Nodules detected")
    return figure.svg
