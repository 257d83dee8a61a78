"""Nodules and a detector's marks in CT scans, as spheres."""

from dataclasses import dataclass
from typing import Literal, Self, get_args

from wardproof.schemas.base import Bools, Floats, Ints, Texts

MatchingRule = Literal["luna16", "overlap"]
Composition = Literal["solid", "part_solid", "ground_glass"]
COMPOSITIONS = get_args(Composition)
Lobe = Literal["right_upper", "right_middle", "right_lower", "left_upper", "lingula", "left_lower"]
# Why a group of readers' marks is no reference nodule. The first that applies is given.
SetAside = Literal["calcified", "too_few_readers", "too_small", "too_large"]
AmbiguousMatch = Literal["neighbours", "two_lobed", "slight_overlap", "near_miss"]


@dataclass(frozen=True)
class Spheres:
    """Nodules, or a detector's marks. A mark with no size has diameter 0.

    `scans` are indices in a list of scans. `centres` has a row of x, y and z for each, in
    millimetres of its scan's patient coordinates. Only marks have `scores`, and only their order
    matters.
    """

    scans: Ints
    centres: Floats
    diameters: Floats
    scores: Floats

    def __len__(self) -> int:
        return len(self.scans)

    def take(self, rows: Ints | Bools) -> Self:
        """Return only these rows."""
        return type(self)(*(column[rows] for column in vars(self).values()))


@dataclass(frozen=True)
class Detections(Spheres):
    """All that one vendor marked. A scan that it failed on has no mark.

    A diameter is the mean of the long and short axes. A score is on the manifest's scale, and NaN
    if none was given. A `Composition` or `Lobe` that was not given is empty.
    """

    compositions: Texts
    lobes: Texts
