"""What all cohorts have in common, whatever kind of cases they hold."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

from wardproof.catalog.session import Session
from wardproof.files.atomic import INCOMPLETE
from wardproof.schemas.base import NAME_RULE, Texts, checked_name
from wardproof.schemas.comparison import Drift
from wardproof.schemas.errors import InputError
from wardproof.schemas.task_names import TaskName
from wardproof.store.files import Artefacts
from wardproof.store.workspace import Record

if TYPE_CHECKING:  # it is slow to import, and many commands need no cipher
    from wardproof.store.import_transaction import ImportTransaction

SOURCE_LABELS = "source"  # the name of the label set that came with a cohort's files
DEFAULT_SITE = "hospital"


@dataclass(frozen=True)
class AnyCohort(ABC):
    """What the cohorts of every task have."""

    name: str
    hash: str
    cases_hash: str  # It covers only what vendors get, so a run holds whatever the attributes.
    synthetic: bool

    default_task: ClassVar[TaskName]  # The record names this task, and rounds belong to it.

    @property
    @abstractmethod
    def same_cases(self) -> str:
        """The hash that its history is kept under. A second import of an export has the same."""

    @property
    @abstractmethod
    def case_ids(self) -> Texts:
        """The id of each case, in the cohort's order."""


CohortT = TypeVar("CohortT", bound=AnyCohort)


class CohortKind(ABC, Generic[CohortT]):
    """A kind of data, such as ICU stays or CT scans. Several tasks can share one."""

    cohort_class: type[CohortT]

    @abstractmethod
    def load(self, session: Session, record: Record) -> CohortT:
        """Read a stored cohort."""

    @abstractmethod
    def export(self, session: Session, record: Record, folder: Path) -> None:
        """Write what a vendor would get, under the cohort's ids."""

    @abstractmethod
    def drift(self, cohorts: Sequence[CohortT], inputs: Sequence[str]) -> dict[str, list[Drift]]:
        """Return, for each input of the models, how each later cohort differs from the first."""

    def nested_artefacts(self, files: Artefacts, cases_table: str) -> Iterable[str]:
        """Return the artefacts that a cohort's table of cases names, which backups also check."""
        return ()


def cases_hash_of(record: Record) -> str:
    """Return the hash that a cohort's runs are kept under."""
    return str(record.details.get("stays_hash", record.hash))


def check_name(name: str, what: str) -> None:
    """Raise InputError unless this is a valid name. `what` is the noun for the thing named."""
    try:
        checked_name(name)
    except ValueError:
        raise InputError(f"The {what}'s name will not do: {NAME_RULE}.") from None


class NameInUse(InputError):
    """Another cohort has this name."""


def name_taken(name: str) -> InputError:
    """Return the error for a new cohort whose name another has."""
    return NameInUse(
        f"A cohort named {name} exists, with other cases or labels, and cohorts never change. "
        "Choose another --name."
    )


def refuse_incomplete(*folders: Path) -> None:
    """Raise an error if `cohort export` began one of these, and has not finished it."""

    def is_incomplete(folder: Path) -> bool:
        with suppress(OSError):  # Its message would quote the path.
            return folder.name == INCOMPLETE or (folder / INCOMPLETE).is_dir()
        return False

    if any(map(is_incomplete, folders)):
        raise InputError(
            f"That folder holds {INCOMPLETE}: a `cohort export` is still writing it, or was "
            "killed. Wait for it, or empty the folder and export again."
        )


def store_linked(
    transaction: "ImportTransaction", record: Record, links: Sequence[dict[str, str]]
) -> Record:
    """Store a de-identified cohort with its links back to patients, and return its record.

    Importing the same source again returns the record of the first import.
    """
    stored = transaction.store(record, links)
    if stored.details.get("export_hash") != record.details["export_hash"]:
        raise name_taken(record.name)
    return stored


def stored_cohort(session: Session, name: str) -> Record:
    """Return the cohort that another record names. No file of that name is looked at."""
    (record,) = session.workspace.find("cohort", name=name)
    return record
