"""The controls and charts that the results of every task share."""

from collections.abc import Mapping, Sequence
from typing import Any

import streamlit as st

from wardproof.reports import formatting
from wardproof.schemas.evaluation import AnyEvaluation, AnyModelEvaluation, HasModels
from wardproof.viewer import widgets
from wardproof.viewer.pages import charts as curves


def choose_vendor(evaluation: HasModels[AnyModelEvaluation]) -> str | None:
    names = formatting.names(evaluation)
    if not (vendors := [key for key, x in formatting.shown(evaluation).items() if x.provenance]):
        widgets.notice("No vendor in this report has valid answers.")
        return None
    wanted = st.query_params.get("vendor")
    chosen: str = st.selectbox(
        "Vendor",
        vendors,
        index=vendors.index(wanted) if wanted in vendors else 0,
        format_func=names.__getitem__,
        width=300,
        **widgets.in_address("vendor", str(wanted)),
    )
    return chosen


def chart_by_group(evaluation: AnyEvaluation, metrics: Sequence[str]) -> str:
    """Draw the figure that is chosen in each group, and return the attribute that is chosen."""
    with st.container(horizontal=True):
        attributes = list(evaluation.cohort.groups)
        attribute = st.selectbox(
            "By", attributes, format_func=lambda x: x.replace("_", " "), width=220
        )
        metric = st.selectbox("Chart of", metrics, format_func=formatting.metric_in_full, width=320)
    st.altair_chart(
        curves.by_group(evaluation, attribute, metric), alt="Each group's figure and interval"
    )
    return attribute


def tabs(charts: Mapping[str, Any]) -> None:
    for tab, (title, chart) in zip(st.tabs(list(charts)), charts.items(), strict=True):
        tab.altair_chart(chart, width=860, alt=title)
