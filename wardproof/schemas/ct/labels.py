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
SIZES = (4.0, 30.0)
# In place of an answer to the form. No answer can be spelled so.
NOT_GIVEN, NO_MAJORITY = "not given", "no majority"
_AXES, _ANSWER = ("x", "y", "z"), "answer "


@dataclass(frozen=True)
class ScanLabels:
    """`excluded` has a reason, or nothing, for each scan. The rest has an entry for each finding.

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
        own = self.findings
        columns = {"scan": own.scans, **dict(zip(_AXES, own.centres.T, strict=True))}
        columns |= {"diameter": own.diameters, "kind": self.kinds, "votes": self.votes}
        columns["solid"] = self.solid_sizes
        answers = {_ANSWER + name: x for name, x in self.attributes.items()}
        return {"cases": {"excluded": self.excluded}, "findings": {**columns, **answers}}

    @classmethod
    def of(cls, cases: Mapping[str, NDArray[Any]], findings: Mapping[str, NDArray[Any]]) -> Self:
        scans, centres = findings["scan"], np.column_stack([findings[x] for x in _AXES])
        spheres = Spheres(scans, centres, findings["diameter"], np.zeros(len(scans)))
        answers = {x.removeprefix(_ANSWER): findings[x] for x in findings if x.startswith(_ANSWER)}
        return cls(
            cases["excluded"],
            spheres,
            findings["kind"],
            findings["votes"],
            findings["solid"],
            answers,
        )


class ReaderPair(Model):
    a: str
    b: str
    scans: int
    both: int
    only_a: int
    only_b: int
    agreement: float | None


@declares_metrics
class MarkAgreement(Model):
    """Over the findings in the size range that are not calcified, however few marked them."""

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
    """No reader is named here, and no note is kept."""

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
    reading: ScanReading

    @property
    def simulated_readers(self) -> bool:
        return self.reading.simulated
