"""Simulated radiologists, for the demo. They are not people."""

from collections.abc import Sequence

import numpy as np

from wardproof.schemas.ct.annotations import (
    COMPOSITION,
    PART_SOLID,
    Axes,
    Mark,
    ScanAnnotation,
    Unusable,
)

# The chances that a simulated reader misses a small nodule, misses any other, misnames a
# part-solid one, and excludes a scan that has an artefact.
_MISSES_SMALL = 0.25
_MISSES = 0.06
_MISNAMES = 0.16
_EXCLUDES = 0.7
_SMALL_MM = 6
# The standard deviations of its errors in position, and in size as a share of the true one.
_POSITION_ERROR_MM = 0.4
_SIZE_ERROR = 0.08


def answer(
    nodules: Sequence[Mark], artefact: Unusable | None, rng: np.random.Generator
) -> ScanAnnotation:
    """Return one reader's marks on a scan whose nodules are known."""
    if artefact and rng.random() < _EXCLUDES:
        return ScanAnnotation(unusable=artefact)
    marks = []
    for nodule in nodules:
        chance_of_missing = _MISSES_SMALL if nodule.size < _SMALL_MM else _MISSES
        if rng.random() > chance_of_missing:
            marks.append(_with_errors(nodule, rng))
    return ScanAnnotation(marks=tuple(marks))


def _with_errors(mark: Mark, rng: np.random.Generator) -> Mark:
    """Return a mark with a reader's random errors of position, size and composition."""
    centre = np.add(mark.centre, [*rng.normal(0, _POSITION_ERROR_MM, 2), 0]).round(3)
    scale = rng.normal(1, _SIZE_ERROR)
    attributes = dict(mark.attributes)
    solid = mark.solid

    def moved(axes: Axes | None) -> Axes | None:
        if not axes:
            return None
        long, short = (centre + np.subtract([axes.long, axes.short], mark.centre) * scale).round(3)
        return Axes(long=long.tolist(), short=short.tolist())

    if attributes[COMPOSITION] == PART_SOLID and rng.random() < _MISNAMES:
        attributes[COMPOSITION] = str(rng.choice(["solid", "ground_glass"]))
        solid = None
    return Mark(
        centre=centre.tolist(), whole=moved(mark.whole), solid=moved(solid), attributes=attributes
    )
