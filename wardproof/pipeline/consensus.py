"""`labels consensus`: freeze what the readers settled as a label set."""

import string
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from wardproof.annotation.consensus import (
    NOT_ASKED,
    by_case,
    settle,
)
from wardproof.metrics import raters
from wardproof.metrics.sampling import FEWEST_IN_STRATUM, sizes_of
from wardproof.pipeline.cohorts import check_name, find_cohort, load_cohort
from wardproof.pipeline.labelling import name_taken
from wardproof.pipeline.reads import reads_of
from wardproof.pipeline.rounds import StoredRound, close_round, find_round
from wardproof.pipeline.session import Session
from wardproof.schemas.adjudication import Adjudication, Agreement, Sample
from wardproof.schemas.base import digest
from wardproof.schemas.errors import InputError
from wardproof.schemas.labels import Labels
from wardproof.schemas.reads import SIMULATED, Call, Read
from wardproof.schemas.stays import Timeline
from wardproof.store.workspace import NameTaken, Record


@dataclass(frozen=True)
class Consensus:
    """`letters` gives what the summary calls each reader."""

    labels: Labels
    summary: Adjudication
    letters: dict[str, str]


def freeze(
    session: Session,
    cohort_name: str,
    name: str,
    round_name: str | None,
    *,
    onset_within: int | None = None,
    close: bool | None = None,
) -> Consensus:
    """With no round, take the reads that were imported with none.

    Closing cannot be undone, so unless `close` says otherwise a round closes only if it is done.
    """
    check_name(name, "label set")
    workspace, cohort = session.workspace, load_cohort(session, find_cohort(session, cohort_name))
    stored = find_round(session, cohort.name, round_name) if round_name else None
    if stored and onset_within is not None:
        raise InputError("A round fixed how far apart onsets may be. Leave out --onset-within.")

    def frozen() -> tuple[Consensus, Record]:
        reads = reads_of(session, cohort.name, round_name).latest()
        found = consensus_of(session, cohort.stays.timeline, reads, stored, onset_within)
        details = {
            "description": _described(found.summary),
            "adjudication": found.summary.model_dump(mode="json"),
        }
        content = digest(cohort.hash, found.summary, *found.labels.columns.values())
        return found, Record(
            kind="labels", scope=cohort.name, name=name, hash=content, details=details
        )

    found, record = frozen()
    if (found.labels.excluded != "").all():
        raise _nothing_settled(session, cohort.name, stored, found.summary)
    if any(x.hash != record.hash for x in workspace.find("labels", scope=cohort.name, name=name)):
        raise name_taken(record)
    if stored and (not stored.standing().awaited if close is None else close):
        close_round(session, stored)
        found, record = frozen()  # with any answer that was saved meanwhile
    try:
        workspace.add(
            replace(record, artefacts={"cases": workspace.artefacts.put(found.labels.columns)})
        )
    except NameTaken:
        raise name_taken(record) from None
    return found


