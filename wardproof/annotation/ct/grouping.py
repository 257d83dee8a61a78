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


def group(centres: Floats, lengths: Floats, readers: Sequence[str]) -> list[list[int]]:
    """Return the places of each group's marks. No result depends on their order.

    Definition: two marks are linked if spheres with their long axes as diameters overlap. Links
    are made from the nearest to the farthest, but none that would give a reader two marks in one
    group, for whoever marked two nodules saw two.
    """
    order = np.lexsort((np.array(readers), lengths, *centres.T))
    centres, lengths = centres[order], lengths[order]
    apart = np.linalg.norm(centres[:, None] - centres, axis=2).round(9)
    pairs = np.argwhere(np.triu(apart < (lengths[:, None] + lengths) / 2, 1))
    groups = [{readers[mark]: n} for n, mark in enumerate(order)]
    for a, b in pairs[np.argsort(apart[tuple(pairs.T)], kind="stable")]:
        if groups[a].keys().isdisjoint(groups[b]):
            joined = groups[a] | groups[b]
            for n in joined.values():
                groups[n] = joined
    members = {tuple(sorted(x.values())) for x in groups}
    return [order[list(x)].tolist() for x in sorted(members)]


@dataclass(frozen=True)
class Finding:
    """The marks on one thing, by reader. Those who did not measure it count only if none did."""

    marks: Mapping[str, Mark]

    @property
    def measured(self) -> dict[str, Mark]:
        return {reader: x for reader, x in self.marks.items() if x.whole}

    @property
    def centre(self) -> list[float]:
        centres = (x.centre for x in (self.measured or self.marks).values())
        return [fmean(axis) for axis in zip(*centres, strict=True)]

    @property
    def size(self) -> float:
        """To a tenth of a millimetre, as readers see their own."""
        return round(fmean([x.size for x in self.measured.values()] or [UNMEASURED_MM]), 1)

    @property
    def solid_size(self) -> float:
        """Of its solid part, by those who measured one, or else NaN."""
        sizes = [x.solid.mean for x in self.marks.values() if x.solid]
        return round(fmean(sizes), 1) if sizes else np.nan

    @property
    def calcified(self) -> bool:
        calls = [x.attributes.get(CALCIFICATION) == DIFFUSE for x in self.measured.values()]
        return 2 * sum(calls) >= len(calls) > 0

    def kind(self, votes: int, sizes: tuple[float, float]) -> str:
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
        given = Counter(x.attributes.get(question) for x in self.measured.values())
        first, *others = [x for x in given.most_common() if x[0]] or [(NOT_GIVEN, 0)]
        return NO_MAJORITY if others and others[0][1] == first[1] else str(first[0])


def group_marks(by_reader: Mapping[str, Sequence[Mark]]) -> list[Finding]:
    """Group the marks on one scan."""
    marks = [(reader, mark) for reader, own in by_reader.items() for mark in own]
    centres = np.array([x.centre for _, x in marks]).reshape(-1, 3)
    lengths = np.array([dist(*x.whole.long) if x.whole else UNMEASURED_MM for _, x in marks])
    groups = group(centres, lengths, [reader for reader, _ in marks]) if marks else []
    return [Finding(dict(marks[n] for n in members)) for members in groups]
