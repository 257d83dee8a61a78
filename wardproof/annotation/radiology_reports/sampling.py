"""Apply inclusion and exclusion labels to reports, and draw a sample."""

from collections.abc import Collection, Mapping, Sequence

from wardproof.schemas.base import digest
from wardproof.schemas.ct.selection import (
    Count,
    Criteria,
    LabelStatus,
    RadiologyReport,
    SelectionFlow,
)

Labelling = Mapping[str, Mapping[int, LabelStatus]]  # by label, then by a report's index


def draw_studies(
    reports: Sequence[RadiologyReport], labels: Labelling, criteria: Criteria
) -> tuple[list[int], SelectionFlow]:
    """Return the indices of the drawn reports. If too few are eligible, all of them are drawn.

    Each study's lot is a hash of the seed and its accession number, so row order does not matter.
    With one study a patient, patients draw lots first, so that many studies raise no one's chance.
    """

    def having(names: Sequence[str], *statuses: LabelStatus) -> set[int]:
        return {
            index for name in names for index, status in labels[name].items() if status in statuses
        }

    def only_unreviewed(names: Sequence[str]) -> set[int]:
        return having(names, "unreviewed") - having(names, "confirmed")

    remaining = set(range(len(reports)))
    excluded = {}
    softly_excluded = only_unreviewed(criteria.exclude)
    for name in criteria.exclude:
        removed = remaining & having([name], "unreviewed", "confirmed")
        excluded[name] = _count(removed, softly_excluded)
        remaining -= removed

    softly_included = only_unreviewed(criteria.include)
    included = having(criteria.include, "confirmed")
    if not criteria.confirmed_only:
        included |= softly_included
    eligible = remaining & included if criteria.include else remaining

    seed = criteria.seed
    order = sorted(
        eligible, key=lambda index: _lot(seed, "study", reports[index].accession.upper())
    )
    first_study = {_patient(reports[index]): index for index in reversed(order)}
    if criteria.one_per_patient:
        patients = sorted(first_study, key=lambda patient: _lot(seed, *patient))
        order = [first_study[patient] for patient in patients]
    drawn = order[: criteria.size]
    return drawn, SelectionFlow(
        reports=len(reports),
        excluded=excluded,
        not_included=_count(remaining - eligible, softly_included),
        eligible=_count(eligible, softly_included),
        patients=len(first_study),
        without_patient=sum(not reports[index].patient for index in eligible),
        drawn=_count(drawn, softly_included),
    )


def _count(studies: Collection[int], unreviewed: set[int]) -> Count:
    return Count(studies=len(studies), unreviewed=len(unreviewed.intersection(studies)))


def _patient(report: RadiologyReport) -> tuple[str, str]:
    """Return a key for a report's patient. A study with no patient id is a patient alone."""
    return ("patient", report.patient) if report.patient else ("alone", report.accession.upper())


def _lot(seed: int, *whose: str) -> str:
    return digest(str(seed), *whose)
