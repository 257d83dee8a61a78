"""What each vendor ran as, how it was confined, and what went wrong."""

from collections.abc import Callable, Iterable, Iterator

from wardproof.reports import blocks as b
from wardproof.reports import formatting
from wardproof.reports.blocks import Block, Cell
from wardproof.reports.formatting import counted
from wardproof.schemas.ehr.variables import VARIABLES
from wardproof.schemas.evaluation import (
    E_co,
    Entries,
    Entry,
    Evaluation,
    ModelEvaluation,
    Provenance,
)

HOUR_BY_HOUR = "Impossible: each hour was sent only after the one before was answered."
_FED = {
    "hourly": "hourly: fed one hour at a time",
    "physionet2019": "physionet2019: given whole stays as files",
    "batch": "batch: given whole stays as files",
    "http": "http: a model server, fed one hour at a time through a relay",
}


def blocks(evaluation: Evaluation) -> Iterator[Block]:
    yield b.section("vendors", "The vendors")
    yield from each(evaluation, _facts)


def each(
    evaluation: Entries[E_co], facts: Callable[[str, E_co, Provenance], Iterable[tuple[str, Cell]]]
) -> Iterator[Block]:
    """Give each vendor its `facts`, under its name."""
    names = formatting.names(evaluation)
    for key, model in formatting.models(evaluation).items():
        if run := model.provenance:
            yield b.together(b.heading(names[key]), b.terms(facts(key, model, run)))


def identity(key: str, model: Entry, run: Provenance) -> Iterator[tuple[str, Cell]]:
    yield "Name and version", f"{key} {run.version}"
    if formatting.short_name(key, model) != model.display_name:
        yield "Full name", model.display_name
    if model.description:
        yield "In its own words", model.description
    yield "Image ID", b.code(run.image_id) if run.image_id else "None: it ran as a local process."
    yield "Isolation", _isolation(run)


def outcome(model: Entry, gaps: str, cost: Callable[[int], str]) -> Iterator[tuple[str, Cell]]:
    """`gaps` says what an incomplete run lacks, and `cost` what a fault did to so many cases."""
    yield "Run", model.status.capitalize() + f": {gaps}" * (model.status != "complete") + "."
    for fault in model.faults:
        said = cost(fault.stays) if fault.stays else ""
        yield "Fault", f"{fault.message} ({fault.cause}). {said}"


def _facts(key: str, model: ModelEvaluation, run: Provenance) -> Iterator[tuple[str, Cell]]:
    if not model.was_run:
        yield from _logged(key, model, run)
        return
    yield from identity(key, model, run)
    yield "Contract", _FED[run.contract]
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
    gaps = f"{formatting.unscored(model)} unscored"
    yield from outcome(
        model, gaps, lambda n: f"This left {counted(n, 'stay')} with unscored hours."
    )


def _logged(key: str, model: ModelEvaluation, run: Provenance) -> Iterator[tuple[str, Cell]]:
    yield "Name", f"{key}, an incumbent: it was not run here, and its scores came with the export."
    yield "Scores", str(model.description)
    scale = f", on a scale of {run.scale[0]:g} to {run.scale[1]:g}" if run.scale else ""
    yield "Alerts", f"At {run.threshold:g} or more{scale}."
    yield "Look-ahead", "Not checked. Its scores are taken to have been seen when they were logged."
    yield "Take care", "If staff saw its alerts, they may have changed the care and so the labels."
    yield "Unscored", f"{formatting.unscored(model)}."


def _isolation(run: Provenance) -> Cell:
    if not (limits := run.limits):
        return b.alarm("This run was not isolated.")
    size = (
        f"Each container had {limits.shown('cpus')} CPUs, {limits.shown('memory')} of memory, "
        f"{limits.processes} processes and {limits.shown('timeout')} at most."
    )
    if run.runtime:
        size += f" The operator chose the container runtime {run.runtime}."
    if run.relaxations:
        return b.alarm(
            f"No network, but relaxed by the operator: {'; '.join(run.relaxations)}. {size}"
        )
    return (
        f"Isolated: no network, read-only root, no capabilities or new privileges, not root. {size}"
    )


def _look_ahead(model: ModelEvaluation) -> Cell:
    if not (audit := model.audit):
        if model.look_ahead == "impossible":
            return HOUR_BY_HOUR
        return "Not checked: it gave no answers to check."
    text = f"{formatting.LOOK_AHEAD[audit.verdict].capitalize()}. {audit.reason}"
    if audit.p_value is not None:
        text += (
            f" Of {counted(audit.stays, 'audited stay')}, answers changed in "
            f"{audit.cut_copies_changed} when cut short, and in {audit.repeats_changed} when "
            f"repeated (p = {audit.p_value:.2g})."
        )
    return text if model.valid else b.alarm(text)
