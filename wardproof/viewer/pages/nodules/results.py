"""The views of a lung-nodule report."""

from collections.abc import Callable

import streamlit as st

from wardproof.reports import blocks as b
from wardproof.reports.first_page import opening
from wardproof.reports.sections import criteria
from wardproof.tasks.nodules.report import background, findings, summary
from wardproof.tasks.nodules.schemas.evaluation import NoduleEvaluation
from wardproof.viewer import widgets
from wardproof.viewer.pages.nodules.charts import of_detectors
from wardproof.viewer.pages.result_parts import chart_by_group, tabs
from wardproof.viewer.services.auth import UserContext


def views(
    visit: UserContext, name: str, evaluation: NoduleEvaluation
) -> dict[str, Callable[[], None]]:
    return {
        "Summary": lambda: _summary(evaluation),
        "Curves": lambda: _curves(evaluation),
        "Matching": lambda: widgets.show("matching", *findings.matching(evaluation)),
        "Subgroups": lambda: _subgroups(evaluation),
        "Scans and readers": lambda: widgets.show(
            "readers", *background.scans(evaluation), *background.readers(evaluation)
        ),
    }


def _summary(evaluation: NoduleEvaluation) -> None:
    widgets.show(
        "summary",
        *opening(summary.tested(evaluation), summary.warnings(evaluation)),
        *findings.side_by_side(evaluation),
        *criteria.blocks(evaluation),
        *(b.heading("Size error"), *findings.size_error(evaluation)),
        *findings.differences(evaluation),
    )


def _curves(evaluation: NoduleEvaluation) -> None:
    if charts := of_detectors(evaluation):
        tabs(charts)
    widgets.show("areas", *findings.froc_table(evaluation), *findings.auroc_table(evaluation))


def _subgroups(evaluation: NoduleEvaluation) -> None:
    if not evaluation.cohort.groups:
        widgets.notice("This report's plan asked for no subgroups.")
        return
    attribute = chart_by_group(evaluation, ("recall", "precision"))
    overridden = any(x.with_overrides for x in evaluation.vendors.values())
    overrides = overridden and st.checkbox("Table with overrides")
    table = findings.by_group(evaluation, attribute, overrides=overrides)
    widgets.show("subgroups", table, b.note(findings.ABOUT_GROUPS))
