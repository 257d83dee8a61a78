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
from wardproof.metrics.bootstrap import MIN_EVENTS, WHOLE, resample
from wardproof.schemas.ct.findings import Detections
from wardproof.tasks.nodules.metrics.matching import match, match_above
from wardproof.tasks.nodules.metrics.scorecard import (
    SIZE_BANDS,
    NoduleCard,
    NoduleTruth,
    size_bands,
)

GROUPS = [("size", x) for x in SIZE_BANDS]
FIGURES = [(WHOLE, x) for x in ("recall", "precision", "f1", "false_positives_per_scan", "cpm")]
FIGURES += [(x, "recall") for x in GROUPS]


def among(own, drawn):
    rows = [np.flatnonzero(own.scans == x) for x in drawn]
    scans = np.repeat(np.arange(len(drawn)), list(map(len, rows)))
    return replace(own.take(np.concatenate(rows)), scans=scans)


def estimates(tables, threshold, drawn, resamples, seed):
    nodules, marks, ignored = (among(x, drawn) for x in tables)
    patients, sizes = np.arange(len(drawn)).astype(str), {"size": size_bands(nodules.diameters)}
    truth = NoduleTruth("luna16", patients, nodules, ignored, ignored, {}, sizes)
    marks = Detections(*vars(marks).values(), *[np.full(len(marks), "")] * 2)
    every = match("luna16", nodules, marks, ignored)
    above = match_above(threshold, "luna16", nodules, marks, ignored)
    card = NoduleCard(truth, marks, above, every, GROUPS, scored=True)
    draws = resample(card.statistics, patients, resamples=resamples, seed=seed, few=MIN_EVENTS)
    return {(group, x): estimate_of(x, draws[group][x]) for group, x in FIGURES}


def main() -> None:
    asked = argparse.ArgumentParser(description=__doc__)
    asked.add_argument("--samples", type=int, default=500)
    asked.add_argument("--scans", type=int, default=100)
    options = asked.parse_args()
    data = Path(os.environ.get("WARDPROOF_TEST_DATA", "../shared/data")) / "luna16"
    scans = sorted(luna16.read_scans(data / "seriesuids.csv"))
    nodules, ignored = (
        luna16.read_findings(data / f"{x}.csv").among(scans)
        for x in ("annotations", "annotations_excluded")
    )
    submission = data / "submission_deeplung_dpn26.csv.gz"
    marks = luna16.read_marks(submission, needs_scores=True, sized=False).among(scans)
    false = marks.scores[match("luna16", nodules, marks, ignored).false]
    tables, threshold = (nodules, marks, ignored), np.sort(false)[-len(scans)]
    full, sides = estimates(tables, threshold, np.arange(len(scans)), 0, 0), defaultdict(list)
    for seed in range(options.samples):
        drawn = np.random.default_rng([seed, 2]).integers(len(scans), size=options.scans)
        for key, x in estimates(tables, threshold, drawn, 200, seed).items():
            if x.low is not None:
                sides[key].append((x.low > full[key].value, x.high < full[key].value))
    for (group, metric), found in sides.items():
        above, below = np.mean(found, axis=0)
        measured = f"{above:.1%} above the truth and {below:.1%} below, of {len(found)}"
        met = above + below <= 0.1 and max(above, below) <= 0.06
        report(f"{metric} {group[1]}".strip(), measured, "6% at most, and 10% in all", met)


if __name__ == "__main__":
    main()
