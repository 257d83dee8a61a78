"""`vendor check`: the conformance test, on synthetic cases, that a vendor can run at home."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wardproof.catalog.session import Session
from wardproof.pipeline.run import check_granted, execute
from wardproof.pipeline.vendors import find_vendor
from wardproof.schemas.checks import CheckResult
from wardproof.schemas.limits import RequestedLimits, SandboxPolicy
from wardproof.schemas.runs import Run
from wardproof.store.checkpoints import Checkpoints
from wardproof.tasks.runners import runner_for

_BRIEF = RequestedLimits(stall=60, timeout=600)


@dataclass(frozen=True)
class Conformance:
    findings: list[CheckResult]
    logs: Path


def check_vendor(session: Session, wanted: str) -> Conformance:
    """Run the vendor as a validation would. Nothing but its log is stored."""
    vendor = find_vendor(session, wanted, store=False)
    parts = runner_for(vendor.manifest.task)
    exercise = parts.conformance()
    parts.check(vendor, exercise.cases)
    if vendor.image_id:
        check_granted(session, serving=vendor.manifest.contract == "http")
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
        logs = workspace.folder(*places[1])

        def run_afresh() -> Run[Any]:
            checkpoints = Checkpoints(workspace.folder(*places[0]), logs)
            run = execute(session, vendor, exercise.cases, checkpoints, None)
            checkpoints.discard()
            return run

        findings = list(exercise.judge(run := run_afresh()))
        if exercise.check_repeat:
            findings += exercise.check_repeat(run, run_afresh)
    passed = all(finding.passed for finding in findings)
    workspace.audit.append("vendor.check", name=name, image_id=vendor.image_id, passed=passed)
    return Conformance(findings, logs)
