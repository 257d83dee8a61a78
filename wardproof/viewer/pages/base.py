"""What a task can add to the viewer's pages.

A task needs none of this: registry.py gives one that has no entry a plain Results page.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from wardproof.reports.blocks import Block
from wardproof.schemas.base import Model
from wardproof.schemas.evaluation import AnyEvaluation
from wardproof.schemas.reads import ConsensusRules, Round, RoundRequest
from wardproof.viewer.pages.listing import Listing
from wardproof.viewer.services.auth import UserContext

SUMMARY = "Summary"  # the view of a report that opens first
Views = dict[str, Callable[[], None]]  # a function that draws each view, by the view's title

EvaluationT = TypeVar("EvaluationT", bound=AnyEvaluation)
ListKindT = TypeVar("ListKindT", bound=str)
AnswerT = TypeVar("AnswerT", bound=Model)
SummaryT = TypeVar("SummaryT")


@dataclass(frozen=True)
class Page:
    """An entry in the menu. `path` is lower-case letters only, for the guard serves no others."""

    path: str
    title: str
    draw: Callable[[UserContext], None]


class CasePages(ABC, Generic[ListKindT]):
    """A task's part of the page Cases: lists of what a vendor got wrong, and each entry."""

    lists: Mapping[ListKindT, str]  # each list's title, by its key in the address
    screen: str  # the component in web/ that shows an entry

    @abstractmethod
    def listing(self, user: UserContext, report: str, kind: ListKindT, vendor: str) -> Listing[Any]:
        """Return one of `lists`, for one vendor."""

    @abstractmethod
    def open_entry(self, user: UserContext, report: str, vendor: str, key: str) -> dict[str, Any]:
        """Return what `screen` shows for the entry that has this key in a listing."""


class RoundPages(ABC, Generic[AnswerT, SummaryT]):
    """A task's part of the pages on which rounds are set up, read and frozen."""

    screen: str  # the component in web/ on which a case is read
    answer_columns: tuple[str, ...]  # of the page Your answers

    @abstractmethod
    def answer_cells(self, answer: AnswerT) -> list[str]:
        """Return an answer's cell under each of `answer_columns`."""

    @abstractmethod
    def ask_for_round(self, user: UserContext, cohort: str, name: str) -> RoundRequest:
        """Draw the fields of a new round, and return what they hold now."""

    @abstractmethod
    def describe(self, plan: Round) -> str:
        """Return a sentence or two on how a round is read."""

    def ask_for_rules(self, plan: Round) -> ConsensusRules:
        """Draw a field for each rule of consensus that a round leaves open, and return them."""
        return ConsensusRules()

    @abstractmethod
    def outcomes(self, summary: SummaryT, names: dict[str, str], /) -> Iterable[Block]:
        """Return what readers have settled, and how well they agree. `names` are by letter."""


class TaskPages(ABC, Generic[EvaluationT]):
    """One task's pages. Subclass it in the task's folder, and list that in registry.py."""

    cases: CasePages[Any] | None = None
    rounds: RoundPages[Any, Any] | None = None  # for cohorts that have this as their default task
    analyst_pages: Sequence[Page] = ()  # whole pages of its own

    @abstractmethod
    def views(self, user: UserContext, report: str, evaluation: EvaluationT) -> Views:
        """Return the views of the page Results. The first has the title `SUMMARY`."""
