"""An analyst's work: rounds, runs and the audit log."""

from dataclasses import asdict, dataclass

from wardproof.catalog.cohorts import cases_hash_of
from wardproof.catalog.ehr_cohorts import load_cohort
from wardproof.catalog.runs import last_runs
from wardproof.pipeline import consensus
from wardproof.pipeline import rounds as new_rounds
from wardproof.pipeline.accounts import list_accounts
from wardproof.pipeline.audit import verify_log
from wardproof.pipeline.rounds import all_rounds, find_round
from wardproof.schemas.accounts import Account
from wardproof.schemas.checks import CheckResult
from wardproof.schemas.errors import InputError, NotAllowed
from wardproof.schemas.evidence import AuditEntry
from wardproof.schemas.reads import ConsensusRules, RoundProgress, RoundRequest
from wardproof.schemas.runs import RunRecord
from wardproof.schemas.task_names import TaskName
from wardproof.tasks.base_review import Consensus
from wardproof.tasks.risk.metrics.baselines import available
from wardproof.tasks.risk.population import with_signs
from wardproof.viewer.services.auth import UserContext
from wardproof.viewer.services.registry import READ_FORMS


@dataclass(frozen=True)
class Choices:
    """What a sample of one cohort's stays can be drawn by."""

    rule_labels: list[str]
    flags: list[str]


@dataclass(frozen=True)
class ListedRun:
    cohorts: list[str]
    number: str
    finished: str
    record: RunRecord
    hash: str


def cohort_tasks(visit: UserContext) -> dict[str, TaskName]:
    visit.check_analyst()
    return {x.name: x.details["task"] for x in visit.cohorts()}


def standings(visit: UserContext) -> list[RoundProgress]:
    """Newest first."""
    own, found = cohort_tasks(visit), reversed(all_rounds(visit.session))
    return [x.progress() for x in found if x.round.cohort in own]


def so_far(
    visit: UserContext, cohort: str, round_name: str, rules: ConsensusRules | None = None
) -> Consensus:
    """Return what freezing the round would give now."""
    _check(visit, cohort)
    stored = find_round(visit.session, cohort, round_name)
    desk = READ_FORMS[stored.round.task](visit.shared, stored.round)
    return consensus.so_far(visit.session, desk.cohort, stored, rules)


def freeze(
    visit: UserContext,
    cohort: str,
    round_name: str,
    name: str,
    rules: ConsensusRules,
    *,
    close: bool,
) -> None:
    _check(visit, cohort)
    consensus.freeze(visit.session, cohort, name, round_name, **asdict(rules), close=close)


def people(visit: UserContext, cohort: str) -> list[Account]:
    """Return those who can be given a seat in a round on this cohort."""
    visit.check_analyst()
    synthetic = visit.check_cohort(cohort).details["synthetic"]
    return [
        x
        for x in (held.account for held in list_accounts(visit.session))
        if not x.disabled and (synthetic or not x.demo) and (x.demo or not visit.account.demo)
    ]


def choices(visit: UserContext, cohort_name: str) -> Choices:
    visit.check_analyst()
    session, cohort = visit.session, load_cohort(visit.session, visit.check_cohort(cohort_name))
    labels = session.workspace.find("labels", scope=cohort.name)
    return Choices(
        [x.name for x in labels if "adjudication" not in x.details],
        [
            *available(with_signs(cohort)),
            *cohort.incumbents,
            *last_runs(session, cohort.cases_hash, "sepsis"),
        ],
    )


def propose(visit: UserContext, request: RoundRequest) -> new_rounds.Proposal:
    """A seat hides all results from its holder, so the demo's analyst can seat the demo's only."""
    offered = {x.name for x in people(visit, request.cohort)}
    if not offered.issuperset([*request.readers, *request.arbiters]):
        raise NotAllowed("Choose readers and arbiters from the list.")
    if request.form == b"":
        raise InputError("The form is empty. Give its XML, or choose the standard form.")
    return new_rounds.propose(visit.session, request)


def open_round(visit: UserContext, request: RoundRequest) -> None:
    new_rounds.open_round(visit.session, propose(visit, request))


def runs(visit: UserContext) -> list[ListedRun]:
    """Newest first."""
    visit.check_analyst()
    workspace, cohorts = visit.session.workspace, visit.cohorts()
    finished = {x.content["hash"]: x.time for x in workspace.audit.entries("run.add")}
    return [
        ListedRun(own, x.version, finished[x.hash], RunRecord.model_validate(x.details), x.hash)
        for x in reversed(workspace.find("run"))
        if (own := [c.name for c in cohorts if cases_hash_of(c) == x.scope])
    ]


def audit_entries(visit: UserContext, containing: str, *, skip: int, most: int) -> list[AuditEntry]:
    _check_log(visit)
    return visit.session.workspace.audit.latest(containing, skip=skip, most=most)


def check_chain(visit: UserContext) -> list[CheckResult]:
    _check_log(visit)
    return list(verify_log(visit.session, None))


def _check(visit: UserContext, cohort: str) -> None:
    visit.check_analyst()
    visit.check_cohort(cohort)


def _check_log(visit: UserContext) -> None:
    visit.check_analyst()
    real = any(not x.details["synthetic"] for x in visit.session.workspace.find("cohort"))
    if real and visit.account.demo:
        raise NotAllowed("This workspace has real stays, so the demo's account cannot see its log.")
