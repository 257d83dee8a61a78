"""Reports as the viewer shows them, and a new one from the same runs."""

import threading
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache

from wardproof.catalog import history
from wardproof.catalog.report_folders import PDF
from wardproof.pipeline.report import StoredReport, stored_document, write_report
from wardproof.pipeline.rounds import RESULTS_OPEN
from wardproof.schemas.errors import NotAllowed
from wardproof.schemas.evaluation import AnyEvaluation
from wardproof.tasks.registry import task_named
from wardproof.viewer.services.auth import NO_RESULTS, UserContext

_SCORING = threading.Lock()  # one report at a time, for each can take gigabytes
_cached_report = lru_cache(maxsize=3)(StoredReport)


@dataclass(frozen=True)
class ListedReport:
    """What the list of reports says about one of them."""

    name: str
    cohort: str
    labels: str
    issued: str


def reports(user: UserContext) -> list[ListedReport]:
    """Return the reports that the user may see, newest first."""
    cohorts = {cohort.name for cohort in user.cohorts()}
    if not cohorts and not user.is_analyst:
        raise NotAllowed(NO_RESULTS)
    return [
        ListedReport(record.name, record.scope, record.details["labels"], record.details["issued"])
        for record in reversed(user.session.workspace.find("report"))
        if record.scope in cohorts
    ]


def load_report(user: UserContext, name: str) -> StoredReport:
    """Return a report if the user may see it. Every other way to its content passes here."""
    if name not in {report.name for report in reports(user)}:
        raise NotAllowed("There is no such report among those that you may see.")
    return _cached_report(user.server_session, name)


def open_report(user: UserContext, name: str, *, again: bool = False) -> AnyEvaluation:
    """Log that a report was opened, and return its evaluation.

    `again` says that the same screen is only being drawn anew, which is not logged.
    """
    report = load_report(user, name)
    if not again:
        log_opening(user, report)
    return report.evaluation


def log_opening(user: UserContext, report: StoredReport, **details: str) -> None:
    """Log that the user saw results. A later round on these cases says they are not blind."""
    user.session.workspace.audit.append(
        RESULTS_OPEN, report=report.record.name, stays=report.cohort.same_cases, **details
    )


def download(user: UserContext, name: str) -> tuple[str, bytes]:
    """Return a name for the PDF's file, and its content."""
    report = load_report(user, name)
    log_opening(user, report, file=PDF)
    file_name = f"{report.record.scope}-{report.evaluation.labels.name}-{name}.pdf"
    return file_name, stored_document(user.session, report.record, PDF)


def label_sets(user: UserContext, cohort: str) -> list[str]:
    """Return the names of a cohort's label sets, newest first."""
    user.check_analyst()
    records = user.session.workspace.find("labels", scope=user.check_cohort(cohort).name)
    return [record.name for record in reversed(records)]


def score_again(user: UserContext, name: str, labels_name: str) -> tuple[str, str]:
    """Score a report's runs under its plan against a label set, with today's tags and overrides.

    Return the new report's name, and its folder within the workspace.
    """
    user.check_analyst()
    session = user.session
    report = load_report(user, name)
    cohort = report.cohort
    task_name = report.evaluation.task
    task = task_named(task_name)
    labels, label_summary = task.load_labels(session, cohort.name, labels_name)
    plan = report.evaluation.plan.model_copy(update={"labels": labels_name})
    task.check(cohort, labels, plan)
    with _SCORING:
        history.log_plan(session, cohort.same_cases, label_summary.hash, plan)
        folder = f"{cohort.name}-{labels_name}-{datetime.now(UTC):%Y%m%d-%H%M%S}"
        out = session.workspace.folder("reports", folder)
        _, new_name = write_report(
            session, out, task_name, cohort, (labels, label_summary), report.runs, plan
        )
        return new_name, f"reports/{folder}"
