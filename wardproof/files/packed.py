"""Columns of measurements in a quarter of the memory or less, and exactly."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from wardproof.schemas.base import Floats, Ints

_SAMPLE, _MOSTLY = 1000, 0.9


@dataclass(frozen=True)
class Packed:
    """Each row's place among the `levels`. A measurement takes few distinct values."""

    places: NDArray[np.unsignedinteger[Any]]
    levels: Floats

    @classmethod
    def of(cls, values: Floats) -> Self:
        return cls._of(values, repeats=len(np.unique(values[:_SAMPLE])) < _MOSTLY * _SAMPLE)

    @classmethod
    def _of(cls, values: Floats, *, repeats: bool) -> Self:
        """Values that hardly repeat, such as risks, are each a level, which spares hashing them."""
        values = np.asarray(values, np.float64)
        if not repeats:
            return cls(np.arange(len(values), dtype=np.min_scalar_type(len(values))), values)
        found = pa.array(values.view(np.int64)).dictionary_encode()
        places = found.indices.to_numpy().astype(np.min_scalar_type(len(found.dictionary)))
        return cls(places, found.dictionary.to_numpy().view(np.float64))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        levels = np.concatenate([np.zeros(0), *(x.levels for x in parts)])
        both = cls._of(levels, repeats=len(levels) < _MOSTLY * sum(len(x.places) for x in parts))
        ends = np.cumsum([0, *(len(x.levels) for x in parts)])
        places = (both.places[start:].take(x.places) for start, x in zip(ends, parts, strict=False))
        return cls(np.concatenate([both.places[:0], *places]), both.levels)

    def take(self, rows: Ints | slice) -> Self:
        return type(self)(self.places[rows], self.levels)

    def values(self) -> Floats:
        return np.asarray(self.levels[self.places])


class PackedColumns(Mapping[str, Floats]):
    """Unpacks a column each time it is asked for."""

    def __init__(self, packed: dict[str, Packed]) -> None:
        self.packed = packed

    @classmethod
    def of(cls, columns: Mapping[str, Floats]) -> Self:
        if isinstance(columns, cls):
            return columns
        return cls({name: Packed.of(x) for name, x in columns.items()})

    def as_arrow(self) -> dict[str, Any]:
        return {
            x: pa.DictionaryArray.from_arrays(y.places, y.levels) for x, y in self.packed.items()
        }

    def __getitem__(self, name: str) -> Floats:
        return self.packed[name].values()

    def __contains__(self, name: object) -> bool:
        return name in self.packed

    def __iter__(self) -> Iterator[str]:
        return iter(self.packed)

    def __len__(self) -> int:
        return len(self.packed)
