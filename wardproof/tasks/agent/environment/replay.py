"""Show a logged stay one hour at a time. Every observation that an agent gets is made here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from wardproof.schemas.ehr.agent import LABS, VITALS, Lab

# Where each value is in a chart's row.
_DEMOGRAPHICS = len(VITALS)
_SEVERITY = _DEMOGRAPHICS + 2
_RESULT = {name: _SEVERITY + 1 + index for index, name in enumerate(LABS)}
_AGE = {name: column + len(LABS) for name, column in _RESULT.items()}

Row = Sequence[Any]


@dataclass(frozen=True)
class Chart:
    """One stay, as a row for each hour.

    A row holds what is known by its hour, with None for what is not: the latest VITALS, age and
    sex, the severity, the latest LABS, and then their ages.
    """

    first_hour: int
    rows: Sequence[Row]


def severity_in(row: Row) -> int:
    """Return the severity score in a chart's row."""
    return int(row[_SEVERITY])


def bedside(hour: int, row: Row, requested: Sequence[Lab]) -> dict[str, Any]:
    """Return the fields of `Bedside`. It is given one row, so it can show no other."""
    return {
        "hour": hour,
        "demographics": {"Age": row[_DEMOGRAPHICS], "Gender": row[_DEMOGRAPHICS + 1]},
        "vitals": dict(zip(VITALS, row, strict=False)),
        "severity_proxy": int(row[_SEVERITY]),
        "labs": {lab: row[_RESULT[lab]] for lab in requested},
        "lab_ages": {lab: _whole_hours(row[_AGE[lab]]) for lab in requested},
    }


def _whole_hours(age: float | None) -> int | None:
    return None if age is None else int(age)
