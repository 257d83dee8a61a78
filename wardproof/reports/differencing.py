"""Choose the groups that a copy may show together, so that no sum of them isolates a few patients.

Counts add. From the whole and the published groups, a reader can form any sum or difference:
one ward less another, the whole less two sites, a site less its wards. None of those may come
down to 1 to 10 patients.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from wardproof.reports.suppression import groups_to_withhold
from wardproof.schemas.base import Bools, Floats, Ints, Texts
from wardproof.schemas.evaluation import AnyCohortSummary
from wardproof.schemas.privacy import MIN_CELL_PATIENTS

Group = tuple[str, str]  # an attribute and one of its values
_SEARCHES = 100  # random searches for a sum of groups that isolates a few patients
_ZERO = 1e-9  # anything smaller is a rounding error


@dataclass(frozen=True)
class Cases:
    """Cases whose total is published, such as the septic stays, and each group's among them."""

    patient_ids: Texts
    groups: Mapping[Group, Bools]

    def among(self, kept: Bools) -> "Cases":
        """Return these cases with only the `kept` ones left."""
        return Cases(
            self.patient_ids[kept], {group: members[kept] for group, members in self.groups.items()}
        )


def shareable_groups(cohort: AnyCohortSummary, totals: Sequence[Cases]) -> dict[str, list[str]]:
    """Return the groups of each attribute that are neither small nor too close to others.

    Of groups that come too close, the smallest of the last attribute goes, so sites go last.
    """
    cells = {
        attribute: {name: counts.cell_patients for name, counts in groups.items()}
        for attribute, groups in cohort.groups.items()
    }
    hidden = {attribute: groups_to_withhold(groups) for attribute, groups in cells.items()}

    def visible(cases: Cases) -> list[Group]:
        return [
            (attribute, name) for attribute, name in cases.groups if name not in hidden[attribute]
        ]

    for cases in totals:
        while close := _too_close(cases, visible(cases)):
            last_attribute = close[-1][0]
            candidates = [name for attribute, name in close if attribute == last_attribute]
            smallest = min(candidates, key=lambda name: cells[last_attribute][name][0])
            hidden[last_attribute] = groups_to_withhold(
                cells[last_attribute], frozenset(hidden[last_attribute] | {smallest})
            )
    return {
        attribute: [name for name in groups if name not in hidden[attribute]]
        for attribute, groups in cells.items()
    }


def _too_close(cases: Cases, groups: Sequence[Group]) -> list[Group]:
    """Return groups that, with the whole, sum to 1 to 10 patients; or none, if none is found.

    Definition: a row stands for the cases that share all their groups, and a column for a sum of
    groups. We seek a column that is zero in all but a few patients' rows.
    Source: information-set decoding (Prange, IRE Trans Inf Theory 1962;8:5). A search finds such
    a column if just one of its rows is a pivot, which is likely because its rows are few.
    Edge cases: a total that is itself 1 to 10 patients leaves no group.
    """
    if not groups or not len(cases.patient_ids):
        return []
    patient = np.unique(cases.patient_ids, return_inverse=True)[1]
    members = np.column_stack(
        [np.ones(len(patient), bool), *(cases.groups[group] for group in groups)]
    )
    packed = np.packbits(members, axis=1)
    patterns = packed.view(f"V{packed.shape[1]}")[:, 0]
    _, first, row = np.unique(patterns, return_index=True, return_inverse=True)
    # Keep one entry for each patient in each row.
    row, patient = np.divmod(np.unique(row * len(patient) + patient), len(patient))
    sizes = np.bincount(row)
    if _none_stands_out(members[first][row].astype(float), patient):
        return []
    # Beneath the rows of cases, each column keeps how much of each group is in it.
    sums = np.vstack([members[first], np.eye(1 + len(groups))])
    pivoted = _eliminate(sums, np.flatnonzero(sizes >= MIN_CELL_PATIENTS))
    sums = sums[:, ~pivoted & (np.abs(sums[: len(sizes)]) > _ZERO).any(axis=0)]
    if not sums.size:
        return []
    rng = np.random.default_rng(0)
    for _ in range(_SEARCHES):
        _eliminate(sums, np.argsort(rng.exponential(1 / sizes)))
        for column in (np.abs(sums) > _ZERO).T:
            if 0 < len(np.unique(patient[column[row]])) < MIN_CELL_PATIENTS:
                used = column[len(sizes) + 1 :]
                in_sum = [group for group, is_used in zip(groups, used, strict=True) if is_used]
                return in_sum or list(groups)
    return []


def _none_stands_out(members: Floats, patient: Ints) -> bool:
    """Say whether leverages alone prove that no sum of groups isolates 10 patients or fewer.

    A sum that holds only some patients gives them leverages that add up to 1 or more.
    """
    inverse = np.linalg.pinv(members.T @ members, rcond=_ZERO, hermitian=True)
    leverages = np.bincount(patient, ((members @ inverse) * members).sum(axis=1))
    return bool(np.sort(leverages)[1 - MIN_CELL_PATIENTS :].sum() < 0.999)


def _eliminate(sums: Floats, rows: Ints) -> Bools:
    """Clear each column's first filled row from the other columns. Return the columns with one."""
    pivoted = np.zeros(sums.shape[1], bool)
    for column in range(sums.shape[1]):
        filled = rows[np.abs(sums[rows, column]) > _ZERO]
        if len(filled):
            pivot = sums[:, column] / sums[filled[0], column]
            others = np.flatnonzero(np.abs(sums[filled[0]]) > _ZERO)
            sums[:, others] -= np.outer(pivot, sums[filled[0], others])
            sums[:, column] = pivot
            pivoted[column] = True
            sums[np.abs(sums) <= _ZERO] = 0
    return pivoted
