"""What a task provides so that clinicians can read its cases and settle a label set."""

import string
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from wardproof.annotation.consensus import CaseConsensus
from wardproof.catalog.cohorts import CohortT
from wardproof.catalog.rounds import StoredRound
from wardproof.catalog.session import Session
from wardproof.reports.blocks import ConsensusSummary
from wardproof.schemas.base import Ints, Model, Texts
from wardproof.schemas.ehr.adjudication import Sample
from wardproof.schemas.reads import SIMULATED, ConsensusRules, Read, Round, RoundRequest


@dataclass(frozen=True)
class Consensus:
    """`labels` and `summary` are of the task's own kinds.

    `letters` gives what the summary calls each reader, and `field` its place in a report's labels.
    """

    labels: Any
    summary: Any
    letters: dict[str, str]
    asked: bool
    field: str
    told: Callable[
        [str, Mapping[str, str]], ConsensusSummary
    ]  # given its name, and the readers' by letter


def letters_of(readers: Sequence[str]) -> dict[str, str]:
    return {
        name: f"{'Simulated reader' if name.startswith(SIMULATED) else 'Reader'} {_letter(n)}"
        for n, name in enumerate(readers)
    }


def _letter(n: int) -> str:
    return (_letter(n // 26 - 1) if n >= 26 else "") + string.ascii_uppercase[n % 26]


@dataclass(frozen=True)
class ReadsFile:
    """What a file holds. `faults` say which parts of it were left out, and why."""

    reads: list[Read[Any]]
    given: list[Read[Any]]  # with those that a round has already, in a later version
    unanswered: int = 0
    faults: tuple[str, ...] = ()


@dataclass(frozen=True)
class CaseSample:
    """A stratified random sample of a cohort, for a round.

    `cases` are indices in reading order. `strata` and `excluded` have an entry for each case of
    the cohort. `expected_widths` simulates each model's intervals, which takes some seconds.
    """

    design: Sample
    cases: Ints
    strata: Ints
    excluded: Texts
    expected_widths: Callable[[], dict[str, dict[str, float | None]]]


AnswerT = TypeVar("AnswerT", bound=Model)


class Review(ABC, Generic[CohortT, AnswerT]):
    """How clinicians read one kind of case, from a new round to a frozen label set."""

    answer: type[AnswerT]
    instruction: str  # what readers are told, unless a round says otherwise
    columns: tuple[str, ...]  # of `reads export`
    beside_labels: tuple[str, ...]  # the options of `labels export` that write further files
    unblinding: tuple[str, ...] = ()  # logged actions after which a reader is no longer blind

    @abstractmethod
    def round_settings(self, request: RoundRequest) -> dict[str, Any]:
        """Check a request, and return the fields of its `Round` that depend on the task."""

    def draw_sample(
        self, session: Session, cohort: CohortT, size: int, request: RoundRequest
    ) -> CaseSample | None:
        """Draw a stratified sample. Return None to give every case the same chance."""
        return None

    @abstractmethod
    def settle(self, reads: Sequence[Read[AnswerT]], plan: Round, absent: int) -> CaseConsensus:
        """Rule on one case from its readers' last answers. `absent` readers have left."""

    @abstractmethod
    def read_file(
        self,
        session: Session,
        cohort: CohortT,
        path: Path,
        stored: StoredRound | None,
        earlier: Sequence[Read[AnswerT]],
    ) -> ReadsFile:
        """Read answers for `reads import`. `earlier` are the last ones that are stored already."""

    @abstractmethod
    def rows(self, answer: AnswerT) -> list[list[object]]:
        """Return an answer's cells for `reads export`, after the case and the reader."""

    @abstractmethod
    def consensus(
        self,
        session: Session,
        cohort: CohortT,
        reads: Sequence[Read[AnswerT]],
        stored: StoredRound | None,
        rules: ConsensusRules,
    ) -> Consensus:
        """Return the labels that these answers give."""

    @abstractmethod
    def export_labels(
        self, session: Session, cohort: CohortT, name: str, path: Path, beside: Mapping[str, Path]
    ) -> int:
        """Write a label set as a table, and the files `beside` it. Return its number of rows."""


AnyReview = Review[Any, Any]
