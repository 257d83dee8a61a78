"""A nodule detector's counts and FROC curve, as statistics that can be resampled over scans."""

from typing import Any

import numpy as np

from wardproof.metrics.auc import Ranking
from wardproof.metrics.bootstrap import TRIALS, once_each, ratio
from wardproof.metrics.weighted_sums import Tally, Weights
from wardproof.schemas.base import Bools, Floats, Ints, Texts
from wardproof.schemas.ct.findings import Spheres
from wardproof.tasks.nodules.metrics.matching import Matching, MatchOutcome
from wardproof.tasks.nodules.schemas.metrics import FROC_RATES


class Counts:
    """Recall is over nodules. Precision is the detected nodules over those and the false marks.

    It is given the scan of each true positive, false positive and false negative, and which scans
    a false mark could lie in. If the false marks are not `complete`, only recall is defined.
    """

    def __init__(
        self,
        cells: tuple[Ints, Ints, Ints],
        scans: Bools,
        patient_ids: Texts,
        *,
        complete: bool = True,
    ):
        tp, fp, fn = (np.bincount(x, minlength=len(scans)).astype(np.float64) for x in cells)
        trials = (once_each(patient_ids, x) for x in (scans, tp + fn > 0, tp + fp > 0))
        self._tally = Tally.of_cases([tp, fp, fn, scans, *trials])
        self.cells, self._complete = cells, complete

    def __call__(self, weights: Weights) -> dict[str, Floats]:
        tp, fp, fn, scans, patients, with_nodules, with_marks = self._tally(weights)
        fp = fp if self._complete else fp * np.nan
        return {
            "recall": ratio(tp, tp + fn),
            "recall" + TRIALS: with_nodules,
            "precision": ratio(tp, tp + fp),
            "precision" + TRIALS: with_marks,
            "f1": ratio(2 * tp, 2 * tp + fp + fn),
            "f1" + TRIALS: np.maximum(with_nodules, with_marks),
            "false_positives_per_scan": ratio(fp, scans),
            "false_positives_per_scan" + TRIALS: patients,
        }

    def facts(self) -> dict[str, Any]:
        names = ("true_positives", "false_positives", "false_negatives")
        return dict(zip(names, map(len, self.cells), strict=True))


class Froc:
    """Definition: the FROC curve joins, for each distinct score, the false marks per scan and the
    share of nodules detected at or above it, from (0, 0). It is read at seven rates, taking the
    top of a vertical step and holding its last value. CPM is their mean.
    Source: the LUNA16 challenge (Setio et al., arXiv:1612.08012).
    Edge cases: with no nodule, or for marks that are not `scored`, there is no curve.
    """

    def __init__(
        self,
        matching: Matching,
        nodules: Spheres,
        marks: Spheres,
        patient_ids: Texts,
        *,
        scored: bool,
    ) -> None:
        n_scans, finders = len(patient_ids), matching.found_by[matching.found]
        counted = np.append(finders, np.flatnonzero(matching.false))
        positive = np.arange(len(counted)) < len(finders)
        self._steps = Ranking.of(marks.scores[counted], positive, marks.scans[counted], n_scans)
        each = np.bincount(nodules.scans, minlength=n_scans).astype(np.float64) * scored
        self._totals = Tally.of_cases([each, np.ones(n_scans), once_each(patient_ids, each > 0)])

    def __call__(self, weights: Weights) -> dict[str, Floats]:
        nodules, scans, with_nodules = self._totals(weights)
        curves = zip(np.outer(scans, FROC_RATES), *self._steps.corners(weights), strict=True)
        sensitivity = ratio(np.array([np.interp(*x, left=0) for x in curves]).T, nodules)
        shares = {f"froc.{n}.sensitivity": x for n, x in enumerate(sensitivity)}
        shares["cpm"] = sensitivity.mean(axis=0)
        return shares | {name + TRIALS: with_nodules for name in shares}

    def curve(self, weights: Weights) -> list[tuple[float, float]]:
        nodules, scans, _ = self._totals(weights)[:, 0]
        return self._steps.curve(weights, scans, nodules)

    def facts(self) -> dict[str, Any]:
        return {f"froc.{n}.false_positives_per_scan": x for n, x in enumerate(FROC_RATES)}


class DetectionStatistic:
    """Both of these, with every mark counting."""

    def __init__(
        self,
        matching: Matching,
        nodules: Spheres,
        marks: Spheres,
        patient_ids: Texts,
        *,
        scored: bool,
    ) -> None:
        found = matching.found
        cells = (nodules.scans[found], marks.scans[matching.false], nodules.scans[~found])
        self._counts = Counts(cells, np.ones(len(patient_ids), bool), patient_ids)
        self._froc = Froc(matching, nodules, marks, patient_ids, scored=scored)
        self._fates = np.bincount(matching.fates, minlength=len(MatchOutcome))

    def __call__(self, weights: Weights) -> dict[str, Floats]:
        return self._counts(weights) | self._froc(weights)

    def facts(self) -> dict[str, Any]:
        return {
            **self._counts.facts(),
            **self._froc.facts(),
            "ignored_on_excluded_findings": int(self._fates[MatchOutcome.ON_EXCLUDED]),
            "ignored_double_detections": int(self._fates[MatchOutcome.DOUBLE_DETECTION]),
            "ignored_over_mark_limit": int(self._fates[MatchOutcome.OVER_LIMIT]),
        }
