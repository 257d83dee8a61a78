"""What all charts share: one look for each model, and the page's style.

Models are labelled with their short names, which are plain.
"""

import io
import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import ceil
from typing import Any, Generic, TypeVar

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter

from wardproof.reports import formatting
from wardproof.schemas.base import Floats
from wardproof.schemas.evaluation import AnyModelEvaluation, HasModels
from wardproof.schemas.metrics import Estimate

# Okabe and Ito's colours, which stay apart under colour blindness. Baselines are grey.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_MARKERS = "osDoPX"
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
    "svg.fonttype": "none",
    "svg.hashsalt": "wardproof",
}
M = TypeVar("M", bound=AnyModelEvaluation)
_WIDTH = 6.93  # inches between the page's margins


@dataclass(frozen=True)
class Series(Generic[M]):
    """One model as charts draw it. `look` holds its line's colour and dashes."""

    label: str
    model: M
    look: dict[str, Any]
    marker: str

    def line(self, axes: Axes, x: Any, y: Any, **options: Any) -> None:
        """Draw a line, with a gap at each null."""
        axes.plot(np.array(x, float), np.array(y, float), **self.look, **options)

    def band(self, axes: Axes, x: Any, estimates: Sequence[Estimate], **options: Any) -> None:
        """Draw a line with its intervals shaded."""
        value, low, high = (column(estimates, name) for name in ("value", "low", "high"))
        self.line(axes, x, value, **options)
        axes.fill_between(x, low, high, color=self.look["color"], alpha=0.15, linewidth=0)

    def point(self, axes: Axes, x: float | None, y: float | None, size: float = 6) -> None:
        """Draw the model's marker, unless a coordinate is null."""
        if x is not None and y is not None:
            axes.plot(
                x, y, self.marker, color=self.look["color"], mec="white", mew=0.5, ms=size, zorder=3
            )


@dataclass
class Chart:
    """A row of panels to draw on. `svg` is filled in when the `chart` block ends."""

    axes: list[Axes]
    svg: str = field(default="", init=False)


def series(evaluation: HasModels[M]) -> list[Series[M]]:
    """Give each model one look, the same in every chart."""
    colours = itertools.product(("-", "-."), _COLOURS)
    greys = itertools.product(("#222222", "#8a939b", "#8c6d31"), ("--", ":"))
    vendor_looks = itertools.cycle(colours)
    baseline_looks = itertools.cycle(greys)
    all_series = []
    models = formatting.models_with_metrics(evaluation)
    for (key, model), marker in zip(models.items(), itertools.cycle(_MARKERS)):
        if key in evaluation.vendors:
            dashes, colour = next(vendor_looks)
            label = key if len(key) < 28 else key[:26] + "…"
        else:
            colour, dashes = next(baseline_looks)
            label = f"{model.display_name} (baseline)"
        all_series.append(Series(label, model, {"color": colour, "linestyle": dashes}, marker))
    return all_series


def column(items: Sequence[object], name: str) -> Floats:
    """Return one field of each item, with NaN for null."""
    return np.array([getattr(item, name) for item in items], dtype=float)


def as_percent(*axes: Axis) -> None:
    """Label the ticks of these axes as percentages."""
    for axis in axes:
        axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))


@contextmanager
def chart(
    columns: int, height: float, legend: Sequence[Series[Any]], *, left: float = 0.6
) -> Iterator[Chart]:
    """Yield a row of panels. Sizes are inches; fixed margins draw twice as fast as fitted ones."""
    legend_height = 0.16 * ceil(len(legend) / 3)
    height += legend_height
    with style.context(["default", _STYLE]):
        figure = Figure((_WIDTH, height))
        margins = {"left": left / _WIDTH, "right": 0.975, "top": 1 - 0.25 / height}
        margins |= {"bottom": (legend_height + 0.47) / height, "wspace": 0.26 if left < 1 else 0.12}
        canvas = Chart(list(figure.subplots(1, columns, squeeze=False, gridspec_kw=margins).flat))
        yield canvas
        handles = [
            Line2D([], [], marker=entry.marker, markersize=3.5, **entry.look) for entry in legend
        ]
        if handles:
            labels = [entry.label for entry in legend]
            figure.legend(
                handles, labels, loc="lower center", ncols=3, handlelength=3.5, borderpad=0
            )
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator")))
        canvas.svg = text.getvalue()
