"""`labels consensus`: freeze what the readers settled as a label set."""

from dataclasses import replace

from wardproof.catalog.cohort_kinds import named_cohort
from wardproof.catalog.cohorts import AnyCohort, check_name
from wardproof.catalog.labels import name_taken
from wardproof.catalog.rounds import StoredRound, close_round
from wardproof.catalog.session import Session
from wardproof.pipeline.rounds import find_round, reads_of
from wardproof.schemas.base import CASE_NOUNS, digest
from wardproof.schemas.ct.labels import ScanReading
from wardproof.schemas.ehr.adjudication import Adjudication
from wardproof.schemas.errors import InputError
from wardproof.schemas.reads import ConsensusRules
from wardproof.store.workspace import NameTaken, Record
from wardproof.tasks.base_review import Consensus
from wardproof.tasks.registry import review_for


def so_far(
    session: Session,
    cohort: AnyCohort,
    stored: StoredRound | None,
    rules: ConsensusRules | None = None,
) -> Consensus:
    """Return what freezing would give now. With no round, take the reads imported with none."""
    reads = stored.reads if stored else reads_of(session, cohort.default_task, cohort.name, None)
    make = review_for(cohort.default_task).consensus
    return make(session, cohort, reads.latest(), stored, rules or ConsensusRules())


def freeze(
    session: Session,
    cohort_name: str,
    name: str,
    round_name: str | None,
    *,
    onset_within: int | None = None,
    votes: int | None = None,
    sizes: tuple[float, float] | None = None,
    close: bool | None = None,
) -> Consensus:
    """Closing cannot be undone, so unless `close` says otherwise a round closes only if done."""
    check_name(name, "label set")
    workspace, cohort = session.workspace, named_cohort(session, cohort_name)
    stored = find_round(session, cohort.name, round_name) if round_name else None
    rules = ConsensusRules(onset_within=onset_within, votes=votes, sizes=sizes)

    def frozen() -> tuple[Consensus, Record]:
        found = so_far(session, cohort, stored, rules)
        details = {
            "description": _described(found.summary),
            found.field: found.summary.model_dump(mode="json"),
        }
        columns = (x for table in found.labels.tables.values() for x in table.values())
        content = digest(cohort.hash, found.summary, *columns)
        return found, Record(
            kind="labels", scope=cohort.name, name=name, hash=content, details=details
        )

    before = stored.reads.latest() if stored else []
    found, record = frozen()
    if (found.labels.excluded != "").all():
        raise _nothing_settled(session, cohort, asked=found.asked)
    if any(x.hash != record.hash for x in workspace.find("labels", scope=cohort.name, name=name)):
        raise name_taken(record)
    if stored and (not stored.progress().awaited if close is None else close):
        close_round(session, stored)
        if stored.reads.latest() != before:  # an answer was saved meanwhile
            found, record = frozen()
    try:
        artefacts = {x: workspace.artefacts.put(y) for x, y in found.labels.tables.items()}
        workspace.add(replace(record, artefacts=artefacts))
    except NameTaken:
        raise name_taken(record) from None
    return found


def _described(summary: Adjudication | ScanReading) -> str:
    if summary.simulated_readers == summary.readers:
        return "the consensus of simulated readers"
    return "the consensus of its readers" + ", not all of them real" * summary.simulated


def _nothing_settled(session: Session, cohort: AnyCohort, *, asked: bool) -> InputError:
    if asked:
        return InputError(
            f"No {CASE_NOUNS[cohort.default_task]} is settled yet, so there is nothing to freeze. "
            "Each needs more answers: a majority, or as many as any --votes asks for."
        )
    rounds = ", ".join(x.name for x in session.workspace.find("round", scope=cohort.name))
    return InputError(
        f"Cohort {cohort.name} has no reads outside a round. Run `wardproof reads import`"
        + (f", or add --round with one of: {rounds}." if rounds else ".")
    )
