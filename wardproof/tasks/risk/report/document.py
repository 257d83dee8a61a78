"""Assemble the sepsis report."""

from wardproof.reports.sections import criteria, signature, vendors
from wardproof.reports.typesetting import PageFrame, typeset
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
    reference,
    thresholds,
    tripod,
)
from wardproof.tasks.risk.schemas.evaluation import RiskEvaluation

_SETTING = (criteria, cohort, labels, reference)
_FINDINGS = (vendors, performance, alert_burden, thresholds, calibration)
_DETAILS = (comparisons, definitions, groups, quality, methods, privacy)


def render_pdf(evaluation: RiskEvaluation, evidence: Evidence) -> bytes:
    blocks = [
        *first_page.blocks(evaluation, evidence),
        *(x for section in (*_SETTING, *_FINDINGS, *_DETAILS) for x in section.blocks(evaluation)),
        *signature.blocks(evidence),
        *tripod.blocks(evaluation),
    ]
    return typeset(first_page.SUBJECT, blocks, PageFrame.of(evaluation), evidence)
