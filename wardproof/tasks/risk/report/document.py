"""Assemble the PDF of a report on sepsis models."""

from collections.abc import Callable, Iterable

from wardproof.reports.blocks import Block
from wardproof.reports.sections import criteria, signature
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
    vendors,
)
from wardproof.tasks.risk.schemas.evaluation import RiskEvaluation

# The sections between the first page and the signatures, in order.
_SECTIONS: tuple[Callable[[RiskEvaluation], Iterable[Block]], ...] = (
    criteria.blocks,
    cohort.blocks,
    labels.blocks,
    reference.blocks,
    vendors.blocks,
    performance.blocks,
    alert_burden.blocks,
    thresholds.blocks,
    calibration.blocks,
    comparisons.blocks,
    definitions.blocks,
    groups.blocks,
    quality.blocks,
    methods.blocks,
    privacy.blocks,
)


def render_pdf(evaluation: RiskEvaluation, evidence: Evidence) -> bytes:
    """Return the whole report."""
    blocks = list(first_page.blocks(evaluation, evidence))
    for section in _SECTIONS:
        blocks += section(evaluation)
    blocks += signature.blocks(evidence)
    blocks += tripod.blocks(evaluation)
    return typeset(first_page.SUBJECT, blocks, PageFrame.of(evaluation), evidence)
