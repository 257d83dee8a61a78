"""Charts of how figures move with the threshold. Axes fit an outcome of a few percent."""

from typing import Any

import numpy as np
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from wardproof.reports.charts.canvas import Series, as_percent, chart, column
from wardproof.tasks.risk.schemas.evaluation import ModelEvaluation, RiskEvaluation

_FEW_LEVELS = 30
_PALE: dict[str, Any] = {"color": "#b5bcc3", "linewidth": 0.8}


def ranking(lines: list[Series[ModelEvaluation]], prevalence: float) -> str:
    with chart(2, 3, lines) as drawn:
        roc, precision = drawn.axes
        roc.plot([0, 1], [0, 1], **_PALE)
        precision.axhline(prevalence, **_PALE)
        top = 3 * prevalence
        for line in (x for x in lines if x.model.curve):
            hourly, curve = line.model.hourly, line.model.curve
            recall, y = column(curve, "recall"), column(curve, "precision")
            line.line(roc, [0, *column(curve, "false_positive_rate"), 1], [0, *recall, 1])
            line.point(roc, hourly.false_positive_rate.value, hourly.recall.value)
            line.line(precision, [0, *recall], [y[0], *y], drawstyle="steps-pre")
            line.point(precision, hourly.recall.value, hourly.precision.value)
            top = max(top, *np.nan_to_num(y[recall >= 0.02]), hourly.precision.value or 0)
        roc.set(
            title="ROC", xlabel="False-positive rate", ylabel="Recall", xlim=(0, 1), ylim=(0, 1)
        )
        precision.set(title="Precision and recall", xlabel="Recall", ylabel="Precision")
        precision.set(xlim=(0, 1), ylim=(0, min(1.02, 1.15 * top)))
        as_percent(roc.xaxis, roc.yaxis, precision.xaxis, precision.yaxis)
    return drawn.svg


def utility(lines: list[Series[ModelEvaluation]]) -> str:
    """Utility by threshold and by alert rate, and recall by alert rate."""
    with chart(3, 2.7, lines) as drawn:
        by_threshold, by_rate, recall = drawn.axes
        best, lowest = 0.05, 0.1
        for line in (x for x in lines if x.model.curve):
            model, curve = line.model, line.model.curve
            low, high = (model.provenance and model.provenance.scale) or (0, 1)
            x, y = (column(curve, "threshold") - low) / (high - low), column(curve, "utility")
            if len(x) == 1 and curve[0].alert_rate == 1:  # it alerts always: the level to beat
                for axes in (by_threshold, by_rate):
                    axes.axhline(y[0], **line.look)
                best = max(best, np.nan_to_num(y[0]))
                continue
            line.line(by_threshold, x, y, drawstyle="steps-post")
            dots = {"marker": "."} if len(x) < _FEW_LEVELS else {}
            rates, own_rate = [0, *column(curve, "alert_rate")], model.hourly.alert_rate.value
            line.line(by_rate, rates, [0, *y], **dots)
            line.point(by_rate, own_rate, model.utility.value)
            line.line(recall, rates, [0, *column(curve, "recall")], **dots)
            line.point(recall, own_rate, model.hourly.recall.value)
            best = max(best, *np.nan_to_num(y), model.utility.value or 0)
            if (peak := x[np.nan_to_num(y).argmax()]) > 0:
                lowest = min(lowest, peak)
        by_threshold.set(title="Utility by threshold", xlabel="Threshold")
        if lowest < 0.1:  # a calibrated model's useful thresholds lie near the prevalence
            by_threshold.set(xscale="log", xlim=(max(lowest / 5, 1e-12), 1))
            by_threshold.set_xlabel("Threshold (log scale)")
            by_threshold.xaxis.set_major_locator(LogLocator(numticks=5))
            by_threshold.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:g}"))
            by_threshold.xaxis.set_minor_locator(NullLocator())
        for axes in (by_threshold, by_rate):
            axes.axhline(0, color="#55616d", linewidth=0.8)
            axes.set_ylim(-max(best, 0.2), 1.15 * best)
        for axes, title in ((by_rate, "Utility by alert rate"), (recall, "Recall by alert rate")):
            axes.set(title=title, xlabel="Share of hours alerted", xlim=(0, 0.6))
        recall.set_ylim(0, 1)
        as_percent(by_rate.xaxis, recall.xaxis, recall.yaxis)
    return drawn.svg


def calibration_and_decisions(lines: list[Series[ModelEvaluation]], prevalence: float) -> str:
    with chart(2, 3.2, lines) as drawn:
        calibration, decisions = drawn.axes
        fitted = [(x, x.model.calibration.curve) for x in lines if x.model.calibration]
        predicted = [prevalence, *(x.predicted for _, curve in fitted for x in curve)]
        observed = [x.observed.high or x.observed.value or 0 for _, curve in fitted for x in curve]
        # A root scale keeps risks near the prevalence apart, and still reaches large ones and 0.
        root = (lambda x: np.sqrt(np.maximum(x, 0)), np.square)
        calibration.set_xscale("function", functions=root)
        calibration.set_yscale("function", functions=root)
        top = min(1, 1.2 * max(predicted + observed))
        wide = top > 0.2
        ticks = (0, 0.02, 0.1, 0.25, 0.5, 1) if wide else (0, 0.005, 0.02, 0.05, 0.1, 0.2)
        calibration.plot([0, top], [0, top], **_PALE)
        for line, curve in fitted:
            line.band(
                calibration, column(curve, "predicted"), [x.observed for x in curve], marker="."
            )
        calibration.set(
            title="Calibration", xlabel="Mean risk (root scale)", ylabel="Hours labelled 1"
        )
        calibration.set(xticks=ticks, yticks=ticks, xlim=(0, top), ylim=(0, top))
        if not fitted:
            calibration.text(
                0.5, 0.8, "not applicable", ha="center", transform=calibration.transAxes
            )
        for line in lines:
            own = line.model.decision_curve
            line.line(decisions, column(own, "threshold"), 1000 * column(own, "net_benefit"))
        always = max((x.model.decision_curve for x in lines), key=len)
        decisions.plot(column(always, "threshold"), 1000 * column(always, "alert_always"), **_PALE)
        decisions.axhline(0, color="#55616d", linewidth=0.8)
        decisions.set(title="Decision curve", xlabel="Risk at which an alert is worth its cost")
        decisions.set(
            ylabel="Net benefit per 1,000 hours", xlim=(0, min(0.5, max(0.05, 6 * prevalence)))
        )
        decisions.set_ylim(-250 * prevalence, 1050 * prevalence)
        as_percent(calibration.xaxis, calibration.yaxis, decisions.xaxis)
    return drawn.svg


def recall_by_hour(lines: list[Series[ModelEvaluation]]) -> str:
    with chart(1, 2.3, lines) as drawn:
        (axes,) = drawn.axes
        for line in lines:
            points = line.model.recall_by_hour
            line.band(axes, column(points, "hours_before"), [x.recall for x in points])
        axes.set(title="Septic stays alerting, by hour before onset", xlabel="Hours before onset")
        axes.set(xlim=(24, 1), xticks=[24, 18, 12, 6, 1], ylim=(0, min(1, axes.get_ylim()[1]) or 1))
        as_percent(axes.yaxis)
    return drawn.svg


def can_draw(evaluation: RiskEvaluation) -> float | None:
    """Return the prevalence, if there are hours of both labels to draw curves from."""
    prevalence = evaluation.cohort.prevalence
    return prevalence if prevalence and prevalence < 1 else None
