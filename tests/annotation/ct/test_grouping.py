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
    theirs = {frozenset(cluster.index) for _, cluster in marks.groupby("pylidc_cluster")}
    ours = {
        frozenset(scan.index[members])
        for _, scan in marks.groupby("scan_id")
        for members in group_indices(
            scan[["x_mm", "y_mm", "z_mm"]].to_numpy(),
            scan.diameter_mm.to_numpy(),
            list(map(str, scan.index)),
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
        numbers = np.array([row[1:] for row in rows], float)
        grouped = group_indices(numbers[:, :3], numbers[:, 3], [row[0] for row in rows])
        assert sorted(index for members in grouped for index in members) == list(range(len(rows)))
        return sorted(sorted(rows[index] for index in members) for members in grouped)

    grouped = groups(marks)
    assert grouped == groups(random.sample(marks, len(marks)))
    assert all(len({row[0] for row in members}) == len(members) for members in grouped)


def test_touching_nodules_stay_two_if_a_reader_saw_two():
    left = mark(0, 8)
    right = mark(6, 8)
    findings = group_marks({"a": [left, right], "b": [mark(5, 8), mark(1, 8)], "c": [mark(4, 14)]})
    assert [(finding.centre[0], sorted(finding.marks)) for finding in findings] == [
        (0.5, ["a", "b"]),
        (5, list("abc")),
    ]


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
        str(reader): [
            mark(0, size, calcification="diffuse" if reader < calcified else "none")
            if size
            else Mark(centre=(0, 0, 0), whole=None)
        ]
        for reader, size in enumerate(sizes)
    }
    (finding,) = group_marks(marks)
    assert finding.kind(2, (4, 30)) == kind


@pytest.mark.parametrize(
    ("given", "answer"),
    [("aab", "a"), ("ab", "no majority"), ("--b", "b"), ("--", "not given")],
)
def test_an_attribute_is_the_commonest_answer(given, answer):
    marks = {
        str(reader): [mark(0, 5, **({} if lobe == "-" else {"lobe": lobe}))]
        for reader, lobe in enumerate(given)
    }
    assert group_marks(marks)[0].answer("lobe") == answer


def test_a_solid_part_is_the_mean_of_those_who_measured_one():
    marks = [
        mark(0, 12).model_copy(update={"solid": size and mark(0, size).whole})
        for size in (4, 7, None)
    ]
    assert (
        group_marks(dict(zip("abc", ([one_mark] for one_mark in marks), strict=True)))[0].solid_size
        == 5.5
    )
