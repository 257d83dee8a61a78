"""The report's section on each sepsis model: what ran, and whether it looked ahead."""

from collections.abc import Iterator

from wardproof.reports import blocks as b
from wardproof.reports import formatting
from wardproof.reports.blocks import Block, Cell
from wardproof.reports.formatting import count_of
from wardproof.reports.sections.vendors import (
    CONTRACT_DESCRIPTIONS,
    HOUR_BY_HOUR,
    identity_facts,
    outcome_facts,
    vendor_blocks,
)
from wardproof.schemas.ehr.variables import VARIABLES
from wardproof.schemas.evaluation import Provenance
from wardproof.tasks.risk.report.summary import describe_unscored
from wardproof.tasks.risk.schemas.evaluation import ModelEvaluation, RiskEvaluation


def blocks(evaluation: RiskEvaluation) -> Iterator[Block]:
    """Yield the section with the facts of each vendor's run."""
    yield b.section("vendors", "The vendors")
    yield from vendor_blocks(evaluation, _facts)


def _facts(key: str, model: ModelEvaluation, run: Provenance) -> Iterator[tuple[str, Cell]]:
    if not model.was_run:
        yield from _incumbent_facts(key, model, run)
        return
    yield from identity_facts(key, model, run)
    yield "Contract", CONTRACT_DESCRIPTIONS[run.contract]
    inputs = "all 40 variables" if run.variables == VARIABLES else ", ".join(run.variables)
    alerts = (
        "gave its own alerts"
        if run.own_alerts
        else f"alerts at a risk of {run.threshold:g} or more"
    )
    yield "Inputs and alerts", f"It was given {inputs}, and {alerts}."
    if run.scale:
        yield "Scale", f"Points from {run.scale[0]:g} to {run.scale[1]:g}, not a probability."
    yield "Look-ahead", _look_ahead(model)
    gaps = f"{describe_unscored(model)} unscored"
    yield from outcome_facts(
        model, gaps, lambda stays: f"This left {count_of(stays, 'stay')} with unscored hours."
    )


def _incumbent_facts(
    key: str, model: ModelEvaluation, run: Provenance
) -> Iterator[tuple[str, Cell]]:
    yield "Name", f"{key}, an incumbent: it was not run here, and its scores came with the export."
    yield "Scores", str(model.description)
    scale = f", on a scale of {run.scale[0]:g} to {run.scale[1]:g}" if run.scale else ""
    yield "Alerts", f"At {run.threshold:g} or more{scale}."
    yield "Look-ahead", "Not checked. Its scores are taken to have been seen when they were logged."
    yield "Take care", "If staff saw its alerts, they may have changed the care and so the labels."
    yield "Unscored", f"{describe_unscored(model)}."


def _look_ahead(model: ModelEvaluation) -> Cell:
    """Say whether the model looked ahead, and on what evidence."""
    audit = model.audit
    if not audit:
        if model.look_ahead == "impossible":
            return HOUR_BY_HOUR
        return "Not checked: it gave no answers to check."
    text = f"{formatting.LOOK_AHEAD[audit.verdict].capitalize()}. {audit.reason}"
    if audit.p_value is not None:
        text += (
            f" Of {count_of(audit.stays, 'audited stay')}, answers changed in "
            f"{audit.cut_copies_changed} when cut short, and in {audit.repeats_changed} when "
            f"repeated (p = {audit.p_value:.2g})."
        )
    return text if model.valid else b.alarm(text)
