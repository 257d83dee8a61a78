"""Show a logged stay one hour at a time. Every observation that an agent gets is made here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from wardproof.schemas.ehr.agent import LABS, VITALS, Lab

_DEMOGRAPHICS = len(VITALS)
_SEVERITY = _DEMOGRAPHICS + 2
_RESULT = {name: _SEVERITY + 1 + n for n, name in enumerate(LABS)}
_AGE = {name: place + len(LABS) for name, place in _RESULT.items()}

Row = Sequence[Any]


@dataclass(frozen=True)
class Chart:
    """A row holds what is known by its hour, with None for what is not.

    That is the latest VITALS, age and sex, the severity, the latest LABS, and then their ages.
    """

    first_hour: int
    rows: Sequence[Row]


def severity_in(row: Row) -> int:
    return int(row[_SEVERITY])


def bedside(hour: int, row: Row, requested: Sequence[Lab]) -> dict[str, Any]:
    """Return the fields of `Bedside`. It is given one row, so it can show no other."""
    return {
        "hour": hour,
        "demographics": {"Age": row[_DEMOGRAPHICS], "Gender": row[_DEMOGRAPHICS + 1]},
        "vitals": dict(zip(VITALS, row, strict=False)),
        "severity_proxy": int(row[_SEVERITY]),
        "labs": {x: row[_RESULT[x]] for x in requested},
        "lab_ages": {x: None if (age := row[_AGE[x]]) is None else int(age) for x in requested},
    }
