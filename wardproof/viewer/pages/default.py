"""The pages of a task that has none of its own."""

from wardproof.reports import blocks as b
from wardproof.reports.first_page import opening
from wardproof.schemas.evaluation import AnyEvaluation
from wardproof.tasks.registry import task_named
from wardproof.viewer import widgets
from wardproof.viewer.pages.base import SUMMARY, TaskPages, Views
from wardproof.viewer.services.auth import UserContext


class DefaultPages(TaskPages[AnyEvaluation]):
    """Results shows what `validate` prints: what was tested, the warnings and the main metrics."""

    def views(self, user: UserContext, report: str, evaluation: AnyEvaluation) -> Views:
        return {SUMMARY: lambda: _summary(evaluation)}


def _summary(evaluation: AnyEvaluation) -> None:
    task = task_named(evaluation.task)
    widgets.show(
        "summary",
        *opening(task.tested(evaluation), task.warnings(evaluation)),
        b.table(*task.terminal_table(evaluation)),
    )
