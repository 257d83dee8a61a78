"""Score finished runs, write the report, and keep it for the viewer. No container is started."""

from collections.abc import Iterator, Mapping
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
from wardproof.tasks.base import AnyTask
from wardproof.tasks.registry import read_evaluation, task_named


def write_report(
    session: Session,
    out: Path,
    task_name: TaskName,
    cohort: AnyCohort,
    reference: tuple[Any, Any],
    runs: Mapping[str, Run[Any]],
    plan: AnyPlan,
) -> tuple[AnyEvaluation, str]:
    """Score the runs, publish the report in `out`, and store it in the workspace.

    `reference` is the label set with its summary. Return the evaluation, and the name that the
    report is stored under, which is the number of its entry in the audit log.
    """
    workspace = session.workspace
    task = task_named(task_name)
    labels, label_summary = reference
    session.progress.say(f"Scoring, with {plan.resamples:,} resamples of patients")
    evaluation = task.evaluate(session, cohort, labels, label_summary, runs, plan)

    session.progress.say("Writing the report")
    earlier_attempts = history.count_earlier_attempts(session, cohort.same_cases, evaluation)
    result_files = _result_files(task, cohort, runs)
    evidence, documents = publish(session, out, evaluation, earlier_attempts, result_files)

    artefacts = {
        name: workspace.artefacts.put_file(documents[name], Path(name).suffix)
        for name in (METRICS, PDF)
    }
    record = Record(
        kind="report",
        scope=cohort.name,
        name=str(evidence.audit_entries),
        hash=artefacts[METRICS],
        details={
            "issued": evidence.issued,
            "labels": evaluation.labels.name,
            "runs": {name: run.hash for name, run in runs.items()},
        },
        artefacts=artefacts,
    )
    workspace.add(record)
    return evaluation, record.name


def _result_files(
    task: AnyTask, cohort: AnyCohort, runs: Mapping[str, Run[Any]]
) -> Iterator[tuple[str, bytes]]:
    """Yield the path and content of each vendor's standard result, in JSON and in XML."""
    for name, as_json, as_xml in task.result_files(cohort, runs):
        yield f"{RESULTS}/{name}.json", as_json
        yield f"{RESULTS}/{name}.xml", as_xml


def stored_document(session: Session, report: Record, name: str) -> bytes:
    """Return a stored report's `metrics.json` or `report.pdf`."""
    return session.workspace.artefacts.get_file(report.artefacts[name], Path(name).suffix)


class StoredReport:
    """A report with the cohort and runs behind it, each loaded when first needed."""

    def __init__(self, session: Session, name: str) -> None:
        self.session = session
        (self.record,) = session.workspace.find("report", name=name)
        self.evaluation = read_evaluation(stored_document(session, self.record, METRICS))

    @cached_property
    def cohort(self) -> AnyCohort:
        return load_any_cohort(self.session, stored_cohort(self.session, self.record.scope))

    @cached_property
    def runs(self) -> dict[str, Run[Any]]:
        """The runs that were scored, by their vendors' names."""
        records = self.session.workspace.find("run", scope=self.cohort.cases_hash)
        records_by_hash = {record.hash: record for record in records}
        codec = task_named(self.evaluation.task).outputs
        return {
            name: load_run(self.session, records_by_hash[run_hash], codec)
            for name, run_hash in self.record.details["runs"].items()
        }
