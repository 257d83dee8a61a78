"""The task `nodules`: detectors that mark lung nodules on chest CT."""

from collections.abc import Mapping

from wardproof.catalog.ct_cohorts import CT_SCANS, ScanCohort
from wardproof.schemas.ct.findings import Detections
from wardproof.schemas.ct.labels import ScanLabels, ScanLabelSummary
from wardproof.schemas.runs import Run
from wardproof.tasks.base import MonitoredMetrics, ResultFiles, Task
from wardproof.tasks.nodules import population
from wardproof.tasks.nodules.demo import prepare_demo
from wardproof.tasks.nodules.evaluate import evaluate_scans, paired_samples
from wardproof.tasks.nodules.labels import load_scan_labels
from wardproof.tasks.nodules.report import summary
from wardproof.tasks.nodules.report.document import render_pdf, render_workbook
from wardproof.tasks.nodules.report.sharing import shared_copy
from wardproof.tasks.nodules.run.results import MARKS_CODEC, result_documents, xml_document
from wardproof.tasks.nodules.schemas.evaluation import NoduleEvaluation
from wardproof.tasks.nodules.schemas.plan import NodulePlan
from wardproof.tasks.nodules.schemas.results import NoduleResults


def scan_result_files(cohort: ScanCohort, runs: Mapping[str, Run[Detections]]) -> ResultFiles:
    """Yield each vendor's name, and its marks as standard JSON and XML."""
    header = {"cohort_hash": cohort.hash, "synthetic": cohort.synthetic}
    for name, run in runs.items():
        as_json, as_xml = result_documents(header, cohort.case_ids, run)
        yield name, as_json, as_xml


class NoduleTask(
    Task[ScanCohort, ScanLabels, ScanLabelSummary, Detections, NodulePlan, NoduleEvaluation]
):
    """Detectors that mark lung nodules on chest CT."""

    cohorts = CT_SCANS
    outputs = MARKS_CODEC
    plan = NodulePlan
    evaluation = NoduleEvaluation
    results = NoduleResults
    monitored = MonitoredMetrics(("recall", "precision", "cpm"), "false_positives_per_scan")

    load_labels = staticmethod(load_scan_labels)
    check = staticmethod(population.check_population)
    evaluate = staticmethod(evaluate_scans)
    paired_samples = staticmethod(paired_samples)
    result_files = staticmethod(scan_result_files)
    results_from_xml = staticmethod(xml_document)
    tested = staticmethod(summary.tested)
    warnings = staticmethod(summary.warnings)
    terminal_table = staticmethod(summary.terminal_table)
    render_pdf = staticmethod(render_pdf)
    render_workbook = staticmethod(render_workbook)
    shared_copy = staticmethod(shared_copy)
    demo = staticmethod(prepare_demo)
