"""The synthetic stays on which `vendor check` tries a sepsis model, and what its risks show."""

from collections.abc import Callable, Iterator

import numpy as np

from wardproof.cohort.ehr.synthetic import synthetic_cohort
from wardproof.schemas.checks import CheckResult
from wardproof.schemas.ehr.stays import Predictions, Stays
from wardproof.schemas.ehr.variables import LABS, VITALS
from wardproof.schemas.faults import EXPLANATIONS
from wardproof.schemas.runs import Run
from wardproof.tasks.base_runner import ConformanceSuite, fault_checks

_STAYS = 120
_ROUNDING = 1e-4  # of the scale: single precision can vary with a row's place in a batch


def conformance_suite() -> ConformanceSuite[Stays, Predictions]:
    """Return the stays and the checks that `vendor check` uses for a sepsis model."""
    return ConformanceSuite(awkward_stays(), _check_predictions, _check_repeat)


def awkward_stays() -> Stays:
    """Return synthetic stays with what real ones have: an empty hour, an empty stay, odd values."""
    stays, _ = synthetic_cohort(_STAYS, seed=1)
    timeline = stays.timeline
    for name in (*VITALS, *LABS):
        stays.values[name][timeline.starts[::3]] = np.nan
        stays.values[name][timeline.slice(1)] = np.nan
    odd_values = {"Resp": 1, "FiO2": 0, "Temp": 21, "HR": 280}
    for stay, (name, value) in enumerate(odd_values.items(), start=2):
        stays.values[name][timeline.starts[stay] + 1] = value
    return stays


def _check_predictions(run: Run) -> Iterator[CheckResult]:
    """Check that every hour was scored without a fault, and remark on the risks and alerts."""
    scored = int(np.sum(~np.isnan(run.outputs.risk)))
    hours = len(run.outputs.risk)
    yield CheckResult(scored == hours, f"It scored {scored:,} of {hours:,} synthetic hours.")
    yield from fault_checks(run, EXPLANATIONS)
    if audit := run.record.audit:
        yield CheckResult(
            audit.verdict != "detected", f"Look-ahead: {audit.verdict}. {audit.reason}"
        )
    if scored and np.isin(run.outputs.risk, (0, 1)).all():
        yield CheckResult(
            True, "Every risk is 0 or 1. If it has probabilities, give those instead."
        )
    if scored and not run.record.own_alerts:
        alerts = int(run.outputs.alert.sum())
        threshold = run.record.vendor.manifest.threshold
        text = f"It gives no alerts of its own; at threshold {threshold:g}, {alerts:,} hours alert."
        yield CheckResult(True, text)


def check_batch_independence(run: Run, again: Run) -> CheckResult:
    """Compare two runs in which the same hours shared their requests with other stays.

    A model that reads a table as one stay's history answers in good form, but mixes patients.
    """
    fault = next(iter(fault_checks(again, EXPLANATIONS)), None)
    if fault is not None:
        return CheckResult(False, f"In a second run: {fault.text}")
    lowest, highest = run.record.vendor.manifest.scale or (0, 1)
    gap = np.abs(run.outputs.risk - again.outputs.risk)
    risk_moved = gap > _ROUNDING * (highest - lowest)
    # An alert may follow its risk across a threshold by rounding, so only equal risks count here.
    alert_moved = (gap == 0) & (run.outputs.alert != again.outputs.alert)
    moved = risk_moved | alert_moved
    if not moved.any():
        return CheckResult(True, "Its answers do not depend on the other stays in a request.")
    return CheckResult(
        False,
        f"Its answers changed in {moved.sum():,} hours when the stays came in another order. Each "
        "row of a request is another patient. To get one stay at a time, set server.rows to stay. "
        "If the model is random, make it give the same row the same answer.",
    )


def _check_repeat(run: Run, run_again: Callable[[], Run]) -> Iterator[CheckResult]:
    """Run a server again if one request holds rows of several patients, which it might mix."""
    manifest = run.record.vendor.manifest
    if manifest.contract == "http" and manifest.server.rows == "hour" and not run.record.faults:
        yield check_batch_independence(run, run_again())
