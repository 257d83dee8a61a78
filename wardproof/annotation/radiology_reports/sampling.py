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

Labelling = Mapping[str, Mapping[int, LabelStatus]]  # by label, then by a report's place


def draw(
    reports: Sequence[RadiologyReport], labels: Labelling, asked: Criteria
) -> tuple[list[int], SelectionFlow]:
    """Return the places of the drawn reports. If too few are eligible, all of them are drawn.

    Each study's lot is a hash of the seed and its accession number, so row order does not matter.
    With one study a patient, patients draw lots first, so that many studies raise no one's chance.
    """

    def having(names: Sequence[str], *standings: LabelStatus) -> set[int]:
        return {n for name in names for n, x in labels[name].items() if x in standings}

    def count(places: Collection[int], unsure: set[int]) -> Count:
        return Count(studies=len(places), unreviewed=len(unsure.intersection(places)))

    def unreviewed(names: Sequence[str]) -> set[int]:
        return having(names, "unreviewed") - having(names, "confirmed")

    left, excluded, unsure = set(range(len(reports))), {}, unreviewed(asked.exclude)
    for name in asked.exclude:
        out = left & having([name], "unreviewed", "confirmed")
        excluded[name], left = count(out, unsure), left - out
    unsure = unreviewed(asked.include)
    wanted = having(asked.include, "confirmed") | (set() if asked.confirmed_only else unsure)
    eligible = left & wanted if asked.include else left
    order = sorted(eligible, key=lambda n: _lot(asked.seed, "study", reports[n].accession.upper()))
    patients = {_patient(reports[n]): n for n in reversed(order)}
    if asked.one_per_patient:
        order = [patients[x] for x in sorted(patients, key=lambda x: _lot(asked.seed, *x))]
    drawn = order[: asked.size]
    return drawn, SelectionFlow(
        reports=len(reports),
        excluded=excluded,
        not_included=count(left - eligible, unsure),
        eligible=count(eligible, unsure),
        patients=len(patients),
        without_patient=sum(not reports[n].patient for n in eligible),
        drawn=count(drawn, unsure),
    )


def _patient(report: RadiologyReport) -> tuple[str, str]:
    return ("patient", report.patient) if report.patient else ("alone", report.accession.upper())


def _lot(seed: int, *whose: str) -> str:
    return digest(str(seed), *whose)
