import itertools

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_curve

from wardproof.metrics.weighted_sums import Weights
from wardproof.schemas.ct.findings import Spheres
from wardproof.tasks.nodules.metrics.detection import DetectionStatistic
from wardproof.tasks.nodules.metrics.matching import NO_MARK, MatchOutcome, match
from wardproof.tasks.nodules.schemas.metrics import FROC_RATES

FALSE, FOUND, DOUBLE, IGNORED, OVER, *_ = MatchOutcome


def along(*rows):
    """Spheres on one line of one scan: each a position, a diameter and perhaps a score."""
    at, diameters, scores = np.array([(*row, 0)[:3] for row in rows], float).reshape(-1, 3).T
    centres = np.outer(at, [0.6, 0, 0.8]) + np.array([-128.7, 33.1, -298.4])
    return Spheres(np.zeros(len(rows), np.int64), centres, diameters, scores)


def crowded(rng, count, scans=6):
    centres = rng.integers(0, 5, (count, 3)) * 4.0
    return Spheres(
        rng.integers(scans, size=count),
        centres,
        rng.integers(1, 16, count) * 1.0,
        rng.integers(6, size=count) / 5,
    )


@pytest.mark.parametrize(
    ("rule", "nodules", "marks", "excluded", "fates"),
    [
        ("overlap", [(0, 30)], [(10, 4)], [], [FOUND]),
        ("overlap", [(0, 30)], [(10.01, 4)], [], [FALSE]),
        ("overlap", [(0, 6)], [(4.99, 4)], [], [FOUND]),
        ("overlap", [(0, 6)], [(5, 4)], [], [FALSE]),
        ("overlap", [(0, 6)], [(2, 0), (1, 0)], [], [FALSE, FOUND]),
        ("overlap", [(0, 6)], [(2, 0, 0.9), (1, 0, 0.2)], [], [FOUND, FALSE]),
        ("overlap", [(0, 8), (6, 8)], [(2, 4, 0.9), (-3, 4, 0.1)], [], [FOUND, FOUND]),
        (
            "overlap",
            [(0, 6)],
            [(1, 4), (40, 4), (41, 4)],
            [(2, 6), (40, 5)],
            [FOUND, IGNORED, IGNORED],
        ),
        ("luna16", [(0, 6)], [(2.99, 0), (3.01, 20)], [], [FOUND, FALSE]),
        ("luna16", [(0, 40)], [(1, 0, 0.2), (15, 0, 0.9)], [(0, 10)], [DOUBLE, FOUND]),
        ("luna16", [], [(1, 0)], [(0, 10), (2, 10)], [IGNORED]),
        ("luna16", [(0, 6)], [], [], []),
    ],
)
def test_worked_cases(rule, nodules, marks, excluded, fates):
    assert match(rule, along(*nodules), along(*marks), along(*excluded)).outcomes.tolist() == fates


def test_one_mark_finds_two_nodules_only_under_luna16():
    scene = along((0, 8), (3, 8)), along((1, 4)), along()
    assert match("luna16", *scene).detected_by.tolist() == [0, 0]
    assert match("overlap", *scene).detected_by.tolist() == [0, NO_MARK]


def test_luna16_drops_all_that_tie_with_a_scans_101st_mark():
    marks = along(*((index * 20, 0, min(index, 98) * -1) for index in range(103)))
    assert match("luna16", along(), marks, along()).outcomes.tolist() == [FALSE] * 98 + [OVER] * 5
    assert OVER not in match("overlap", along(), marks, along()).outcomes
    assert OVER not in match("luna16", along(), marks.take(np.arange(100)), along()).outcomes


@pytest.mark.parametrize("seed", range(20))
def test_overlap_pairs_as_many_as_scipy_can_at_every_threshold(seed):
    rng = np.random.default_rng(seed)
    nodules = crowded(rng, 30)
    marks = crowded(rng, 50)
    found_by = match("overlap", nodules, marks, along()).detected_by
    distances = cdist(nodules.centres, marks.centres)
    hits = (distances <= 10) & (2 * distances < np.add.outer(nodules.diameters, marks.diameters))
    hits &= np.equal.outer(nodules.scans, marks.scans)
    finders = found_by[found_by != NO_MARK]
    assert hits[found_by != NO_MARK, finders].all()
    assert len(set(finders)) == len(finders) > 10
    for threshold in np.unique(marks.scores):
        most = maximum_bipartite_matching(csr_array(hits & (marks.scores >= threshold)))
        assert (marks.scores[finders] >= threshold).sum() == (most >= 0).sum()


@pytest.mark.parametrize(
    ("rule", "seed"), list(itertools.product(["luna16", "overlap"], range(10)))
)
def test_the_order_of_the_rows_changes_nothing(rule, seed):
    rng = np.random.default_rng(seed)
    scene = [crowded(rng, count) for count in (30, 60, 8)]

    def outcome(nodules, marks, excluded):
        matching = match(rule, nodules, marks, excluded)
        rows = np.column_stack(list(vars(marks).values()))
        pairs = np.column_stack(
            [nodules.scans, nodules.centres, nodules.diameters, rows[matching.detected_by]]
        )
        return [
            sorted(table.tolist())
            for table in (
                np.column_stack([rows, matching.outcomes]),
                pairs[matching.detected_by != NO_MARK],
            )
        ]

    assert outcome(*scene) == outcome(*(table.take(rng.permutation(len(table))) for table in scene))


@pytest.mark.parametrize("seed", range(10))
def test_the_froc_curve_is_scikit_learns_weighted_roc_curve_rescaled(seed):
    rng = np.random.default_rng(seed)
    nodules = crowded(rng, 25, 9)
    marks = crowded(rng, 90, 9)
    weights = rng.uniform(0.2, 3, 10)
    matching = match("overlap", nodules, marks, along())
    got = DetectionStatistic(matching, nodules, marks, np.arange(10).astype(str), scored=True)(
        Weights(weights[:, None])
    )
    true = matching.outcomes == FOUND
    mark_weights = weights[marks.scans]
    false_rate, true_rate, _ = roc_curve(
        true, marks.scores, sample_weight=mark_weights, drop_intermediate=False
    )
    recall = mark_weights[true].sum() / weights[nodules.scans].sum()
    wanted = np.interp(
        FROC_RATES, false_rate * mark_weights[~true].sum() / weights.sum(), true_rate * recall
    )
    np.testing.assert_allclose([got[f"froc.{index}.sensitivity"][0] for index in range(7)], wanted)
    assert (got["cpm"][0], got["recall"][0]) == pytest.approx((wanted.mean(), recall))


def test_a_vertical_step_at_a_rate_is_read_at_its_top():
    nodules = along((0, 6), (50, 6))
    marks = along((0, 0, 0.9), (25, 0, 0.8), (50, 0, 0.7))
    matching = match("luna16", nodules, marks, along())
    got = DetectionStatistic(matching, nodules, marks, np.arange(2).astype(str), scored=True)(
        Weights(np.ones((2, 1)))
    )
    assert [got[f"froc.{index}.sensitivity"][0] for index in range(4)] == [0.5, 0.5, 1, 1]
