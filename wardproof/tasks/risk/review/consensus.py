"""Turn readers' answers on stays into a label set, with a summary of how it was reached."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, get_args

import numpy as np

from wardproof.annotation.consensus import NOT_ASKED, group_by_case, settle_stay
from wardproof.catalog.ehr_cohorts import StayCohort
from wardproof.catalog.rounds import StoredRound
from wardproof.catalog.session import Session
from wardproof.metrics import reader_agreement
from wardproof.schemas.ehr.adjudication import Adjudication, Agreement, Sample
from wardproof.schemas.ehr.labels import Labels
from wardproof.schemas.ehr.stays import Timeline
from wardproof.schemas.errors import InputError
from wardproof.schemas.reads import SIMULATED, Call, ConsensusRules, Read
from wardproof.tasks.base_review import Consensus, anonymous_names
from wardproof.tasks.risk.metrics.sampling import FEWEST_IN_STRATUM, sizes_of
from wardproof.tasks.risk.report.readers import consensus_summary


def consensus_of(
    session: Session,
    cohort: StayCohort,
    reads: Sequence[Read],
    stored: StoredRound | None,
    rules: ConsensusRules,
) -> Consensus:
    """Settle each stay that was read, by its round's rules or else by a majority."""
    if rules.votes or rules.sizes:
        raise InputError("--votes and --size are for a cohort of scans. Leave them out.")
    if stored and rules.onset_within is not None:
        raise InputError("A round fixed how far apart onsets may be. Leave out --onset-within.")
    timeline = cohort.stays.timeline
    onset_within = rules.onset_within
    frame = {"excluded": np.full(len(timeline), NOT_ASKED)}
    if stored:
        outcomes = stored.consensus_by_case(reads)
        onset_within = stored.round.onset_within
        frame = dict(session.workspace.artefacts.get(stored.record.artefacts["frame"]))
    else:
        outcomes = {
            case: settle_stay(case_reads, readers=0, onset_within=onset_within)
            for case, case_reads in group_by_case(reads).items()
        }
    onsets = np.full(len(timeline), np.nan)
    excluded = frame["excluded"].astype(object)
    for case, outcome in outcomes.items():
        stay = timeline.index_by_id[case]
        excluded[stay] = outcome.unsettled
        if outcome.answer and outcome.answer.onset_hour is not None:
            onsets[stay] = outcome.answer.onset_hour
    labels = Labels(onsets, ~np.isnan(onsets), excluded.astype(str), None, frame.get("strata"))
    sample = _with_outcomes(stored.round.sample, labels) if stored and stored.round.sample else None
    describes = _what_labels_describe(labels, sample)
    if describes != "cohort_by_weights":
        labels = replace(labels, strata=None)
    readers = stored.round.readers if stored else sorted({read.reader for read in reads})
    letters = anonymous_names(readers)
    by_arbiter = sum(outcome.disputed and not outcome.unsettled for outcome in outcomes.values())
    unsettled = sum(bool(outcome.unsettled) for outcome in outcomes.values())
    summary = Adjudication(
        round=stored.round.name if stored else None,
        rule=stored.round.rule if stored else "majority",
        onset_within=onset_within,
        instruction=stored.round.instruction if stored else None,
        simulated=any(read.reader.startswith(SIMULATED) for read in reads),
        readers=len(readers),
        simulated_readers=sum(reader.startswith(SIMULATED) for reader in readers),
        arbiters=len(stored.round.arbiters) if stored else 0,
        readers_who_saw_results=len(stored.round.saw_results) if stored else 0,
        imported=any(read.imported for read in reads),
        describes=describes,
        asked=len(outcomes),
        settled_by_readers=len(outcomes) - unsettled - by_arbiter,
        settled_by_arbiter=by_arbiter,
        unsettled=unsettled,
        agreement=_agreement(reads, letters, timeline),
        sample=sample,
    )
    return Consensus(
        labels,
        summary,
        letters,
        bool(outcomes),
        "adjudication",
        partial(consensus_summary, labels, summary),
    )


def _what_labels_describe(
    labels: Labels, sample: Sample | None
) -> Literal["cohort", "cohort_by_weights", "labelled_stays_only"]:
    """Say whether the settled stays are the cohort, can be weighted to it, or stand alone."""
    if (labels.excluded == "").sum() == (sample.stays if sample else len(labels.excluded)):
        return "cohort"
    if sample and all(
        2 * (stratum.settled or 0) >= min(stratum.drawn, FEWEST_IN_STRATUM)
        for stratum in sample.strata
    ):
        return "cohort_by_weights"
    return "labelled_stays_only"


def _with_outcomes(sample: Sample, labels: Labels) -> Sample:
    """Add to each stratum how many of its stays were settled, and how many as septic."""
    assert labels.strata is not None
    settled = sizes_of(labels.strata[labels.excluded == ""]).tolist()
    septic = sizes_of(labels.strata[labels.septic]).tolist()
    strata = tuple(
        stratum.model_copy(update={"settled": settled[index], "septic": septic[index]})
        for index, stratum in enumerate(sample.strata)
    )
    return sample.model_copy(update={"strata": strata})


def _agreement(reads: Sequence[Read], letters: Mapping[str, str], timeline: Timeline) -> Agreement:
    """Measure agreement between the readers, leaving out the arbiters."""
    by_readers = [read for read in reads if read.seat == "reader"]
    stay_of_read = np.array([timeline.index_by_id[read.case_id] for read in by_readers], int)
    stays, rows = np.unique(stay_of_read, return_inverse=True)
    columns = {reader: column for column, reader in enumerate(letters)}
    shape = (len(stays), len(letters))
    calls = np.full(shape, reader_agreement.NOT_READ)
    onsets = np.full(shape, np.nan)
    for row, read in zip(rows, by_readers, strict=True):
        calls[row, columns[read.reader]] = get_args(Call).index(read.answer.call)
        onsets[row, columns[read.reader]] = read.answer.onset_hour
    return reader_agreement.agreement(
        calls, onsets, timeline.patient_ids[stays], list(letters.values())
    )
