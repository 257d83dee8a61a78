"""What a task adds to reading: what is shown of a case, and what makes an answer."""

from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

from pydantic import Field

from wardproof.catalog.cohorts import AnyCohort
from wardproof.catalog.session import Session
from wardproof.schemas.base import Model
from wardproof.schemas.reads import MAX_NOTE, Read, Round


class FormFields(Model):
    """An answer as far as it has been filled in. Each task adds the answer's own fields.

    `versions` is how many had been saved when it was opened, or None to replace whatever has been.
    """

    cohort: str
    round: str
    case_id: str
    reader: str | None = Field(None, description="Whose screen it was filled in on.")
    versions: int | None = Field(None, ge=0, le=10**6)
    note: str = Field("", max_length=MAX_NOTE)


FieldsT = TypeVar("FieldsT", bound=FormFields)
AnswerT = TypeVar("AnswerT", bound=Model)


class ReadForm(ABC, Generic[FieldsT, AnswerT]):
    """The form on which the cases of one round are read.

    It checks no one's rights, and loads its cohort only when that is needed.
    """

    fields: type[FieldsT]

    def __init__(self, session: Session, plan: Round) -> None:
        self.session = session
        self.plan = plan

    @property
    @abstractmethod
    def cohort(self) -> AnyCohort:
        """The round's cohort."""

    @abstractmethod
    def screen(self, case_id: str) -> dict[str, Any]:
        """Return what the task's screen needs to show a case."""

    @abstractmethod
    def to_answer(self, form: FieldsT, previous: AnswerT | None) -> AnswerT:
        """Return a form's answer, or raise InputError. `previous` is the one it revises, if any."""

    @abstractmethod
    def to_fields(self, case_id: str, answer: AnswerT) -> dict[str, Any]:
        """Return an answer as the form holds it."""


AnyReadForm = ReadForm[Any, Any]


def read_as_json(read: Read) -> dict[str, Any]:
    """Return a saved answer, with its note and time, for a screen to list."""
    return read.answer.model_dump() | {"note": read.note, "time": read.time}
