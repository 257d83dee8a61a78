"""A nodule detector's counts and FROC curve, as statistics that can be resampled over scans."""

from typing import Any

import numpy as np

from wardproof.metrics.auc import Ranking
from wardproof.metrics.bootstrap import TRIALS, once_per_patient, ratio
from wardproof.metrics.weighted_sums import Tally, Weights
from wardproof.schemas.base import Bools, Floats, Ints, Texts
from wardproof.schemas.ct.findings import Spheres
from wardproof.tasks.nodules.metrics.matching import Matching, MatchOutcome
from wardproof.tasks.nodules.schemas.metrics import FROC_RATES


class DetectionCounts:
    """Recall, precision, F1 and false marks per scan.

    Recall is over nodules. Precision is the detected nodules over those and the false marks.

    `cells` give the scan of each true positive, false positive and false negative, and `scans` say
    which scans a false mark could lie in. If the false marks are not `complete`, only recall is
    defined.
    """

    def __init__(
        self,
        cells: tuple[Ints, Ints, Ints],
        scans: Bools,
        patient_ids: Texts,
        *,
        complete: bool = True,
    ):
        tp, fp, fn = (np.bincount(cell, minlength=len(scans)).astype(np.float64) for cell in cells)
        patients = once_per_patient(patient_ids, scans)
        with_nodules = once_per_patient(patient_ids, tp + fn > 0)
        with_marks = once_per_patient(patient_ids, tp + fp > 0)
        self._tally = Tally.of_cases([tp, fp, fn, scans, patients, with_nodules, with_marks])
        self.cells = cells
        self._complete = complete

    def __call__(self, weights: Weights) -> dict[str, Floats]:
        tp, fp, fn, scans, patients, with_nodules, with_marks = self._tally(weights)
        if not self._complete:
            fp = fp * np.nan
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
        """Return the three counts, which have no interval."""
        names = ("true_positives", "false_positives", "false_negatives")
        return dict(zip(names, map(len, self.cells), strict=True))


class Froc:
    """The FROC curve, its sensitivity at seven rates of false marks, and CPM.

    Definition: the FROC curve joins, for each distinct score, the false marks per scan and the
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
        n_scans = len(patient_ids)
        detecting = matching.detected_by[matching.is_detected]
        counted = np.append(detecting, np.flatnonzero(matching.is_false))
        positive = np.arange(len(counted)) < len(detecting)
        self._ranking = Ranking.of(marks.scores[counted], positive, marks.scans[counted], n_scans)
        if scored:
            nodules_per_scan = np.bincount(nodules.scans, minlength=n_scans).astype(np.float64)
        else:
            nodules_per_scan = np.zeros(n_scans)  # which leaves every sensitivity undefined
        with_nodules = once_per_patient(patient_ids, nodules_per_scan > 0)
        self._totals = Tally.of_cases([nodules_per_scan, np.ones(n_scans), with_nodules])

    def __call__(self, weights: Weights) -> dict[str, Floats]:
        nodules, scans, with_nodules = self._totals(weights)
        curves = zip(np.outer(scans, FROC_RATES), *self._ranking.corners(weights), strict=True)
        detected = [
            np.interp(allowed, false_marks, detections, left=0)
            for allowed, false_marks, detections in curves
        ]
        sensitivity = ratio(np.array(detected).T, nodules)
        metrics = {f"froc.{index}.sensitivity": values for index, values in enumerate(sensitivity)}
        metrics["cpm"] = sensitivity.mean(axis=0)
        return metrics | {name + TRIALS: with_nodules for name in metrics}

    def curve(self, weights: Weights) -> list[tuple[float, float]]:
        """Return the curve's points, as false marks per scan and sensitivity."""
        nodules, scans, _ = self._totals(weights)[:, 0]
        return self._ranking.curve(weights, scans, nodules)

    def facts(self) -> dict[str, Any]:
        """Return the rates at which the curve is read."""
        return {
            f"froc.{index}.false_positives_per_scan": rate for index, rate in enumerate(FROC_RATES)
        }


class DetectionStatistic:
    """The counts and the FROC curve together, with no threshold: every mark counts."""

    def __init__(
        self,
        matching: Matching,
        nodules: Spheres,
        marks: Spheres,
        patient_ids: Texts,
        *,
        scored: bool,
    ) -> None:
        detected = matching.is_detected
        cells = (nodules.scans[detected], marks.scans[matching.is_false], nodules.scans[~detected])
        self._counts = DetectionCounts(cells, np.ones(len(patient_ids), bool), patient_ids)
        self._froc = Froc(matching, nodules, marks, patient_ids, scored=scored)
        self._outcome_counts = np.bincount(matching.outcomes, minlength=len(MatchOutcome))

    def __call__(self, weights: Weights) -> dict[str, Floats]:
        return self._counts(weights) | self._froc(weights)

    def facts(self) -> dict[str, Any]:
        """Return the counts and rates, which have no interval."""
        return {
            **self._counts.facts(),
            **self._froc.facts(),
            "ignored_on_excluded_findings": int(self._outcome_counts[MatchOutcome.ON_EXCLUDED]),
            "ignored_double_detections": int(self._outcome_counts[MatchOutcome.DOUBLE_DETECTION]),
            "ignored_over_mark_limit": int(self._outcome_counts[MatchOutcome.OVER_LIMIT]),
        }
