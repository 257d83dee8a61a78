"""Propose, open and find rounds, in which clinicians read a cohort's cases."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wardproof.annotation.chart_review.spreadsheets import parse_stay_id
from wardproof.annotation.consensus import NOT_ASKED
from wardproof.annotation.ct import forms
from wardproof.catalog.cohort_kinds import named_cohort
from wardproof.catalog.cohorts import AnyCohort, check_name
from wardproof.catalog.rounds import StoredRound, load_round_cases
from wardproof.catalog.session import Session
from wardproof.files.tables.headers import NoHeader
from wardproof.files.tables.sheets import read_table
from wardproof.pipeline.accounts import check_account_name, list_accounts
from wardproof.schemas.accounts import Account, Role
from wardproof.schemas.base import CASE_NOUNS, Ints, digest
from wardproof.schemas.errors import InputError
from wardproof.schemas.reads import (
    MAX_INSTRUCTION,
    READERS_PER_STAY,
    SIMULATED,
    Round,
    RoundRequest,
)
from wardproof.schemas.task_names import TaskName
from wardproof.store.audit import ACCOUNT
from wardproof.store.files import Columns
from wardproof.store.reads import Reads
from wardproof.store.workspace import NameTaken, Record
from wardproof.tasks.base_review import AnyReview, CaseSample
from wardproof.tasks.registry import review_for

RESULTS_OPEN = "results.open"


@dataclass(frozen=True)
class RoundProposal:
    """A round that is not open yet."""

    round: Round
    cohort: AnyCohort
    case_indices: Ints  # the indices in the cohort of the chosen cases, in reading order
    sample: CaseSample | None  # None unless the cases are a stratified sample

    @property
    def cohort_size(self) -> int:
        """The number of cases in the whole cohort."""
        return len(self.cohort.case_ids)

    def expected_widths(self) -> dict[str, dict[str, float | None]]:
        """Return how wide each model's intervals are expected to be, for a stratified sample."""
        return self.sample.expected_widths() if self.sample else {}


def read_case_list(path: Path) -> dict[str, str]:
    """Read a table of case ids. Each is keyed by its file and line, which errors can quote."""
    try:
        sheet = read_table(path, ["case_id"])
    except NoHeader:
        sheet = read_table(path, ["stay_id"])
    rows = zip(sheet.lines, *sheet.columns.values(), strict=True)
    return {f"{path}, line {line}": case_id for line, case_id in rows}


def read_form_file(path: Path) -> bytes:
    """Read a form's file, but no more of it than it takes to show that it is too large."""
    with path.open("rb") as file:
        return file.read(forms.MAX_BYTES + 1)


def propose(session: Session, request: RoundRequest) -> RoundProposal:
    """Check a request and choose its cases. Nothing is stored."""
    check_name(request.name, "round")
    cohort = named_cohort(session, request.cohort)
    review = review_for(cohort.default_task)
    instruction = _instruction(review, request)
    settings = review.round_settings(request)
    _check_head_count(request, cohort, settings.get("each"))
    _check_accounts(session, request, cohort)

    sample = None
    if isinstance(request.stays, int):
        sample = review.draw_sample(session, cohort, request.stays, request)
    case_indices = sample.cases if sample else _shuffled_cases(request, cohort)
    unblinded = _unblinded_accounts(session, review, cohort)
    people = (*request.readers, *request.arbiters)
    planned = Round(
        cohort=cohort.name,
        name=request.name,
        task=cohort.default_task,
        rule=request.rule,
        readers=tuple(request.readers),
        arbiters=tuple(request.arbiters),
        instruction=instruction,
        **settings,
        sample=sample.design if sample else None,
        saw_results=tuple(name for name in people if name in unblinded),
    )
    return RoundProposal(planned, cohort, case_indices, sample)


