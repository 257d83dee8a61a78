import pytest
from hypothesis import given
from hypothesis import strategies as st

from wardproof.annotation import consensus
from wardproof.schemas.reads import Read, StayAnnotation

NO = "not_septic"
UNSURE = "cannot_tell"


def answer(call):
    return (
        StayAnnotation(call=call)
        if isinstance(call, str)
        else StayAnnotation(call="septic", onset_hour=call)
    )


def ruling(calls, arbiter=None, readers=3, within=6):
    reads = [
        Read(case_id="s", reader=f"r{number}", answer=answer(call))
        for number, call in enumerate(calls)
    ]
    if arbiter is not None:
        reads.append(Read(case_id="s", reader="a", seat="arbiter", answer=answer(arbiter)))
    return consensus.settle_stay(reads, readers=readers, onset_within=within)


@pytest.mark.parametrize(
    ("calls", "arbiter", "readers", "result"),
    [
        ([NO, NO, 9], None, 3, NO),
        ([NO, NO], None, 3, NO),
        ([10, 12, 16], None, 3, 12),
        ([10, 13, NO], None, 3, 12),
        ([-3, 0, UNSURE], None, 3, -1),
        ([10, 16], None, 2, 13),
        ([10, 17], None, 2, consensus.ONSETS_APART),
        ([10, 11, 17], None, 3, consensus.ONSETS_APART),
        ([10, 17], 15, 2, 15),
        ([10, 17], NO, 2, NO),
        ([10, 17], None, 3, consensus.AWAITS_READS),
        ([10, NO], None, 3, consensus.AWAITS_READS),
        ([10, NO], 10, 3, 10),
        ([10, NO], None, 2, consensus.NO_MAJORITY),
        ([10, NO, UNSURE], None, 3, consensus.NO_MAJORITY),
        ([UNSURE, UNSURE, NO], None, 3, consensus.NO_MAJORITY),
        ([UNSURE, UNSURE], 0, 2, 0),
        ([10, NO], UNSURE, 2, consensus.ARBITER_UNSURE),
        ([NO, NO], 10, 2, NO),
        ([], None, 3, consensus.AWAITS_READS),
        ([NO], None, 0, consensus.AWAITS_READS),
        ([NO, NO, 4, 4], None, 0, consensus.NO_MAJORITY),
        ([NO, NO, 4, 5, 7], None, 0, 5),
    ],
)
def test_worked_cases(calls, arbiter, readers, result):
    got = ruling(calls, arbiter, readers)
    if isinstance(result, str) and result.startswith("unsettled"):
        assert (got.answer, got.unsettled) == (None, result)
    else:
        assert (got.answer, got.unsettled) == (answer(result), "")


@given(st.lists(st.sampled_from([NO, UNSURE]) | st.integers(-5, 20), max_size=5), st.data())
def test_a_label_needs_two_readers_who_say_so_in_whatever_order(calls, data):
    got = ruling(calls)
    assert got == ruling(data.draw(st.permutations(calls)))
    assert (got.answer is None) == bool(got.unsettled)
    onsets = [call for call in calls if isinstance(call, int)]
    if got.answer == answer(NO):
        assert calls.count(NO) >= max(2, len(calls) / 2 + 0.5)
    elif got.answer:
        assert len(onsets) >= max(2, len(calls) / 2 + 0.5)
        assert max(onsets) - 6 <= min(onsets) <= got.answer.onset_hour <= max(onsets)
