"""Further subgroups of a cohort, from a table that has a row per stay."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from wardproof.files.sources import read_at_most
from wardproof.files.tables.delimited import MISSING, SmallTable, read_delimited
from wardproof.schemas.base import NAME_RULE, Texts, checked_name
from wardproof.schemas.errors import InputError

UNKNOWN = "unknown"
MAX_GROUPS = 50
_MAX_BYTES = 2**28
_ID = "stay_id"
# NAT can be a group's code.
_UNKNOWNS = {text.casefold() for text in (*MISSING, UNKNOWN)} - {"nat"}


def read_attributes(path: Path, stay_ids: Texts) -> dict[str, Texts]:
    """Return each column but `stay_id`, in the cohort's order. What is not given is unknown."""
    with path.open("rb") as file:
        data = read_at_most(file, _MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise InputError(f"{path} is over 256 MB. Keep only stay_id and the subgroups' columns.")
    sheet = read_delimited(data, str(path), [_ID], None)
    stays = _stay_indices(sheet, path, stay_ids)
    if not sheet.columns or not stays:
        raise InputError(
            f"{path} gives no subgroup. Add a row per stay, and a column such as race."
        )
    attributes = {}
    for column, cells in sheet.columns.items():
        try:
            name = checked_name(re.sub(r"\s+", "_", column))
        except ValueError:
            raise InputError(f"{path}, column {column}: {NAME_RULE}.") from None
        groups = _groups(cells)
        if len(set(groups)) > MAX_GROUPS or max(map(len, groups)) > 100:
            raise InputError(
                f"{path}, column {column}: over {MAX_GROUPS} values, or a very long one, which "
                "could identify patients. Group the values into bands, or remove the column."
            )
        values = np.full(len(stay_ids), UNKNOWN, dtype=object)
        values[stays] = groups
        attributes[name] = values.astype(str)
    return attributes


def _groups(cells: Iterable[str]) -> list[str]:
    """Return each cell's group. Cells that differ only in case or spacing take one spelling."""
    spellings = dict.fromkeys(_UNKNOWNS, UNKNOWN)
    texts = (" ".join(cell.split()) for cell in cells)
    return [spellings.setdefault(text.casefold(), text) for text in texts]


def _stay_indices(sheet: SmallTable, path: Path, stay_ids: Texts) -> list[int]:
    """Take the ids out of the sheet, and return each row's index in the cohort."""
    unseen = {stay_id: index for index, stay_id in enumerate(stay_ids.tolist())}
    stays = []
    for stay_id, line in zip(sheet.columns.pop(_ID), sheet.lines, strict=True):
        stay = unseen.pop(stay_id.removesuffix(".psv"), None)
        if stay is None:
            raise InputError(
                f"{path}, line {line}: this stay_id is repeated, or is no file's name. "
                "Give each stay one row, with its id spelt as its file's name."
            )
        stays.append(stay)
    return stays
