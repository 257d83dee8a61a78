"""The views of a lung-nodule report."""

import streamlit as st

from wardproof.reports import blocks as b
from wardproof.reports.first_page import opening
from wardproof.reports.sections import criteria
from wardproof.tasks.nodules.report import background, findings, summary
from wardproof.tasks.nodules.schemas.evaluation import NoduleEvaluation
from wardproof.viewer import widgets
from wardproof.viewer.pages.base import SUMMARY, Views
from wardproof.viewer.pages.nodules import charts
from wardproof.viewer.pages.result_parts import chart_by_group, chart_tabs
from wardproof.viewer.services.auth import UserContext


def views(user: UserContext, report: str, evaluation: NoduleEvaluation) -> Views:
    """Return the views of the page Results."""
    return {
        SUMMARY: lambda: _summary(evaluation),
        "Curves": lambda: _curves(evaluation),
        "Matching": lambda: widgets.show("matching", *findings.matching_tables(evaluation)),
        "Subgroups": lambda: _subgroups(evaluation),
        "Scans and readers": lambda: widgets.show(
            "readers",
            *background.scans_section(evaluation),
            *background.reference_section(evaluation),
        ),
    }


def _summary(evaluation: NoduleEvaluation) -> None:
    widgets.show(
        "summary",
        *opening(summary.tested(evaluation), summary.warnings(evaluation)),
        *findings.side_by_side(evaluation),
        *criteria.blocks(evaluation),
        b.heading("Size error"),
        *findings.size_error_table(evaluation),
        *findings.difference_tables(evaluation),
    )


def _curves(evaluation: NoduleEvaluation) -> None:
    if by_title := charts.curves(evaluation):
        chart_tabs(by_title)
    widgets.show("areas", *findings.froc_table(evaluation), *findings.auroc_table(evaluation))


def _subgroups(evaluation: NoduleEvaluation) -> None:
    if not evaluation.cohort.groups:
        widgets.notice("This report's plan asked for no subgroups.")
        return
    attribute = chart_by_group(evaluation, ("recall", "precision"))
    has_overrides = any(vendor.with_overrides for vendor in evaluation.vendors.values())
    overrides = has_overrides and st.checkbox("Table with overrides")
    table = findings.group_table(evaluation, attribute, overrides=overrides)
    widgets.show("subgroups", table, b.note(findings.ABOUT_GROUPS))
