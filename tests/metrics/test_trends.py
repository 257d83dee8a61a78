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
        Estimate(value=hits / trials, low=low, high=high)
        for hits, trials in (counts[:2], counts[2:])
        for low, high in [proportion_confint(hits, trials, method="wilson")]
    )
    change = unpaired_change(first, last)
    expected = confint_proportions_2indep(*counts, method="newcomb")
    assert (change.low, change.high) == pytest.approx(expected)


def test_the_slope_is_weighted_least_squares_and_skips_a_missing_report():
    indices = [0, 1, 3, 4]
    values = [0.4, 0.38, 0.3, 0.33]
    errors = np.array([1, 2, 1, 4]) / 100
    estimates = [
        Estimate(value=value, low=value - 1.959964 * error, high=value + 1.959964 * error)
        for value, error in zip(values, errors, strict=True)
    ]
    fit = sm.WLS(values, sm.add_constant(indices), errors**-2).fit(cov_type="fixed scale")
    trend = slope([*estimates[:2], None, *estimates[2:]])
    assert (trend.low, trend.high) == pytest.approx(fit.conf_int()[1])
    assert slope(estimates[:2]) is None


def test_a_new_scanner_drifts_only_among_enough_patients():
    first = np.array(["a", "b"] * 50)
    later = np.array(["a", "c"] * 50)
    ids = np.arange(100).astype(str)
    result = drift.categorical_drift(first, later, (ids, ids))
    assert result.divergence == pytest.approx(jensenshannon([1, 1, 0], [1, 0, 1], 2) ** 2)
    assert result.drifted
    assert not drift.categorical_drift(first[:4], later[:4], (ids[:4], ids[:4])).drifted
    assert not drift.categorical_drift(first, later, (ids, np.resize(ids[:2], 100))).drifted


def test_a_variable_that_stops_coming_has_drifted():
    timeline = timeline_of([10] * 30)
    first, later, never = (
        drift.VariableSummary.of(timeline, np.resize(pattern, 300))
        for pattern in ([1, 2, np.nan], np.nan, np.nan)
    )
    result = drift.numeric_drift(first, later)
    assert (result.drifted, result.divergence, result.density) == (True, None, 0)
    assert not drift.numeric_drift(later, never).drifted


def test_no_mean_rests_on_ten_patients_or_fewer():
    columns = [np.where(np.arange(60) < 2 * patients, 5.0, np.nan) for patients in (10, 11)]
    assert [drift.VariableSummary.of(timeline_of([2] * 30), values).mean for values in columns] == [
        None,
        5,
    ]


def test_real_samples_of_one_hospital_do_not_drift_and_a_new_unit_or_hospital_does(hospitals):
    stays, _ = hospitals
    rng = np.random.default_rng(0)
    at_a = np.flatnonzero(stays.attributes["site"] == "training_setA")
    at_b = np.flatnonzero(stays.attributes["site"] == "training_setB")
    pairs = [np.split(rng.choice(at_a, 2 * size, False), 2) for size in (30, 100, 300, 1000) * 2]
    pairs.append((at_a[:2000], at_b[:2000]))

    def measured(variable, indices, divisor=1):
        values = stays.values[variable][stays.timeline.rows(indices)]
        return drift.VariableSummary.of(stays.timeline.take(indices), values / divisor)

    drifted = [
        (index, variable)
        for variable in VARIABLES
        for index, (first, later) in enumerate(pairs)
        if drift.numeric_drift(measured(variable, first), measured(variable, later)).drifted
    ]
    assert {index for index, _ in drifted} == {len(pairs) - 1}
    assert {"HCO3", "BaseExcess", "EtCO2"} <= {variable for _, variable in drifted}
    molar = measured("Glucose", at_a[:2000], divisor=18)
    assert drift.numeric_drift(measured("Glucose", at_a[:2000]), molar).drifted
