import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.nodules import spheres
from wardproof.tasks.nodules.metrics.match_review import (
    ambiguous_matches,
    apply_overrides,
    as_ruling,
)
from wardproof.tasks.nodules.metrics.matching import MatchOutcome, match, match_above

NONE = spheres()


@pytest.mark.parametrize(
    ("nodules", "marks", "expected"),
    [
        ([(0, 8)], [(1, 8)], {}),
        ([(0, 8)], [(30, 8)], {}),
        ([(0, 8), (9, 6)], [(1, 8)], {0: "neighbours"}),
        ([(0, 16)], [(-3, 8, 0.9), (4, 8, 0.6)], {1: "two_lobed"}),
        ([(0, 8)], [(7, 8)], {0: "slight_overlap"}),
        ([(0, 6)], [(8, 4)], {0: "near_miss"}),
        ([(0, 28)], [(11, 20)], {0: "near_miss"}),
        ([(0, 8)], [(7, 8, 0.1)], {}),
    ],
)
def test_which_marks_are_doubtful(nodules, marks, expected):
    nodules = spheres(*nodules)
    marks = spheres(*marks)
    matching = match_above(0.5, "overlap", nodules, marks, NONE)
    assert ambiguous_matches("overlap", nodules, marks, matching) == expected


@pytest.mark.parametrize(
    ("rulings", "found_by", "false"),
    [
        ({}, [0, -1], [1, 2]),
        ({1: (0,)}, [0, -1], [2]),  # a second lobe
        ({0: (0, 1)}, [0, 0], [1, 2]),  # one mark over two neighbours
        ({0: "false"}, [-1, -1], [0, 1, 2]),
        ({0: (1,), 1: (0,)}, [1, 0], [2]),
        ({2: "neither"}, [0, -1], [1]),
    ],
)
def test_a_ruling_changes_its_own_mark_alone(rulings, found_by, false):
    nodules = spheres((0, 10), (14, 6))
    marks = spheres((1, 8, 0.9), (-3, 6, 0.7), (50, 5, 0.8))
    after = apply_overrides(match("overlap", nodules, marks, NONE), marks.scores, rulings)
    assert (after.detected_by.tolist(), np.flatnonzero(after.is_false).tolist()) == (
        found_by,
        false,
    )


PLACES = st.lists(st.tuples(st.integers(0, 25), st.integers(3, 14), st.integers(0, 4)), max_size=6)


@given(PLACES, PLACES, st.sampled_from(["overlap", "luna16"]), st.integers(0, 4))
def test_ruling_as_the_rule_did_changes_no_count(nodules, marks, rule, threshold):
    nodules = spheres(*nodules)
    marks = spheres(*marks)
    before = match_above(threshold, rule, nodules, marks, NONE)
    counted = np.flatnonzero(before.outcomes != MatchOutcome.BELOW_THRESHOLD)
    assert counted.tolist() == np.flatnonzero(marks.scores >= threshold).tolist()
    after = apply_overrides(
        before, marks.scores, {mark: as_ruling(before, mark) for mark in counted}
    )
    assert after.detected_by.tolist() == before.detected_by.tolist()
    assert after.is_false.tolist() == before.is_false.tolist()
