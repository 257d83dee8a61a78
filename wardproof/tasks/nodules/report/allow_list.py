"""The fields of this task's evaluation that a copy for sharing may hold, beside its metrics."""

from wardproof.reports.allow_list import ShareableFields
from wardproof.schemas.ct import labels
from wardproof.tasks.nodules.schemas import evaluation
from wardproof.tasks.nodules.schemas.metrics import DetectionMetrics, FrocPoint, Performance

SHAREABLE_FIELDS: ShareableFields = {
    evaluation.NoduleEvaluation: "vendors comparisons",
    evaluation.ScanCounts: "scans patients nodules",
    evaluation.ScanCohortSummary: "name hash synthetic every_scan_has_a_nodule "
    "few_patients groups compositions",
    evaluation.DetectorEvaluation: "unscored_scans scored marked over_the_mark_limit",
    DetectionMetrics: "true_positives false_positives false_negatives",
    Performance: "froc groups",
    FrocPoint: "false_positives_per_scan",
    labels.ScanReading: "round votes sizes readers_per_scan simulated readers "
    "simulated_readers readers_who_saw_results lidc scans",
}
