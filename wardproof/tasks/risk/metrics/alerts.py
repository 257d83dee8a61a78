"""Every figure that follows from a set of alerts."""

from copy import copy
from typing import Any, Self

import numpy as np

from wardproof.metrics.bootstrap import TRIALS, ratio
from wardproof.metrics.weighted_sums import Tally, Weights
from wardproof.schemas.base import Bools, Floats, Ints
from wardproof.schemas.ehr.stays import Timeline
from wardproof.schemas.metrics import Confusion
from wardproof.tasks.risk.metrics.reference import ReferenceStandard

_HOURS_IN_100_DAYS = 2400
_OF_ALL_HOURS = ("accuracy", "false_positive_rate", "alert_rate")


class AlertStatistic:
    """Each is a ratio of sums over stays. Stay figures use the hours before onset."""

    def __init__(self, truth: ReferenceStandard, alert: Bools) -> None:
        timeline, septic, counted = truth.timeline, truth.septic, truth.in_stay_figures

        def by_stay(rows: Ints, value: Floats | Bools) -> Floats:
            stays = timeline.stay_of_row[rows]
            return np.bincount(stays, value[rows], minlength=len(timeline)).astype(np.float64)

        raised = np.flatnonzero(alert)
        heard = not_silenced(timeline, raised, truth.plan.silencing)
        tp, heard_true = by_stay(raised, truth.positive), by_stay(heard, truth.positive)
        fp = by_stay(raised, truth.scored) - tp
        alerted = alerted_before_onset(truth, alert)
        fn, tn = truth.positive_hours - tp, truth.scored_hours - truth.positive_hours - fp
        stay_cells = [counted & a & b for a in (alerted, ~alerted) for b in (septic, ~septic)]
        caught = [tp > 0, heard_true > 0]
        catchable = truth.positive_hours > 0
        self._truth, self._members = truth, np.ones(len(timeline), bool)
        self._cells = [x > 0 for x in (tp, fp, fn, tn, heard_true)] + [
            catchable & ~x for x in caught
        ]
        self._stay_cells = stay_cells
        self._counts = Tally.of_cases(
            [
                tp,
                fp,
                fn,
                tn,
                *stay_cells,
                by_stay(heard, truth.scored),
                heard_true,
                *caught,
                catchable,
                tp + fp > 0,
            ]
        )
        # A never-septic stay's utility is a count times a constant, and counts sum faster.
        self._gains = Tally.of_cases([by_stay(raised, truth.gain) * septic, truth.best_gain])
        self._never_septic_alerts = Tally.of_cases([fp * ~septic])

    def __call__(self, weights: Weights) -> dict[str, Floats]:
        counts = self._counts(weights)
        tp, fp, fn, tn, stay_tp, stay_fp, stay_fn, stay_tn = counts[:8]
        heard, heard_true, caught, heard_caught, catchable, alerting = counts[8:]
        gain, best_gain = self._gains(weights)
        gain += self._truth.false_gain * self._never_septic_alerts(weights)[0]
        hours = tp + fp + fn + tn
        all_stays = stay_tp + stay_fp + stay_fn + stay_tn
        figures = {
            "hourly.recall": ratio(tp, tp + fn),
            "hourly.precision": ratio(tp, tp + fp),
            "hourly.f1": ratio(2 * tp, 2 * tp + fp + fn),
            "hourly.accuracy": ratio(tp + tn, hours),
            "hourly.false_positive_rate": ratio(fp, fp + tn),
            "hourly.alert_rate": ratio(tp + fp, hours),
            "stay.recall": ratio(stay_tp, stay_tp + stay_fn),
            "stay.precision": ratio(stay_tp, stay_tp + stay_fp),
            "stay.never_septic_alerted": ratio(stay_fp, stay_fp + stay_tn),
            "utility": ratio(gain, best_gain),
            **{f"{x}{TRIALS}": catchable for x in ("hourly.recall", "hourly.f1", "utility")},
            **{f"hourly.{x}{TRIALS}": all_stays for x in _OF_ALL_HOURS},
            "hourly.precision" + TRIALS: alerting,
            "stay.recall" + TRIALS: stay_tp + stay_fn,
            "stay.precision" + TRIALS: stay_tp + stay_fp,
            "stay.never_septic_alerted" + TRIALS: stay_fp + stay_tn,
        }
        burdens = {
            "unsilenced": (tp + fp, tp, caught),
            "silenced": (heard, heard_true, heard_caught),
        }
        # A silenced stay can sound in only some of its hours, so it weighs as that part of a stay.
        quiet_for = {"unsilenced": 0, "silenced": self._truth.plan.silencing}
        for kind, (alerts, true, stays) in burdens.items():
            figures |= {
                f"bedside.{kind}.alerts_per_100_patient_days": ratio(
                    _HOURS_IN_100_DAYS * alerts, hours
                ),
                f"bedside.{kind}.number_needed_to_evaluate": ratio(alerts, true),
                f"bedside.{kind}.septic_stays_caught": ratio(stays, catchable),
                f"bedside.{kind}.septic_stays_caught{TRIALS}": catchable,
                f"bedside.{kind}.number_needed_to_evaluate{TRIALS}": catchable,
                f"bedside.{kind}.alerts_per_100_patient_days{TRIALS}": all_stays
                * (1 + quiet_for[kind]),
            }
        return figures

    def within(self, members: Bools) -> Self:
        own = copy(self)
        own._members, own._counts = members, self._counts.within(members)
        own._gains = self._gains.within(members)
        own._never_septic_alerts = self._never_septic_alerts.within(members)
        return own

    def facts(self) -> dict[str, Any]:
        """Return the counts that stand beside the estimates. A sample's matrices are weighted."""
        weights = Weights((self._members * self._truth.weights)[:, None])
        totals = self._counts(weights)[:, 0].round().astype(int).tolist()
        count = self._truth.cell_patients
        return {
            "hourly.confusion": dict(zip(Confusion.model_fields, totals[:4], strict=True)),
            "stay.confusion": dict(zip(Confusion.model_fields, totals[4:8], strict=True)),
            "cell_patients": count(*(self._members & cell for cell in self._cells)),
            "stay.cell_patients": count(*(self._members & cell for cell in self._stay_cells)),
        }


def alerted_before_onset(truth: ReferenceStandard, alert: Bools) -> Bools:
    """Return which stays the stay figures count as alerted."""
    alerted: Bools = np.logical_or.reduceat(alert & truth.before_onset, truth.timeline.starts)
    return alerted


def not_silenced(timeline: Timeline, alerts: Ints, hours: int) -> Ints:
    """Return the alerting rows that sound, if each that does mutes its stay for the next `hours`.

    All stays advance together, from each alert that sounds to the next, so time is linear.
    """
    stay = np.append(timeline.stay_of_row[alerts], -1)
    later = np.zeros(timeline.n_rows + 1, np.int32)  # how many alerts come before each row
    later[alerts + 1] = 1
    np.cumsum(later, out=later)
    sounding = np.flatnonzero(np.diff(stay[:-1], prepend=-1))
    heard = [sounding]
    while len(sounding):
        following = later[np.minimum(alerts[sounding] + hours + 1, timeline.n_rows)]
        heard.append(sounding := following[stay[following] == stay[sounding]])
    return alerts[np.concatenate(heard)]
