"""Which side of the patient a mark is on, and which answers to the form name a side."""

from collections.abc import Mapping
from typing import NamedTuple, get_args

import numpy as np
from scipy import ndimage

from wardproof.schemas.base import Floats
from wardproof.schemas.ct.annotations import LOBE
from wardproof.schemas.ct.findings import Lobe
from wardproof.schemas.ct.series import Series

# By question, the side that each answer names.
SIDES: Mapping[str, Mapping[str, str]] = {
    LOBE: {lobe: "right" if lobe.startswith("right") else "left" for lobe in get_args(Lobe)},
    "laterality": {"right": "right", "left": "left"},
}
_EITHER_SIDE = 0.06  # of the body's width, for a lung can reach a little across the midline
_DENSER_THAN_LUNG = -500  # HU
_SMALLEST_BODY = 0.1  # of the image
_SLICES = 9  # that are looked at
_PIXELS_ACROSS = 128  # that are looked at on each


class Midline(NamedTuple):
    """The middle of the body in patient coordinates, where x grows towards the patient's left.

    Within `margin` millimetres of it, a mark could be in either lung.
    """

    x: float
    margin: float

    def side_of(self, x: float) -> str | None:
        """Return the side of the patient that `x` is on, or None if it is near the midline."""
        if abs(x - self.x) <= self.margin:
            return None
        return "left" if x > self.x else "right"


def find_midline(series: Series) -> Midline:
    """Find the body's midline from the pixels. A patient seldom lies at x = 0, or mid-image."""
    slices = np.linspace(0, len(series.slices) - 1, _SLICES + 2)[1:-1].round().astype(int)
    bodies = [_body_x(series, index) for index in slices.tolist()]
    middle, width = np.median([(body.mean(), np.ptp(body)) for body in bodies], axis=0)
    return Midline(float(middle), float(_EITHER_SIDE * width))


def _body_x(series: Series, index: int) -> Floats:
    """Return the x of the body's pixels on a slice, or of all pixels if it shows no body."""
    image = series.slices[index]
    step = max(max(series.size[:2]) // _PIXELS_ACROSS, 1)
    stored = series.pixels[index, ::step, ::step]
    dense = stored * image.slope + image.intercept > _DENSER_THAN_LUNG
    if series.acquisition.padding is not None:
        dense &= stored != series.acquisition.padding
    # Opening separates the body from the thin shell of the table.
    components, _ = ndimage.label(ndimage.binary_opening(ndimage.binary_fill_holes(dense)))
    body = components == np.bincount(components[components > 0], minlength=2).argmax()
    if not dense.any() or body.mean() < _SMALLEST_BODY:
        body = np.ones_like(body)
    rows, columns = np.nonzero(body)
    voxels = np.column_stack([columns * step, rows * step, np.full(len(rows), index)])
    return series.to_patient(voxels)[:, 0]
