"""Finished runs of any task, as the workspace keeps them. Nothing here can start a container."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from wardproof.catalog.session import Session
from wardproof.schemas.ct.findings import Detections
from wardproof.schemas.ehr.agent import TREATMENTS
from wardproof.schemas.ehr.stays import Answers
from wardproof.schemas.ehr.variables import PROTECTED_TRAITS
from wardproof.schemas.evaluation import Provenance
from wardproof.schemas.runs import Run, RunRecord
from wardproof.store.files import Columns
from wardproof.store.workspace import Record
from wardproof.tasks.agent.schemas.actions import Actions


class Table(NamedTuple):
    """How one kind of answers is kept as columns, and the name of its artefact."""

    name: str
    columns: Callable[[Any], Columns]
    answers: Callable[[Columns], Any]


def _mark_columns(marks: Detections) -> Columns:
    own = dict(vars(marks))
    return dict(zip("xyz", own.pop("centres").T, strict=True)) | own


def _marks(columns: Columns) -> Detections:
    own = dict(columns)
    return Detections(centres=np.column_stack([own.pop(x) for x in "xyz"]), **own)


def _action_columns(actions: Actions) -> Columns:
    own = dict(vars(actions))
    return dict(zip(TREATMENTS, own.pop("probabilities").T, strict=True)) | own


def _actions(columns: Columns) -> Actions:
    own = dict(columns)
    return Actions(probabilities=np.column_stack([own.pop(x) for x in TREATMENTS]), **own)


HOURS = Table("rows", vars, lambda columns: Answers(**columns))
MARKS = Table("marks", _mark_columns, _marks)
ACTIONS = Table("actions", _action_columns, _actions)


def load_run(session: Session, record: Record) -> Run[Any]:
    """Its answers are a sepsis model's `Answers`, a detector's `Detections` or `Actions`."""
    table = next(x for x in (HOURS, MARKS, ACTIONS) if x.name in record.artefacts)
    rows, cases = (
        session.workspace.artefacts.get(record.artefacts[x]) for x in (table.name, "cases")
    )
    details = RunRecord.model_validate(record.details)
    return Run(details, table.answers(rows), cases["causes"], record.hash)


def last_runs(session: Session, cases_hash: str) -> dict[str, Record]:
    """Return each vendor's latest run on these cases. An agent's has no risks, and is left out."""
    held = session.workspace.find("run", scope=cases_hash)
    runs = (x for x in held if ACTIONS.name not in x.artefacts)
    return {RunRecord.model_validate(x.details).vendor.manifest.name: x for x in runs}


def provenance_of(run: Run[Any]) -> Provenance:
    record, manifest, sandbox = run.record, run.record.vendor.manifest, run.record.sandbox
    relaxations = sandbox.relaxations() if sandbox else []
    return Provenance(
        version=manifest.version,
        image_id=record.vendor.image_id,
        contract=manifest.contract,
        variables=manifest.inputs,
        protected_traits=[PROTECTED_TRAITS[x] for x in PROTECTED_TRAITS if x in manifest.inputs],
        scale=manifest.scale,
        threshold=manifest.threshold,
        own_alerts=record.own_alerts,
        isolation="not isolated" if not sandbox else "relaxed" if relaxations else "isolated",
        relaxations=relaxations,
        runtime=sandbox.runtime if sandbox else None,
        limits=sandbox.limits if sandbox else None,
        run_hash=run.hash,
    )
