"""Simulated radiologists, for the demo. They are no people."""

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

# A simulated reader's chances, and the standard deviations of its places and sizes.
_MISSES_SMALL, _MISSES, _MISNAMES, _EXCLUDES = 0.25, 0.06, 0.16, 0.7
_SMALL_MM, _PLACE_MM, _SIZE_SHARE = 6, 0.4, 0.08


def answer(
    truth: Sequence[Mark], artefact: Unusable | None, rng: np.random.Generator
) -> ScanAnnotation:
    """Return one reader's marks on a scan whose nodules are known."""
    if artefact and rng.random() < _EXCLUDES:
        return ScanAnnotation(unusable=artefact)
    seen = (x for x in truth if rng.random() > (_MISSES_SMALL if x.size < _SMALL_MM else _MISSES))
    return ScanAnnotation(marks=tuple(_measured(x, rng) for x in seen))


def _measured(mark: Mark, rng: np.random.Generator) -> Mark:
    centre = np.add(mark.centre, [*rng.normal(0, _PLACE_MM, 2), 0]).round(3)
    scale, attributes, solid = rng.normal(1, _SIZE_SHARE), dict(mark.attributes), mark.solid

    def moved(axes: Axes | None) -> Axes | None:
        if not axes:
            return None
        long, short = (centre + np.subtract([axes.long, axes.short], mark.centre) * scale).round(3)
        return Axes(long=long.tolist(), short=short.tolist())

    if attributes[COMPOSITION] == PART_SOLID and rng.random() < _MISNAMES:
        attributes[COMPOSITION], solid = str(rng.choice(["solid", "ground_glass"])), None
    return Mark(
        centre=centre.tolist(), whole=moved(mark.whole), solid=moved(solid), attributes=attributes
    )
