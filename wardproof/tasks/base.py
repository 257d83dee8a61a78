"""What a task gives the demo."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wardproof.schemas.reads import Seat


@dataclass(frozen=True)
class Readers:
    """A simulated reader's `answers` to some cases, and a few cases for a newcomer `to_try`."""

    answers: Callable[[str, Seat, Sequence[str]], Sequence[Any]]
    to_try: Callable[[np.random.Generator], list[str]]
    arbitrated: bool


@dataclass(frozen=True)
class Trial:
    """A stored synthetic cohort. With no `readers`, it comes with its labels."""

    cohort: str
    readers: Readers | None = None
