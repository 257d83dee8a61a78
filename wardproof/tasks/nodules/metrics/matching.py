"""Match a detector's marks to nodules. No result depends on the order of either."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from wardproof.schemas.base import Bools, Floats, Ints
from wardproof.schemas.ct.findings import MatchingRule, Spheres

WITHIN_MM = 10
MARK_LIMIT = 100
NONE = -1


class MatchOutcome(IntEnum):
    FALSE_POSITIVE = 0
    DETECTION = 1
    DOUBLE_DETECTION = 2
    ON_EXCLUDED = 3
    OVER_LIMIT = 4
    BELOW_THRESHOLD = 5
    SET_ASIDE = 6  # by a reviewer


@dataclass(frozen=True)
class Matching:
    """Each mark's `MatchOutcome`, and the mark that detects each nodule, or NONE."""

    fates: Ints
    found_by: Ints

    @property
    def found(self) -> Bools:
        return np.asarray(self.found_by != NONE)

    @property
    def false(self) -> Bools:
        return np.asarray(self.fates == MatchOutcome.FALSE_POSITIVE)


def match(rule: MatchingRule, nodules: Spheres, marks: Spheres, excluded: Spheres) -> Matching:
    """A mark that detects nothing, and hits an `excluded` finding, counts neither way."""
    fates, found_by = np.zeros(len(marks), np.int64), np.full(len(nodules), NONE)
    for own, theirs, others in by_scan(marks, nodules, excluded):
        if rule == "luna16" and len(own) > MARK_LIMIT:
            kept = marks.scores[own] > marks.scores[own[MARK_LIMIT]]
            fates[own[~kept]], own = MatchOutcome.OVER_LIMIT, own[kept]
        marked = marks.take(own)
        fates[own[hits_of(rule, excluded.take(others), marked)[0].any(axis=0)]] = (
            MatchOutcome.ON_EXCLUDED
        )
        hits, distances = hits_of(rule, nodules.take(theirs), marked)
        if not hits.any():
            continue
        if rule == "luna16":
            fates[own[hits.any(axis=0)]] = MatchOutcome.DOUBLE_DETECTION
            found = np.flatnonzero(hits.any(axis=1))
            finders = hits[found].argmax(axis=1)
        else:
            found, finders = _one_to_one(hits, distances, marked.scores)
        found_by[theirs[found]], fates[own[finders]] = own[finders], MatchOutcome.DETECTION
    return Matching(fates, found_by)


def match_above(
    threshold: float, rule: MatchingRule, nodules: Spheres, marks: Spheres, excluded: Spheres
) -> Matching:
    """Match as if the marks that score under the threshold had not been made."""
    kept = np.flatnonzero(marks.scores >= threshold)
    own, fates = match(rule, nodules, marks.take(kept), excluded), np.empty(len(marks), np.int64)
    fates[:], fates[kept] = MatchOutcome.BELOW_THRESHOLD, own.fates
    return Matching(fates, np.append(kept, NONE)[own.found_by])


def by_scan(marks: Spheres, *findings: Spheres) -> Iterator[list[Ints]]:
    """Yield the rows of each marked scan, by falling score and then by position and size."""
    scans, rows = np.unique(marks.scans), []
    for x in (marks, *findings):
        order = np.lexsort((x.diameters, *x.centres.T, -x.scores, x.scans))
        starts, ends = (np.searchsorted(x.scans[order], scans + n) for n in (0, 1))
        rows.append([order[a:b] for a, b in zip(starts, ends, strict=True)])
    return map(list, zip(*rows, strict=True))


def hits_of(rule: MatchingRule, findings: Spheres, marks: Spheres) -> tuple[Bools, Floats]:
    """Return whether each mark (a column) hits each finding (a row), and their squared distances.

    `luna16`: the mark's centre is inside the finding. Source: Setio et al., arXiv:1612.08012.
    `overlap`: their centres are within 10 mm, and as spheres they overlap.
    """
    squared = ((findings.centres[:, None] - marks.centres) ** 2).sum(axis=2)
    radii = findings.diameters[:, None] / 2
    if rule == "luna16":
        return squared < radii**2, squared
    squared = squared.round(9)  # so that 10 mm as written is 10 mm, wherever the origin lies
    reach = ((radii + marks.diameters / 2) ** 2).round(9)
    return (squared <= WITHIN_MM**2) & (squared < reach), squared


def _one_to_one(hits: Bools, squared: Floats, scores: Floats) -> tuple[Ints, Ints]:
    """Pair as many nodules as can be; then with the highest scores; then the nearest.

    So at any threshold, the pairs above it are as many as the marks above it alone could make.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import

    able = np.flatnonzero(hits.any(axis=0))
    ranks = 1 + np.unique(scores[able], return_inverse=True)[1]
    worth = ranks * (len(hits) * WITHIN_MM**2 + 1) - squared[:, able]
    found, finders = linear_sum_assignment(np.where(hits[:, able], worth, 0), maximize=True)
    real = hits[found, able[finders]]
    return found[real], able[finders[real]]