def consensus_of(
    session: Session,
    timeline: Timeline,
    reads: Sequence[Read],
    stored: StoredRound | None,
    onset_within: int | None = None,
) -> Consensus:
    frame = {"excluded": np.full(len(timeline), NOT_ASKED)}
    if stored:
        rulings, onset_within = stored.rulings(reads), stored.round.onset_within
        frame = dict(session.workspace.artefacts.get(stored.record.artefacts["frame"]))
    else:
        cases = by_case(reads).items()
        rulings = {x: settle(own, readers=0, onset_within=onset_within) for x, own in cases}
    places = timeline.places
    onsets, excluded = np.full(len(timeline), np.nan), frame["excluded"].astype(object)
    for case, ruling in rulings.items():
        excluded[places[case]] = ruling.unsettled
        if ruling.answer and ruling.answer.onset_hour is not None:
            onsets[places[case]] = ruling.answer.onset_hour
    labels = Labels(onsets, ~np.isnan(onsets), excluded.astype(str), None, frame.get("strata"))
    sample = _with_outcomes(stored.round.sample, labels) if stored and stored.round.sample else None
    describes: Literal["cohort", "cohort_by_weights", "labelled_stays_only"] = "labelled_stays_only"
    if (labels.excluded == "").sum() == (sample.stays if sample else len(timeline)):
        describes = "cohort"
    elif sample and all(
        2 * (x.settled or 0) >= min(x.drawn, FEWEST_IN_STRATUM) for x in sample.strata
    ):
        describes = "cohort_by_weights"
    if describes != "cohort_by_weights":
        labels = replace(labels, strata=None)
    readers = stored.round.readers if stored else sorted({x.reader for x in reads})
    letters = {
        name: f"{'Simulated reader' if name.startswith(SIMULATED) else 'Reader'} {_letter(n)}"
        for n, name in enumerate(readers)
    }
    by_arbiter = sum(x.disputed and not x.unsettled for x in rulings.values())
    unsettled = sum(bool(x.unsettled) for x in rulings.values())
    summary = Adjudication(
        round=stored.round.name if stored else None,
        rule=stored.round.rule if stored else "majority",
        onset_within=onset_within,
        instruction=stored.round.instruction if stored else None,
        simulated=any(x.reader.startswith(SIMULATED) for x in reads),
        readers=len(readers),
        simulated_readers=sum(x.startswith(SIMULATED) for x in readers),
        arbiters=len(stored.round.arbiters) if stored else 0,
        readers_who_saw_results=len(stored.round.saw_results) if stored else 0,
        imported=any(x.imported for x in reads),
        describes=describes,
        asked=len(rulings),
        settled_by_readers=len(rulings) - unsettled - by_arbiter,
        settled_by_arbiter=by_arbiter,
        unsettled=unsettled,
        agreement=_agreement(reads, letters, timeline, places),
        sample=sample,
    )
    return Consensus(labels, summary, letters)


def _with_outcomes(sample: Sample, labels: Labels) -> Sample:
    assert labels.strata is not None
    settled = sizes_of(labels.strata[labels.excluded == ""]).tolist()
    septic = sizes_of(labels.strata[labels.septic]).tolist()
    strata = tuple(
        x.model_copy(update={"settled": settled[n], "septic": septic[n]})
        for n, x in enumerate(sample.strata)
    )
    return sample.model_copy(update={"strata": strata})


def _agreement(
    reads: Sequence[Read], letters: Mapping[str, str], timeline: Timeline, places: Mapping[str, int]
) -> Agreement:
    own = [x for x in reads if x.seat == "reader"]
    stays, rows = np.unique(np.array([places[x.case_id] for x in own], int), return_inverse=True)
    columns, shape = {name: n for n, name in enumerate(letters)}, (len(stays), len(letters))
    calls, onsets = np.full(shape, raters.NOT_READ), np.full(shape, np.nan)
    for row, read in zip(rows, own, strict=True):
        calls[row, columns[read.reader]] = get_args(Call).index(read.answer.call)
        onsets[row, columns[read.reader]] = read.answer.onset_hour
    return raters.agreement(calls, onsets, timeline.patient_ids[stays], list(letters.values()))


def _letter(n: int) -> str:
    return (_letter(n // 26 - 1) if n >= 26 else "") + string.ascii_uppercase[n % 26]


def _described(summary: Adjudication) -> str:
    if summary.simulated_readers == summary.readers:
        return "the consensus of simulated readers"
    return "the consensus of its readers" + ", not all of them real" * summary.simulated


def _nothing_settled(
    session: Session, cohort: str, stored: StoredRound | None, summary: Adjudication
) -> InputError:
    if stored or summary.asked:
        return InputError(
            "No stay is settled yet, so there is nothing to freeze. Each needs two who agree."
        )
    rounds = ", ".join(x.name for x in session.workspace.find("round", scope=cohort))
    return InputError(
        f"Cohort {cohort} has no reads outside a round. Run `wardproof reads import`"
        + (f", or add --round with one of: {rounds}." if rounds else ".")
    )
