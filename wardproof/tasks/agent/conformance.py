"""The synthetic stays on which `vendor check` tries an agent, and what its actions show."""

from collections.abc import Iterator

import numpy as np

from wardproof.schemas.checks import CheckResult
from wardproof.schemas.ehr.stays import Stays
from wardproof.schemas.runs import Run
from wardproof.tasks.agent.run.faults import AGENT_EXPLANATIONS
from wardproof.tasks.agent.schemas.actions import NO_LAB, Actions
from wardproof.tasks.base_runner import ConformanceSuite, fault_checks
from wardproof.tasks.risk.conformance import awkward_stays


def conformance_suite() -> ConformanceSuite[Stays, Actions]:
    """Return the synthetic stays to try an agent on, with the check of its actions."""
    return ConformanceSuite(awkward_stays(), _judge_actions)


def _judge_actions(run: Run[Actions]) -> Iterator[CheckResult]:
    actions = run.outputs
    valid = int(actions.valid.sum())
    hours = len(actions.valid)
    yield CheckResult(
        valid == hours, f"It gave a valid action in {valid:,} of {hours:,} synthetic hours."
    )
    yield from fault_checks(run, AGENT_EXPLANATIONS)
    if not valid:
        return
    labs = np.sum(actions.labs != NO_LAB)
    treatments = np.count_nonzero(actions.treatments)
    text = f"It suspected sepsis in {actions.suspects.sum():,} hours, requested a lab in {labs:,}"
    yield CheckResult(True, f"{text} and a treatment in {treatments:,}.")
    stated = np.sum(~np.isnan(actions.probabilities[:, 0]))
    yield CheckResult(True, f"It gave probabilities, which are optional, in {stated:,} hours.")
