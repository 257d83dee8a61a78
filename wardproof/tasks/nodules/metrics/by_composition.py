"""How well a detector finds each composition, and how it sizes and names what it finds."""

from typing import Any

import numpy as np

from wardproof.metrics.auc import Ranking
from wardproof.metrics.bootstrap import TRIALS, once_per_patient, ratio
from wardproof.metrics.weighted_sums import Tally, Weights
from wardproof.schemas.base import Bools, Floats, Ints, Texts
from wardproof.schemas.ct.findings import COMPOSITIONS, Detections, Spheres
from wardproof.tasks.nodules.metrics.matching import Matching

_CLOSE_MM = 2


def negative_scans(scans: Ints, compositions: Texts, composition: str, n_scans: int) -> Bools:
    """Return which scans have no nodule of this composition, and none of unsettled composition.

    `scans` and `compositions` have an entry for each nodule.
    """
    could_be = (compositions == composition) | ~np.isin(compositions, COMPOSITIONS)
    return np.asarray(np.bincount(scans[could_be], minlength=n_scans) == 0)


class CompositionRoc:
    """The ROC curve of each composition, and the area under it.

    Definition: the positives are the nodules of one composition, each at the score of the mark
    that detects it. The negatives are the `negative_scans`, each at the score of its highest false
    mark. A missed nodule, and a scan with no false mark, rank lowest, and ties count half.
    Source: the alternative free-response ROC; Chakraborty and Berbaum, Med Phys 2004;31:2313-2330.
    Edge cases: undefined with no such nodule or no such scan. With no scores the curve has one
    point, and the area is the mean of the sensitivity and the specificity.
    """

    def __init__(
        self,
        matching: Matching,
        nodules: Spheres,
        compositions: Texts,
        marks: Spheres,
        patient_ids: Texts,
    ) -> None:
        n_scans = len(patient_ids)
        # A missed nodule's mark is -1, which picks the appended score.
        nodule_scores = np.append(marks.scores, -np.inf)[matching.detected_by]
        highest_false = np.full(n_scans, -np.inf)
        np.maximum.at(
            highest_false, marks.scans[matching.is_false], marks.scores[matching.is_false]
        )
        self._by_composition = {}
        for name in COMPOSITIONS:
            positives = compositions == name
            negatives = negative_scans(nodules.scans, compositions, name, n_scans)
            scans = np.append(nodules.scans[positives], np.flatnonzero(negatives))
            scores = np.append(nodule_scores[positives], highest_false[negatives])
            is_positive = np.arange(len(scans)) < positives.sum()
            nodules_per_scan = np.bincount(nodules.scans[positives], minlength=n_scans)
            ranking = Ranking.of(scores, is_positive, scans, n_scans)
            totals = Tally.of_cases(
                [
                    negatives,
                    nodules_per_scan.astype(np.float64),
                    once_per_patient(patient_ids, negatives),
                    once_per_patient(patient_ids, nodules_per_scan > 0),
                ]
            )
            self._by_composition[name] = (ranking, totals)

    def __call__(self, weights: Weights) -> dict[str, Floats]:
        metrics = {}
        for name, (ranking, totals) in self._by_composition.items():
            metrics[f"auroc.{name}"] = ranking.areas(weights)[0]
            _, _, negative_patients, positive_patients = totals(weights)
            metrics[f"auroc.{name}{TRIALS}"] = np.minimum(negative_patients, positive_patients)
        return metrics

    def curves(self, weights: Weights) -> dict[str, list[tuple[float, float]]]:
        """Return the points of each composition's curve."""
        curves = {}
        for name, (ranking, totals) in self._by_composition.items():
            negatives, positives = totals(weights)[:2, 0]
            curves[name] = ranking.curve(weights, negatives, positives)
        return curves


class SizeAndComposition:
    """A vendor's sizes and compositions against the readers', on the nodules that it detected.

    Definition: an error is the vendor's size less the readers'. Bias is their mean, and deviation
    their root mean square about it.
    Edge cases: a mark with no size or composition, and a nodule whose composition is unsettled,
    count for neither side of that metric.
    """

    def __init__(
        self,
        matching: Matching,
        nodules: Spheres,
        compositions: Texts,
        marks: Detections,
        patient_ids: Texts,
    ) -> None:
        detected = nodules.take(matching.is_detected)
        true_compositions = compositions[matching.is_detected]
        detecting = marks.take(matching.detected_by[matching.is_detected])
        sized = detecting.diameters > 0
        errors = detecting.diameters - detected.diameters
        close = np.abs(errors).round(9) <= _CLOSE_MM
        named = (detecting.compositions != "") & np.isin(true_compositions, COMPOSITIONS)
        right = named & (detecting.compositions == true_compositions)

        def per_scan(values: Bools | Floats) -> Floats:
            return np.bincount(detected.scans, values, len(patient_ids)).astype(np.float64)

        patients_named = once_per_patient(patient_ids, per_scan(named) > 0)
        patients_sized = once_per_patient(patient_ids, per_scan(sized) > 0)
        self._tally = Tally.of_cases(
            [
                per_scan(named),
                per_scan(right),
                per_scan(sized),
                per_scan(sized * errors),
                per_scan(sized * np.abs(errors)),
                per_scan(sized * errors**2),
                per_scan(sized & close),
                patients_named,
                patients_sized,
            ]
        )
        self._facts = {
            "size_error.nodules": int(sized.sum()),
            "size_error.unsized": int(np.sum(~sized)),
            "size_error.cell_patients": [int(patients_sized.sum())],
            "unnamed": int(np.sum(detecting.compositions == "")),
        }

    def __call__(self, weights: Weights) -> dict[str, Floats]:
        named, right, sized, *sums, patients_named, patients_sized = self._tally(weights)
        bias, absolute, squared, close = ratio(np.array(sums), sized)
        spread = np.sqrt(np.maximum(squared - bias**2, 0))
        return {
            "size_error.bias_mm": bias,
            "size_error.absolute_mm": absolute,
            "size_error.deviation_mm": np.where(sized > 1, spread, np.nan),
            "size_error.bias_mm" + TRIALS: patients_sized,
            "size_error.absolute_mm" + TRIALS: patients_sized,
            "size_error.deviation_mm" + TRIALS: patients_sized,
            "size_error.within_2_mm": close,
            "size_error.within_2_mm" + TRIALS: patients_sized,
            "right_composition": ratio(right, named),
            "right_composition" + TRIALS: patients_named,
        }

    def facts(self) -> dict[str, Any]:
        """Return the counts, which have no interval."""
        return self._facts