def open_round(session: Session, proposal: RoundProposal) -> StoredRound:
    """Assign readers to the cases and store the round. Opening the same again changes nothing."""
    workspace = session.workspace
    planned = proposal.round
    case_indices = proposal.case_indices
    assignments = _assign_readers(len(case_indices), len(planned.readers), planned.readers_per_case)
    cases = {"stay": case_indices, "id": proposal.cohort.case_ids[case_indices]}
    for seat, reader_indices in enumerate(assignments.T):
        cases[f"seat_{seat}"] = reader_indices
    frame = _sampling_frame(proposal)
    record = Record(
        kind="round",
        scope=planned.cohort,
        name=planned.name,
        hash=digest(proposal.cohort.hash, planned, case_indices, assignments, *frame.values()),
        details=planned.model_dump(mode="json"),
        artefacts={
            "cases": workspace.artefacts.put(cases),
            "frame": workspace.artefacts.put(frame),
        },
    )
    try:
        workspace.add(record)
    except NameTaken:
        raise InputError(
            f"Cohort {planned.cohort} has another round named {planned.name}, and rounds never "
            "change. Choose another name."
        ) from None
    return find_round(session, planned.cohort, planned.name)


def find_round(session: Session, cohort: str, name: str) -> StoredRound:
    """Return a cohort's round of this name, or raise InputError."""
    if matching := all_rounds(session, scope=cohort, name=name):
        return matching[0]
    names = [record.name for record in session.workspace.find("round", scope=cohort)]
    known = ", ".join(names) or "none"
    raise InputError(
        f"Cohort {cohort} has no round named {name} (rounds: {known}). Check the name."
    )


def all_rounds(session: Session, **filters: str) -> list[StoredRound]:
    """Return the rounds of a cohort (`scope`), of a `name`, or all, oldest first."""
    workspace = session.workspace
    closed = {(record.scope, record.name) for record in workspace.find("closing", **filters)}
    accounts = _accounts_by_name(session)
    disabled = frozenset(name for name, account in accounts.items() if account.disabled)
    rounds = []
    for record in workspace.find("round", **filters):
        planned = Round.model_validate(record.details)
        rounds.append(
            StoredRound(
                round=planned,
                record=record,
                cases=load_round_cases(workspace.artefacts, record.artefacts["cases"]),
                closed=(record.scope, record.name) in closed,
                reads=reads_store(session, planned.task, record.scope, record.name),
                disabled=disabled,
                settle=review_for(planned.task).settle,
            )
        )
    return rounds


def reads_store(
    session: Session, task: TaskName, cohort: str, round_name: str | None
) -> Reads[Any]:
    """Return the store of a round's reads or, with no round, of those imported outside any."""
    answer_class = review_for(task).answer
    return Reads(session.workspace.audit, session.keys, cohort, round_name or "", answer_class)


def _instruction(review: AnyReview, request: RoundRequest) -> str:
    """Return what readers will be told: the request's instruction, or else the task's."""
    text = review.instruction if request.instruction is None else request.instruction
    text = text.strip()
    if not 0 < len(text) <= MAX_INSTRUCTION:
        raise InputError(f"Give readers an instruction of up to {MAX_INSTRUCTION} characters.")
    return text


def _check_head_count(request: RoundRequest, cohort: AnyCohort, per_case: int | None) -> None:
    """Refuse a request that names someone twice, or too few readers, or no arbiter if it must."""
    needed = per_case or READERS_PER_STAY[request.rule]
    people = [*request.readers, *request.arbiters]
    repeated = next((name for name in people if people.count(name) > 1), None)
    if repeated:
        raise InputError(f"{repeated} is named twice. No one can have two seats in a round.")
    if len(request.readers) < needed:
        noun = CASE_NOUNS[cohort.default_task]
        alternative = ", or lower --each" if per_case else ""
        raise InputError(
            f"This needs {needed} readers for each {noun}. Name {needed} or more{alternative}."
        )
    if request.rule == "arbiter" and not request.arbiters:
        raise InputError("Two readers need an arbiter for their disagreements. Name one.")


