"""Find text that was drawn into a slice, without reading it.

What a scanner reconstructs is noisy and slightly blurred. What a program draws has strokes of
one exact value, or corners that are sharper than any in the scan. Either sign picks out pixels,
which count as text if they are set as letters are. So a wire, a table or calcium does not.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from wardproof.cohort.ct.glyphs import Line, count_letters, lines_in
from wardproof.schemas.base import Bools
from wardproof.schemas.ct.series import Series

Plane = NDArray[Any]
_CELL = 8  # pixels a side
_MOST_VALUES = 8
_NEAR = 8  # stored values
_GROUND_SHARE, _PADDING_SHARE, _INK_SHARE = 0.001, 0.02, 0.05  # of a slice
_SCATTERED_LETTERS = 4
_MANY_STROKES = 7.5  # about five letters


def has_text(series: Series) -> bool:
    """Look at every slice."""
    seen: set[bytes] = set()
    return any(slice_has_text(plane, seen) for plane in series.pixels)


def slice_has_text(stored: Plane, seen: set[bytes] | None = None) -> bool:
    """`seen` gathers the masks that held no text, for a series' padding is alike in each slice."""
    if min(stored.shape) < _CELL:
        return False
    plane, flat = stored.astype(np.float32), _flat_values(stored)
    seen, padding = set() if seen is None else seen, _padding(stored, flat)
    for value in flat:
        mask = stored == value
        if (key := np.packbits(mask).tobytes()) in seen:
            continue
        if _has_flat_text(plane, value, mask):
            return True
        if padding[mask].any():
            seen.add(key)
    return any(
        _stands_out(patch, line) and not _is_cut(line)
        for patch in _sharp_patches(plane, padding)
        for mask in _bright_and_dark(patch)
        for line in lines_in(mask)
    )


def _flat_values(stored: Plane) -> list[int]:
    """Return the values that run on unchanged far oftener than those next to them, most first."""
    down, across = stored[1:] == stored[:-1], stored[:, 1:] == stored[:, :-1]
    runs = (
        stored[3:][down[2:] & down[1:-1] & down[:-2]],
        stored[:, 3:][across[:, 2:] & across[:, 1:-1] & across[:, :-2]],
    )
    values, counts = np.unique(np.concatenate(runs), return_counts=True)
    found = dict(zip(values.tolist(), counts.tolist(), strict=True))
    flat = [
        x for x, n in found.items() if n >= 8 + 3 * max(found.get(x - 1, 0), found.get(x + 1, 0))
    ]
    return sorted(flat, key=lambda x: -found[x])[:_MOST_VALUES]


def _padding(stored: Plane, flat: list[int]) -> Bools:
    """Return what lies outside a round field of view, whether or not the header names its value."""
    corners = stored[:: len(stored) - 1, :: stored.shape[1] - 1]
    for value in flat:
        mask = stored == value
        if np.count_nonzero(corners == value) >= 3 and mask.mean() >= _PADDING_SHARE:
            return np.asarray(mask)
    return np.zeros(stored.shape, bool)


def _has_flat_text(plane: Plane, value: int, mask: Bools) -> bool:
    """Look for letters of one value, and for letters of any on a ground of that value.

    A scanner makes flat shapes too, where it clips dark noise or bright metal. Those need more
    to count.
    """
    near, size = plane[np.abs(plane - value) <= _NEAR], np.count_nonzero(mask)
    clipped = near.min() == value and near.size - size > size / 200
    speckled = clipped or np.count_nonzero(mask[1:] != mask[:-1]) > mask.size / 50
    natural = speckled or (value == plane.max() and not _has_hard_edge(plane, mask))
    is_ground = size >= (_INK_SHARE if speckled else _GROUND_SHARE) * mask.size
    seeds = _beside_steps(plane) if speckled else None
    for shapes in (mask, ~mask) if is_ground else (mask,):
        for line in lines_in(shapes, seeds):
            alone = np.count_nonzero(shapes[line.box]) <= 1.3 * np.count_nonzero(line.ink)
            if _stands_out(plane, line) or (alone and not natural):
                return True
    if natural:
        return False
    if size > _INK_SHARE * mask.size:
        return count_letters(~mask, ~mask) >= _SCATTERED_LETTERS
    return count_letters(mask, _beside_steps(plane)) >= _SCATTERED_LETTERS


def _has_hard_edge(plane: Plane, mask: Bools) -> bool:
    """Whether the ground begins in the very next pixel. Around metal it takes several."""
    ends = mask[:, :-2] & ~mask[:, 1:-1] & ~mask[:, 2:]
    last, first, second = plane[:, :-2][ends], plane[:, 1:-1][ends], plane[:, 2:][ends]
    hard = np.abs(second - first) < 0.1 * np.abs(first - last)
    return bool(np.count_nonzero(hard) > 0.7 * hard.size)


def _beside_steps(plane: Plane) -> Bools:
    """Return the pixels that differ from the one to their left or right by far more than noise."""
    steps = np.abs(np.diff(plane, axis=1))
    large = steps > max(8 * np.median(steps[::4, ::4]), _NEAR)
    return np.pad(large, ((0, 0), (0, 1))) | np.pad(large, ((0, 0), (1, 0)))


def _corners(plane: Plane) -> Plane:
    """Return the second difference along both axes, of which a reconstruction has very little."""
    return np.asarray(np.abs(np.diff(np.diff(plane, 2, axis=0), 2, axis=1)))


def _cell_maxima(plane: Plane) -> Plane:
    whole = np.pad(plane, [(0, -n % _CELL) for n in plane.shape], mode="edge")
    rows = whole.reshape(-1, _CELL, whole.shape[1]).max(axis=1)
    return np.asarray(np.maximum.reduce([rows[:, n::_CELL] for n in range(_CELL)]))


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
    for n, (rows, columns) in enumerate(ndimage.find_objects(clusters), 1):
        if np.count_nonzero(sharpest[rows, columns] & (clusters[rows, columns] == n)) >= 3:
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
    """The edge of a patch makes a false baseline of any streaks that run out through it."""
    ink = line.ink if line.ink.shape[0] < line.ink.shape[1] else line.ink.T
    return bool(np.count_nonzero(ink[[0, -1]]) > line.strokes / 2)


def _stands_out(plane: Plane, line: Line) -> bool:
    """Wire loops can lie in a short row, so a short line must stand out far more than a long."""
    return _contrast(plane, line) > (6 if line.strokes >= _MANY_STROKES else 40)


def _contrast(plane: Plane, line: Line) -> float:
    """Return the usual step from the ink to its ground, over the usual step within the ground."""
    near, edges, grounds = ndimage.maximum_filter(line.ink, 3), [], []
    for patch, ink, far in (
        (plane[line.box], line.ink, ~near),
        (plane[line.box].T, line.ink.T, ~near.T),
    ):
        steps = np.abs(np.diff(patch, axis=0))
        edges.append(steps[ink[1:] != ink[:-1]])
        grounds.append(steps[far[1:] & far[:-1]])
    edge, ground = np.concatenate(edges), np.concatenate(grounds)
    return float(np.median(edge) / (np.median(ground) + 0.01)) if ground.size else np.inf
