"""An analyst's work: rounds, runs and the audit log."""

from dataclasses import asdict, dataclass

from wardproof.catalog.cohorts import cases_hash_of
from wardproof.pipeline import consensus, rounds
from wardproof.pipeline.accounts import list_accounts
from wardproof.pipeline.audit import verify_log
from wardproof.schemas.accounts import Account
from wardproof.schemas.checks import CheckResult
from wardproof.schemas.errors import InputError, NotAllowed
from wardproof.schemas.evidence import AuditEntry
from wardproof.schemas.reads import ConsensusRules, RoundProgress, RoundRequest
from wardproof.schemas.runs import RunRecord
from wardproof.schemas.task_names import TaskName
from wardproof.tasks.base_review import Consensus
from wardproof.viewer.services.auth import UserContext
from wardproof.viewer.services.registry import services_for


@dataclass(frozen=True)
class ListedRun:
    """A finished run, with the names of the cohorts that have its cases."""

    cohorts: list[str]
    number: str
    finished: str
    record: RunRecord
    hash: str


def cohort_tasks(user: UserContext) -> dict[str, TaskName]:
    """Return the default task of each cohort that this analyst may see."""
    user.check_analyst()
    return {cohort.name: cohort.details["task"] for cohort in user.cohorts()}


def progress_of_rounds(user: UserContext) -> list[RoundProgress]:
    """Return how far each round has come, newest first."""
    cohorts = cohort_tasks(user)
    newest_first = reversed(rounds.all_rounds(user.session))
    return [stored.progress() for stored in newest_first if stored.round.cohort in cohorts]


def preview_consensus(
    user: UserContext, cohort: str, round_name: str, rules: ConsensusRules | None = None
) -> Consensus:
    """Return what freezing the round would give now."""
    _check_analyst_of(user, cohort)
    stored = rounds.find_round(user.session, cohort, round_name)
    form = services_for(stored.round.task).read_form(user.server_session, stored.round)
    return consensus.current_consensus(user.session, form.cohort, stored, rules)


def freeze(
    user: UserContext,
    cohort: str,
    round_name: str,
    name: str,
    rules: ConsensusRules,
    *,
    close: bool,
) -> None:
    """Store a round's consensus as the label set `name`, and close the round if asked."""
    _check_analyst_of(user, cohort)
    consensus.freeze(user.session, cohort, name, round_name, **asdict(rules), close=close)


def eligible_accounts(user: UserContext, cohort: str) -> list[Account]:
    """Return those who can be given a seat in a round on this cohort."""
    user.check_analyst()
    synthetic = user.check_cohort(cohort).details["synthetic"]
    accounts = [credentials.account for credentials in list_accounts(user.session)]
    return [
        account
        for account in accounts
        if not account.disabled
        and (synthetic or not account.demo)
        and (account.demo or not user.account.demo)
    ]


def propose(user: UserContext, request: RoundRequest) -> rounds.RoundProposal:
    """Plan a round without opening it.

    A seat hides all results from its holder, so the demo's analyst can seat the demo's only.
    """
    eligible = {account.name for account in eligible_accounts(user, request.cohort)}
    if not eligible.issuperset([*request.readers, *request.arbiters]):
        raise NotAllowed("Choose readers and arbiters from the list.")
    if request.form == b"":
        raise InputError("The form is empty. Give its XML, or choose the standard form.")
    return rounds.propose(user.session, request)


def open_round(user: UserContext, request: RoundRequest) -> None:
    """Plan a round and open it."""
    rounds.open_round(user.session, propose(user, request))


def runs(user: UserContext) -> list[ListedRun]:
    """Return the finished runs on cohorts that this analyst may see, newest first."""
    user.check_analyst()
    workspace = user.session.workspace
    cohorts = user.cohorts()
    finished = {entry.content["hash"]: entry.time for entry in workspace.audit.entries("run.add")}
    listed = []
    for run in reversed(workspace.find("run")):
        names = [cohort.name for cohort in cohorts if cases_hash_of(cohort) == run.scope]
        if names:
            record = RunRecord.model_validate(run.details)
            listed.append(ListedRun(names, run.version, finished[run.hash], record, run.hash))
    return listed


def audit_entries(user: UserContext, containing: str, *, skip: int, most: int) -> list[AuditEntry]:
    """Return one page of the log's entries that contain some text, newest first."""
    _check_may_see_log(user)
    return user.session.workspace.audit.latest(containing, skip=skip, most=most)


def check_chain(user: UserContext) -> list[CheckResult]:
    """Check that no entry of the audit log was changed or removed."""
    _check_may_see_log(user)
    return list(verify_log(user.session, None))


def _check_analyst_of(user: UserContext, cohort: str) -> None:
    user.check_analyst()
    user.check_cohort(cohort)


def _check_may_see_log(user: UserContext) -> None:
    user.check_analyst()
    cohorts = user.session.workspace.find("cohort")
    has_real_data = any(not cohort.details["synthetic"] for cohort in cohorts)
    if has_real_data and user.account.demo:
        raise NotAllowed("This workspace has real stays, so the demo's account cannot see its log.")
