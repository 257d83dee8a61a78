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

from wardproof.pipeline import cohorts, scan_cohorts
from wardproof.pipeline.cohorts import AnyCohort
from wardproof.pipeline.outputs import check_new_folder
from wardproof.pipeline.session import Session
from wardproof.schemas.base import CASES, Model, Task
from wardproof.store.workspace import Record

if TYPE_CHECKING:
    from wardproof.annotation.consensus import Ruling
    from wardproof.metrics.resampling import Draws
    from wardproof.pipeline.consensus import Consensus
    from wardproof.pipeline.reads import Sheet
    from wardproof.pipeline.sampling import Drawn
    from wardproof.pipeline.trials import Trial
    from wardproof.schemas.evaluations import AnyEvaluation
    from wardproof.schemas.plan import AnyPlan
    from wardproof.schemas.trends import Drift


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
    "nodules": Cohorts(scan_cohorts.load_scans, scan_cohorts.export_scans),
}


@cache
def reading(task: Task) -> Reading:
    from wardproof.annotation.consensus import settle_scan
    from wardproof.pipeline import (
        labelling,
        sampling,
        scan_consensus,
        scan_labels,
        scan_reads,
        stay_consensus,
        stay_reads,
    )
    from wardproof.schemas.marks import ScanAnswer
    from wardproof.schemas.reads import Answer

    sepsis = Reading(
        answer=Answer,
        round_settings=stay_reads.round_settings,
        draw_sample=sampling.draw_sample,
        settle=stay_reads.settle_in_round,
        read_file=stay_reads.read_file,
        columns=stay_reads.COLUMNS,
        rows=stay_reads.rows,
        consensus=stay_consensus.consensus_of,
        export_labels=labelling.export_stay_labels,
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
    from wardproof.pipeline import drift, evaluating, labelling, results, scope
    from wardproof.reports import pdf, sharing, spreadsheet, summary
    from wardproof.schemas.evaluation import Evaluation
    from wardproof.schemas.plan import Plan

    return Reporting(
        plan=Plan,
        evaluation=Evaluation,
        load_labels=labelling.load_labels,
        check_scope=scope.check_scope,
        evaluate=evaluating.evaluate_with_tags,
        result_files=results.stay_results_of,
        render_pdf=pdf.render_pdf,
        render_workbook=spreadsheet.render_workbook,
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
    from wardproof.pipeline import drift, results, scan_evaluating, scan_labels, scan_scope
    from wardproof.reports.nodules import documents, sharing, summary
    from wardproof.schemas.nodule_evaluation import NoduleEvaluation
    from wardproof.schemas.plan import NodulePlan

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
    from wardproof.pipeline import agent_evaluating, agent_scope, drift, labelling, results
    from wardproof.reports.agents import documents, sharing, summary
    from wardproof.schemas.agent import LEVELS
    from wardproof.schemas.agent_evaluation import AgentEvaluation
    from wardproof.schemas.plan import AgentPlan

    return Reporting(
        plan=AgentPlan,
        evaluation=AgentEvaluation,
        load_labels=labelling.load_labels,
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
    from wardproof.pipeline import scan_demo, stay_demo

    makers = {"sepsis": stay_demo.prepare, "nodules": scan_demo.prepare, "agent": stay_demo.treated}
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
