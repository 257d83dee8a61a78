import json
import math
import random

import numpy as np
import pytest

from benchmarks.fuzz_mutations import mutated
from benchmarks.fuzz_targets import targets
from wardproof.files.tables.delimited import parse_number
from wardproof.schemas.faults import Cause
from wardproof.vendor_adapters.parsing import as_number, to_floats

TARGETS = targets()


@pytest.mark.parametrize("name", TARGETS)
def test_any_bytes_give_a_named_fault_or_answers_in_range(name):
    form, seed, read = TARGETS[name]
    rng = random.Random(name)
    assert read(seed)[0] == ""
    causes = {read(mutated(form, seed, rng))[0] for _ in range(10 if form == "dicom" else 100)}
    assert causes - {""}
    assert causes <= {"", *Cause}


@pytest.mark.parametrize("name", [name for name in TARGETS if TARGETS[name].form == "xml"])
def test_an_element_may_have_256_attributes(name):
    _, seed, read = TARGETS[name]
    present = 'format="1"' in seed.decode()
    for count, cause in ((256, ""), (257, Cause.MALFORMED_OUTPUT)):
        more = "".join(f' a{index}=""' for index in range(count - present))
        assert read(seed.replace(b">", f"{more}>".encode(), 1))[0] == cause


def test_a_long_run_of_digits_that_is_no_number_is_refused():
    with pytest.raises(ValueError, match="not a number"):
        parse_number("1" * 100_000 + "x")
    assert [parse_number(text) for text in ("1.", ".5", "1.5e1", "12")] == [1, 0.5, 15, 12]
    assert math.isnan(as_number("0" * 1001))


def test_an_underscore_is_no_digit():
    _, seed, read = TARGETS["risks, our XML"]
    assert read(seed.replace(b"0.25", b"0_1"))[0] == Cause.RISK_NOT_A_NUMBER


def test_a_whole_number_too_large_for_a_float_is_infinite():
    parsed = to_floats([10**5000, -(10**400), math.nan, 0.5, None, True], truth_values=True)
    assert np.array_equal(parsed, [np.inf, -np.inf, np.nan, 0.5, np.nan, 1], equal_nan=True)


def test_records_may_share_a_list_of_hours_but_not_outnumber_the_bytes():
    read = TARGETS["risks, mapped JSON"].read
    fair = {"id": "s00000", "t": [1, 2], "a": 0, "of": [{"p": [0.1, 0.2]}]}
    assert read(json.dumps(fair).encode())[0] == ""
    swollen = fair | {"t": [1] * 50, "of": [{"p": 0}] * 50}
    assert read(json.dumps(swollen).encode())[0] == Cause.OUTPUT_FLOOD
