"""`vendor check`: the conformance test, on synthetic stays, that a vendor can run at home."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wardproof.cohort.icu.synthetic import synthetic_cohort
from wardproof.pipeline.running import check_variables, execute
from wardproof.pipeline.session import Session
from wardproof.pipeline.vendors import find_vendor
from wardproof.schemas.faults import EXPLANATIONS
from wardproof.schemas.findings import Finding
from wardproof.schemas.limits import RequestedLimits, SandboxPolicy
from wardproof.schemas.stays import Stays
from wardproof.schemas.variables import LABS, VITALS
from wardproof.store.checkpoints import Checkpoints

_STAYS = 120
_BRIEF = RequestedLimits(stall=60, timeout=600)


@dataclass(frozen=True)
class Conformance:
    findings: list[Finding]
    logs: Path


def check_vendor(session: Session, wanted: str) -> Conformance:
    """Run the vendor as a validation would. Nothing but its log is stored."""
    vendor, stays = find_vendor(session, wanted, store=False), awkward_stays()
    check_variables(vendor, stays)
    limits = session.policy.lowered(vendor.manifest.limits).limits
    if not session.policy.relaxations():  # a hang should not cost its author a day
        limits = SandboxPolicy(limits=limits).lowered(_BRIEF).limits
    manifest = vendor.manifest.model_copy(update={"limits": RequestedLimits(**dict(limits))})
    vendor = vendor.model_copy(update={"manifest": manifest})
    workspace, name = session.workspace, vendor.manifest.name
    with workspace.exclusive(f"check-{name}", lambda: None):
        places = (("unfinished", f"check-{name}"), ("logs", name, "check"))
        for place in places:
            shutil.rmtree(workspace.folder(*place))
        folder, logs = (workspace.folder(*place) for place in places)
        checkpoints = Checkpoints(folder, logs)
        run = execute(session, vendor, stays, checkpoints, None)
        checkpoints.discard()
    scored, hours = int(np.sum(~np.isnan(run.answers.risk))), stays.timeline.n_rows
    findings = [
        Finding(scored == hours, f"It scored {scored:,} of {hours:,} synthetic hours."),
        *(
            Finding(False, f"{fault.message} ({fault.cause}). {EXPLANATIONS[fault.cause][1]}")
            for fault in run.record.faults
        ),
    ]
    if audit := run.record.audit:
        text = f"Look-ahead: {audit.verdict}. {audit.reason}"
        findings.append(Finding(audit.verdict != "detected", text))
    if scored and not run.record.own_alerts:
        alerts, threshold = int(run.answers.alert.sum()), vendor.manifest.threshold
        text = f"It gives no alerts of its own; at threshold {threshold:g}, {alerts:,} hours alert."
        findings.append(Finding(True, text))
    passed = all(finding.passed for finding in findings)
    workspace.audit.append("vendor.check", name=name, image_id=vendor.image_id, passed=passed)
    return Conformance(findings, logs)


def awkward_stays() -> Stays:
    """Return synthetic stays with what real ones have: an empty hour, an empty stay, odd values."""
    stays, _ = synthetic_cohort(_STAYS, seed=1)
    timeline = stays.timeline
    for name in (*VITALS, *LABS):
        stays.values[name][timeline.starts[::3]] = np.nan
        stays.values[name][timeline.slice(1)] = np.nan
    for stay, (name, value) in enumerate({"Resp": 1, "FiO2": 0, "Temp": 21, "HR": 280}.items(), 2):
        stays.values[name][timeline.starts[stay] + 1] = value
    return stays
