"""A nodule detector's figures, as a statistic that can be resampled. A case is a scan."""

from typing import Any

import numpy as np

from wardproof.metrics.matching import NONE, Fate, Matching
from wardproof.metrics.ranking import Ranking
from wardproof.metrics.resampling import TRIALS, ratio
from wardproof.metrics.tally import Tally, Weights
from wardproof.schemas.base import Floats
from wardproof.schemas.nodules import FROC_RATES, Spheres


class DetectionStatistic:
    """Recall is over nodules. Precision is the detected nodules over those and the false marks.

    Definition: the FROC curve joins, for each distinct score, the false marks per scan and the
    share of nodules detected at or above it, from (0, 0). It is read at seven rates, taking the
    top of a vertical step and holding its last value. CPM is their mean.
    Source: the LUNA16 challenge (Setio et al., arXiv:1612.08012).
    Edge cases: with no nodule, or for marks that are not `scored`, there is no curve.
    """

    def __init__(
        self, matching: Matching, nodules: Spheres, marks: Spheres, n_scans: int, *, scored: bool
    ) -> None:
        found, false = (
            matching.found_by != NONE,
            np.flatnonzero(matching.fates == Fate.FALSE_POSITIVE),
        )
        cells = (nodules.scans[found], marks.scans[false], nodules.scans[~found])
        tp, fp, fn = (np.bincount(x, minlength=n_scans).astype(np.float64) for x in cells)
        self._counts = Tally.of_cases([tp, fp, fn, np.ones(n_scans), tp + fn > 0, tp + fp > 0])
        counted = np.append(matching.found_by[found], false)
        positive = np.arange(len(counted)) < found.sum()
        self._steps = Ranking.of(marks.scores[counted], positive, marks.scans[counted], n_scans)
        self._scored, self._fates = scored, np.bincount(matching.fates, minlength=len(Fate))
        self._totals = [len(x) for x in cells]

    def __call__(self, weights: Weights) -> dict[str, Floats]:
        tp, fp, fn, scans, with_nodules, with_marks = self._counts(weights)
        steps = self._steps.tally(weights).reshape(-1, 3, len(scans))
        # Each level has two corners: after the false marks above it, and after those tied with it.
        false = np.cumsum(steps[:, :2].reshape(-1, len(scans)), axis=0).T
        true = np.cumsum((steps[:, 2:] * [[0], [1]]).reshape(-1, len(scans)), axis=0).T
        rates = np.outer(scans, FROC_RATES)
        read = np.array(
            [np.interp(*curve, left=0) for curve in zip(rates, false, true, strict=True)]
        )
        sensitivity = ratio(read.T, (tp + fn) * self._scored)
        shares = {"recall": ratio(tp, tp + fn), "cpm": sensitivity.mean(axis=0)}
        shares |= {f"froc.{n}.sensitivity": x for n, x in enumerate(sensitivity)}
        return {
            **shares,
            **{name + TRIALS: with_nodules for name in shares},
            "precision": ratio(tp, tp + fp),
            "precision" + TRIALS: with_marks,
            "false_positives_per_scan": ratio(fp, scans),
        }

    def facts(self) -> dict[str, Any]:
        cells = ("true_positives", "false_positives", "false_negatives")
        return {
            **dict(zip(cells, self._totals, strict=True)),
            "ignored_on_excluded_findings": int(self._fates[Fate.ON_EXCLUDED]),
            "ignored_double_detections": int(self._fates[Fate.DOUBLE_DETECTION]),
            "ignored_over_mark_limit": int(self._fates[Fate.OVER_LIMIT]),
            **{f"froc.{n}.false_positives_per_scan": x for n, x in enumerate(FROC_RATES)},
        }
