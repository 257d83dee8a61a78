"""Fit the bundled Weibull-Cox model on hospital A of the PhysioNet 2019 challenge.

    python scripts/fit_weibull_cox.py training_setA.tar.xz \
        > wardproof/reference/weibull/coefficients.json

The hazard of onset at ICU hour t is shape * t^(shape - 1) * exp(intercept + weights . x), where x
holds the latest values, clipped to their 1st and 99th percentiles and centred. Each hour before
onset adds the likelihood of onset, or none, in the six hours after it.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import minimize

from wardproof.cohort.ehr.physionet import read_cohort
from wardproof.metrics.ehr import carried_forward_values
from wardproof.metrics.sorted_scores import SortedScores
from wardproof.schemas.base import Bools, Floats
from wardproof.schemas.ehr.labels import LABEL_LEAD, Labels
from wardproof.schemas.ehr.stays import Stays
from wardproof.tasks.risk.metrics.curves import Sweep
from wardproof.tasks.risk.metrics.reference import ReferenceStandard
from wardproof.tasks.risk.schemas.plan import RiskPlan

TERMS = (
    "HR",
    "O2Sat",
    "Temp",
    "SBP",
    "MAP",
    "Resp",
    "FiO2",
    "pH",
    "PaCO2",
    "BUN",
    "Creatinine",
    "Lactate",
    "Bilirubin_total",
    "Hgb",
    "WBC",
    "Platelets",
    "Age",
)


def cumulative_hazard(parameters: Floats, x: Floats, hours: Floats) -> tuple[Floats, Floats]:
    """Return the hazard over the next six hours, and its log's derivative by the log shape."""
    shape = np.exp(parameters[0])
    end = (hours + LABEL_LEAD) ** shape
    start = hours**shape
    by_shape = shape * (end * np.log(hours + LABEL_LEAD) - start * np.log(hours)) / (end - start)
    return (end - start) * np.exp(parameters[1] + x @ parameters[2:]), by_shape


def loss(parameters: Floats, x: Floats, hours: Floats, onset: Bools) -> tuple[float, Floats]:
    """Return the mean negative log likelihood, and its gradient."""
    hazard, by_shape = cumulative_hazard(parameters, x, hours)
    per_hour = np.where(onset, -np.log(-np.expm1(-hazard)), hazard)
    slope = np.where(onset, -hazard / np.expm1(hazard), hazard) / len(hours)
    return per_hour.mean(), np.concatenate([[slope @ by_shape, slope.sum()], slope @ x])


def fit(stays: Stays, labels: Labels) -> dict[str, Any]:
    """Return the model's coefficients, with the alert threshold that has the best utility."""
    reference = ReferenceStandard(stays.timeline, labels, RiskPlan())
    columns = np.column_stack([carried_forward_values(stays, name) for name in TERMS])
    low, centre, high = np.nanquantile(columns, [0.01, 0.5, 0.99], axis=0)
    x = np.nan_to_num(np.clip(columns, low, high) - centre)
    spread = x.std(axis=0)
    hours = stays.values["ICULOS"]
    risk_set = reference.before_onset
    start = np.concatenate([[0, -6], np.zeros(len(TERMS))])
    data = (x[risk_set] / spread, hours[risk_set], reference.positive[risk_set])
    best = minimize(loss, start, args=data, jac=True, method="BFGS", options={"gtol": 1e-9}).x
    risk = -np.expm1(-cumulative_hazard(best, x / spread, hours)[0])
    levels = SortedScores(risk)
    best_threshold = levels.values[Sweep(reference, levels).gain.argmax() - 1]
    terms = zip(TERMS, low, centre, high, best[2:] / spread, strict=True)
    return {
        "horizon": LABEL_LEAD,
        "shape": rounded(np.exp(best[0])),
        "intercept": rounded(best[1]),
        "threshold": round(float(best_threshold), 3),
        "terms": {
            name: dict(zip(("low", "centre", "high", "weight"), map(rounded, values), strict=True))
            for name, *values in terms
        },
    }


def rounded(value: float) -> float:
    """Round to four significant digits."""
    return float(f"{value:.4g}")


if __name__ == "__main__":
    stays, labels = read_cohort([Path(sys.argv[1])])
    if labels is None:
        sys.exit("These stays have no SepsisLabel column.")
    print(json.dumps(fit(stays, labels), indent=1))
