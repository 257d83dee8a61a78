"""Interactive charts of what an evaluation already holds."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt

from wardproof.reports import formatting
from wardproof.schemas.evaluation import HasModels
from wardproof.schemas.metrics import estimate_at
from wardproof.tasks.risk.schemas.evaluation import ModelEvaluation, RiskEvaluation

Rows = Sequence[Mapping[str, Any]]
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_GREYS = ("#222222", "#777777", "#aaaaaa", "#8c6d31", "#c7a9a0")
_NO_ALERT = dict.fromkeys(("alert_rate", "recall", "false_positive_rate", "utility"), 0.0)
_SHARE = alt.Axis(format="%")
_TITLES = {
    "false_positive_rate": "False-positive rate",
    "false_marks_a_scan": "False marks a scan",
    "alert_rate": "Hours alerted",
    "predicted": "Mean risk, in each tenth of hours",
    "observed": "Share of hours labelled 1",
}


def all_four(evaluation: RiskEvaluation) -> dict[str, Any]:
    names, shown = formatting.names(evaluation), formatting.shown(evaluation).items()
    points = [
        point | {"model": names[key], "baseline": not model.provenance, "place": place}
        for key, model in shown
        for place, point in enumerate(
            [_NO_ALERT, *(x.model_dump(exclude={"cell_patients"}) for x in model.curve)]
        )
    ]
    bins = [
        {
            "model": names[key],
            "place": x.predicted,
            "predicted": x.predicted,
            "observed": x.observed.value,
        }
        | {"interval": formatting.interval(x.observed, formatting.percent)}
        for key, model in shown
        for x in (model.calibration.curve if model.calibration else ())
    ]
    ends = (x for row in bins for x in (row["predicted"], row["observed"]) if isinstance(x, float))
    highest = max(ends, default=1.0)
    colour, prevalence = _colour(evaluation), evaluation.cohort.prevalence
    return {
        "ROC": _lines(points, "false_positive_rate", "recall", colour, [(0, 0), (1, 1)]),
        "Precision and recall": _lines(
            points, "recall", "precision", colour, [(0, prevalence), (1, prevalence)]
        ),
        "Calibration": _lines(bins, "predicted", "observed", colour, [(0, 0), (highest, highest)]),
        "Utility": _lines(points, "alert_rate", "utility", colour, [(0, 0), (1, 0)]),
    }


def trade_off(evaluation: RiskEvaluation, model: ModelEvaluation, threshold: float) -> Any:
    """Recall and utility against the share of hours alerted, with a mark at one threshold."""
    rows = [
        {
            "figure": title,
            "value": getattr(x, name),
            "alert_rate": x.alert_rate,
            "threshold": x.threshold,
        }
        for name, title in (("recall", "Recall by hour"), ("utility", "Utility"))
        for x in model.curve
    ]
    if always := evaluation.baselines.get("always"):
        level = {"figure": "Utility of alerting always", "value": always.utility.value}
        rows += [level | {"alert_rate": x} for x in (0, 1)]
    rate = max((x.alert_rate or 0 for x in model.curve if x.threshold >= threshold), default=0)
    x = alt.X("alert_rate:Q", title=_TITLES["alert_rate"], axis=_SHARE).scale(
        reverse=True
    )  # as the slider
    lines = (
        _chart(rows)
        .mark_line()
        .encode(
            x,
            alt.Y("value:Q", title=None),
            alt.Color("figure:N", title=None, scale=alt.Scale(range=[*_COLOURS[:2], _GREYS[1]])),
            tooltip=[alt.Tooltip(f"{name}:Q", format=".3~g") for name in ("threshold", "value")],
        )
    )
    mark = _chart([{"alert_rate": rate}]).mark_rule(strokeWidth=2).encode(x)
    return (lines + mark).properties(height=250)


def by_group(evaluation: HasModels[Any], attribute: str, metric: str) -> Any:
    names = formatting.names(evaluation)
    rows = [
        {"model": names[key], "group": group, **estimate.model_dump()}
        for key, model in formatting.shown(evaluation).items()
        for group, figures in model.groups[attribute].items()
        if (estimate := estimate_at(figures, metric))
    ]
    title, colour = (
        formatting.metric_in_full(metric),
        _colour(evaluation),
    )
    share = formatting.metric(metric)[1] is formatting.percent
    base = _chart(rows).encode(
        alt.X("group:N", title=None, sort=None, axis=alt.Axis(labelAngle=0)),
        alt.XOffset("model:N", sort=list(names.values())),
        colour,
        tooltip=[
            "model:N",
            *(alt.Tooltip(f"{x}:Q", format=".3f") for x in ("value", "low", "high")),
        ],
    )
    intervals = base.mark_rule().encode(
        alt.Y("low:Q", title=title).scale(zero=False).axis(format="~%" if share else "~g"),
        alt.Y2("high:Q"),
    )
    values = base.mark_point(filled=True, size=60, opacity=1).encode(alt.Y("value:Q"))
    return (intervals + values).properties(height=230)


def _chart(rows: Rows) -> alt.Chart:
    return alt.Chart({"values": rows})


def _colour(evaluation: HasModels[Any]) -> alt.Color:
    names, shown = formatting.names(evaluation), formatting.shown(evaluation)
    vendors = sum(model.provenance is not None for model in shown.values())
    colours = [*(_COLOURS * vendors)[:vendors], *_GREYS]
    scale = alt.Scale(domain=[names[key] for key in shown], range=colours[: len(shown)])
    legend = alt.Legend(title=None, labelLimit=260, symbolOpacity=1)
    return alt.Color("model:N", scale=scale, legend=legend)


def _lines(rows: Rows, x: str, y: str, colour: alt.Color, chance: Sequence[tuple[Any, Any]]) -> Any:
    """A curve for each model, over a dotted line that shows chance or perfect calibration."""
    binned = x == "predicted"
    across, up = (
        channel(f"{name}:Q", title=_TITLES.get(name, name.capitalize()))
        .axis(format="~g" if name in ("utility", "false_marks_a_scan") else "~%", tickCount=5)
        # Most hours have a very low risk, and a detector is used at a few false marks a scan.
        .scale(type="sqrt" if binned or name == "false_marks_a_scan" else "linear")
        for channel, name in ((alt.X, x), (alt.Y, y))
    )
    picked = alt.selection_point(fields=["model"], bind="legend")
    near = alt.selection_point(on="pointerover", clear="pointerout", nearest=True, empty=False)
    zoom = alt.selection_interval(bind="scales", zoom="wheel![event.shiftKey]")
    more = [alt.Tooltip("interval:N")] * binned
    more += [alt.Tooltip("threshold:Q", format=".4~g")] * any("threshold" in row for row in rows)
    base = _chart(rows).encode(across, up, colour)
    # Precision between two thresholds is no straight line, and AUPRC is summed in steps too.
    shape: Any = "step-before" if y == "precision" else "linear"
    lines = base.mark_line(strokeWidth=1.8, point=binned, interpolate=shape).encode(
        order=alt.Order("place:Q"),
        strokeDash=alt.when("datum.baseline").then(alt.value([5, 4])).otherwise(alt.value([1, 0])),
        opacity=alt.when(picked).then(alt.value(1)).otherwise(alt.value(0.12)),
    )
    dots = base.mark_point(filled=True, size=70).encode(
        opacity=alt.when(near).then(alt.value(1)).otherwise(alt.value(0)),
        tooltip=["model:N", *more, *(alt.Tooltip(f"{name}:Q", format=".3f") for name in (x, y))],
    )
    guide = _chart([{x: a, y: b} for a, b in chance]).encode(across, up)
    layers = guide.mark_line(color="#999", strokeDash=[1, 3], strokeWidth=1)
    return (layers + lines.add_params(picked, zoom) + dots.add_params(near)).properties(height=400)
