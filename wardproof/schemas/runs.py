"""What is known about a finished run, apart from its answers."""

from dataclasses import dataclass
from typing import Generic, Literal

from pydantic import Field
from typing_extensions import TypeVar

from wardproof.schemas.base import Model, Texts
from wardproof.schemas.ehr.stays import Predictions
from wardproof.schemas.faults import Fault
from wardproof.schemas.limits import SandboxPolicy
from wardproof.schemas.vendor import Vendor

LookAhead = Literal["impossible", "not_detected", "detected", "inconclusive", "not_checked"]
Status = Literal["complete", "incomplete", "failed"]
OutputsT = TypeVar("OutputsT", default=Predictions)  # a task's kind of outputs
AUDIT_METHOD = 2  # method 1 took any file that a model failed on for a changed answer


class Audit(Model):
    """The look-ahead audit of a run under a file contract."""

    verdict: LookAhead
    reason: str
    stays: int | None = Field(description="Stays that had a cut-short copy and a repeat.")
    cut_copies_changed: int | None
    repeats_changed: int | None
    p_value: float | None
    fixed_risk_below: int = Field(
        0, description="Files with fewer rows all got one fixed risk, and were not compared."
    )


class RunRecord(Model):
    """How a run was made, and what went wrong in it."""

    vendor: Vendor
    sandbox: SandboxPolicy | None = Field(description="Null for a run that was not isolated.")
    look_ahead: LookAhead
    audit: Audit | None
    faults: tuple[Fault, ...]
    own_alerts: bool = Field(description="Whether the model gave alerts, or only risks.")
    audit_method: int = Field(1, description="The rules by which its audit, if any, was judged.")

    @property
    def needs_new_audit(self) -> bool:
        """Whether an earlier method, which could blame an honest model, did not clear it."""
        not_cleared = self.look_ahead in ("detected", "inconclusive")
        return not_cleared and self.audit_method < AUDIT_METHOD


@dataclass(frozen=True)
class Run(Generic[OutputsT]):
    """A finished run. `causes` says for each case why it lacks answers, or is empty."""

    record: RunRecord
    outputs: OutputsT
    causes: Texts
    hash: str
