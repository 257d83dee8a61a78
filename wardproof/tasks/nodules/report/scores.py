"""A nodule detector's figures in words."""

from collections.abc import Iterator

from wardproof.reports import missing_intervals
from wardproof.reports.formatting import count, hundredths, in_line, percent
from wardproof.tasks.nodules.schemas.metrics import NoduleMetrics


def score_rows(figures: NoduleMetrics) -> Iterator[tuple[str, str]]:
    yield "Scans", count(figures.scans)
    yield "Patients, which intervals resample", count(figures.patients)
    yield "True positives", count(figures.true_positives)
    yield "False positives", count(figures.false_positives)
    yield "False negatives", count(figures.false_negatives)
    yield "Recall", in_line(figures.recall, percent)
    yield "Precision", in_line(figures.precision, percent)
    yield (
        "False positives per scan",
        in_line(figures.false_positives_per_scan, hundredths),
    )
    yield "CPM", in_line(figures.cpm)
    for point in figures.froc if figures.cpm.value is not None else ():
        rate = f"{point.false_positives_per_scan:g}"
        yield f"Sensitivity at {rate} false per scan", in_line(point.sensitivity, percent)
    headline = (figures.recall, figures.precision, figures.false_positives_per_scan, figures.cpm)
    yield from missing_intervals.as_rows([*headline, *(x.sensitivity for x in figures.froc)])
    ignored = {
        "on excluded findings": figures.ignored_on_excluded_findings,
        "on a nodule already detected": figures.ignored_double_detections,
        "over a scan's limit": figures.ignored_over_mark_limit,
        "on scans not listed": figures.ignored_on_unlisted_scans,
    }
    yield from ((f"Marks ignored, {why}", count(n)) for why, n in ignored.items() if n)
