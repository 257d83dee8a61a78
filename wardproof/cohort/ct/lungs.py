"""Find the lungs roughly, to tell whether a series holds all of them."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from wardproof.schemas.base import Bools, Floats, Ints
from wardproof.schemas.ct.series import Series

SMALL_LITRES = 1  # an adult's two lungs hold more
_PIXEL_MM = 3
_AIR_HU = -500
_THINNEST_LUNG_HU = -930
_SMALLEST_CM2 = 20  # of the lungs, on the slice where they are widest
_SHARE_OF_WIDEST_SLICE = 0.15  # less is the trachea, the gut, or a fold of skin
_END_CM2 = 10  # the trachea and gullet together have less
_IN_SLICE = ndimage.generate_binary_structure(2, 1)[None]


class Lungs(NamedTuple):
    """How much lung a series holds, and whether either end is cut off.

    `litres` counts only lung that the chest wall surrounds, so a cropped series has less.
    """

    litres: float = 0
    top_is_cut: bool = False
    base_is_cut: bool = False


def find_lungs(series: Series) -> Lungs:
    """Measure the lungs in a series, and tell whether their top or base is cut off.

    An end is cut if the lungs fill over 10 cm² of every slice from their widest to the last.
    """
    pixel_spacing = series.acquisition.pixel_spacing
    steps = [max(round(_PIXEL_MM / spacing), 1) for spacing in pixel_spacing]
    pixel_cm2 = float(np.prod(np.multiply(steps, pixel_spacing))) / 100
    air_by_slice = [
        _air_in_body(_coarse_slice(series, number, steps)) for number in range(len(series.slices))
    ]
    enclosed, lung_like = map(np.stack, zip(*air_by_slice, strict=True))

    areas = _lung_pixels(enclosed) * pixel_cm2
    litres: float = 0
    if areas.max() >= _SMALLEST_CM2:
        litres = float(areas.sum() * abs(series.steps[2, 2]) / 10_000)
    if litres < SMALL_LITRES:
        # The lungs may run out of the field of view, so that nothing encloses them.
        areas = _lung_pixels(enclosed | lung_like) * pixel_cm2

    widest = int(areas.argmax())
    if areas[widest] < _SMALLEST_CM2:
        return Lungs()
    least_above = areas[widest:].min()
    least_below = areas[: widest + 1].min()
    return Lungs(litres, bool(least_above > _END_CM2), bool(least_below > _END_CM2))


def _lung_pixels(air: Bools) -> Ints:
    """Count, in each slice, the air that joins a large part of the slice with the most air."""
    labels, _ = ndimage.label(ndimage.binary_opening(air, _IN_SLICE))
    widest = labels[np.count_nonzero(labels, axis=(1, 2)).argmax()]
    numbers, sizes = np.unique(widest[widest > 0], return_counts=True)
    lungs = np.isin(labels, numbers[sizes >= _SHARE_OF_WIDEST_SLICE * sizes.sum()])
    return np.asarray(np.count_nonzero(lungs, axis=(1, 2)))


def _coarse_slice(series: Series, number: int, steps: list[int]) -> Floats:
    """Return a slice's Hounsfield values in large pixels, which average its noise away."""
    header = series.slices[number]
    stored = series.pixels[number]
    values = np.maximum(stored.astype(np.float32) * header.slope + header.intercept, -1024)
    if series.acquisition.padding is not None:
        values[stored == series.acquisition.padding] = -1024
    for step in steps:  # down the rows, and then, once turned, along them
        padded = np.pad(values, ((0, -len(values) % step), (0, 0)), mode="edge")
        values = padded.reshape(-1, step, padded.shape[1]).mean(axis=1).T
    return np.asarray(values, np.float64)


def _air_in_body(values: Floats) -> tuple[Bools, Bools]:
    """Return the air that tissue encloses, and the air that is as dense as lung.

    The foam in a table or mattress can be both, but lies beyond most of the body.
    """
    tissue = values > _AIR_HU
    rows = np.indices(values.shape)[0]
    body = rows[ndimage.binary_erosion(tissue)]
    if not body.size:
        return np.zeros_like(tissue), np.zeros_like(tissue)
    front, back = np.quantile(body, [0.03, 0.97])

    def within_body(air: Bools, *, enclosed: bool) -> Bools:
        labels, count = ndimage.label(air)
        sizes = np.maximum(np.bincount(labels.ravel(), minlength=count + 1), 1)
        middles = np.bincount(labels.ravel(), rows.ravel(), count + 1) / sizes
        inside = (middles > front) & (middles < back)
        if enclosed:
            inside[labels[[0, -1]]] = inside[labels[:, [0, -1]]] = False
        return np.asarray(inside[labels] & air)

    lung_like = ~tissue & (values > _THINNEST_LUNG_HU)
    return within_body(~tissue, enclosed=True), within_body(lung_like, enclosed=False)
