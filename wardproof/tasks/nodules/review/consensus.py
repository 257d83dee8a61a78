"""Turn radiologists' marks into a label set, and summarise how it was made."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple, get_args

import numpy as np

from wardproof.annotation.consensus import AWAITS_READS, NOT_ASKED, group_by_case
from wardproof.annotation.ct import lidc
from wardproof.annotation.ct.forms import read_form
from wardproof.annotation.ct.grouping import Finding, group_marks
from wardproof.catalog.ct_cohorts import ScanCohort
from wardproof.catalog.rounds import StoredRound
from wardproof.catalog.session import Session
from wardproof.metrics.reader_agreement import NOT_READ
from wardproof.schemas.base import Texts
from wardproof.schemas.ct.annotations import MarkForm, ScanAnnotation
from wardproof.schemas.ct.findings import SetAside, Spheres
from wardproof.schemas.ct.labels import NODULE, SIZES, MarkAgreement, ScanLabels, ScanReading
from wardproof.schemas.errors import InputError
from wardproof.schemas.reads import SIMULATED, ConsensusRules, Read
from wardproof.tasks.base_review import Consensus, anonymous_names
from wardproof.tasks.nodules.metrics import mark_agreement
from wardproof.tasks.nodules.report.reference import summarise_consensus

Reads = Sequence[Read[ScanAnnotation]]


class _ScanFinding(NamedTuple):
    """A finding, the index of its scan, and its kind: a nodule, or why it is set aside."""

    scan: int
    finding: Finding
    kind: str


def build_consensus(
    session: Session,
    cohort: ScanCohort,
    reads: Reads,
    stored: StoredRound | None,
    rules: ConsensusRules,
) -> Consensus:
    """Return the labels that the readers' marks give.

    A scan is excluded if a reader called it unusable, or if it still awaits reads. On the others,
    marks are grouped into findings, which their votes and sizes make nodules or set aside.
    """
    _check_rules(rules, stored)
    sizes = _size_range(rules)
    reads_by_case = group_by_case(reads)
    rulings = stored.consensus_by_case(reads) if stored else dict.fromkeys(reads_by_case)
    fewest_readers = min(stored.round.readers_per_case, 2) if stored else 2

    excluded = np.full(len(cohort.scans), NOT_ASKED, object)
    included: dict[int, Reads] = {}
    findings: list[_ScanFinding] = []
    for scan, case in sorted((cohort.scans.index_by_id[case], case) for case in rulings):
        scan_reads = reads_by_case.get(case, [])
        ruling = rulings[case]
        votes = rules.votes or max(len(scan_reads), fewest_readers) // 2 + 1
        artefacts = sorted({read.answer.unusable for read in scan_reads if read.answer.unusable})
        if artefacts:
            excluded[scan] = f"{' and '.join(artefacts)} artefact"
        elif len(scan_reads) < votes or (ruling and ruling.unsettled):
            excluded[scan] = AWAITS_READS
        else:
            excluded[scan] = ""
            included[scan] = scan_reads
            for finding in group_marks({read.reader: read.answer.marks for read in scan_reads}):
                findings.append(_ScanFinding(scan, finding, finding.kind(votes, sizes)))

    form = (stored and stored.round.form) or read_form()
    labels = _build_labels(excluded.astype(str), findings, form)
    readers = stored.round.readers if stored else sorted({read.reader for read in reads})
    letters = anonymous_names(readers)
    from_lidc = any(reader.startswith(lidc.READER) for reader in readers)
    in_range = [
        (scan, finding)
        for scan, finding, _ in findings
        if finding.measured and not finding.calcified and sizes[0] <= finding.size <= sizes[1]
    ]
    readers_per_scan = [len(scan_reads) for scan_reads in included.values()] or [0]
    exclusions = Counter(reason for reason in labels.excluded.tolist() if reason)
    kinds = Counter(labels.kinds.tolist())
    summary = ScanReading(
        round=stored.round.name if stored else None,
        instruction=stored.round.instruction if stored else None,
        form=form,
        votes=rules.votes,
        sizes=sizes,
        readers_per_scan=(min(readers_per_scan), max(readers_per_scan)),
        simulated=any(read.reader.startswith(SIMULATED) for read in reads),
        readers=len(readers),
        simulated_readers=sum(reader.startswith(SIMULATED) for reader in readers),
        readers_who_saw_results=len(stored.round.saw_results) if stored else 0,
        lidc=from_lidc,
        scans=len(included),
        excluded=dict(sorted(exclusions.items())),
        findings={kind: kinds[kind] for kind in (NODULE, *get_args(SetAside))},
        agreement=_agreement(cohort, included, in_range, form, letters, named=not from_lidc),
    )
    describe = partial(summarise_consensus, summary)
    return Consensus(labels, summary, letters, bool(rulings), "reading", describe)


def _check_rules(rules: ConsensusRules, stored: StoredRound | None) -> None:
    if rules.onset_within is not None:
        raise InputError("--onset-within is for a cohort of stays. Leave it out.")
    if stored and (rules.votes or 0) > stored.round.readers_per_case:
        readers = stored.round.readers_per_case
        raise InputError(f"Each scan of this round has {readers} readers. Ask for no more votes.")


def _size_range(rules: ConsensusRules) -> tuple[float, float]:
    """Return the smallest and largest size of a nodule, in millimetres."""
    smallest, largest = rules.sizes or SIZES
    if not 0 <= smallest < largest < 1000:
        raise InputError("Give the smallest size in millimetres, then the largest, such as 4 30.")
    return float(smallest), float(largest)


def _build_labels(excluded: Texts, rows: Sequence[_ScanFinding], form: MarkForm) -> ScanLabels:
    findings = [row.finding for row in rows]
    spheres = Spheres(
        np.array([row.scan for row in rows], np.int64),
        np.array([finding.centre for finding in findings]).reshape(-1, 3).round(3),
        np.array([finding.size for finding in findings], np.float64),
        np.zeros(len(rows)),
    )
    attributes = {
        question.name: np.array([finding.answer(question.name) for finding in findings], str)
        for question in form.questions
    }
    return ScanLabels(
        excluded,
        spheres,
        np.array([row.kind for row in rows], str),
        np.array([len(finding.measured) for finding in findings], np.int64),
        np.array([finding.solid_size for finding in findings], np.float64),
        attributes,
    )


def _agreement(
    cohort: ScanCohort,
    reads_by_scan: Mapping[int, Reads],
    findings: Sequence[tuple[int, Finding]],
    form: MarkForm,
    letters: Mapping[str, str],
    *,
    named: bool,
) -> MarkAgreement:
    """Lay the reads out with a column for each reader, and measure their agreement."""
    scan_rows = {scan: row for row, scan in enumerate(reads_by_scan)}
    columns = {reader: column for column, reader in enumerate(letters)}
    has_read = np.zeros((len(scan_rows), len(columns)), bool)
    for scan, reads in reads_by_scan.items():
        has_read[scan_rows[scan], [columns[read.reader] for read in reads]] = True

    shape = (len(findings), len(columns))
    sizes = np.full(shape, np.nan)
    answers = {question.name: np.full(shape, NOT_READ) for question in form.questions}
    for row, (_, finding) in enumerate(findings):
        for reader, mark in finding.measured.items():
            sizes[row, columns[reader]] = mark.size
            for question in form.questions:
                if question.name in mark.attributes:
                    option = list(question.options).index(mark.attributes[question.name])
                    answers[question.name][row, columns[reader]] = option
    return mark_agreement.agreement(
        has_read,
        cohort.scans.patient_ids[list(reads_by_scan)],
        np.array([scan_rows[scan] for scan, _ in findings], np.int64),
        sizes,
        answers,
        list(letters.values()) if named else None,
    )
