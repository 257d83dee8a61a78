"""Hourly figures as the threshold moves: ROC, precision-recall, utility and net benefit."""

import numpy as np

from wardproof.metrics.bootstrap import ratio
from wardproof.metrics.sorted_scores import SortedScores, running
from wardproof.schemas.base import Floats, Ints
from wardproof.tasks.risk.metrics.reference import ReferenceStandard
from wardproof.tasks.risk.schemas.metrics import CurvePoint, DecisionPoint

_POINTS = 80
_DECISIONS = np.append(np.arange(1, 50) / 500, np.arange(10, 51) / 100)


class Sweep:
    """Totals over the hours that alert when the first 0, 1, 2, … levels do.

    Unscored hours alert at no threshold, so a curve that has them stops short of a recall of 1.
    """

    def __init__(self, truth: ReferenceStandard, levels: SortedScores) -> None:
        self.truth, self.levels = truth, levels
        classes = (truth.positive, truth.scored & ~truth.positive)
        self.hits, self.false = (running(levels.total(truth.row_weights * x)) for x in classes)
        self.gain = running(levels.total(truth.row_weights * truth.gain))
        self.alert_rate = ratio(self.hits + self.false, self.hits[-1:] + self.false[-1:])
        self._extremes = []  # each patient's first and last level, in each class of hour
        for rows in classes:
            stays, level = truth.timeline.stay_of_row[rows], levels.of_row[rows]
            patient, n = truth.timeline.patient_of_stay[stays], len(truth.timeline)
            first, last = np.full(n, levels.count), np.full(n, -1)
            np.minimum.at(first, patient, level)
            np.maximum.at(last, patient, level)
            self._extremes.append((np.sort(first), np.sort(last)))

    def cell_patients(self, alerting: Ints) -> list[list[int]]:
        """Count the patients in each cell of the confusion matrix, at each number of levels."""
        cells = [
            cell
            for first, last in self._extremes
            for cell in (
                np.searchsorted(first, alerting),
                len(last) - np.searchsorted(last, alerting),
            )
        ]
        return list(np.column_stack(cells).tolist())

    def curve(self) -> list[CurvePoint]:
        """Return exact figures at thresholds spread over recall, alert rate and the risk scale."""
        values = self.levels.values
        at = np.arange(1, len(values) + 1)
        if len(values) > 3 * _POINTS:
            chosen = [
                self.levels.at_or_above(np.linspace(values[-1], values[0], _POINTS)),
                np.searchsorted(self.alert_rate, np.geomspace(1e-4, 1, _POINTS)),
                np.searchsorted(self.hits, np.linspace(0, self.hits[-1], _POINTS)),
            ]
            at = np.unique(np.concatenate(chosen).clip(1, len(values)))
        hits, false = self.hits[at], self.false[at]
        columns = {
            "threshold": values[at - 1],
            "alert_rate": self.alert_rate[at],
            "recall": ratio(hits, self.hits[-1:]),
            "false_positive_rate": ratio(false, self.false[-1:]),
            "precision": ratio(hits, hits + false),
            "utility": ratio(self.gain[at], self.truth.weights[None] @ self.truth.best_gain),
        }
        return [CurvePoint.model_validate(row) for row in self._rows(columns, at)]

    def decision_curve(self, *, fixed: float | None = None) -> list[DecisionPoint]:
        """Return the net benefit per hour of acting on risks at or above each threshold t.

        With `fixed`, the alerts are those at that one risk whatever t is, as for a yes-or-no test.
        Definition: (TP - FP * t / (1 - t)) / n.
        Source: Vickers and Elkin, Med Decis Making 2006;26(6):565-574.
        """
        at = self.levels.at_or_above(_DECISIONS if fixed is None else _DECISIONS * 0 + fixed)
        odds, hours = _DECISIONS / (1 - _DECISIONS), self.hits[-1:] + self.false[-1:]
        columns = {
            "threshold": _DECISIONS,
            "net_benefit": ratio(self.hits[at] - self.false[at] * odds, hours),
            "alert_always": ratio(self.hits[-1] - self.false[-1] * odds, hours),
        }
        return [DecisionPoint.model_validate(row) for row in self._rows(columns, at)]

    def _rows(self, columns: dict[str, Floats], at: Ints) -> list[dict[str, object]]:
        rows = np.column_stack(list(columns.values())).tolist()
        return [
            {name: None if np.isnan(x) else x for name, x in zip(columns, row, strict=True)}
            | {"cell_patients": cells}
            for row, cells in zip(rows, self.cell_patients(at), strict=True)
        ]
