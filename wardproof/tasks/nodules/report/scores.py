"""A nodule detector's metrics in words."""

from collections.abc import Iterator

from wardproof.reports import missing_intervals
from wardproof.reports.formatting import count, hundredths, percent, with_interval
from wardproof.tasks.nodules.schemas.metrics import NoduleMetrics


def score_rows(metrics: NoduleMetrics) -> Iterator[tuple[str, str]]:
    """Yield the label and value of each line that `score-nodules` prints."""
    yield "Scans", count(metrics.scans)
    yield "Patients, which intervals resample", count(metrics.patients)
    yield "True positives", count(metrics.true_positives)
    yield "False positives", count(metrics.false_positives)
    yield "False negatives", count(metrics.false_negatives)
    yield "Recall", with_interval(metrics.recall, percent)
    yield "Precision", with_interval(metrics.precision, percent)
    yield "False positives per scan", with_interval(metrics.false_positives_per_scan, hundredths)
    yield "CPM", with_interval(metrics.cpm)
    if metrics.cpm.value is not None:
        for point in metrics.froc:
            rate = f"{point.false_positives_per_scan:g}"
            yield f"Sensitivity at {rate} false per scan", with_interval(point.sensitivity, percent)
    headline = (metrics.recall, metrics.precision, metrics.false_positives_per_scan, metrics.cpm)
    yield from missing_intervals.reason_rows(
        [*headline, *(point.sensitivity for point in metrics.froc)]
    )
    ignored = {
        "on excluded findings": metrics.ignored_on_excluded_findings,
        "on a nodule already detected": metrics.ignored_double_detections,
        "over a scan's limit": metrics.ignored_over_mark_limit,
        "on scans not listed": metrics.ignored_on_unlisted_scans,
    }
    for reason, marks in ignored.items():
        if marks:
            yield f"Marks ignored, {reason}", count(marks)
