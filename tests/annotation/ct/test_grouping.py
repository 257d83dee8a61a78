import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.nodules import mark
from tests.support import real_data
from wardproof.annotation.ct.grouping import group_indices, group_marks
from wardproof.schemas.ct.annotations import Mark


def test_grouping_agrees_with_pylidc_on_the_radiologists_marks():
    """The table does not say which marks share a reader, so each gets its own."""
    marks = pd.read_csv(real_data("lidc", "doi:10.7937/K9/TCIA.2015.LO9QL9SX") / "marks.csv")
    theirs = {frozenset(x.index) for _, x in marks.groupby("pylidc_cluster")}
    ours = {
        frozenset(x.index[members])
        for _, x in marks.groupby("scan_id")
        for members in group_indices(
            x[["x_mm", "y_mm", "z_mm"]].to_numpy(),
            x.diameter_mm.to_numpy(),
            list(map(str, x.index)),
        )
    }
    assert (len(theirs), len(ours), len(ours & theirs)) == (2651, 2640, 2623)


MARKS = st.lists(
    st.tuples(st.sampled_from("abc"), *[st.integers(0, 6)] * 3, st.integers(2, 9)),
    min_size=1,
    max_size=10,
)


@given(MARKS, st.randoms())
def test_each_mark_is_in_one_group_whatever_the_order_and_no_reader_votes_twice(marks, random):
    def groups(rows):
        numbers = np.array([x[1:] for x in rows], float)
        found = group_indices(numbers[:, :3], numbers[:, 3], [x[0] for x in rows])
        assert sorted(n for x in found for n in x) == list(range(len(rows)))
        return sorted(sorted(rows[n] for n in x) for x in found)

    found = groups(marks)
    assert found == groups(random.sample(marks, len(marks)))
    assert all(len({x[0] for x in own}) == len(own) for own in found)


def test_touching_nodules_stay_two_if_a_reader_saw_two():
    left, right = mark(0, 8), mark(6, 8)
    found = group_marks({"a": [left, right], "b": [mark(5, 8), mark(1, 8)], "c": [mark(4, 14)]})
    assert [(x.centre[0], sorted(x.marks)) for x in found] == [(0.5, ["a", "b"]), (5, list("abc"))]


@pytest.mark.parametrize(
    ("sizes", "calcified", "kind"),
    [
        ([4, 4], 0, "nodule"),
        ([3.8, 4.2, 4], 0, "nodule"),
        ([3.9, 3.9], 0, "too_small"),
        ([30, 30], 0, "nodule"),
        ([30, 30.2], 0, "too_large"),
        ([9], 0, "too_few_readers"),
        ([5, None, None], 0, "too_few_readers"),
        ([None, None], 0, "too_small"),
        ([9], 1, "calcified"),
        ([9, 9], 1, "calcified"),
        ([9, 9, 9], 1, "nodule"),
    ],
)
def test_what_two_votes_and_4_to_30_mm_keep(sizes, calcified, kind):
    marks = {
        str(n): [
            mark(0, x, calcification="diffuse" if n < calcified else "none")
            if x
            else Mark(centre=(0, 0, 0), whole=None)
        ]
        for n, x in enumerate(sizes)
    }
    (found,) = group_marks(marks)
    assert found.kind(2, (4, 30)) == kind


@pytest.mark.parametrize(
    ("given", "answer"),
    [("aab", "a"), ("ab", "no majority"), ("--b", "b"), ("--", "not given")],
)
def test_an_attribute_is_the_commonest_answer(given, answer):
    marks = {str(n): [mark(0, 5, **({} if x == "-" else {"lobe": x}))] for n, x in enumerate(given)}
    assert group_marks(marks)[0].answer("lobe") == answer


def test_a_solid_part_is_the_mean_of_those_who_measured_one():
    marks = [mark(0, 12).model_copy(update={"solid": x and mark(0, x).whole}) for x in (4, 7, None)]
    assert group_marks(dict(zip("abc", ([x] for x in marks), strict=True)))[0].solid_size == 5.5
