"""Derive, find and export a cohort's label sets."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from wardproof.catalog.cohorts import SOURCE_LABELS, stored_cohort
from wardproof.catalog.session import Session
from wardproof.files.tables.writing import OutputTable
from wardproof.schemas.ehr.summary import LabelSummary
from wardproof.schemas.errors import InputError
from wardproof.store.workspace import Record


def name_taken(labels: Record) -> InputError:
    return InputError(
        f"Cohort {labels.scope} has other labels named {labels.name}, and label sets never change. "
        "Choose another name."
    )


def find_labels(session: Session, cohort: str, name: str | None) -> Record:
    """With no name, take `source`, or else the cohort's only label set."""
    held = {record.name: record for record in session.workspace.find("labels", scope=cohort)}
    if not held:
        details = stored_cohort(session, cohort).details
        rule = ", or `wardproof labels derive`" * ("intake" in details)
        rule += ", or import files that have SepsisLabel" * ("export_hash" not in details)
        raise InputError(
            f"Cohort {cohort} has no label set. Run `wardproof labels consensus` on readers' "
            f"answers{rule}."
        )
    wanted = name or (next(iter(held)) if len(held) == 1 else SOURCE_LABELS)
    if wanted not in held:
        fault = f"no label set named {name}" if name else "several label sets"
        raise InputError(f"Cohort {cohort} has {fault}. Use one of: {', '.join(held)}.")
    return held[wanted]


def table_of(columns: Mapping[str, Any]) -> OutputTable:
    """Return these columns as a table, with numbers to six decimals and NaN as an empty cell."""

    def cells(column: Sequence[Any]) -> Iterable[Any]:
        values = np.asarray(column)
        return map(_rounded, values.tolist()) if values.dtype.kind == "f" else values.tolist()

    return OutputTable([*columns], list(zip(*map(cells, columns.values()), strict=True)))


def _rounded(value: float) -> float | None:
    if math.isnan(value):
        return None
    value = round(value, 6)
    return int(value) if value.is_integer() else value


def stay_label_summary(record: Record) -> LabelSummary:
    return LabelSummary(name=record.name, hash=record.hash, **record.details)
