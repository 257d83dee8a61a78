"""Each task's parts. They are imported when first asked for, so that other commands start quickly.

How vendors are run is picked in running.py, because the viewer must not reach a container.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import orjson

from wardproof.catalog import cohorts, ct_cohorts
from wardproof.catalog.cohorts import AnyCohort
from wardproof.catalog.output_files import check_new_folder
from wardproof.catalog.session import Session
from wardproof.schemas.base import CASES, Model, Task
from wardproof.store.workspace import Record

if TYPE_CHECKING:
    from wardproof.annotation.consensus import Ruling
    from wardproof.metrics.bootstrap import Draws
    from wardproof.pipeline.consensus import Consensus
    from wardproof.pipeline.reads import Sheet
    from wardproof.schemas.comparison import Drift
    from wardproof.schemas.evaluations import AnyEvaluation
    from wardproof.schemas.plan import AnyPlan
    from wardproof.tasks.base import Trial
    from wardproof.tasks.risk.review.sampling import Drawn


@dataclass(frozen=True)
class Cohorts:
    load: Callable[[Session, Record], AnyCohort]
    export: Callable[[Session, Record, Path], None]


@dataclass(frozen=True)
class Reading:
    """From a new round to a label set. Each part takes its own task's kind of cohort."""

    answer: type[Model]
    round_settings: Callable[..., dict[str, Any]]
    draw_sample: Callable[..., "Drawn"] | None  # with none, every case has the same chance
    settle: Callable[..., "Ruling"]
    read_file: Callable[..., "Sheet"]
    columns: tuple[str, ...]  # of `reads export`
    rows: Callable[..., list[list[object]]]
    consensus: Callable[..., "Consensus"]
    export_labels: Callable[..., int]
    beside_labels: tuple[str, ...]  # the further files that it can write
    unblinding: tuple[str, ...] = ()  # logged actions after which a reader is not blind


@dataclass(frozen=True)
class Watched:
    """What `compare` follows from one report to the next."""

    higher_is_better: tuple[str, ...]
    alert_rate: str
    drift: Callable[..., dict[str, list["Drift"]]]
    paired: Callable[..., dict[str, dict[str, "Draws"]]]


@dataclass(frozen=True)
class Reporting:
    """From runs and labels to a report. Each part takes its own task's kinds."""

    plan: type["AnyPlan"]
    evaluation: type["AnyEvaluation"]
    load_labels: Callable[[Session, str, str | None], tuple[Any, Any]]
    check_scope: Callable[..., None]
    evaluate: Callable[..., "AnyEvaluation"]
    result_files: Callable[..., Iterator[tuple[str, bytes, bytes]]]  # a vendor, its JSON, its XML
    render_pdf: Callable[..., bytes]
    render_workbook: Callable[..., bytes]
    shared_copy: Callable[..., "AnyEvaluation"]
    summary: ModuleType  # with `tested`, `warnings` and `terminal_table`
    watched: Watched


_COHORTS: dict[Task, Cohorts] = {
    "sepsis": Cohorts(cohorts.load_cohort, cohorts.export_stays),
    "nodules": Cohorts(ct_cohorts.load_scans, ct_cohorts.export_scans),
}


@cache
def reading(task: Task) -> Reading:
    from wardproof.annotation.consensus import settle_scan
    from wardproof.catalog import labels
    from wardproof.schemas.ct.annotations import ScanAnswer
    from wardproof.schemas.reads import Answer
    from wardproof.tasks.nodules import labels as scan_labels
    from wardproof.tasks.nodules.review import consensus as scan_consensus
    from wardproof.tasks.nodules.review import reads as scan_reads
    from wardproof.tasks.risk.review import consensus as stay_consensus
    from wardproof.tasks.risk.review import reads as stay_reads
    from wardproof.tasks.risk.review import sampling

    sepsis = Reading(
        answer=Answer,
        round_settings=stay_reads.round_settings,
        draw_sample=sampling.draw_sample,
        settle=stay_reads.settle_in_round,
        read_file=stay_reads.read_file,
        columns=stay_reads.COLUMNS,
        rows=stay_reads.rows,
        consensus=stay_consensus.consensus_of,
        export_labels=labels.export_stay_labels,
        beside_labels=("sofa",),
    )
    nodules = Reading(
        answer=ScanAnswer,
        round_settings=scan_reads.round_settings,
        draw_sample=None,
        settle=lambda reads, plan, absent: settle_scan(
            reads, readers=plan.readers_of_each, absent=absent
        ),
        read_file=scan_reads.read_file,
        columns=scan_reads.COLUMNS,
        rows=scan_reads.rows,
        consensus=scan_consensus.consensus_of,
        export_labels=scan_labels.export_scan_labels,
        beside_labels=("scans", "excluded"),
        unblinding=("studies.open", "studies.list"),
    )
    return {"sepsis": sepsis, "nodules": nodules}[task]


