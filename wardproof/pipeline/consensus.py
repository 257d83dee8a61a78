"""`labels consensus`: freeze what the readers settled as a label set."""

from dataclasses import replace

from wardproof.catalog.cohort_kinds import named_cohort
from wardproof.catalog.cohorts import AnyCohort, check_name
from wardproof.catalog.labels import name_taken
from wardproof.catalog.rounds import StoredRound, close_round
from wardproof.catalog.session import Session
from wardproof.pipeline.rounds import find_round, reads_store
from wardproof.schemas.base import CASE_NOUNS, digest
from wardproof.schemas.ct.labels import ScanReading
from wardproof.schemas.ehr.adjudication import Adjudication
from wardproof.schemas.errors import InputError
from wardproof.schemas.reads import ConsensusRules
from wardproof.store.workspace import NameTaken, Record
from wardproof.tasks.base_review import Consensus
from wardproof.tasks.registry import review_for


def current_consensus(
    session: Session,
    cohort: AnyCohort,
    stored: StoredRound | None,
    rules: ConsensusRules | None = None,
) -> Consensus:
    """Return the consensus that freezing would give now.

    With no round, it is made from the reads that were imported outside any round.
    """
    reads = stored.reads if stored else reads_store(session, cohort.default_task, cohort.name, None)
    review = review_for(cohort.default_task)
    return review.consensus(session, cohort, reads.latest(), stored, rules or ConsensusRules())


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
    """Store the readers' consensus as the label set `name`, and return it.

    Closing cannot be undone, so unless `close` says otherwise the round is closed only if no
    answer is awaited.
    """
    check_name(name, "label set")
    workspace = session.workspace
    cohort = named_cohort(session, cohort_name)
    stored = find_round(session, cohort.name, round_name) if round_name else None
    rules = ConsensusRules(onset_within=onset_within, votes=votes, sizes=sizes)

    reads_before = stored.reads.latest() if stored else []
    consensus = current_consensus(session, cohort, stored, rules)
    record = _label_set_record(cohort, name, consensus)
    if (consensus.labels.excluded != "").all():
        raise _nothing_settled(session, cohort, asked=consensus.any_assigned)
    same_name = workspace.find("labels", scope=cohort.name, name=name)
    if any(earlier.hash != record.hash for earlier in same_name):
        raise name_taken(record)

    if stored and _should_close(stored, close):
        close_round(session, stored)
        if stored.reads.latest() != reads_before:  # An answer was saved meanwhile.
            consensus = current_consensus(session, cohort, stored, rules)
            record = _label_set_record(cohort, name, consensus)
    _store_label_set(session, record, consensus)
    return consensus


def _should_close(stored: StoredRound, close: bool | None) -> bool:
    if close is None:
        return not stored.progress().awaited
    return close


def _label_set_record(cohort: AnyCohort, name: str, consensus: Consensus) -> Record:
    """Return the record of a consensus as a label set, with no artefact yet."""
    details = {
        "description": _describe_readers(consensus.summary),
        consensus.field: consensus.summary.model_dump(mode="json"),
    }
    columns = (column for table in consensus.labels.tables.values() for column in table.values())
    content_hash = digest(cohort.hash, consensus.summary, *columns)
    return Record(kind="labels", scope=cohort.name, name=name, hash=content_hash, details=details)


def _store_label_set(session: Session, record: Record, consensus: Consensus) -> None:
    workspace = session.workspace
    tables = consensus.labels.tables
    artefacts = {name: workspace.artefacts.put(table) for name, table in tables.items()}
    try:
        workspace.add(replace(record, artefacts=artefacts))
    except NameTaken:
        raise name_taken(record) from None


def _describe_readers(summary: Adjudication | ScanReading) -> str:
    if summary.simulated_readers == summary.readers:
        return "the consensus of simulated readers"
    if summary.simulated:
        return "the consensus of its readers, not all of them real"
    return "the consensus of its readers"


def _nothing_settled(session: Session, cohort: AnyCohort, *, asked: bool) -> InputError:
    """Return the error for a consensus that has no case. `asked` says if any went to a reader."""
    if asked:
        return InputError(
            f"No {CASE_NOUNS[cohort.default_task]} is settled yet, so there is nothing to freeze. "
            "Each needs more answers: a majority, or as many as any --votes asks for."
        )
    rounds = ", ".join(record.name for record in session.workspace.find("round", scope=cohort.name))
    return InputError(
        f"Cohort {cohort.name} has no reads outside a round. Run `wardproof reads import`"
        + (f", or add --round with one of: {rounds}." if rounds else ".")
    )
