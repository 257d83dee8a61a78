"""Set up a round of reading."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from wardproof.annotation.chart_review.spreadsheets import stay_id_of
from wardproof.annotation.consensus import NOT_ASKED
from wardproof.annotation.ct import forms
from wardproof.catalog.cohort_kinds import named_cohort
from wardproof.catalog.cohorts import AnyCohort, check_name
from wardproof.catalog.rounds import StoredRound, load_round_cases
from wardproof.catalog.session import Session
from wardproof.files.tables.headers import NoHeader
from wardproof.files.tables.sheets import read_table
from wardproof.pipeline.accounts import check_account_name
from wardproof.schemas.accounts import Role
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
from wardproof.store.accounts import Accounts
from wardproof.store.audit import ACCOUNT
from wardproof.store.reads import Reads
from wardproof.store.workspace import NameTaken, Record
from wardproof.tasks.base_review import CaseSample
from wardproof.tasks.registry import review_for

RESULTS_OPEN = "results.open"


@dataclass(frozen=True)
class Proposal:
    """A round that is not open yet."""

    round: Round
    cohort: AnyCohort
    stays: Ints
    drawn: CaseSample | None

    @property
    def cohort_stays(self) -> int:
        return len(self.cohort.case_ids)

    def expected_widths(self) -> dict[str, dict[str, float | None]]:
        return self.drawn.expected_widths() if self.drawn else {}


def listed_stays(path: Path) -> dict[str, str]:
    try:
        sheet = read_table(path, ["case_id"])
    except NoHeader:
        sheet = read_table(path, ["stay_id"])
    rows = zip(sheet.lines, *sheet.columns.values(), strict=True)
    return {f"{path}, line {line}": stay for line, stay in rows}


def form_bytes(path: Path) -> bytes:
    """Read no more than shows that a form is too large."""
    with path.open("rb") as file:
        return file.read(forms.MAX_BYTES + 1)


def propose(session: Session, request: RoundRequest) -> Proposal:
    """Check a request and choose its cases. Nothing is stored."""
    check_name(request.name, "round")
    cohort = named_cohort(session, request.cohort)
    parts, told = review_for(cohort.default_task), request.instruction
    if (
        not 0
        < len(told := (parts.instruction if told is None else told).strip())
        <= MAX_INSTRUCTION
    ):
        raise InputError(f"Give readers an instruction of up to {MAX_INSTRUCTION} characters.")
    settings = parts.round_settings(request)
    _check_people(session, request, cohort, settings.get("each"))
    drawn, wanted = None, request.stays
    if isinstance(wanted, int):
        drawn = parts.draw_sample(session, cohort, wanted, request)
    if drawn:
        stays = drawn.cases
    else:
        chosen = _places(wanted, cohort) if isinstance(wanted, dict) else len(cohort.case_ids)
        stays = np.random.default_rng([request.seed, 3]).permutation(chosen)
        stays = stays[:wanted] if isinstance(wanted, int) else stays
    log = session.workspace.audit
    seen = [x for x in log.entries(RESULTS_OPEN) if x.content["stays"] == cohort.same_cases]
    seen += [x for action in parts.unblinding for x in log.entries(action)]
    looked = {entry.user.removeprefix(ACCOUNT) for entry in seen}
    planned = Round(
        cohort=cohort.name,
        name=request.name,
        task=cohort.default_task,
        rule=request.rule,
        readers=tuple(request.readers),
        arbiters=tuple(request.arbiters),
        instruction=told,
        **settings,
        sample=drawn.design if drawn else None,
        saw_results=tuple(x for x in (*request.readers, *request.arbiters) if x in looked),
    )
    return Proposal(planned, cohort, stays, drawn)


def open_round(session: Session, proposal: Proposal) -> StoredRound:
    """Store a round. Opening the very same one again changes nothing."""
    planned, stays, put = proposal.round, proposal.stays, session.workspace.artefacts.put
    seats = _deal(len(stays), len(planned.readers), planned.readers_of_each)
    cases = {"stay": stays, "id": proposal.cohort.case_ids[stays]}
    frame = {"excluded": np.full(proposal.cohort_stays, NOT_ASKED)}
    if drawn := proposal.drawn:
        excluded = np.where(drawn.strata < 0, drawn.excluded, NOT_ASKED)
        frame = {"excluded": excluded, "strata": drawn.strata}
    record = Record(
        kind="round",
        scope=planned.cohort,
        name=planned.name,
        hash=digest(proposal.cohort.hash, planned, stays, seats, *frame.values()),
        details=planned.model_dump(mode="json"),
    )
    seated = {f"seat_{n}": column for n, column in enumerate(seats.T)}
    try:
        session.workspace.add(
            replace(record, artefacts={"cases": put(cases | seated), "frame": put(frame)})
        )
    except NameTaken:
        raise InputError(
            f"Cohort {planned.cohort} has another round named {planned.name}, and rounds never "
            "change. Choose another name."
        ) from None
    return find_round(session, planned.cohort, planned.name)


def _check_people(
    session: Session, request: RoundRequest, cohort: AnyCohort, each: int | None
) -> None:
    needed = each or READERS_PER_STAY[request.rule]
    people, case = [*request.readers, *request.arbiters], CASE_NOUNS[cohort.default_task]
    if twice := next((name for name in people if people.count(name) > 1), None):
        raise InputError(f"{twice} is named twice. No one can have two seats in a round.")
    if len(request.readers) < needed:
        fewer = ", or lower --each" if each else ""
        raise InputError(
            f"This needs {needed} readers for each {case}. Name {needed} or more{fewer}."
        )
    if request.rule == "arbiter" and not request.arbiters:
        raise InputError("Two readers need an arbiter for their disagreements. Name one.")
    accounts = {x.account.name: x.account for x in Accounts(session.workspace.audit).all()}
    seats: dict[Role, Sequence[str]] = {"reader": request.readers, "arbiter": request.arbiters}
    for role, name in ((role, name) for role, names in seats.items() for name in names):
        check_account_name(name)
        if name.startswith(SIMULATED):
            continue
        account = accounts.get(name)
        if not account or account.disabled or role not in account.roles:
            raise InputError(
                f"{name} has no account in use with the role {role}. Run `wardproof account add` "
                "or `wardproof account change`."
            )
        if account.demo and not cohort.synthetic:
            raise InputError(
                f"{name} is the demo's, and reads synthetic {case}s only. Name another."
            )


def _places(given: dict[str, str], cohort: AnyCohort) -> Ints:
    places, case = (
        {x: n for n, x in enumerate(cohort.case_ids.tolist())},
        CASE_NOUNS[cohort.default_task],
    )
    for place, stay_id in given.items():
        if stay_id_of(stay_id) not in places:
            raise InputError(
                f"{place}: the cohort has no such {case}. Spell it as `cohort export` does."
            )
    if not given:
        raise InputError(f"The list of {case}s is empty. Give at least one.")
    return np.unique([places[stay_id_of(x)] for x in given.values()])


def _deal(cases: int, readers: int, each: int) -> Ints:
    """Give each case to those who have fewest so far, drawing lots so that all pairs meet."""
    rng, load, seats = np.random.default_rng(0), np.zeros(readers), []
    for _ in range(cases):
        seats.append(np.sort(np.argsort(load + rng.random(readers))[:each]))
        load[seats[-1]] += 1
    return np.array(seats)


def reads_of(session: Session, task: TaskName, cohort: str, round_name: str | None) -> Reads[Any]:
    kind = review_for(task).answer
    return Reads(session.workspace.audit, session.keys, cohort, round_name or "", kind)


def all_rounds(session: Session, **equal: str) -> list[StoredRound]:
    """Return the rounds of a cohort (`scope`), of a `name`, or all, oldest first."""
    workspace = session.workspace
    closed = {(x.scope, x.name) for x in workspace.find("closing", **equal)}
    disabled = frozenset(
        x.account.name for x in Accounts(workspace.audit).all() if x.account.disabled
    )
    return [
        StoredRound(
            plan := Round.model_validate(record.details),
            record,
            load_round_cases(workspace.artefacts, record.artefacts["cases"]),
            (record.scope, record.name) in closed,
            reads_of(session, plan.task, record.scope, record.name),
            disabled,
            review_for(plan.task).settle,
        )
        for record in workspace.find("round", **equal)
    ]


def find_round(session: Session, cohort: str, name: str) -> StoredRound:
    if found := all_rounds(session, scope=cohort, name=name):
        return found[0]
    known = ", ".join(x.name for x in session.workspace.find("round", scope=cohort)) or "none"
    raise InputError(
        f"Cohort {cohort} has no round named {name} (rounds: {known}). Check the name."
    )
