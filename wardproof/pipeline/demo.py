"""The demo: synthetic patients, simulated readers, the bundled models, and a round to try."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np

from wardproof import reference
from wardproof.catalog import rounds
from wardproof.catalog.cohort_kinds import DEFAULT_TASK
from wardproof.catalog.keys import check_signing_key
from wardproof.catalog.report_folders import check_for_report
from wardproof.catalog.session import Session
from wardproof.files.settings import read_settings
from wardproof.pipeline import accounts, consensus
from wardproof.pipeline import rounds as new_rounds
from wardproof.pipeline.rounds import all_rounds
from wardproof.pipeline.validate import validate
from wardproof.pipeline.vendors import bundled_for
from wardproof.schemas.accounts import Account, Role
from wardproof.schemas.evaluation import AnyEvaluation
from wardproof.schemas.reads import SIMULATED, Read, ReaderRole, RoundRequest
from wardproof.schemas.task_names import TaskName
from wardproof.store.accounts import Accounts
from wardproof.tasks.base import SimulatedReaders
from wardproof.tasks.registry import task_named

LABELS = "simulated-consensus"
_READERS, _ARBITER = [f"{SIMULATED}-{n}" for n in (1, 2, 3)], f"{SIMULATED}-arbiter"


@dataclass(frozen=True)
class Demo:
    """`passwords` are one-time. An account whose user has chosen a password has None."""

    evaluation: AnyEvaluation
    passwords: dict[str, str | None]


def demo(
    session: Session, out: Path, *, task: TaskName = DEFAULT_TASK, plan_path: Path | None = None
) -> Demo:
    plan_path = plan_path or Path(reference.__file__).with_name(f"plan-{task}.yaml")
    labels_name = read_settings(plan_path, task_named(task).plan).labels
    check_for_report(session, out, bundled_for(task))
    check_signing_key(session)
    trial = task_named(task).demo(session)
    if trial.readers:
        labels_name = labels_name or LABELS
        if not session.workspace.find("labels", scope=trial.cohort, name=LABELS):
            _read_everything(session, trial.cohort, trial.readers)
    evaluation = validate(
        session, trial.cohort, bundled_for(task), out, labels_name=labels_name, plan_path=plan_path
    )
    roles = get_args(Role) if trial.readers else ("analyst",)
    passwords = dict(_account(session, role) for role in roles)
    if trial.readers:
        _leave_a_round_open(session, trial.cohort, trial.readers)
    return Demo(evaluation, passwords)


def _read_everything(session: Session, cohort: str, readers: SimulatedReaders) -> None:
    arbiters = [_ARBITER] * readers.arbitrated
    request = RoundRequest(
        cohort=cohort, name=SIMULATED, readers=_READERS, arbiters=arbiters, stays=None
    )
    stored = new_rounds.open_round(session, new_rounds.propose(session, request))
    if not stored.closed:
        for reader in _READERS:
            _simulate(stored, readers, reader, "reader", stored.cases.ids.tolist())
        disputed = [x for x, y in stored.rulings(stored.reads.latest()).items() if y.disputed]
        _simulate(stored, readers, _ARBITER, "arbiter", disputed)
    consensus.freeze(session, cohort, LABELS, SIMULATED)


def _leave_a_round_open(session: Session, cohort: str, readers: SimulatedReaders) -> None:
    """The newcomer is the second of two readers, so any disagreement goes to a task's arbiter."""
    reader, arbiter = (accounts.DEMO + role for role in ("reader", "arbiter"))
    held = all_rounds(session, scope=cohort)
    theirs = [x for x in held if reader in x.round.readers]
    people = {x.account.name: x.account for x in accounts.list_accounts(session)}
    usable = all(
        not people[x].disabled and x.removeprefix(accounts.DEMO) in people[x].roles
        for x in (reader, arbiter)
    )
    if not usable or any(not x.closed for x in theirs):
        return
    request = RoundRequest(
        cohort=cohort,
        name="try-it" + f"-{len(theirs) + 1}" * bool(theirs),
        readers=[_READERS[0], reader],
        stays={x: x for x in readers.to_try(np.random.default_rng(len(theirs)))},
    )
    seats: dict[str, Any] = (
        {"rule": "arbiter", "arbiters": [arbiter]} if readers.arbitrated else {"each": 2}
    )
    stored = new_rounds.open_round(session, new_rounds.propose(session, replace(request, **seats)))
    _simulate(stored, readers, _READERS[0], "reader", stored.cases.ids.tolist())


def _simulate(
    stored: rounds.StoredRound,
    readers: SimulatedReaders,
    name: str,
    seat: ReaderRole,
    cases: list[str],
) -> None:
    answered = zip(cases, readers.answers(name, seat, cases), strict=True)
    stored.reads.add(
        [Read(case_id=x, reader=name, seat=seat, answer=y, imported=True) for x, y in answered]
    )


def _account(session: Session, role: Role) -> tuple[str, str | None]:
    store, name = Accounts(session.workspace.audit), accounts.DEMO + role
    if (held := store.get(name)) and (held.account.disabled or not held.one_time_until):
        return name, None
    account = Account(name=name, display_name=f"Demo {role}", roles=(role,), demo=True)
    action = "account.reset" if held else "account.add"
    return name, accounts.issue_password(store, action, held.account if held else account)
