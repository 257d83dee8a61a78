import numpy as np
import pytest

from tests.scan_ward import STORED
from wardproof.annotation.ct.sides import find_midline
from wardproof.schemas.ct.series import Acquisition, Series, Slice


def chest(way, middle, opaque):
    """A synthetic chest that lies off the middle of its image, beside a table."""
    position, orientation = STORED[way]
    across, down = np.reshape(orientation, (2, 3))
    rows, columns = np.indices((256, 256))[..., None]
    points = 2.0 * (rows * down + columns * across)
    points += [middle + 50, 10, 0] - points.mean(axis=(0, 1))
    x = points[..., 0] - middle
    y = points[..., 1]
    values = np.where((x / 170) ** 2 + (y / 110) ** 2 < 1, 30, -1000)
    for lung in (-80,) if opaque else (-80, 80):
        values[((x - lung) / 60) ** 2 + (y / 80) ** 2 < 1] = -850
    values[(np.abs(y - 125) < 3) & (np.abs(x - 50) < 200)] = 300
    unused = dict.fromkeys(("chest", "contrast", "derived", "lossy"), False)
    unused |= dict.fromkeys(("manufacturer", "model", "kernel"), "")
    acquisition = Acquisition(
        rows=256,
        columns=256,
        pixel_spacing=(2, 2),
        orientation=orientation,
        thickness=2,
        signed=True,
        padding=None,
        patient_position=position,
        kvp=None,
        **unused,
    )
    slices = tuple(
        Slice(position=(*points[0, 0, :2], 2 * index), slope=1, intercept=0, tube_current=None)
        for index in range(3)
    )
    return Series(acquisition, slices, np.stack([values] * 3))


@pytest.mark.parametrize("way", STORED)
@pytest.mark.parametrize(("middle", "opaque"), [(0, False), (180, True), (-95, False)])
def test_the_midline_is_the_bodys_however_it_lies_and_with_one_lung_opaque(way, middle, opaque):
    midline = find_midline(chest(way, middle, opaque))
    assert midline == pytest.approx((middle, 20.4), abs=2)
    assert [midline.side_of(middle + offset) for offset in (-30, 10, 30)] == ["right", None, "left"]
