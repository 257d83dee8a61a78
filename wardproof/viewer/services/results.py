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


@dataclass(frozen=True)
class ListedReport:
    name: str
    cohort: str
    labels: str
    issued: str


_kept = lru_cache(maxsize=3)(StoredReport)


def reports(visit: UserContext) -> list[ListedReport]:
    """Return those that they may see, newest first."""
    if not (cohorts := {x.name for x in visit.cohorts()}) and not visit.is_analyst:
        raise NotAllowed(NO_RESULTS)
    found = reversed(visit.session.workspace.find("report"))
    return [
        ListedReport(x.name, x.scope, x.details["labels"], x.details["issued"])
        for x in found
        if x.scope in cohorts
    ]


def load_report(visit: UserContext, name: str) -> StoredReport:
    """Every other way to a report's content passes here."""
    if name not in {x.name for x in reports(visit)}:
        raise NotAllowed("There is no such report among those that you may see.")
    return _kept(visit.shared, name)


def open_report(visit: UserContext, name: str, *, again: bool = False) -> AnyEvaluation:
    """`again` says that the same screen is only being drawn anew, which is not logged."""
    report = load_report(visit, name)
    if not again:
        log_opening(visit, report)
    return report.evaluation


def log_opening(visit: UserContext, report: StoredReport, **what: str) -> None:
    """A later round on these stays says that this person is not blind."""
    stays = report.cohort.same_cases
    visit.session.workspace.audit.append(
        RESULTS_OPEN, report=report.record.name, stays=stays, **what
    )


def download(visit: UserContext, name: str) -> tuple[str, bytes]:
    """Return a name for the PDF's file, and its content."""
    report = load_report(visit, name)
    log_opening(visit, report, file=PDF)
    file = f"{report.record.scope}-{report.evaluation.labels.name}-{name}.pdf"
    return file, stored_document(visit.session, report.record, PDF)


def label_sets(visit: UserContext, cohort: str) -> list[str]:
    """Newest first."""
    visit.check_analyst()
    found = visit.session.workspace.find("labels", scope=visit.check_cohort(cohort).name)
    return [x.name for x in reversed(found)]


def score_again(visit: UserContext, name: str, labels_name: str) -> tuple[str, str]:
    """Score a report's runs under its plan against a label set, with today's tags and overrides.

    Return the new report's name, and its folder within the workspace.
    """
    visit.check_analyst()
    session, report = visit.session, load_report(visit, name)
    cohort, task = report.cohort, report.evaluation.task
    parts = task_named(task)
    reference = parts.load_labels(session, cohort.name, labels_name)
    plan = report.evaluation.plan.model_copy(update={"labels": labels_name})
    parts.check(cohort, reference[0], plan)
    with _SCORING:
        history.fix_plan(session, cohort.same_cases, reference[1].hash, plan)
        folder = f"{cohort.name}-{labels_name}-{datetime.now(UTC):%Y%m%d-%H%M%S}"
        out = session.workspace.folder("reports", folder)
        _, kept_as = write_report(session, out, task, cohort, reference, report.runs, plan)
        return kept_as, f"reports/{folder}"
