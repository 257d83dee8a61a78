"""How a task's outputs are kept as the columns of a Parquet file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from numpy.typing import NDArray

Columns = Mapping[str, NDArray[Any]]
Outputs = TypeVar("Outputs")


@dataclass(frozen=True)
class OutputCodec(Generic[Outputs]):
    """Turns a run's outputs into columns and back. `artefact` names the file in its record."""

    artefact: str
    to_columns: Callable[[Outputs], Columns]
    from_columns: Callable[[Columns], Outputs]
