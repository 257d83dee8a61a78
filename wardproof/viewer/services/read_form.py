"""What a task adds to reading: what is shown of a case, and what makes an answer."""

from typing import Any, ClassVar, Protocol

from pydantic import Field

from wardproof.catalog.cohorts import AnyCohort
from wardproof.catalog.session import Session
from wardproof.schemas.base import Model
from wardproof.schemas.reads import MAX_NOTE, Round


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


class ReadForm(Protocol):
    """One round's. It checks no one's rights, and loads its cohort only when that is needed."""

    form: ClassVar[type[FormFields]]

    def __init__(self, session: Session, plan: Round) -> None: ...

    @property
    def cohort(self) -> AnyCohort: ...

    def screen(self, case_id: str) -> dict[str, Any]:
        """Return what the task's screen needs of a case."""

    def answer(self, form: Any, last: Any) -> Model:
        """Return a form's answer, or raise InputError. `last` is the one it revises, if any."""

    def fields(self, case_id: str, answer: Any) -> dict[str, Any]:
        """Return an answer as the form holds it."""