@cache
def reporting(task: Task) -> Reporting:
    makers = {"sepsis": _sepsis_reporting, "nodules": _nodule_reporting, "agent": _agent_reporting}
    return makers[task]()


def _sepsis_reporting() -> Reporting:
    from wardproof.catalog import drift, labels
    from wardproof.schemas.evaluation import Evaluation
    from wardproof.schemas.plan import Plan
    from wardproof.tasks.risk import evaluate as evaluating
    from wardproof.tasks.risk import population
    from wardproof.tasks.risk import task as results
    from wardproof.tasks.risk.report import document, sharing, summary, workbook

    return Reporting(
        plan=Plan,
        evaluation=Evaluation,
        load_labels=labels.load_labels,
        check_scope=population.check_scope,
        evaluate=evaluating.evaluate_with_tags,
        result_files=results.stay_results_of,
        render_pdf=document.render_pdf,
        render_workbook=workbook.render_workbook,
        shared_copy=sharing.shared_copy,
        summary=summary,
        watched=Watched(
            ("utility", "hourly.auroc", "stay.time_matched_auroc"),
            "hourly.alert_rate",
            drift.of_stays,
            evaluating.paired_draws,
        ),
    )


def _nodule_reporting() -> Reporting:
    from wardproof.catalog import drift
    from wardproof.schemas.plan import NodulePlan
    from wardproof.tasks.nodules import evaluate as scan_evaluating
    from wardproof.tasks.nodules import labels as scan_labels
    from wardproof.tasks.nodules import population as scan_scope
    from wardproof.tasks.nodules.report import document as documents
    from wardproof.tasks.nodules.report import sharing, summary
    from wardproof.tasks.nodules.schemas.evaluation import NoduleEvaluation
    from wardproof.tasks.risk import task as results

    return Reporting(
        plan=NodulePlan,
        evaluation=NoduleEvaluation,
        load_labels=scan_labels.load_scan_labels,
        check_scope=scan_scope.check_scope,
        evaluate=scan_evaluating.evaluate_scans,
        result_files=results.scan_results_of,
        render_pdf=documents.render_pdf,
        render_workbook=documents.render_workbook,
        shared_copy=sharing.shared_copy,
        summary=summary,
        watched=Watched(
            ("recall", "precision", "cpm"),
            "false_positives_per_scan",
            drift.of_scans,
            scan_evaluating.paired_draws,
        ),
    )


def _agent_reporting() -> Reporting:
    from wardproof.catalog import drift, labels
    from wardproof.schemas.ehr.agent import LEVELS
    from wardproof.schemas.plan import AgentPlan
    from wardproof.tasks.agent import evaluate as agent_evaluating
    from wardproof.tasks.agent import population as agent_scope
    from wardproof.tasks.agent.report import document as documents
    from wardproof.tasks.agent.report import sharing, summary
    from wardproof.tasks.agent.schemas.evaluation import AgentEvaluation
    from wardproof.tasks.risk import task as results

    return Reporting(
        plan=AgentPlan,
        evaluation=AgentEvaluation,
        load_labels=labels.load_labels,
        check_scope=agent_scope.check_scope,
        evaluate=agent_evaluating.evaluate_agents,
        result_files=results.agent_results_of,
        render_pdf=documents.render_pdf,
        render_workbook=documents.render_workbook,
        shared_copy=sharing.shared_copy,
        summary=summary,
        watched=Watched(
            (*(f"signed_scores.{x}" for x in LEVELS), "utility"),
            "hours_suspected",
            drift.of_stays,
            agent_evaluating.paired_draws,
        ),
    )


def prepare_demo(session: Session, task: Task) -> "Trial":
    from wardproof.tasks.nodules import demo
    from wardproof.tasks.risk import demo as stay_demo

    makers = {"sepsis": stay_demo.prepare, "nodules": demo.prepare, "agent": stay_demo.treated}
    return makers[task](session)


def read_evaluation(metrics: bytes) -> "AnyEvaluation":
    """Return what a `metrics.json` holds."""
    return reporting(orjson.loads(metrics)["task"]).evaluation.model_validate_json(metrics)


def load_cohort(session: Session, record: Record) -> AnyCohort:
    return _COHORTS[record.details["task"]].load(session, record)


def named_cohort(session: Session, name: str) -> AnyCohort:
    return load_cohort(session, cohorts.find_cohort(session, name))


def export_cohort(session: Session, name: str, folder: Path) -> tuple[int, str]:
    """Write what a vendor gets, under the cohort's ids. Return how many cases, and of what."""
    record = cohorts.find_cohort(session, name)
    task: Task = record.details["task"]
    check_new_folder(session, folder)
    session.workspace.audit.append("cohort.export", name=record.name, hash=record.hash)
    folder.mkdir(parents=True, exist_ok=True)
    _COHORTS[task].export(session, record, folder)
    return record.details["cases"], CASES[task]