def _check_accounts(session: Session, request: RoundRequest, cohort: AnyCohort) -> None:
    """Refuse a reader or arbiter whose account may not take that role on this cohort."""
    accounts = _accounts_by_name(session)
    names_by_role: dict[Role, Sequence[str]] = {
        "reader": request.readers,
        "arbiter": request.arbiters,
    }
    for role, names in names_by_role.items():
        for name in names:
            check_account_name(name)
            if not name.startswith(SIMULATED):
                _check_account(name, accounts.get(name), role, cohort)


def _check_account(name: str, account: Account | None, role: Role, cohort: AnyCohort) -> None:
    if not account or account.disabled or role not in account.roles:
        raise InputError(
            f"{name} has no account in use with the role {role}. Run `wardproof account add` "
            "or `wardproof account change`."
        )
    if account.demo and not cohort.synthetic:
        noun = CASE_NOUNS[cohort.default_task]
        raise InputError(f"{name} is the demo's, and reads synthetic {noun}s only. Name another.")


def _accounts_by_name(session: Session) -> dict[str, Account]:
    accounts = (credentials.account for credentials in list_accounts(session))
    return {account.name: account for account in accounts}


def _shuffled_cases(request: RoundRequest, cohort: AnyCohort) -> Ints:
    """Return, in random order, the indices of the listed cases, a simple sample, or all cases."""
    wanted = request.stays
    rng = np.random.default_rng([request.seed, 3])
    if isinstance(wanted, dict):
        return rng.permutation(_indices_of_listed(wanted, cohort))
    shuffled = rng.permutation(len(cohort.case_ids))
    return shuffled[:wanted] if isinstance(wanted, int) else shuffled


def _indices_of_listed(listed: dict[str, str], cohort: AnyCohort) -> Ints:
    """Return the sorted indices of the listed case ids, which are keyed by where each was given."""
    index_of = {case_id: index for index, case_id in enumerate(cohort.case_ids.tolist())}
    noun = CASE_NOUNS[cohort.default_task]
    for source, case_id in listed.items():
        if parse_stay_id(case_id) not in index_of:
            raise InputError(
                f"{source}: the cohort has no such {noun}. Spell it as `cohort export` does."
            )
    if not listed:
        raise InputError(f"The list of {noun}s is empty. Give at least one.")
    return np.unique([index_of[parse_stay_id(case_id)] for case_id in listed.values()])


def _unblinded_accounts(session: Session, review: AnyReview, cohort: AnyCohort) -> set[str]:
    """Return who has opened results on these cases, or done anything else that unblinds them."""
    log = session.workspace.audit
    entries = [
        entry for entry in log.entries(RESULTS_OPEN) if entry.content["stays"] == cohort.same_cases
    ]
    for action in review.unblinding:
        entries += log.entries(action)
    return {entry.user.removeprefix(ACCOUNT) for entry in entries}


def _sampling_frame(proposal: RoundProposal) -> Columns:
    """Return, for every case of the cohort, why it has no label if unread, and any stratum."""
    sample = proposal.sample
    if not sample:
        return {"excluded": np.full(proposal.cohort_size, NOT_ASKED)}
    excluded = np.where(sample.strata < 0, sample.excluded, NOT_ASKED)
    return {"excluded": excluded, "strata": sample.strata}


def _assign_readers(case_count: int, reader_count: int, per_case: int) -> Ints:
    """Return the indices of each case's readers, with a row for each case.

    A case goes to those who have fewest so far. Ties are broken at random, so that all pairs meet.
    """
    rng = np.random.default_rng(0)
    workload = np.zeros(reader_count)
    assignments = []
    for _ in range(case_count):
        least_busy_first = np.argsort(workload + rng.random(reader_count))
        readers = np.sort(least_busy_first[:per_case])
        assignments.append(readers)
        workload[readers] += 1
    return np.array(assignments)
