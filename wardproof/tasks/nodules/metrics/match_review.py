"""The matches that deserve a radiologist's eye, and what their rulings change."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from wardproof.schemas.base import Floats
from wardproof.schemas.ct.findings import AmbiguousMatch, MatchingRule, Spheres
from wardproof.tasks.nodules.metrics.matching import (
    NO_MARK,
    WITHIN_MM,
    Matching,
    MatchOutcome,
    find_hits,
    rows_by_scan,
)

# A ruling on a mark: the nodules that it detects, or that it is false, or counts neither way.
MatchOverride = tuple[int, ...] | Literal["false", "neither"]

_UNMATCHED = (MatchOutcome.OVER_LIMIT, MatchOutcome.BELOW_THRESHOLD)


def ambiguous_matches(
    rule: MatchingRule, nodules: Spheres, marks: Spheres, matching: Matching
) -> dict[int, AmbiguousMatch]:
    """Return the marks whose match is doubtful, each with the first reason that applies.

    Definition: a mark is near a nodule if they overlap or their centres are within 10 mm. It has
    `neighbours` if it is near two. It is `two_lobed` if it hits a nodule that another mark
    detects. It is a `slight_overlap` if it hits with neither centre inside the other, and a
    `near_miss` if it is near and does not hit.
    """
    reasons: dict[int, AmbiguousMatch] = {}
    for mark_rows, nodule_rows in rows_by_scan(marks, nodules):
        mark_rows = mark_rows[~np.isin(matching.outcomes[mark_rows], _UNMATCHED)]
        hits, squared = find_hits(rule, nodules.take(nodule_rows), marks.take(mark_rows))
        nodule_radii = nodules.diameters[nodule_rows, None] / 2
        mark_radii = marks.diameters[mark_rows] / 2
        near = (squared <= WITHIN_MM**2) | (squared < (nodule_radii + mark_radii) ** 2)
        centres_outside = squared >= np.maximum(nodule_radii, mark_radii) ** 2
        tests: dict[AmbiguousMatch, Any] = {
            "neighbours": near.sum(axis=0) > 1,
            "two_lobed": hits.any(axis=0)
            & (matching.outcomes[mark_rows] != MatchOutcome.DETECTION),
            "slight_overlap": (hits & centres_outside).any(axis=0),
            "near_miss": near.any(axis=0) & matching.is_false[mark_rows],
        }
        for reason, applies in tests.items():
            for mark in mark_rows[applies].tolist():
                reasons.setdefault(mark, reason)
    return dict(sorted(reasons.items()))


def as_ruling(matching: Matching, mark: int) -> MatchOverride:
    """Return what a matching makes of a mark, as a reviewer would put it."""
    detected = tuple(np.flatnonzero(matching.detected_by == mark).tolist())
    if detected:
        return detected
    return "false" if matching.outcomes[mark] == MatchOutcome.FALSE_POSITIVE else "neither"


def apply_overrides(
    matching: Matching, scores: Floats, rulings: Mapping[int, MatchOverride]
) -> Matching:
    """Return the matching with reviewers' rulings in place of the rule's.

    A ruling changes its own mark alone, and nothing is matched anew. Of several marks on one
    nodule, the highest detects it and the others count neither way.
    """
    outcomes = matching.outcomes.copy()
    detected_by = matching.detected_by.copy()
    detected_by[np.isin(detected_by, list(rulings))] = NO_MARK
    for mark, ruling in sorted(rulings.items()):
        if ruling == "false":
            outcomes[mark] = MatchOutcome.FALSE_POSITIVE
        elif isinstance(ruling, str):
            outcomes[mark] = MatchOutcome.SET_ASIDE
        else:
            outcomes[mark] = MatchOutcome.DETECTION
            for nodule in ruling:
                if detected_by[nodule] == NO_MARK or scores[mark] > scores[detected_by[nodule]]:
                    detected_by[nodule] = mark
    detects_a_nodule = np.isin(np.arange(len(outcomes)), detected_by)
    outscored = (outcomes == MatchOutcome.DETECTION) & ~detects_a_nodule
    return Matching(np.where(outscored, MatchOutcome.DOUBLE_DETECTION, outcomes), detected_by)
