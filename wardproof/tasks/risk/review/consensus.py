"""The label set that readers' answers on stays make, and the account of it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, get_args

import numpy as np

from wardproof.annotation.consensus import (
    NOT_ASKED,
    by_case,
    settle,
)
from wardproof.catalog.ehr_cohorts import StayCohort
from wardproof.catalog.rounds import StoredRound
from wardproof.catalog.session import Session
from wardproof.metrics import reader_agreement
from wardproof.schemas.ehr.adjudication import Adjudication, Agreement, Sample
from wardproof.schemas.ehr.labels import Labels
from wardproof.schemas.ehr.stays import Timeline
from wardproof.schemas.errors import InputError
from wardproof.schemas.reads import SIMULATED, Call, ConsensusRules, Read
from wardproof.tasks.base_review import Consensus, letters_of
from wardproof.tasks.risk.metrics.sampling import FEWEST_IN_STRATUM, sizes_of
from wardproof.tasks.risk.report.readers import frozen


def consensus_of(
    session: Session,
    cohort: StayCohort,
    reads: Sequence[Read],
    stored: StoredRound | None,
    rules: ConsensusRules,
) -> Consensus:
    if rules.votes or rules.sizes:
        raise InputError("--votes and --size are for a cohort of scans. Leave them out.")
    if stored and rules.onset_within is not None:
        raise InputError("A round fixed how far apart onsets may be. Leave out --onset-within.")
    timeline, onset_within = cohort.stays.timeline, rules.onset_within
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
    letters = letters_of(readers)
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
    return Consensus(
        labels, summary, letters, bool(rulings), "adjudication", partial(frozen, labels, summary)
    )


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
    calls, onsets = np.full(shape, reader_agreement.NOT_READ), np.full(shape, np.nan)
    for row, read in zip(rows, own, strict=True):
        calls[row, columns[read.reader]] = get_args(Call).index(read.answer.call)
        onsets[row, columns[read.reader]] = read.answer.onset_hour
    return reader_agreement.agreement(
        calls, onsets, timeline.patient_ids[stays], list(letters.values())
    )
