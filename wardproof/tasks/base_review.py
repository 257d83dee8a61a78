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
    """The labels that readers' answers give, before they are frozen as a label set."""

    labels: Any  # of the task's own kind, as is the summary
    summary: Any
    letters: dict[str, str]  # what the summary calls each reader, by account name
    any_assigned: bool  # whether any case was given to a reader at all
    field: str  # the key under which a label set's record keeps the summary
    # Describes it for the terminal, given the label set's name and each reader's name by letter.
    describe: Callable[[str, Mapping[str, str]], ConsensusSummary]


def anonymous_names(readers: Sequence[str]) -> dict[str, str]:
    """Return what reports call each reader, such as "Reader A"."""
    names = {}
    for index, name in enumerate(readers):
        title = "Simulated reader" if name.startswith(SIMULATED) else "Reader"
        names[name] = f"{title} {_letter(index)}"
    return names


def _letter(index: int) -> str:
    """Count A to Z, then AA, AB and so on."""
    before = _letter(index // 26 - 1) if index >= 26 else ""
    return before + string.ascii_uppercase[index % 26]


@dataclass(frozen=True)
class ReadsFile:
    """The answers in a file that was given to `reads import`."""

    reads: list[Read[Any]]  # those to store
    all_reads: list[Read[Any]]  # with those that their reader has since revised in the viewer
    unanswered: int = 0
    faults: tuple[str, ...] = ()  # which parts of the file were left out, and why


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
    columns: tuple[str, ...]  # the headings of `reads export`
    extra_export_options: tuple[str, ...]  # those of `labels export` that write further files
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
    def settle(
        self, reads: Sequence[Read[AnswerT]], round_: Round, absent: int, /
    ) -> CaseConsensus:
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
