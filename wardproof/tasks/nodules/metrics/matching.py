"""Match a detector's marks to nodules. No result depends on the order of either."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from wardproof.schemas.base import Bools, Floats, Ints
from wardproof.schemas.ct.findings import MatchingRule, Spheres

WITHIN_MM = 10  # the furthest that a mark's centre may be from a nodule's, under `overlap`
MARK_LIMIT = 100  # the most marks that are kept on one scan, under `luna16`
NO_MARK = -1


class MatchOutcome(IntEnum):
    """What became of a mark. Only the first two count for or against a detector."""

    FALSE_POSITIVE = 0
    DETECTION = 1
    DOUBLE_DETECTION = 2
    ON_EXCLUDED = 3
    OVER_LIMIT = 4
    BELOW_THRESHOLD = 5
    SET_ASIDE = 6  # by a reviewer


@dataclass(frozen=True)
class Matching:
    """Each mark's `MatchOutcome`, and the index of the mark that detects each nodule.

    A nodule that was missed has NO_MARK.
    """

    outcomes: Ints
    detected_by: Ints

    @property
    def is_detected(self) -> Bools:
        """Whether each nodule was detected."""
        return np.asarray(self.detected_by != NO_MARK)

    @property
    def is_false(self) -> Bools:
        """Whether each mark is a false positive."""
        return np.asarray(self.outcomes == MatchOutcome.FALSE_POSITIVE)


def match(rule: MatchingRule, nodules: Spheres, marks: Spheres, excluded: Spheres) -> Matching:
    """Match marks to nodules, scan by scan.

    A mark that detects nothing, and hits an `excluded` finding, counts neither way.
    """
    outcomes = np.full(len(marks), MatchOutcome.FALSE_POSITIVE, np.int64)
    detected_by = np.full(len(nodules), NO_MARK)
    for mark_rows, nodule_rows, excluded_rows in rows_by_scan(marks, nodules, excluded):
        if rule == "luna16" and len(mark_rows) > MARK_LIMIT:
            kept = marks.scores[mark_rows] > marks.scores[mark_rows[MARK_LIMIT]]
            outcomes[mark_rows[~kept]] = MatchOutcome.OVER_LIMIT
            mark_rows = mark_rows[kept]
        scan_marks = marks.take(mark_rows)
        on_excluded, _ = find_hits(rule, excluded.take(excluded_rows), scan_marks)
        outcomes[mark_rows[on_excluded.any(axis=0)]] = MatchOutcome.ON_EXCLUDED
        hits, squared = find_hits(rule, nodules.take(nodule_rows), scan_marks)
        if not hits.any():
            continue
        if rule == "luna16":
            outcomes[mark_rows[hits.any(axis=0)]] = MatchOutcome.DOUBLE_DETECTION
            detected = np.flatnonzero(hits.any(axis=1))
            detecting = hits[detected].argmax(axis=1)  # the first hit has the highest score
        else:
            detected, detecting = _one_to_one(hits, squared, scan_marks.scores)
        detected_by[nodule_rows[detected]] = mark_rows[detecting]
        outcomes[mark_rows[detecting]] = MatchOutcome.DETECTION
    return Matching(outcomes, detected_by)


def match_above(
    threshold: float, rule: MatchingRule, nodules: Spheres, marks: Spheres, excluded: Spheres
) -> Matching:
    """Match as if the marks that score under the threshold had not been made."""
    kept = np.flatnonzero(marks.scores >= threshold)
    matching = match(rule, nodules, marks.take(kept), excluded)
    outcomes = np.full(len(marks), MatchOutcome.BELOW_THRESHOLD, np.int64)
    outcomes[kept] = matching.outcomes
    # NO_MARK is -1, so as an index it picks the NO_MARK that is appended.
    return Matching(outcomes, np.append(kept, NO_MARK)[matching.detected_by])


def rows_by_scan(marks: Spheres, *findings: Spheres) -> Iterator[list[Ints]]:
    """Yield, for each scan that has a mark, its rows in `marks` and in each of `findings`.

    Rows are in order of falling score, and then of position and size.
    """
    scans = np.unique(marks.scans)
    rows = []
    for spheres in (marks, *findings):
        order = np.lexsort((spheres.diameters, *spheres.centres.T, -spheres.scores, spheres.scans))
        starts = np.searchsorted(spheres.scans[order], scans)
        ends = np.searchsorted(spheres.scans[order], scans + 1)
        rows.append([order[start:end] for start, end in zip(starts, ends, strict=True)])
    return map(list, zip(*rows, strict=True))


def find_hits(rule: MatchingRule, findings: Spheres, marks: Spheres) -> tuple[Bools, Floats]:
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

    candidates = np.flatnonzero(hits.any(axis=0))
    ranks = 1 + np.unique(scores[candidates], return_inverse=True)[1]
    worth = ranks * (len(hits) * WITHIN_MM**2 + 1) - squared[:, candidates]
    nodules, marks = linear_sum_assignment(np.where(hits[:, candidates], worth, 0), maximize=True)
    is_hit = hits[nodules, candidates[marks]]
    return nodules[is_hit], candidates[marks[is_hit]]
