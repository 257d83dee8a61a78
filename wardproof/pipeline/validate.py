"""`validate`: run each vendor, score the runs, and write the report folder."""

from collections.abc import Container, Sequence
from contextlib import suppress
from pathlib import Path
from typing import get_args

from wardproof.catalog import history
from wardproof.catalog.cohort_kinds import DEFAULT_TASK, named_cohort
from wardproof.catalog.keys import check_signing_key
from wardproof.catalog.report_folders import check_for_report
from wardproof.catalog.session import Session
from wardproof.files.settings import read_settings
from wardproof.pipeline import cluster as clusters
from wardproof.pipeline.report import write_report
from wardproof.pipeline.run import check_runnable, obtain_run
from wardproof.pipeline.vendors import find_vendor, task_of
from wardproof.schemas.errors import InputError
from wardproof.schemas.evaluation import AnyEvaluation
from wardproof.schemas.plan import AnyPlan
from wardproof.schemas.task_names import TaskName
from wardproof.tasks.registry import task_named


def validate(
    session: Session,
    cohort_name: str,
    vendor_names: Sequence[str],
    out: Path,
    *,
    labels_name: str | None = None,
    plan_path: Path | None = None,
    jobs: int | None = None,
    rerun: bool = False,
    scheduler: str | None = None,
) -> AnyEvaluation:
    """Everything that can be checked is checked before the first container starts."""
    stored = session.workspace.find("cohort", name=cohort_name) if session.root.exists() else []
    details = stored[0].details if stored else {}
    logged = details.get("incumbents", {})
    task = _task(session, vendor_names, details.get("task", DEFAULT_TASK), logged)
    parts = task_named(task)
    plan = _plan(parts.plan, plan_path, labels_name)
    check_for_report(session, out)
    check_signing_key(session)
    if scheduler is not None:
        clusters.check(session, scheduler)
    vendors = [find_vendor(session, name) for name in vendor_names if name not in logged]
    names = [vendor.manifest.name for vendor in vendors]
    if not names and not logged:
        raise InputError("No vendor was named. Give at least one.")
    if twice := next((name for name in names if [*names, *logged].count(name) > 1), None):
        raise InputError(f"{twice} is named twice. A report takes one model of each name.")
    check_for_report(session, out, [*names, *logged])
    cohort = named_cohort(session, cohort_name)
    for vendor in vendors:
        check_runnable(session, cohort, vendor, rerun=rerun, here=scheduler is None)
    labels, label_summary = parts.load_labels(session, cohort.name, plan.labels)
    plan = plan.model_copy(update={"labels": label_summary.name})
    parts.check(cohort, labels, plan)
    _ = session.signer  # on first use it is made now, so that a fault in that shows
    history.fix_plan(session, cohort.same_cases, label_summary.hash, plan)
    runs = {}
    for name, vendor in zip(names, vendors, strict=True):
        with clusters.connected(session, scheduler) as cluster:
            own = obtain_run(session, cohort, vendor, jobs=jobs, rerun=rerun, cluster=cluster)
        runs[name] = own.run
        for fault in own.run.record.faults:
            session.progress.say(f"{name}: {fault.message} ({fault.cause}).")
        if own.run.record.faults and any(own.logs.glob("*.log")):
            session.progress.say(f"{name}: its logs may hold patient data: {own.logs}")
    return write_report(session, out, task, cohort, (labels, label_summary), runs, plan)[0]


def _task(
    session: Session, vendor_names: Sequence[str], of_cohort: TaskName, logged: Container[str]
) -> TaskName:
    """ICU stays serve two tasks, so it is the vendors who say which."""
    own = (of_cohort if name in logged else task_of(session, name) for name in vendor_names)
    named = {task for task in own if task}
    if len(named) > 1:
        raise InputError(
            f"These vendors are for {' and '.join(sorted(named))}, and a report has one task. "
            "Validate each task's vendors by themselves."
        )
    return named.pop() if named else of_cohort


def _plan(kind: type[AnyPlan], path: Path | None, labels_name: str | None) -> AnyPlan:
    try:
        plan = read_settings(path, kind) if path else kind()
    except InputError:
        other = (x for x in get_args(TaskName) if path and _is_plan(path, task_named(x).plan))
        if task := next(other, None):
            raise InputError(
                f"{path} is a plan for the task {task}. Give one for these vendors."
            ) from None
        raise
    if plan.labels and labels_name and plan.labels != labels_name:
        raise InputError(
            f"{path} fixes the labels as {plan.labels}, but --labels is {labels_name}. "
            "Leave out --labels, or change the plan."
        )
    return plan.model_copy(update={"labels": plan.labels or labels_name})


def _is_plan(path: Path, kind: type[AnyPlan]) -> bool:
    with suppress(InputError):
        return bool(read_settings(path, kind).criteria)
    return False
