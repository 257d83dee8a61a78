"""What one vendor would do at another threshold."""

from decimal import ROUND_FLOOR, Context

import streamlit as st

from wardproof.reports import blocks as b
from wardproof.reports import formatting
from wardproof.reports.formatting import counted, decimal, percent, tenths
from wardproof.tasks.risk.report import advice, summary
from wardproof.tasks.risk.schemas.evaluation import ModelEvaluation, RiskEvaluation
from wardproof.viewer import widgets
from wardproof.viewer.pages import charts
from wardproof.viewer.pages.result_parts import choose_vendor
from wardproof.viewer.services.auth import UserContext
from wardproof.viewer.services.risk import risks


def draw(visit: UserContext, report: str, evaluation: RiskEvaluation) -> None:
    with st.container(horizontal=True, gap="large"):
        if not (vendor := choose_vendor(evaluation)):
            return
        model = evaluation.vendors[vendor]
        assert model.provenance
        own = _own_threshold(model)
        stops = {
            formatting.threshold(x): x for x in (*(_short(x.threshold) for x in model.curve), own)
        }
        in_order = sorted(stops, key=stops.__getitem__)
        if len(stops) > 1:
            at = stops[
                st.select_slider(
                    "Alert at or above",
                    in_order,
                    formatting.threshold(own),
                    key=f"at_{report}_{vendor}",
                )
            ]
        else:
            at = own
        beds = st.number_input("Occupied beds", 1, 10_000, 20, width=140)
    found = risks.at_threshold(visit, report, vendor, at)

    def per_day(metric: str) -> str:
        return tenths(None if (alerts := found[metric]) is None else alerts * beds / 100)

    shown = {
        "Septic stays alerted before onset": percent(found["stay.recall"]),
        "Recall by hour": percent(found["hourly.recall"]),
        "Alerts per day, silenced": per_day(summary.ALERTS),
        "Alerts per day, unsilenced": per_day("bedside.unsilenced.alerts_per_100_patient_days"),
        "Precision by hour": percent(found["hourly.precision"]),
        "Utility": decimal(found["utility"]),
    }
    with st.container(horizontal=True):
        for label, value in shown.items():
            st.metric(label, value)
    st.altair_chart(
        charts.trade_off(evaluation, model, at), alt="Recall and hours alerted at each threshold"
    )
    its_own = f"uses {formatting.threshold(own)}"
    if model.provenance.own_alerts:
        its_own = f"gives alerts of its own, about as often as {formatting.threshold(own)} would"
    widgets.show(
        "about_threshold",
        b.paragraph(advice.on_threshold(evaluation, model)),
        b.note(
            f"The vendor {its_own}. Silencing mutes a stay for "
            f"{counted(evaluation.plan.silencing, 'hour')} after each alert. These figures have no "
            "intervals, and a threshold that is picked here flatters itself: the PDF judges a "
            "tuned one on other patients."
        ),
    )


def _own_threshold(model: ModelEvaluation) -> float:
    assert model.provenance
    if not (model.provenance.own_alerts and model.curve):
        return model.provenance.threshold
    rate = model.hourly.alert_rate.value or 0
    return _short(min(model.curve, key=lambda x: abs((x.alert_rate or 0) - rate)).threshold)


def _short(threshold: float) -> float:
    """Keep four digits, rounding down, so that the risk it came from still alerts."""
    return float(Context(4, ROUND_FLOOR).create_decimal(repr(threshold)))
