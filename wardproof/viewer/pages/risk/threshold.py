"""What one vendor would do at another threshold."""

from collections.abc import Mapping
from decimal import ROUND_FLOOR, Context

import streamlit as st

from wardproof.reports import blocks as b
from wardproof.reports import formatting
from wardproof.reports.formatting import count_of, decimal, percent, tenths
from wardproof.tasks.risk.report import advice, summary
from wardproof.tasks.risk.schemas.evaluation import ModelEvaluation, RiskEvaluation
from wardproof.viewer import widgets
from wardproof.viewer.pages.result_parts import choose_vendor
from wardproof.viewer.pages.risk import charts
from wardproof.viewer.services.auth import UserContext
from wardproof.viewer.services.risk import risks


def draw(user: UserContext, report: str, evaluation: RiskEvaluation) -> None:
    """Draw the view Threshold."""
    with st.container(horizontal=True, gap="large"):
        vendor = choose_vendor(evaluation)
        if not vendor:
            return
        model = evaluation.vendors[vendor]
        threshold = _choose_threshold(model, key=f"at_{report}_{vendor}")
        beds = st.number_input("Occupied beds", 1, 10_000, 20, width=140)
    _draw_metrics(risks.at_threshold(user, report, vendor, threshold), beds)
    st.altair_chart(
        charts.trade_off(evaluation, model, threshold),
        alt="Recall and hours alerted at each threshold",
    )
    widgets.show(
        "about_threshold",
        b.paragraph(advice.threshold_advice(evaluation, model)),
        b.note(
            f"The vendor {_describe_vendor_threshold(model)}. Silencing mutes a stay for "
            f"{count_of(evaluation.plan.silencing, 'hour')} after each alert. These figures have "
            "no intervals, and a threshold that is picked here flatters itself: the PDF judges a "
            "tuned one on other patients."
        ),
    )


def _choose_threshold(model: ModelEvaluation, key: str) -> float:
    """Draw a slider over the thresholds of a model's curve, which starts at the vendor's own."""
    start = _vendor_threshold(model)
    thresholds = [_round_down(point.threshold) for point in model.curve] + [start]
    stops = {formatting.threshold(threshold): threshold for threshold in thresholds}
    if len(stops) == 1:
        return start
    in_order = sorted(stops, key=stops.__getitem__)
    chosen = st.select_slider("Alert at or above", in_order, formatting.threshold(start), key=key)
    return stops[chosen]


def _draw_metrics(metrics: Mapping[str, float | None], beds: int) -> None:
    def per_day(metric: str) -> str:
        per_100_beds = metrics[metric]
        return tenths(None if per_100_beds is None else per_100_beds * beds / 100)

    tiles = {
        "Septic stays alerted before onset": percent(metrics["stay.recall"]),
        "Recall by hour": percent(metrics["hourly.recall"]),
        "Alerts per day, silenced": per_day(summary.ALERT_BURDEN),
        "Alerts per day, unsilenced": per_day("bedside.unsilenced.alerts_per_100_patient_days"),
        "Precision by hour": percent(metrics["hourly.precision"]),
        "Utility": decimal(metrics["utility"]),
    }
    with st.container(horizontal=True):
        for label, value in tiles.items():
            st.metric(label, value)


def _describe_vendor_threshold(model: ModelEvaluation) -> str:
    assert model.provenance
    threshold = formatting.threshold(_vendor_threshold(model))
    if model.provenance.own_alerts:
        return f"gives alerts of its own, about as often as {threshold} would"
    return f"uses {threshold}"


def _vendor_threshold(model: ModelEvaluation) -> float:
    """Return the vendor's threshold or, if it gives its own alerts, one that alerts as often."""
    assert model.provenance
    if not (model.provenance.own_alerts and model.curve):
        return model.provenance.threshold
    rate = model.hourly.alert_rate.value or 0
    nearest = min(model.curve, key=lambda point: abs((point.alert_rate or 0) - rate))
    return _round_down(nearest.threshold)


def _round_down(threshold: float) -> float:
    """Keep four digits, rounding down, so that the risk it came from still alerts."""
    return float(Context(4, ROUND_FLOOR).create_decimal(repr(threshold)))
