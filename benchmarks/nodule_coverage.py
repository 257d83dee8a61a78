"""How often a 95% interval from 100 scans covers the value on all 888 of LUNA16.

Samples are drawn with replacement, so that the full data are the population. The marks are the
DeepLung detector's, at the threshold that gives it one false mark a scan.
"""

import argparse
import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import report

from wardproof.files.tables import luna16
from wardproof.metrics.assembly import estimate_of
from wardproof.metrics.bootstrap import MIN_EVENTS, WHOLE_COHORT, resample
from wardproof.schemas.ct.findings import Detections
from wardproof.tasks.nodules.metrics.matching import match, match_above
from wardproof.tasks.nodules.metrics.scorecard import (
    SIZE_BANDS,
    DetectorScorecard,
    NoduleReference,
    size_bands,
)

GROUPS = [("size", band) for band in SIZE_BANDS]
METRICS = [
    (WHOLE_COHORT, metric)
    for metric in ("recall", "precision", "f1", "false_positives_per_scan", "cpm")
]
METRICS += [(group, "recall") for group in GROUPS]


def on_scans(findings, indices):
    """Return the findings on these scans, renumbered so that each repeat is a new scan."""
    rows = [np.flatnonzero(findings.scans == index) for index in indices]
    scans = np.repeat(np.arange(len(indices)), list(map(len, rows)))
    return replace(findings.take(np.concatenate(rows)), scans=scans)


def estimates(tables, threshold, indices, resamples, seed):
    """Return each metric's estimate on these scans, by its group and name."""
    nodules, marks, ignored = (on_scans(table, indices) for table in tables)
    patients = np.arange(len(indices)).astype(str)
    sizes = {"size": size_bands(nodules.diameters)}
    reference = NoduleReference("luna16", patients, nodules, ignored, ignored, {}, sizes)
    blank = np.full(len(marks), "")
    marks = Detections(*vars(marks).values(), blank, blank)
    at_any_score = match("luna16", nodules, marks, ignored)
    above_threshold = match_above(threshold, "luna16", nodules, marks, ignored)
    scorecard = DetectorScorecard(
        reference, marks, above_threshold, at_any_score, GROUPS, scored=True
    )
    samples = resample(
        scorecard.statistics, patients, resamples=resamples, seed=seed, min_events=MIN_EVENTS
    )
    return {
        (group, metric): estimate_of(metric, samples[group][metric]) for group, metric in METRICS
    }


def main() -> None:
    """Print how often each metric's interval lies above and below the value on all scans."""
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("--samples", type=int, default=500)
    argument_parser.add_argument("--scans", type=int, default=100)
    options = argument_parser.parse_args()
    data = Path(os.environ.get("WARDPROOF_TEST_DATA", "../shared/data")) / "luna16"
    scans = sorted(luna16.read_scans(data / "seriesuids.csv"))
    nodules, ignored = (
        luna16.read_findings(data / f"{name}.csv").among(scans)
        for name in ("annotations", "annotations_excluded")
    )
    submission = data / "submission_deeplung_dpn26.csv.gz"
    marks = luna16.read_marks(submission, needs_scores=True, sized=False).among(scans)
    false_scores = marks.scores[match("luna16", nodules, marks, ignored).is_false]
    tables = (nodules, marks, ignored)
    threshold = np.sort(false_scores)[-len(scans)]
    full = estimates(tables, threshold, np.arange(len(scans)), 0, 0)
    sides = defaultdict(list)
    for seed in range(options.samples):
        indices = np.random.default_rng([seed, 2]).integers(len(scans), size=options.scans)
        for key, estimate in estimates(tables, threshold, indices, 200, seed).items():
            if estimate.low is not None:
                sides[key].append((estimate.low > full[key].value, estimate.high < full[key].value))
    for (group, metric), misses in sides.items():
        above, below = np.mean(misses, axis=0)
        measured = f"{above:.1%} above the truth and {below:.1%} below, of {len(misses)}"
        met = above + below <= 0.1 and max(above, below) <= 0.06
        report(f"{metric} {group[1]}".strip(), measured, "6% at most, and 10% in all", met)


if __name__ == "__main__":
    main()
