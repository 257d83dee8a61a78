"""`validate`: run each vendor, score the runs, and write the report folder."""

from collections.abc import Container, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

from wardproof.catalog import history
from wardproof.catalog.cohort_kinds import DEFAULT_TASK, named_cohort
from wardproof.catalog.cohorts import AnyCohort
from wardproof.catalog.keys import check_signing_key
from wardproof.catalog.report_folders import check_for_report
from wardproof.catalog.session import Session
from wardproof.files.settings import read_settings
from wardproof.pipeline import cluster
from wardproof.pipeline.report import write_report
from wardproof.pipeline.run import check_runnable, obtain_run
from wardproof.pipeline.vendors import find_vendor, task_of
from wardproof.schemas.errors import InputError
from wardproof.schemas.evaluation import AnyEvaluation
from wardproof.schemas.plan import AnyPlan
from wardproof.schemas.runs import Run
from wardproof.schemas.task_names import TaskName
from wardproof.schemas.vendor import Vendor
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
    """Run the vendors on a cohort, write the signed report to `out`, and return its evaluation.

    Everything that can be checked is checked before the first container starts.
    """
    cohort_task, incumbents = _default_task_and_incumbents(session, cohort_name)
    task_name = _choose_task(session, vendor_names, cohort_task, incumbents)
    task = task_named(task_name)
    plan = _read_plan(task.plan, plan_path, labels_name)

    check_for_report(session, out)
    check_signing_key(session)
    if scheduler is not None:
        cluster.check(session, scheduler)
    vendors = [find_vendor(session, name) for name in vendor_names if name not in incumbents]
    model_names = [*(vendor.manifest.name for vendor in vendors), *incumbents]
    _check_model_names(model_names)
    check_for_report(session, out, model_names)  # again, now that its result files are known

    cohort = named_cohort(session, cohort_name)
    for vendor in vendors:
        check_runnable(session, cohort, vendor, rerun=rerun, here=scheduler is None)
    labels, label_summary = task.load_labels(session, cohort.name, plan.labels)
    plan = plan.model_copy(update={"labels": label_summary.name})
    task.check(cohort, labels, plan)
    _ = session.signer  # A first signing key is made now, so that a fault in making it shows early.

    history.log_plan(session, cohort.same_cases, label_summary.hash, plan)
    runs = {
        vendor.manifest.name: _run_vendor(session, cohort, vendor, jobs, rerun, scheduler)
        for vendor in vendors
    }
    reference = (labels, label_summary)
    evaluation, _report_name = write_report(session, out, task_name, cohort, reference, runs, plan)
    return evaluation


def _default_task_and_incumbents(session: Session, cohort_name: str) -> tuple[TaskName, list[str]]:
    """Return a cohort's default task and the names of its incumbents, without loading it.

    An incumbent is a model in use at the hospital, whose logged outputs came with the cohort.
    """
    records = session.workspace.find("cohort", name=cohort_name) if session.root.exists() else []
    details = records[0].details if records else {}
    return details.get("task", DEFAULT_TASK), list(details.get("incumbents", {}))


def _choose_task(
    session: Session, vendor_names: Sequence[str], cohort_task: TaskName, incumbents: Container[str]
) -> TaskName:
    """Return the one task that the vendors are for, since a cohort can serve several tasks."""
    tasks = set()
    for name in vendor_names:
        task = cohort_task if name in incumbents else task_of(session, name)
        if task:
            tasks.add(task)
    if len(tasks) > 1:
        raise InputError(
            f"These vendors are for {' and '.join(sorted(tasks))}, and a report has one task. "
            "Validate each task's vendors by themselves."
        )
    return tasks.pop() if tasks else cohort_task


def _read_plan(plan_class: type[AnyPlan], path: Path | None, labels_name: str | None) -> AnyPlan:
    """Return the plan at `path`, or the default one, with `--labels` filled in."""
    try:
        plan = read_settings(path, plan_class) if path else plan_class()
    except InputError:
        other_task = _task_of_plan(path) if path else None
        if other_task:
            raise InputError(
                f"{path} is a plan for the task {other_task}. Give one for these vendors."
            ) from None
        raise
    if plan.labels and labels_name and plan.labels != labels_name:
        raise InputError(
            f"{path} fixes the labels as {plan.labels}, but --labels is {labels_name}. "
            "Leave out --labels, or change the plan."
        )
    return plan.model_copy(update={"labels": plan.labels or labels_name})


def _task_of_plan(path: Path) -> str | None:
    """Return the first task for which this file is a valid plan with criteria, if any is."""
    for name in get_args(TaskName):
        with suppress(InputError):
            if read_settings(path, task_named(name).plan).criteria:
                return str(name)
    return None


def _check_model_names(names: list[str]) -> None:
    if not names:
        raise InputError("No vendor was named. Give at least one.")
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"{name} is named twice. A report takes one model of each name.")


def _run_vendor(
    session: Session,
    cohort: AnyCohort,
    vendor: Vendor,
    jobs: int | None,
    rerun: bool,
    scheduler: str | None,
) -> Run[Any]:
    """Return a vendor's run, finished earlier or made now, and tell the user of its faults."""
    with cluster.connected(session, scheduler) as connection:
        stored = obtain_run(session, cohort, vendor, jobs=jobs, rerun=rerun, cluster=connection)
    name = vendor.manifest.name
    faults = stored.run.record.faults
    for fault in faults:
        session.progress.say(f"{name}: {fault.message} ({fault.cause}).")
    if faults and any(stored.logs.glob("*.log")):
        session.progress.say(f"{name}: its logs may hold patient data: {stored.logs}")
    return stored.run
