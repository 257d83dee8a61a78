"""Score finished runs, write the report, and keep it for the viewer. No container is started."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from wardproof.catalog import history
from wardproof.catalog.cohort_kinds import load_any_cohort
from wardproof.catalog.cohorts import AnyCohort, stored_cohort
from wardproof.catalog.report_folders import METRICS, PDF, RESULTS
from wardproof.catalog.runs import load_run
from wardproof.catalog.session import Session
from wardproof.pipeline.publish import publish
from wardproof.schemas.evaluation import AnyEvaluation
from wardproof.schemas.plan import AnyPlan
from wardproof.schemas.runs import Run
from wardproof.schemas.task_names import TaskName
from wardproof.store.workspace import Record
from wardproof.tasks.registry import read_evaluation, task_named


def write_report(
    session: Session,
    out: Path,
    task: TaskName,
    cohort: AnyCohort,
    reference: tuple[Any, Any],
    runs: Mapping[str, Run[Any]],
    plan: AnyPlan,
) -> tuple[AnyEvaluation, str]:
    """Return the evaluation, and the name that it is kept under: its entry in the audit log."""
    workspace, parts = session.workspace, task_named(task)
    session.progress.say(f"Scoring, with {plan.resamples:,} resamples of patients")
    evaluation = parts.evaluate(session, cohort, *reference, runs, plan)
    session.progress.say("Writing the report")
    tried = history.look_back(session, cohort.same_cases, evaluation)
    results = (
        (f"{RESULTS}/{name}.{suffix}", data)
        for name, *both in parts.result_files(cohort, runs)
        for suffix, data in zip(("json", "xml"), both, strict=True)
    )
    evidence, documents = publish(session, out, evaluation, tried, results)
    kept = {x: workspace.artefacts.put_file(documents[x], Path(x).suffix) for x in (METRICS, PDF)}
    record = Record(
        kind="report",
        scope=cohort.name,
        name=str(evidence.audit_entries),
        hash=kept[METRICS],
        details={
            "issued": evidence.issued,
            "labels": evaluation.labels.name,
            "runs": {name: run.hash for name, run in runs.items()},
        },
        artefacts=kept,
    )
    workspace.add(record)
    return evaluation, record.name


def stored_document(session: Session, report: Record, name: str) -> bytes:
    return session.workspace.artefacts.get_file(report.artefacts[name], Path(name).suffix)


class StoredReport:
    """A report with the cohort and runs behind it, each loaded when first needed."""

    def __init__(self, session: Session, name: str) -> None:
        self.session, (self.record,) = session, session.workspace.find("report", name=name)
        self.evaluation = read_evaluation(stored_document(session, self.record, METRICS))

    @cached_property
    def cohort(self) -> AnyCohort:
        return load_any_cohort(self.session, stored_cohort(self.session, self.record.scope))

    @cached_property
    def runs(self) -> dict[str, Run[Any]]:
        held = {x.hash: x for x in self.session.workspace.find("run", scope=self.cohort.cases_hash)}
        codec = task_named(self.evaluation.task).outputs
        named = self.record.details["runs"].items()
        return {name: load_run(self.session, held[run], codec) for name, run in named}
