"""qSOFA and NEWS2, on each side of each published bound."""

import numpy as np
import pytest

from tests.support import timeline_of
from wardproof.schemas.ehr.stays import Stays
from wardproof.tasks.risk.metrics.baselines import news2, qsofa

# From the Royal College of Physicians' chart: a value, and its points.
NEWS2 = {
    "Resp": {8: 3, 9: 1, 11: 1, 12: 0, 20: 0, 20.5: 2, 21: 2, 24: 2, 25: 3},
    "O2Sat": {91: 3, 92: 2, 93: 2, 94: 1, 95: 1, 96: 0},
    "SBP": {90: 3, 91: 2, 100: 2, 101: 1, 110: 1, 111: 0, 219: 0, 220: 3},
    "HR": {40: 3, 41: 1, 50: 1, 51: 0, 90: 0, 91: 1, 110: 1, 111: 2, 130: 2, 131: 3},
    "Temp": {35: 3, 35.1: 1, 36: 1, 36.1: 0, 38: 0, 38.04: 0, 38.1: 1, 39: 1, 39.1: 2},
    "OnOxygen": {0: 0, 1: 2},
    "Confused": {0: 0, 1: 3},
}


def stay_with(**values):
    hours = len(next(iter(values.values())))
    absent = dict.fromkeys(NEWS2, np.full(hours, np.nan))
    return Stays(
        timeline_of([hours]),
        absent | {sign: np.array(series, float) for sign, series in values.items()},
        {},
    )


@pytest.mark.parametrize("sign", NEWS2)
def test_news2_points(sign):
    points = news2(stay_with(**{sign: list(NEWS2[sign])})).risk * 20
    assert points.round().tolist() == list(NEWS2[sign].values())


def test_news2_alerts_from_5_on_the_latest_values():
    assert news2(stay_with(Resp=[25, np.nan], HR=[91, 111])).alert.tolist() == [False, True]


def test_qsofa():
    answers = qsofa(
        stay_with(Resp=[21, 22, 22, 22], SBP=[101, 101, 100, 100], Confused=[0, 0, 0, 1])
    )
    assert (answers.risk * 3).round().tolist() == [0, 1, 2, 3]
    assert answers.alert.tolist() == [False, False, True, True]
