"""The matches that deserve a radiologist's eye, and what their rulings change."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from wardproof.schemas.base import Floats
from wardproof.schemas.ct.findings import AmbiguousMatch, MatchingRule, Spheres
from wardproof.tasks.nodules.metrics.matching import (
    NONE,
    WITHIN_MM,
    Matching,
    MatchOutcome,
    by_scan,
    hits_of,
)

MatchOverride = (
    tuple[int, ...] | Literal["false", "neither"]
)  # the nodules that a mark detects, if any


def doubts(
    rule: MatchingRule, nodules: Spheres, marks: Spheres, matching: Matching
) -> dict[int, AmbiguousMatch]:
    """Return why each doubtful mark is so. The first reason that applies is given.

    Definition: a mark is near a nodule if they overlap or their centres are within 10 mm. It has
    `neighbours` if it is near two. It is `two_lobed` if it hits a nodule that another mark
    detects. It is a `slight_overlap` if it hits with neither centre inside the other, and a
    `near_miss` if it is near and does not hit.
    """
    found: dict[int, AmbiguousMatch] = {}
    for own, theirs in by_scan(marks, nodules):
        own = own[
            ~np.isin(matching.fates[own], (MatchOutcome.OVER_LIMIT, MatchOutcome.BELOW_THRESHOLD))
        ]
        hits, squared = hits_of(rule, nodules.take(theirs), marks.take(own))
        radii, own_radii = nodules.diameters[theirs, None] / 2, marks.diameters[own] / 2
        near = (squared <= WITHIN_MM**2) | (squared < (radii + own_radii) ** 2)
        tests: dict[AmbiguousMatch, Any] = {
            "neighbours": near.sum(axis=0) > 1,
            "two_lobed": hits.any(axis=0) & (matching.fates[own] != MatchOutcome.DETECTION),
            "slight_overlap": (hits & (squared >= np.maximum(radii, own_radii) ** 2)).any(axis=0),
            "near_miss": near.any(axis=0) & matching.false[own],
        }
        for doubt, met in reversed(tests.items()):
            found |= dict.fromkeys(own[met].tolist(), doubt)
    return dict(sorted(found.items()))


def ruling_of(matching: Matching, mark: int) -> MatchOverride:
    """Return what a matching makes of a mark, as a reviewer would put it."""
    detected = tuple(np.flatnonzero(matching.found_by == mark).tolist())
    return detected or (
        "false" if matching.fates[mark] == MatchOutcome.FALSE_POSITIVE else "neither"
    )


def overridden(
    matching: Matching, scores: Floats, rulings: Mapping[int, MatchOverride]
) -> Matching:
    """A ruling changes its own mark alone, and nothing is matched anew.

    Of several marks on one nodule, the highest detects it and the others count neither way.
    """
    fates, found_by = matching.fates.copy(), matching.found_by.copy()
    found_by[np.isin(found_by, list(rulings))] = NONE
    for mark, ruling in sorted(rulings.items()):
        if isinstance(ruling, str):
            fates[mark] = (
                MatchOutcome.FALSE_POSITIVE if ruling == "false" else MatchOutcome.SET_ASIDE
            )
            continue
        fates[mark] = MatchOutcome.DETECTION
        for nodule in ruling:
            if found_by[nodule] == NONE or scores[mark] > scores[found_by[nodule]]:
                found_by[nodule] = mark
    second = (fates == MatchOutcome.DETECTION) & ~np.isin(np.arange(len(fates)), found_by)
    return Matching(np.where(second, MatchOutcome.DOUBLE_DETECTION, fates), found_by)
