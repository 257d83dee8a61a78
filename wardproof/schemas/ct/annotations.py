"""What radiologists mark on a CT scan, and the form that they fill in for each mark."""

from math import dist
from typing import Literal

from pydantic import Field

from wardproof.schemas.base import Model, Name

Point = tuple[float, float, float]  # in millimetres of patient coordinates
Unusable = Literal["motion", "metal"]

# A site can change its form, but these fields and answers keep their meaning.
COMPOSITION = "composition"
PART_SOLID = "part_solid"  # such a nodule's solid part is measured too
CALCIFICATION = "calcification"
DIFFUSE = "diffuse"  # a vendor's mark on a nodule so calcified counts neither way
LOBE = "lobe"
# Each question makes a subgroup of a report, beside these.
SIZE = "size"
SCAN_GROUPS = ("scanner", "kernel", "thickness", "contrast")

MOST_MARKS = 100  # by one reader, on one scan


class Question(Model):
    """One question about a mark. `options` gives what the reader sees for each answer."""

    name: Name
    label: str
    required: bool
    options: dict[Name, str]


class MarkForm(Model):
    """The questions that a reader answers about each mark."""

    questions: tuple[Question, ...]


class Axes(Model):
    """The ends of a long axis and of a short one, on one slice."""

    long: tuple[Point, Point]
    short: tuple[Point, Point]

    @property
    def mean(self) -> float:
        """The mean length of the two axes, in millimetres."""
        return (dist(*self.long) + dist(*self.short)) / 2


class Mark(Model):
    """One reader's finding."""

    centre: Point
    whole: Axes | None = Field(description="Null for one that was too small to measure.")
    solid: Axes | None = None
    attributes: dict[Name, Name] = Field({}, description="The answers to the form, by question.")

    @property
    def size(self) -> float:
        """The mean diameter in millimetres, or 0 if it was too small to measure."""
        return self.whole.mean if self.whole else 0


class ScanAnnotation(Model):
    """One reader's answer to one scan. With no marks, it says that they found no nodule."""

    marks: tuple[Mark, ...] = Field((), max_length=MOST_MARKS)
    unusable: Unusable | None = Field(None, description="One reader's word excludes the scan.")
