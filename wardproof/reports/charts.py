"""The report's charts, as SVG. They are labelled with models' short names, which are plain."""

import io
import itertools
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter

from wardproof.reports import wording
from wardproof.schemas.evaluation import Curve, Estimate, Evaluation, ModelEvaluation

# Okabe and Ito's colours, which stay apart under colour blindness. Baselines are grey.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_MARKERS = "osD^vPX"
_STYLE = {
    "font.size": 7.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.edgecolor": "#55616d",
    "axes.titlesize": 8.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "grid.color": "#e4e8ec",
    "lines.linewidth": 1.3,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "text.parse_math": False,
    "svg.hashsalt": "wardproof",
}
_WIDTH = 6.93  # inches between the page's margins
_FEW_LEVELS = 30


@dataclass(frozen=True)
class Series:
    label: str
    model: ModelEvaluation
    look: dict[str, Any]
    marker: str

    def line(self, axes: Axes, x: Any, y: Any, **options: Any) -> None:
        axes.plot(np.array(x, float), np.array(y, float), label=self.label, **self.look, **options)

    def point(self, axes: Axes, x: float | None, y: float | None) -> None:
        if x is not None and y is not None:
            axes.plot(x, y, self.marker, color=self.look["color"], mec="white", ms=6, zorder=3)


@dataclass
class Chart:
    axes: list[Axes]
    svg: str = field(default="", init=False)


def series(evaluation: Evaluation) -> list[Series]:
    """Give each model one look, the same in every chart."""
    colours = itertools.product(("-", "-."), _COLOURS)
    greys = itertools.product(("#222222", "#8a939b"), ("--", ":"))
    vendor_looks, baseline_looks = itertools.cycle(colours), itertools.cycle(greys)
    found = []
    for (key, model), marker in zip(wording.shown(evaluation).items(), itertools.cycle(_MARKERS)):
        if key in evaluation.vendors:
            (dashes, colour), label = next(vendor_looks), key if len(key) < 28 else key[:26] + "…"
        else:
            (colour, dashes), label = next(baseline_looks), f"{model.display_name} (baseline)"
        found.append(Series(label, model, {"color": colour, "linestyle": dashes}, marker))
    return found


@contextmanager
def chart(rows: int, columns: int, height: float, *, legend: bool = True) -> Iterator[Chart]:
    with style.context(["default", _STYLE]):
        figure = Figure((_WIDTH, height), layout="constrained")
        drawn = Chart(list(figure.subplots(rows, columns, squeeze=False).flat))
        yield drawn
        handles, labels = drawn.axes[0].get_legend_handles_labels()
        if legend and handles:
            figure.legend(handles, labels, loc="outside lower center", ncols=3, handlelength=3)
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator")))
        drawn.svg = text.getvalue()


def intervals(
    lines: list[Series], panels: Mapping[str, tuple[Callable[[ModelEvaluation], Estimate], float]]
) -> str:
    """Draw each model's figure with its interval. A panel marks the value of no skill."""
    with chart(1, len(panels), 0.5 + 0.17 * len(lines), legend=False) as drawn:
        for axes, (title, (pick, no_skill)) in zip(drawn.axes, panels.items(), strict=True):
            axes.axvline(no_skill, color="#55616d", linewidth=0.8)
            for row, line in enumerate(lines):
                estimate = pick(line.model)
                spread = np.array([estimate.low, estimate.high], float)
                axes.plot(spread, [row, row], color=line.look["color"], linewidth=1.6)
                line.point(axes, estimate.value, row)
            labels = [line.label if axes is drawn.axes[0] else "" for line in lines]
            axes.set_yticks(range(len(lines)), labels)
            axes.set(title=title, ylim=(len(lines) - 0.4, -0.6))
            axes.tick_params(axis="y", length=0)
    return drawn.svg


def ranking_curves(lines: list[Series], prevalence: float) -> str:
    with chart(1, 2, 3.5) as drawn:
        roc, precision = drawn.axes
        roc.plot([0, 1], [0, 1], color="#b5bcc3", linewidth=0.8)
        precision.axhline(prevalence, color="#b5bcc3", linewidth=0.8)
        top = 3 * prevalence
        for line, curve in _curves(lines):
            hourly = line.model.hourly
            line.line(roc, [0, *curve.false_positive_rate, 1], [0, *curve.recall, 1])
            line.point(roc, hourly.false_positive_rate.value, hourly.recall.value)
            x, y = np.array(curve.recall, float), np.array(curve.precision, float)
            line.line(precision, [0, *x], [y[0], *y], drawstyle="steps-pre")
            line.point(precision, hourly.recall.value, hourly.precision.value)
            top = max(top, *np.nan_to_num(y[x >= 0.02]), hourly.precision.value or 0)
        roc.set(
            title="ROC", xlabel="False-positive rate", ylabel="Recall", xlim=(0, 1), ylim=(0, 1)
        )
        precision.set(title="Precision and recall", xlabel="Recall", ylabel="Precision")
        precision.set(xlim=(0, 1), ylim=(0, min(1.02, 1.15 * top)))
        for axis in (roc.xaxis, roc.yaxis, precision.xaxis, precision.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
    return drawn.svg


def utility_curves(lines: list[Series]) -> str:
    with chart(1, 2, 3.5) as drawn:
        by_threshold, by_rate = drawn.axes
        best, lowest = 0.05, 0.1
        for line, curve in _curves(lines):
            x, y = np.array(curve.threshold), np.array(curve.utility, float)
            line.line(by_threshold, x, y, drawstyle="steps-post")
            dots = {"marker": "."} if len(x) < _FEW_LEVELS else {}
            line.line(by_rate, [0, *curve.alert_rate], [0, *y], **dots)
            line.point(by_rate, line.model.hourly.alert_rate.value, line.model.utility.value)
            best = max(best, *np.nan_to_num(y), line.model.utility.value or 0)
            if (peak := x[np.nan_to_num(y).argmax()]) > 0:
                lowest = min(lowest, peak)
        by_threshold.set(title="Utility by threshold", xlabel="Alert at or above this risk")
        if lowest < 0.1:  # a calibrated model's useful thresholds lie near the prevalence
            by_threshold.set(xscale="log", xlim=(max(lowest / 10, 1e-12), 1))
            by_threshold.set_xlabel("Alert at or above this risk (log scale)")
            by_threshold.xaxis.set_major_locator(LogLocator(numticks=6))
            by_threshold.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:g}"))
            by_threshold.xaxis.set_minor_formatter(NullFormatter())
        by_rate.set(title="Utility by alert rate", xlabel="Share of hours alerted", xlim=(0, 1))
        by_rate.xaxis.set_major_formatter(PercentFormatter(1))
        for axes in drawn.axes:
            axes.axhline(0, color="#55616d", linewidth=0.8)
            axes.set(ylabel="Utility", ylim=(-max(best, 0.2), 1.15 * best))
    return drawn.svg


def _curves(lines: list[Series]) -> list[tuple[Series, Curve]]:
    return [(x, x.model.curve) for x in lines if x.model.curve and x.model.curve.threshold]
