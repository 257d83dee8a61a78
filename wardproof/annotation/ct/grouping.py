"""Group readers' marks into findings, and keep those that enough readers accept."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import dist
from statistics import fmean

import numpy as np

from wardproof.schemas.base import Floats
from wardproof.schemas.ct.annotations import CALCIFICATION, DIFFUSE, Mark
from wardproof.schemas.ct.labels import NO_MAJORITY, NODULE, NOT_GIVEN

UNMEASURED_MM = 3  # the most that a mark can be which was too small to measure


def group_indices(centres: Floats, lengths: Floats, readers: Sequence[str]) -> list[list[int]]:
    """Return the indices of each group's marks. No result depends on their order.

    Definition: two marks are linked if spheres with their long axes as diameters overlap. Links
    are made from the nearest to the farthest, but none that would give a reader two marks in one
    group, for whoever marked two nodules saw two.
    """
    order = np.lexsort((np.array(readers), lengths, *centres.T))
    centres = centres[order]
    lengths = lengths[order]
    distances = np.linalg.norm(centres[:, None] - centres, axis=2).round(9)
    links = np.argwhere(np.triu(distances < (lengths[:, None] + lengths) / 2, 1))
    nearest_first = np.argsort(distances[tuple(links.T)], kind="stable")
    # For each mark, its group, which maps each reader to the position of their mark in `order`.
    groups = [{readers[mark]: position} for position, mark in enumerate(order)]
    for first, second in links[nearest_first]:
        if groups[first].keys().isdisjoint(groups[second]):
            joined = groups[first] | groups[second]
            for position in joined.values():
                groups[position] = joined
    distinct = {tuple(sorted(group.values())) for group in groups}
    return [order[list(members)].tolist() for members in sorted(distinct)]


@dataclass(frozen=True)
class Finding:
    """The marks on one thing, by reader. Those who did not measure it count only if none did."""

    marks: Mapping[str, Mark]

    @property
    def measured(self) -> dict[str, Mark]:
        """The marks that have a size, by reader."""
        return {reader: mark for reader, mark in self.marks.items() if mark.whole}

    @property
    def centre(self) -> list[float]:
        """The mean of its marks' centres."""
        centres = (mark.centre for mark in (self.measured or self.marks).values())
        return [fmean(axis) for axis in zip(*centres, strict=True)]

    @property
    def size(self) -> float:
        """The mean of its readers' sizes, to a tenth of a millimetre, as they see their own."""
        sizes = [mark.size for mark in self.measured.values()]
        return round(fmean(sizes or [UNMEASURED_MM]), 1)

    @property
    def solid_size(self) -> float:
        """The mean size of its solid part, by those who measured one, or else NaN."""
        sizes = [mark.solid.mean for mark in self.marks.values() if mark.solid]
        return round(fmean(sizes), 1) if sizes else np.nan

    @property
    def calcified(self) -> bool:
        """Whether at least half of those who measured it called it diffusely calcified."""
        calls = [mark.attributes.get(CALCIFICATION) == DIFFUSE for mark in self.measured.values()]
        return bool(calls) and 2 * sum(calls) >= len(calls)

    def kind(self, votes: int, sizes: tuple[float, float]) -> str:
        """Return NODULE, or why it is set aside, given the `votes` and `sizes` of a nodule."""
        if self.calcified:
            return "calcified"
        if not self.measured:
            return "too_small"
        if len(self.measured) < votes:
            return "too_few_readers"
        if self.size < sizes[0]:
            return "too_small"
        return "too_large" if self.size > sizes[1] else NODULE

    def answer(self, question: str) -> str:
        """Return the answer that more of its readers gave than any other."""
        answers = (mark.attributes.get(question) for mark in self.measured.values())
        ranked = Counter(answer for answer in answers if answer).most_common(2)
        if not ranked:
            return NOT_GIVEN
        if len(ranked) == 2 and ranked[0][1] == ranked[1][1]:
            return NO_MAJORITY
        return ranked[0][0]


def group_marks(by_reader: Mapping[str, Sequence[Mark]]) -> list[Finding]:
    """Group the marks on one scan into findings."""
    readers = [reader for reader, reader_marks in by_reader.items() for _ in reader_marks]
    marks = [mark for reader_marks in by_reader.values() for mark in reader_marks]
    if not marks:
        return []
    centres = np.array([mark.centre for mark in marks])
    lengths = np.array([dist(*mark.whole.long) if mark.whole else UNMEASURED_MM for mark in marks])
    return [
        Finding({readers[index]: marks[index] for index in members})
        for members in group_indices(centres, lengths, readers)
    ]
