"""The views of a report on agents."""

from wardproof.reports import blocks as b
from wardproof.reports.first_page import opening
from wardproof.reports.sections import criteria
from wardproof.tasks.agent.report import findings, summary
from wardproof.tasks.agent.schemas.evaluation import AgentEvaluation
from wardproof.viewer import widgets
from wardproof.viewer.pages.base import SUMMARY, Views
from wardproof.viewer.pages.result_parts import chart_by_group
from wardproof.viewer.services.auth import UserContext


def views(user: UserContext, report: str, evaluation: AgentEvaluation) -> Views:
    """Return the views of the page Results. Treatment is there only if it was among the tasks."""
    by_title: Views = {
        SUMMARY: lambda: _summary(evaluation),
        "Scores": lambda: widgets.show("scores", *findings.score_tables(evaluation)),
        "Suspicion and labs": lambda: _suspicion_and_labs(evaluation),
    }
    if len(evaluation.episodes.tasks) > 1:
        by_title["Treatment"] = lambda: _treatment(evaluation)
    by_title["Subgroups"] = lambda: _subgroups(evaluation)
    return by_title


def _summary(evaluation: AgentEvaluation) -> None:
    widgets.show(
        "summary",
        *opening(summary.tested(evaluation), summary.warnings(evaluation)),
        *findings.side_by_side(evaluation),
        *criteria.blocks(evaluation),
    )


def _suspicion_and_labs(evaluation: AgentEvaluation) -> None:
    widgets.show(
        "labs",
        *findings.suspicion_tables(evaluation),
        b.heading("Labs"),
        *findings.lab_table(evaluation),
    )


def _treatment(evaluation: AgentEvaluation) -> None:
    widgets.show(
        "treatment",
        *findings.safety_tables(evaluation),
        b.heading("Off-policy estimates"),
        *findings.off_policy_table(evaluation),
        b.heading("Agreement with clinicians"),
        *findings.agreement_tables(evaluation),
    )


def _subgroups(evaluation: AgentEvaluation) -> None:
    attribute = chart_by_group(evaluation, findings.SUSPICION)
    widgets.show("subgroups", findings.group_table(evaluation, attribute))
