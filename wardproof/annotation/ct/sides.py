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
    LOBE: {x: "right" if x.startswith("right") else "left" for x in get_args(Lobe)},
    "laterality": {"right": "right", "left": "left"},
}
_EITHER_SIDE = 0.06  # of the body's width, for a lung can reach a little across the midline
_DENSER_THAN_LUNG = -500  # HU
_SMALLEST_BODY = 0.1  # of the image
_SLICES, _PIXELS_ACROSS = 9, 128  # that are looked at


class Midline(NamedTuple):
    """The middle of the body in patient coordinates, where x grows towards the patient's left.

    Within `margin` millimetres of it, a mark could be in either lung.
    """

    x: float
    margin: float

    def side_of(self, x: float) -> str | None:
        if abs(x - self.x) <= self.margin:
            return None
        return "left" if x > self.x else "right"


def midline_of(series: Series) -> Midline:
    """Find the body's midline from the pixels. A patient seldom lies at x = 0, or mid-image."""
    slices = np.linspace(0, len(series.slices) - 1, _SLICES + 2)[1:-1].round().astype(int)
    bodies = [_body(series, n) for n in slices.tolist()]
    middle, width = np.median([(x.mean(), np.ptp(x)) for x in bodies], axis=0)
    return Midline(float(middle), float(_EITHER_SIDE * width))


def _body(series: Series, number: int) -> Floats:
    """Return the x of the body's pixels on a slice, or of all pixels if it shows no body."""
    own, step = series.slices[number], max(max(series.size[:2]) // _PIXELS_ACROSS, 1)
    stored = series.pixels[number, ::step, ::step]
    dense = stored * own.slope + own.intercept > _DENSER_THAN_LUNG
    if series.acquisition.padding is not None:
        dense &= stored != series.acquisition.padding
    # Opening parts the body from the thin shell of the table.
    parts, _ = ndimage.label(ndimage.binary_opening(ndimage.binary_fill_holes(dense)))
    body = parts == np.bincount(parts[parts > 0], minlength=2).argmax()
    if not dense.any() or body.mean() < _SMALLEST_BODY:
        body = np.ones_like(body)
    rows, columns = np.nonzero(body)
    voxels = np.column_stack([columns * step, rows * step, np.full(len(rows), number)])
    return series.to_patient(voxels)[:, 0]
