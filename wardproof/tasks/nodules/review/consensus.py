"""The label set that radiologists' marks make, and the account of it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import get_args

import numpy as np

from wardproof.annotation.consensus import AWAITS_READS, NOT_ASKED, by_case
from wardproof.annotation.ct import lidc
from wardproof.annotation.ct.forms import read_form
from wardproof.annotation.ct.grouping import Finding, findings_of
from wardproof.catalog.ct_cohorts import ScanCohort
from wardproof.catalog.rounds import StoredRound
from wardproof.catalog.session import Session
from wardproof.metrics.reader_agreement import NOT_READ
from wardproof.schemas.ct.annotations import MarkForm, ScanAnnotation
from wardproof.schemas.ct.findings import SetAside, Spheres
from wardproof.schemas.ct.labels import NODULE, SIZES, MarkAgreement, ScanLabels, ScanReading
from wardproof.schemas.errors import InputError
from wardproof.schemas.reads import SIMULATED, ConsensusRules, Read
from wardproof.tasks.base_review import Consensus, letters_of
from wardproof.tasks.nodules.metrics import mark_agreement
from wardproof.tasks.nodules.report.reference import frozen

Reads = Sequence[Read[ScanAnnotation]]


def consensus_of(
    session: Session,
    cohort: ScanCohort,
    reads: Reads,
    stored: StoredRound | None,
    rules: ConsensusRules,
) -> Consensus:
    sizes = _checked(rules, stored)
    cases, excluded = by_case(reads), np.full(len(cohort.scans), NOT_ASKED, object)
    asked = stored.rulings(reads) if stored else dict.fromkeys(cases)
    counted: dict[int, Reads] = {}
    found: list[tuple[int, Finding, str]] = []
    for scan, case in sorted((cohort.scans.places[x], x) for x in asked):
        own, ruling = cases.get(case, []), asked[case]
        fewest = min(stored.round.readers_of_each, 2) if stored else 2
        votes = rules.votes or max(len(own), fewest) // 2 + 1
        if flaws := sorted({x.answer.unusable for x in own if x.answer.unusable}):
            excluded[scan] = f"{' and '.join(flaws)} artefact"
        elif len(own) < votes or (ruling and ruling.unsettled):
            excluded[scan] = AWAITS_READS
        else:
            excluded[scan], counted[scan] = "", own
            findings = findings_of({x.reader: x.answer.marks for x in own})
            found += [(scan, x, x.kind(votes, sizes)) for x in findings]
    form = (stored and stored.round.form) or read_form()
    labels = _labels(excluded.astype(str), found, form)
    readers = stored.round.readers if stored else sorted({x.reader for x in reads})
    letters, each = letters_of(readers), [len(x) for x in counted.values()] or [0]
    from_lidc = any(x.startswith(lidc.READER) for x in readers)
    in_range = [
        (scan, x)
        for scan, x, _ in found
        if x.measured and not x.calcified and sizes[0] <= x.size <= sizes[1]
    ]
    kinds = Counter(labels.kinds.tolist())
    summary = ScanReading(
        round=stored.round.name if stored else None,
        instruction=stored.round.instruction if stored else None,
        form=form,
        votes=rules.votes,
        sizes=sizes,
        readers_per_scan=(min(each), max(each)),
        simulated=any(x.reader.startswith(SIMULATED) for x in reads),
        readers=len(readers),
        simulated_readers=sum(x.startswith(SIMULATED) for x in readers),
        readers_who_saw_results=len(stored.round.saw_results) if stored else 0,
        lidc=from_lidc,
        scans=len(counted),
        excluded=dict(sorted(Counter(filter(None, labels.excluded.tolist())).items())),
        findings={kind: kinds[kind] for kind in (NODULE, *get_args(SetAside))},
        agreement=_agreement(cohort, counted, in_range, form, letters, named=not from_lidc),
    )
    return Consensus(labels, summary, letters, bool(asked), "reading", partial(frozen, summary))


def _checked(rules: ConsensusRules, stored: StoredRound | None) -> tuple[float, float]:
    if rules.onset_within is not None:
        raise InputError("--onset-within is for a cohort of stays. Leave it out.")
    if stored and (rules.votes or 0) > (each := stored.round.readers_of_each):
        raise InputError(f"Each scan of this round has {each} readers. Ask for no more votes.")
    smallest, largest = rules.sizes or SIZES
    if not 0 <= smallest < largest < 1000:
        raise InputError("Give the smallest size in millimetres, then the largest, such as 4 30.")
    return float(smallest), float(largest)


def _labels(
    excluded: np.ndarray, found: Sequence[tuple[int, Finding, str]], form: MarkForm
) -> ScanLabels:
    findings = [x for _, x, _ in found]
    spheres = Spheres(
        np.array([scan for scan, *_ in found], np.int64),
        np.array([x.centre for x in findings]).reshape(-1, 3).round(3),
        np.array([x.size for x in findings], np.float64),
        np.zeros(len(found)),
    )
    return ScanLabels(
        excluded,
        spheres,
        np.array([kind for *_, kind in found], str),
        np.array([len(x.measured) for x in findings], np.int64),
        np.array([x.solid_size for x in findings], np.float64),
        {q.name: np.array([x.answer(q.name) for x in findings], str) for q in form.questions},
    )


def _agreement(
    cohort: ScanCohort,
    counted: Mapping[int, Reads],
    findings: Sequence[tuple[int, Finding]],
    form: MarkForm,
    letters: Mapping[str, str],
    *,
    named: bool,
) -> MarkAgreement:
    rows, columns = ({x: n for n, x in enumerate(keys)} for keys in (counted, letters))
    read, shape = np.zeros((len(rows), len(columns)), bool), (len(findings), len(columns))
    for scan, reads in counted.items():
        read[rows[scan], [columns[x.reader] for x in reads]] = True
    sizes, answers = (
        np.full(shape, np.nan),
        {x.name: np.full(shape, NOT_READ) for x in form.questions},
    )
    for n, (_, finding) in enumerate(findings):
        for reader, mark in finding.measured.items():
            sizes[n, columns[reader]] = mark.size
            for question in (x for x in form.questions if x.name in mark.attributes):
                call = list(question.options).index(mark.attributes[question.name])
                answers[question.name][n, columns[reader]] = call
    return mark_agreement.agreement(
        read,
        cohort.scans.patient_ids[list(counted)],
        np.array([rows[scan] for scan, _ in findings], np.int64),
        sizes,
        answers,
        list(letters.values()) if named else None,
    )
