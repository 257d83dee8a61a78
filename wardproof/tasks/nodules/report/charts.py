"""The FROC curves, and the ROC curves of each composition."""

import numpy as np
from matplotlib.ticker import NullLocator

from wardproof.reports import formatting
from wardproof.reports.charts.canvas import Series, as_percent, chart, column
from wardproof.tasks.nodules.schemas.evaluation import DetectorEvaluation
from wardproof.tasks.nodules.schemas.metrics import FROC_RATES

Lines = list[Series[DetectorEvaluation]]
_RATES = ("1/8", "1/4", "1/2", "1", "2", "4", "8")
_FEWEST, _MOST = FROC_RATES[0] / 2, FROC_RATES[-1] * 1.2


def froc(lines: Lines) -> str:
    """A vendor's own threshold is a dot, which stands at the edge if it lies beyond the axis."""
    with chart(1, 3, lines) as drawn:
        (axes,) = drawn.axes
        for line in lines:
            model = line.model
            read = [x.sensitivity for x in model.froc]
            if model.froc_curve:
                rates = np.geomspace(_FEWEST, _MOST, 400)
                line.line(axes, rates, np.interp(rates, *np.transpose(model.froc_curve)))
            ends = column(read, "low"), column(read, "high")
            axes.fill_between(FROC_RATES, *ends, color=line.look["color"], alpha=0.12, linewidth=0)
            if (rate := model.false_positives_per_scan.value) is not None:
                line.point(axes, np.clip(rate, _FEWEST, _MOST), model.recall.value, 8)
        axes.set(
            title="FROC", xscale="log", xlim=(_FEWEST / 1.06, _MOST * 1.06), ylim=(-0.02, 1.02)
        )
        axes.set(xlabel="False marks a scan (log scale)", ylabel="Nodules detected")
        axes.set_xticks(FROC_RATES, _RATES)
        axes.xaxis.set_minor_locator(NullLocator())
        as_percent(axes.yaxis)
    return drawn.svg


def roc(lines: Lines) -> str:
    with chart(3, 2.55, lines) as drawn:
        for axes, (name, words) in zip(drawn.axes, formatting.COMPOSITIONS.items(), strict=True):
            curves = [(x, own) for x in lines if (own := x.model.roc_curves.get(name))]
            for line, curve in curves:
                line.line(axes, *np.transpose(curve))
            if not curves:
                axes.text(0.5, 0.5, formatting.UNDEFINED, ha="center")
            axes.set(title=words.capitalize(), xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
            axes.set(xlabel="Negative scans falsely marked", xticks=(0, 0.5, 1), yticks=(0, 0.5, 1))
            as_percent(axes.xaxis, axes.yaxis)
        drawn.axes[0].set_ylabel("Nodules detected")
    return drawn.svg
