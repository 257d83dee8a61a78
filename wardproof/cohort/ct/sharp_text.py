"""Find letters by their corners, which are sharper than any in a scan, and by how they are set.

It is slow, and suits large letters of high contrast, which the network is unsure of.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from wardproof.cohort.ct.glyphs import Line, lines_in
from wardproof.schemas.base import Bools

Plane = NDArray[Any]
_CELL = 8  # pixels a side
_PADDING_SHARE = 0.02  # the least of a slice that padding covers
_INK_SHARE = 0.05  # the most that ink does
_MANY_STROKES = 7.5  # about five letters


def has_sharp_text(stored: Plane, flat: list[int]) -> bool:
    """Look for a line that stands out, in one of the `flat` values or among sharp corners."""
    plane = stored.astype(np.float32)
    for value in flat:
        ink = stored == value
        if ink.mean() < _INK_SHARE and any(_stands_out(plane, line) for line in lines_in(ink)):
            return True
    return any(
        _stands_out(patch, line) and not _is_cut(line)
        for patch in _sharp_patches(plane, _padding(stored, flat))
        for mask in _bright_and_dark(patch)
        for line in lines_in(mask)
    )


def _padding(stored: Plane, flat: list[int]) -> Bools:
    """Return what lies outside a round field of view, whether or not the header names its value."""
    corners = stored[:: len(stored) - 1, :: stored.shape[1] - 1]
    for value in flat:
        mask = stored == value
        if np.count_nonzero(corners == value) >= 3 and mask.mean() >= _PADDING_SHARE:
            return np.asarray(mask)
    return np.zeros(stored.shape, bool)


def _corners(plane: Plane) -> Plane:
    """Return the second difference along both axes, of which a reconstruction has very little."""
    return np.asarray(np.abs(np.diff(np.diff(plane, 2, axis=0), 2, axis=1)))


def _cell_maxima(plane: Plane) -> Plane:
    """Return the largest value in each square cell of pixels."""
    padded = np.pad(plane, [(0, -side % _CELL) for side in plane.shape], mode="edge")
    rows = padded.reshape(-1, _CELL, padded.shape[1]).max(axis=1)
    return np.asarray(np.maximum.reduce([rows[:, offset::_CELL] for offset in range(_CELL)]))


def _rim(padding: Bools) -> Bools:
    """Return the edge of the field of view, whose steps are as sharp as any letter's corners."""
    labels, _ = ndimage.label(~padding)
    field = labels == np.bincount(labels[::4, ::4].ravel(), minlength=2)[1:].argmax() + 1
    around = field[2:, 2:], field[2:, :-2], field[:-2, 2:], field[:-2, :-2]
    return np.asarray(np.any(around, axis=0) & ~np.all(around, axis=0))


def _sharp_patches(plane: Plane, padding: Bools) -> Iterator[Plane]:
    """Yield the surroundings of each cluster of corners that neither noise nor an edge explains."""
    corners = _cell_maxima(_corners(plane) * ~_rim(padding))
    span = _cell_maxima(plane[1:-1, 1:-1]) + _cell_maxima(-plane[1:-1, 1:-1])
    noise = np.quantile(corners, 0.6)
    sharp = (corners > 3.5 * noise) & (corners > 0.7 * span)
    sharpest = (corners > 5 * noise) & (corners > span)
    clusters, _ = ndimage.label(ndimage.maximum_filter(sharp, 3))
    for number, (rows, columns) in enumerate(ndimage.find_objects(clusters), 1):
        if np.count_nonzero(sharpest[rows, columns] & (clusters[rows, columns] == number)) >= 3:
            yield plane[
                rows.start * _CELL : rows.stop * _CELL + 2,
                columns.start * _CELL : columns.stop * _CELL + 2,
            ]


def _bright_and_dark(patch: Plane) -> Iterator[Bools]:
    """Yield what rises above its background, or sinks below it, at several heights."""
    noise = np.quantile(np.abs(np.diff(patch, axis=0)), 0.4)
    for signed in (patch, -patch):
        for widest_stroke in (5, 15):
            rise = signed - ndimage.grey_opening(signed, size=(widest_stroke, widest_stroke))
            peak = np.quantile(rise, 0.99)
            for share in (0.25, 0.4, 0.6):
                if share * peak > 5 * noise:
                    yield rise > share * peak


def _is_cut(line: Line) -> bool:
    """Whether the line's ink runs out through the edge of its patch.

    The edge of a patch makes a false baseline of any streaks that run out through it.
    """
    ink = line.ink if line.ink.shape[0] < line.ink.shape[1] else line.ink.T
    return bool(np.count_nonzero(ink[[0, -1]]) > line.strokes / 2)


def _stands_out(plane: Plane, line: Line) -> bool:
    """Whether the line has the contrast of drawn text.

    Wire loops can lie in a short row, so a short line must stand out far more than a long.
    """
    return _contrast(plane, line) > (6 if line.strokes >= _MANY_STROKES else 40)


def _contrast(plane: Plane, line: Line) -> float:
    """Return the usual step from the ink to its ground, over the usual step within the ground."""
    near = ndimage.maximum_filter(line.ink, 3)
    edges = []
    grounds = []
    for patch, ink, far in (
        (plane[line.box], line.ink, ~near),
        (plane[line.box].T, line.ink.T, ~near.T),
    ):
        steps = np.abs(np.diff(patch, axis=0))
        edges.append(steps[ink[1:] != ink[:-1]])
        grounds.append(steps[far[1:] & far[:-1]])
    edge = np.concatenate(edges)
    ground = np.concatenate(grounds)
    return float(np.median(edge) / (np.median(ground) + 0.01)) if ground.size else np.inf
