import numpy as np
import pytest
import statsmodels.api as sm
from scipy.spatial.distance import jensenshannon
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from tests.support import timeline_of
from wardproof.metrics import drift
from wardproof.metrics.trends import slope, unpaired_change
from wardproof.schemas.ehr.variables import VARIABLES
from wardproof.schemas.metrics import Estimate


@pytest.mark.parametrize("counts", [(56, 70, 48, 80), (9, 10, 3, 10), (0, 20, 5, 56)])
def test_a_change_between_wilson_intervals_is_newcombes(counts):
    last, first = (
        Estimate(value=x / n, low=low, high=high)
        for x, n in (counts[:2], counts[2:])
        for low, high in [proportion_confint(x, n, method="wilson")]
    )
    change = unpaired_change(first, last)
    expected = confint_proportions_2indep(*counts, method="newcomb")
    assert (change.low, change.high) == pytest.approx(expected)


def test_the_slope_is_weighted_least_squares_and_skips_a_missing_report():
    places, figures, errors = [0, 1, 3, 4], [0.4, 0.38, 0.3, 0.33], np.array([1, 2, 1, 4]) / 100
    values = [
        Estimate(value=x, low=x - 1.959964 * y, high=x + 1.959964 * y)
        for x, y in zip(figures, errors, strict=True)
    ]
    fit = sm.WLS(figures, sm.add_constant(places), errors**-2).fit(cov_type="fixed scale")
    found = slope([*values[:2], None, *values[2:]])
    assert (found.low, found.high) == pytest.approx(fit.conf_int()[1])
    assert slope(values[:2]) is None


def test_a_new_scanner_drifts_only_among_enough_patients():
    first, later = np.array(["a", "b"] * 50), np.array(["a", "c"] * 50)
    ids = np.arange(100).astype(str)
    found = drift.of_kinds(first, later, (ids, ids))
    assert found.divergence == pytest.approx(jensenshannon([1, 1, 0], [1, 0, 1], 2) ** 2)
    assert found.drifted
    assert not drift.of_kinds(first[:4], later[:4], (ids[:4], ids[:4])).drifted
    assert not drift.of_kinds(first, later, (ids, np.resize(ids[:2], 100))).drifted


def test_a_variable_that_stops_coming_has_drifted():
    timeline = timeline_of([10] * 30)
    first, later, never = (
        drift.Measured.of(timeline, np.resize(x, 300)) for x in ([1, 2, np.nan], np.nan, np.nan)
    )
    found = drift.of_values(first, later)
    assert (found.drifted, found.divergence, found.density) == (True, None, 0)
    assert not drift.of_values(later, never).drifted


def test_no_mean_rests_on_ten_patients_or_fewer():
    values = [np.where(np.arange(60) < 2 * n, 5.0, np.nan) for n in (10, 11)]
    assert [drift.Measured.of(timeline_of([2] * 30), x).mean for x in values] == [None, 5]


def test_real_samples_of_one_hospital_do_not_drift_and_a_new_unit_or_hospital_does(hospitals):
    stays, rng = hospitals[0], np.random.default_rng(0)
    a, b = (np.flatnonzero(stays.attributes["site"] == f"training_set{x}") for x in "AB")
    samples = [(*np.split(rng.choice(a, 2 * n, False), 2),) for n in (30, 100, 300, 1000) * 2]
    samples.append((a[:2000], b[:2000]))
    drifted = []
    for name in VARIABLES:
        values = stays.values[name]
        for n, both in enumerate(samples):
            own = [(stays.timeline.take(x), values[stays.timeline.rows(x)]) for x in both]
            if drift.of_values(*(drift.Measured.of(*x) for x in own)).drifted:
                drifted.append((n, name))
        if name == "Glucose":
            first, molar = (drift.Measured.of(own[0][0], own[0][1] / x) for x in (1, 18))
            assert drift.of_values(first, molar).drifted
    assert {n for n, _ in drifted} == {len(samples) - 1}
    assert {"HCO3", "BaseExcess", "EtCO2"} <= {name for _, name in drifted}
