"""What clinicians are asked, and what they answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, Literal, Self

from pydantic import Field, model_validator
from typing_extensions import TypeVar

from wardproof.schemas.base import Model, Name
from wardproof.schemas.ct.annotations import MarkForm
from wardproof.schemas.ehr.adjudication import Rule, Sample
from wardproof.schemas.task_names import TaskName

Call = Literal["septic", "not_septic", "cannot_tell"]
Confidence = Literal["low", "medium", "high"]
ReaderRole = Literal["reader", "arbiter"]

READERS_PER_STAY: dict[Rule, int] = {"majority": 3, "arbiter": 2}
MAX_NOTE = 4000  # characters
MAX_INSTRUCTION = 600  # characters
DEFAULT_SAMPLE = 300  # stays
SIMULATED = "simulated"  # a reader whose name starts so is no person, and reports say it
# What a sample's expected intervals assume that readers will make of the rule's labels.
OVERTURNED_SEPTIC = 0.15
OVERTURNED_OTHERS = 0.02


class StayAnnotation(Model):
    """One clinician's answer about one stay: whether it was septic, and from when."""

    call: Call
    onset_hour: int | None = Field(None, description="An ICU hour. Only a septic stay has one.")
    confidence: Confidence | None = None

    @model_validator(mode="after")
    def _onset_goes_with_sepsis(self) -> Self:
        if self.call == "septic" and self.onset_hour is None:
            raise ValueError("a septic stay needs the hour of onset")
        if self.call != "septic" and self.onset_hour is not None:
            raise ValueError("only a septic stay has an onset")
        return self


AnnotationT = TypeVar("AnnotationT", bound=Model, default=StayAnnotation)  # a task's kind of answer


@dataclass(frozen=True, kw_only=True)
class Read(Generic[AnnotationT]):
    """One version of one person's answer. `note` is empty unless it was asked for."""

    case_id: str
    reader: str
    seat: ReaderRole = "reader"
    answer: AnnotationT
    note: str = ""
    imported: bool = False
    time: str = ""


@dataclass(frozen=True, kw_only=True)
class RoundRequest:
    """What an analyst asks for in a new round.

    `stays` is a random sample's size, or case ids by where each was given, or None for all.

    `each` is how many read a scan, and `form` the XML of what they are asked about each mark.
    """

    cohort: str
    name: str
    readers: Sequence[str]
    arbiters: Sequence[str] = ()
    rule: Rule = "majority"
    onset_within: int = 6
    stays: int | dict[str, str] | None = DEFAULT_SAMPLE
    rule_labels: str | None = None
    flag: str = "sirs"
    seed: int = 0
    instruction: str | None = None
    each: int | None = None
    form: bytes | None = None


@dataclass(frozen=True, kw_only=True)
class ConsensusRules:
    """What is left to choose when reads are frozen. The first is for stays, the rest for scans."""

    onset_within: int | None = None
    votes: int | None = None
    sizes: tuple[float, float] | None = None


class Round(Model):
    """Who reads, and under which rule. It never changes."""

    cohort: Name
    name: Name
    task: TaskName = "sepsis"
    rule: Rule
    readers: tuple[str, ...]
    arbiters: tuple[str, ...]
    onset_within: int = Field(description="Onsets more hours apart than this go to an arbiter.")
    instruction: str
    sample: Sample | None = None
    each: int | None = Field(None, description="Readers of each case, where no rule says.")
    form: MarkForm | None = Field(None, description="What is asked of each mark on a scan.")
    saw_results: tuple[str, ...] = Field((), description="Before the round, on these stays.")

    @property
    def readers_per_case(self) -> int:
        """How many readers read each case."""
        return self.each or READERS_PER_STAY[self.rule]

    @property
    def people(self) -> tuple[str, ...]:
        """The readers, then the arbiters."""
        return self.readers + self.arbiters


@dataclass(frozen=True)
class RoundProgress:
    """How far a round has come. `readers` has each one's answers given, and asked for."""

    round: Round
    closed: bool
    stays: int
    settled: int
    with_arbiter: int
    awaited: int  # answers, of readers and arbiters
    readers: dict[str, tuple[int, int]]
