import numpy as np
import pytest

from wardproof.files.packed import Packed


@pytest.mark.parametrize("sizes", [(), (0,), (1, 255, 256), (3000, 70_000)])
@pytest.mark.parametrize("decimals", [1, 12])
def test_packed_parts_join_to_the_same_bits(sizes, decimals):
    rng = np.random.default_rng(0)
    parts = [rng.normal(size=size).round(decimals) for size in sizes]
    for part in parts:
        part[::97] = np.nan
    joined = Packed.joined([Packed.of(part) for part in parts])
    assert joined.values().tobytes() == b"".join(part.tobytes() for part in parts)
    assert decimals > 1 or joined.indices.itemsize == 1
