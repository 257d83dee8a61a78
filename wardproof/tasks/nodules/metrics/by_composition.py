"""How well a detector finds each composition, and how it sizes and names what it finds."""

from typing import Any

import numpy as np

from wardproof.metrics.auc import Ranking
from wardproof.metrics.bootstrap import TRIALS, once_each, ratio
from wardproof.metrics.weighted_sums import Tally, Weights
from wardproof.schemas.base import Bools, Floats, Ints, Texts
from wardproof.schemas.ct.findings import COMPOSITIONS, Detections, Spheres
from wardproof.tasks.nodules.metrics.matching import Matching

_CLOSE_MM = 2


def negative_scans(scans: Ints, compositions: Texts, composition: str, n_scans: int) -> Bools:
    """Those with no nodule of this composition, nor one whose composition is unsettled."""
    could_be = (compositions == composition) | ~np.isin(compositions, COMPOSITIONS)
    return np.asarray(np.bincount(scans[could_be], minlength=n_scans) == 0)


class CompositionRoc:
    """Definition: the positives are the nodules of one composition, each at the score of the mark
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
        scores, worst = (
            np.append(marks.scores, -np.inf)[matching.found_by],
            np.full(n_scans, -np.inf),
        )
        np.maximum.at(worst, marks.scans[matching.false], marks.scores[matching.false])
        self._parts = {}
        for name in COMPOSITIONS:
            own, clear = (
                compositions == name,
                negative_scans(nodules.scans, compositions, name, n_scans),
            )
            scans = np.append(nodules.scans[own], np.flatnonzero(clear))
            positive, each = (
                np.arange(len(scans)) < own.sum(),
                np.bincount(nodules.scans[own], minlength=n_scans),
            )
            ranking = Ranking.of(np.append(scores[own], worst[clear]), positive, scans, n_scans)
            self._parts[name] = (
                ranking,
                Tally.of_cases(
                    [
                        clear,
                        each.astype(np.float64),
                        *(once_each(patient_ids, x) for x in (clear, each > 0)),
                    ]
                ),
            )

    def __call__(self, weights: Weights) -> dict[str, Floats]:
        found = {}
        for name, (ranking, sizes) in self._parts.items():
            found[f"auroc.{name}"] = ranking.areas(weights)[0]
            found[f"auroc.{name}{TRIALS}"] = sizes(weights)[2:].min(axis=0)
        return found

    def curves(self, weights: Weights) -> dict[str, list[tuple[float, float]]]:
        return {x: y.curve(weights, *z(weights)[:2, 0]) for x, (y, z) in self._parts.items()}


class Descriptions:
    """A vendor's sizes and compositions against the readers', on the nodules that it detected.

    Definition: an error is the vendor's size less the readers'. Bias is their mean, and deviation
    their root mean square about it.
    Edge cases: a mark with no size or composition, and a nodule whose composition is unsettled,
    count for neither side of that figure.
    """

    def __init__(
        self,
        matching: Matching,
        nodules: Spheres,
        compositions: Texts,
        marks: Detections,
        patient_ids: Texts,
    ) -> None:
        n_scans = len(patient_ids)
        truth, given = nodules.take(matching.found), marks.take(matching.found_by[matching.found])
        sized, errors = given.diameters > 0, given.diameters - truth.diameters
        named = (given.compositions != "") & np.isin(compositions[matching.found], COMPOSITIONS)
        parts = (1, errors, np.abs(errors), errors**2, np.abs(errors).round(9) <= _CLOSE_MM)
        right = named & (given.compositions == compositions[matching.found])
        each = [named, right, *(sized * x for x in parts)]
        sums = [np.bincount(truth.scans, x, n_scans).astype(np.float64) for x in each]
        with_name, with_size = (once_each(patient_ids, sums[n] > 0) for n in (0, 2))
        self._tally = Tally.of_cases([*sums, with_name, with_size])
        self._facts = {
            "size_error.nodules": int(sized.sum()),
            "size_error.unsized": int(np.sum(~sized)),
            "size_error.cell_patients": [int(with_size.sum())],
            "unnamed": int(np.sum(given.compositions == "")),
        }

    def __call__(self, weights: Weights) -> dict[str, Floats]:
        named, right, sized, *sums, patients_named, patients_sized = self._tally(weights)
        bias, absolute, squared, close = ratio(np.array(sums), sized)
        spread = np.sqrt(np.maximum(squared - bias**2, 0))
        return {
            "size_error.bias_mm": bias,
            "size_error.absolute_mm": absolute,
            "size_error.deviation_mm": np.where(sized > 1, spread, np.nan),
            **{
                f"size_error.{x}_mm{TRIALS}": patients_sized
                for x in ("bias", "absolute", "deviation")
            },
            "size_error.within_2_mm": close,
            "size_error.within_2_mm" + TRIALS: patients_sized,
            "right_composition": ratio(right, named),
            "right_composition" + TRIALS: patients_named,
        }

    def facts(self) -> dict[str, Any]:
        return self._facts
