"""Radiology reports, and a sample of studies that was drawn by their labels."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from wardproof.schemas.base import Model, Name

Verdict = Literal["confirmed", "rejected"]
LabelStatus = Literal["unreviewed", "confirmed", "rejected"]
MOST_REPORTS = 100_000
LONGEST_REPORT = 100_000  # characters
LARGEST_SEED = 10**9


@dataclass(frozen=True, repr=False)
class RadiologyReport:
    """One study's report, as the hospital's table gave it.

    Every field identifies a patient. One that the table did not give is empty.
    """

    accession: str
    text: str
    patient: str = ""
    study_uids: tuple[str, ...] = ()


class Criteria(Model):
    """Which reports are eligible, and how many studies to draw from them.

    A report needs any one label of `include`, if that names any, and none of `exclude`.
    """

    include: tuple[Name, ...] = ()
    exclude: tuple[Name, ...] = ()
    size: int = Field(ge=1, le=MOST_REPORTS)
    seed: int = Field(ge=0, le=LARGEST_SEED)
    one_per_patient: bool = True
    confirmed_only: bool = Field(
        False, description="If so, an unreviewed soft label includes no report. It always excludes."
    )


class Count(Model):
    """A number of studies at one step of a selection."""

    studies: int
    unreviewed: int = Field(description="Of those, how many rest on unreviewed soft labels alone.")


class SelectionFlow(Model):
    """How many studies were excluded, eligible and drawn.

    An excluded report counts once, under the first of its labels in `Criteria.exclude`.
    """

    reports: int
    excluded: dict[Name, Count]
    not_included: Count
    eligible: Count
    patients: int = Field(description="Of eligible studies. One with no patient id counts as one.")
    without_patient: int = Field(description="Eligible studies with no patient id.")
    drawn: Count


class Selection(Model):
    """A sample of studies, described by names, a seed and counts.

    Which studies were drawn is kept encrypted, with the reports.
    """

    name: Name
    reports: Name
    synthetic: bool
    criteria: Criteria
    flow: SelectionFlow
    without_images: int | None = Field(None, description="Known once a cohort is made of it.")
