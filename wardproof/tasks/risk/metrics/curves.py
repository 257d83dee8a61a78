"""Hourly metrics as the threshold moves: ROC, precision-recall, utility and net benefit."""

import numpy as np

from wardproof.metrics.bootstrap import ratio
from wardproof.metrics.sorted_scores import SortedScores, running_total
from wardproof.schemas.base import Floats, Ints
from wardproof.tasks.risk.metrics.reference import ReferenceStandard
from wardproof.tasks.risk.schemas.metrics import CurvePoint, DecisionPoint

_POINTS = 80
_DECISIONS = np.append(np.arange(1, 50) / 500, np.arange(10, 51) / 100)


class Sweep:
    """Totals over the hours that alert when the first 0, 1, 2, … levels do.

    Unscored hours alert at no threshold, so a curve that has them stops short of a recall of 1.
    """

    def __init__(self, reference: ReferenceStandard, levels: SortedScores) -> None:
        self.reference = reference
        self.levels = levels
        negative = reference.scored & ~reference.positive
        self.hits = running_total(levels.total(reference.row_weights * reference.positive))
        self.false_alerts = running_total(levels.total(reference.row_weights * negative))
        self.gain = running_total(levels.total(reference.row_weights * reference.gain))
        self.alert_rate = ratio(
            self.hits + self.false_alerts, self.hits[-1:] + self.false_alerts[-1:]
        )
        self._extremes = []  # each patient's first and last level, in each class of hour
        timeline = reference.timeline
        for rows in (reference.positive, negative):
            patient = timeline.patient_of_stay[timeline.stay_of_row[rows]]
            level = levels.level_of_row[rows]
            first = np.full(len(timeline), levels.count)
            last = np.full(len(timeline), -1)
            np.minimum.at(first, patient, level)
            np.maximum.at(last, patient, level)
            self._extremes.append((np.sort(first), np.sort(last)))

    def cell_patients(self, alerting: Ints) -> list[list[int]]:
        """Count the patients in each cell of the confusion matrix, at each number of levels."""
        cells = []
        for first, last in self._extremes:
            with_an_alert = np.searchsorted(first, alerting)
            with_a_silent_hour = len(last) - np.searchsorted(last, alerting)
            cells += [with_an_alert, with_a_silent_hour]
        return list(np.column_stack(cells).tolist())

    def curve(self) -> list[CurvePoint]:
        """Return exact metrics at thresholds spread over recall, alert rate and the risk scale."""
        values = self.levels.values
        alerting = np.arange(1, len(values) + 1)
        if len(values) > 3 * _POINTS:
            chosen = [
                self.levels.at_or_above(np.linspace(values[-1], values[0], _POINTS)),
                np.searchsorted(self.alert_rate, np.geomspace(1e-4, 1, _POINTS)),
                np.searchsorted(self.hits, np.linspace(0, self.hits[-1], _POINTS)),
            ]
            alerting = np.unique(np.concatenate(chosen).clip(1, len(values)))
        hits = self.hits[alerting]
        false_alerts = self.false_alerts[alerting]
        columns = {
            "threshold": values[alerting - 1],
            "alert_rate": self.alert_rate[alerting],
            "recall": ratio(hits, self.hits[-1:]),
            "false_positive_rate": ratio(false_alerts, self.false_alerts[-1:]),
            "precision": ratio(hits, hits + false_alerts),
            "utility": ratio(
                self.gain[alerting], self.reference.weights[None] @ self.reference.best_gain
            ),
        }
        return [CurvePoint.model_validate(row) for row in self._rows(columns, alerting)]

    def decision_curve(self, *, fixed: float | None = None) -> list[DecisionPoint]:
        """Return the net benefit per hour of acting on risks at or above each threshold t.

        With `fixed`, the alerts are those at that one risk whatever t is, as for a yes-or-no test.
        Definition: (TP - FP * t / (1 - t)) / n.
        Source: Vickers and Elkin, Med Decis Making 2006;26(6):565-574.
        """
        cutoffs = _DECISIONS if fixed is None else np.full_like(_DECISIONS, fixed)
        alerting = self.levels.at_or_above(cutoffs)
        odds = _DECISIONS / (1 - _DECISIONS)
        hours = self.hits[-1:] + self.false_alerts[-1:]
        columns = {
            "threshold": _DECISIONS,
            "net_benefit": ratio(self.hits[alerting] - self.false_alerts[alerting] * odds, hours),
            "alert_always": ratio(self.hits[-1] - self.false_alerts[-1] * odds, hours),
        }
        return [DecisionPoint.model_validate(row) for row in self._rows(columns, alerting)]

    def _rows(self, columns: dict[str, Floats], alerting: Ints) -> list[dict[str, object]]:
        """Turn columns into a row for each threshold, with None for NaN and its patient counts."""
        rows = np.column_stack(list(columns.values())).tolist()
        return [
            {
                name: None if np.isnan(value) else value
                for name, value in zip(columns, row, strict=True)
            }
            | {"cell_patients": cells}
            for row, cells in zip(rows, self.cell_patients(alerting), strict=True)
        ]
