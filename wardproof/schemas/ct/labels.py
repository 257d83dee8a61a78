"""A label set of CT scans, and how readers came to it. No vendor ever gets one."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from wardproof.schemas.base import Floats, Ints, Model, Texts
from wardproof.schemas.ct.annotations import MarkForm
from wardproof.schemas.ct.findings import Spheres
from wardproof.schemas.declarations import Metric
from wardproof.schemas.evaluation import AnyLabelSummary
from wardproof.schemas.metric_catalogue import declares_metrics
from wardproof.schemas.metrics import Estimate

NODULE = "nodule"
SIZES = (4.0, 30.0)  # by default, the smallest and largest reference nodule, in millimetres
# In place of an answer to the form. No answer can be spelled so.
NOT_GIVEN = "not given"
NO_MAJORITY = "no majority"
_AXES = ("x", "y", "z")
_ANSWER = "answer "  # before a question's name, in the stored table of findings


@dataclass(frozen=True)
class ScanLabels:
    """The readers' findings on a cohort's scans.

    `excluded` has a reason, or nothing, for each scan. The rest has an entry for each finding.

    A finding is a group of readers' marks. Its kind is NODULE, or why it is `SetAside`.
    """

    excluded: Texts
    findings: Spheres
    kinds: Texts
    votes: Ints
    solid_sizes: Floats
    attributes: Mapping[str, Texts]

    @property
    def tables(self) -> dict[str, dict[str, NDArray[Any]]]:
        """The columns to store, by table."""
        findings = {
            "scan": self.findings.scans,
            **dict(zip(_AXES, self.findings.centres.T, strict=True)),
            "diameter": self.findings.diameters,
            "kind": self.kinds,
            "votes": self.votes,
            "solid": self.solid_sizes,
            **{_ANSWER + question: answers for question, answers in self.attributes.items()},
        }
        return {"cases": {"excluded": self.excluded}, "findings": findings}

    @classmethod
    def of(cls, cases: Mapping[str, NDArray[Any]], findings: Mapping[str, NDArray[Any]]) -> Self:
        """Rebuild the labels from their stored `tables`."""
        scans = findings["scan"]
        centres = np.column_stack([findings[axis] for axis in _AXES])
        answers = {
            name.removeprefix(_ANSWER): findings[name]
            for name in findings
            if name.startswith(_ANSWER)
        }
        return cls(
            excluded=cases["excluded"],
            findings=Spheres(scans, centres, findings["diameter"], np.zeros(len(scans))),
            kinds=findings["kind"],
            votes=findings["votes"],
            solid_sizes=findings["solid"],
            attributes=answers,
        )


class ReaderPair(Model):
    """How many findings two readers both marked, or only one did, on the scans that both read."""

    a: str
    b: str
    scans: int
    both: int
    only_a: int
    only_b: int
    agreement: float | None


@declares_metrics
class MarkAgreement(Model):
    """How well readers agree on their marks.

    It covers the findings in the size range that are not calcified, however few marked them.
    """

    detection: Annotated[Estimate, Metric("A second reader marked it too")] = Field(
        description="The chance that a second reader marked one too."
    )
    size_difference: Annotated[
        Estimate, Metric("Size difference between readers, mm", range=(0, inf), style="hundredths")
    ] = Field(description="Mean, in mm, between two who measured one.")
    kappas: Annotated[
        dict[str, Estimate], Metric("Fleiss' kappa", range=(-1, 1), style="decimal")
    ] = Field(description="Fleiss', for each question of the form.")
    findings_by_votes: dict[int, int]
    pairs: list[ReaderPair]


class ScanReading(Model):
    """How readers came to a label set of scans. No reader is named here, and no note is kept."""

    round: str | None = Field(description="Null for marks that were imported with no round.")
    instruction: str | None
    form: MarkForm
    votes: int | None = Field(description="Null for over half of a scan's readers.")
    sizes: tuple[float, float]
    readers_per_scan: tuple[int, int] = Field(description="The fewest and the most.")
    simulated: bool
    readers: int
    simulated_readers: int
    readers_who_saw_results: int
    lidc: bool = Field(description="Whether the marks came from LIDC XML, which names no reader.")
    scans: int
    excluded: dict[str, int] = Field(description="Scans, by reason.")
    findings: dict[str, int] = Field(description="On the other scans, by kind.")
    agreement: MarkAgreement | None = Field(description="Null in a copy.")


class ScanLabelSummary(AnyLabelSummary):
    """What an evaluation says about a label set of scans."""

    reading: ScanReading

    @property
    def simulated_readers(self) -> bool:
        """Whether any of the marks came from no real radiologist."""
        return self.reading.simulated
