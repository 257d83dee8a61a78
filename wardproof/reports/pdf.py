"""Assemble the sepsis report."""

from wardproof.reports import readers
from wardproof.reports.sections import (
    bedside,
    calibration,
    cohort,
    comparisons,
    criteria,
    definitions,
    first_page,
    groups,
    labels,
    methods,
    performance,
    privacy,
    quality,
    record,
    reference,
    thresholds,
    tripod,
    vendors,
)
from wardproof.reports.typesetting import typeset
from wardproof.schemas.evaluation import Evaluation
from wardproof.schemas.evidence import Evidence

_SETTING = (criteria, cohort, labels, reference)
_FINDINGS = (vendors, performance, bedside, thresholds, calibration)
_DETAILS = (comparisons, definitions, groups, quality, methods, privacy)


def render_pdf(evaluation: Evaluation, evidence: Evidence) -> bytes:
    blocks = [
        *first_page.blocks(evaluation, evidence),
        *(x for section in (*_SETTING, *_FINDINGS, *_DETAILS) for x in section.blocks(evaluation)),
        *record.blocks(evidence),
        *tripod.blocks(evaluation),
    ]
    simulated = readers.simulated(evaluation.labels)
    return typeset(first_page.SUBJECT, blocks, evaluation, evidence, simulated_readers=simulated)
