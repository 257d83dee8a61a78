"""The views of a report on agents."""

from collections.abc import Callable

from wardproof.reports import blocks as b
from wardproof.reports.first_page import opening
from wardproof.reports.sections import criteria
from wardproof.tasks.agent.report import findings, summary
from wardproof.tasks.agent.schemas.evaluation import AgentEvaluation
from wardproof.viewer import widgets
from wardproof.viewer.pages.result_parts import chart_by_group
from wardproof.viewer.services.auth import UserContext


def views(
    visit: UserContext, name: str, evaluation: AgentEvaluation
) -> dict[str, Callable[[], None]]:
    def treatment() -> None:
        widgets.show(
            "treatment",
            *findings.safety(evaluation),
            *(b.heading("Off-policy estimates"), *findings.off_policy(evaluation)),
            *(b.heading("Agreement with clinicians"), *findings.agreement(evaluation)),
        )

    return {
        "Summary": lambda: _summary(evaluation),
        "Scores": lambda: widgets.show("scores", *findings.scores(evaluation)),
        "Suspicion and labs": lambda: widgets.show(
            "labs", *findings.suspicion(evaluation), b.heading("Labs"), *findings.labs(evaluation)
        ),
        **({"Treatment": treatment} if len(evaluation.episodes.tasks) > 1 else {}),
        "Subgroups": lambda: _subgroups(evaluation),
    }


def _summary(evaluation: AgentEvaluation) -> None:
    widgets.show(
        "summary",
        *opening(summary.tested(evaluation), summary.warnings(evaluation)),
        *findings.side_by_side(evaluation),
        *criteria.blocks(evaluation),
    )


def _subgroups(evaluation: AgentEvaluation) -> None:
    attribute = chart_by_group(evaluation, findings.SUSPICION)
    widgets.show("subgroups", findings.by_group(evaluation, attribute))
