"""Assemble the sepsis report."""

from wardproof.reports.sections import criteria, signature, vendors
from wardproof.reports.typesetting import typeset
from wardproof.schemas.evaluation import Evaluation
from wardproof.schemas.evidence import Evidence
from wardproof.tasks.risk.report import (
    alert_burden,
    calibration,
    cohort,
    comparisons,
    definitions,
    first_page,
    groups,
    labels,
    methods,
    performance,
    privacy,
    quality,
    readers,
    reference,
    thresholds,
    tripod,
)

_SETTING = (criteria, cohort, labels, reference)
_FINDINGS = (vendors, performance, alert_burden, thresholds, calibration)
_DETAILS = (comparisons, definitions, groups, quality, methods, privacy)


def render_pdf(evaluation: Evaluation, evidence: Evidence) -> bytes:
    blocks = [
        *first_page.blocks(evaluation, evidence),
        *(x for section in (*_SETTING, *_FINDINGS, *_DETAILS) for x in section.blocks(evaluation)),
        *signature.blocks(evidence),
        *tripod.blocks(evaluation),
    ]
    simulated = readers.simulated(evaluation.labels)
    return typeset(first_page.SUBJECT, blocks, evaluation, evidence, simulated_readers=simulated)
