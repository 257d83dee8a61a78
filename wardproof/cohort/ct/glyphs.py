"""Tell whether the shapes in a mask are set as letters are: side by side, on one baseline."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from wardproof.schemas.base import Bools, Ints

_LOWEST = 4  # pixels; no legible letter is lower
_TALLEST = 160
_FEWEST_LETTERS = 4
_FEWEST_STROKES = 3.5
_MARGIN = 3  # pixels around a line
_TOUCHING = np.ones((3, 3), bool)


class Line(NamedTuple):
    """Shapes in a row. `box` holds them with a margin, and `ink` is their pixels within it.

    `strokes` is how many a row of pixels crosses, on average. A letter has one to three.
    """

    box: tuple[slice, slice]
    ink: Bools
    strokes: float


def lines_in(mask: Bools) -> Iterator[Line]:
    """Yield each row of shapes that looks like writing, across the image or down it."""
    labels, count = ndimage.label(mask, _TOUCHING)
    sizes = np.bincount(labels[mask], minlength=count + 1)
    numbers = np.flatnonzero(sizes >= _LOWEST)
    if not len(numbers):
        return
    all_extents = ndimage.find_objects(labels)
    extents = [all_extents[number - 1] for number in numbers]
    boxes = np.array([(y.start, y.stop, x.start, x.stop) for y, x in extents])
    yield from _lines_across(labels, numbers, boxes)
    for (rows, columns), ink, strokes in _lines_across(labels.T, numbers, boxes[:, [2, 3, 0, 1]]):
        yield Line((columns, rows), ink.T, strokes)


def _lines_across(labels: NDArray[Any], numbers: Ints, boxes: Ints) -> Iterator[Line]:
    """Yield the lines of writing that run across the image.

    `numbers` are the shapes' labels, and `boxes` has each one's top, bottom, left and right.
    """
    heights = boxes[:, 1] - boxes[:, 0]
    sized = (heights >= _LOWEST) & (heights <= _TALLEST)
    numbers = numbers[sized]
    edges = boxes[sized].tolist()
    for members in _chains(edges):
        member_edges = [edges[member] for member in members]
        tops, bottoms, lefts, rights = zip(*member_edges, strict=True)
        top, bottom, left, right = min(tops), max(bottoms), min(lefts), max(rights)
        if right - left < max(1.8 * (bottom - top), 4 * _LOWEST):
            continue
        rows = slice(max(top - _MARGIN, 0), bottom + _MARGIN)
        box = rows, slice(max(left - _MARGIN, 0), right + _MARGIN)
        ink = np.isin(labels[box], numbers[members], kind="table")
        everything = labels[box] > 0
        strokes = _strokes_of_writing(ink, everything)
        if strokes:
            yield Line(box, ink, strokes)
        elif _are_capitals(member_edges, ink, everything):
            yield Line(box, ink, 1.5 * len(members))


def _chains(edges: list[list[int]]) -> list[list[int]]:
    """Chain shapes of like height, from the left, that are close and share a top or a bottom."""
    chains: list[list[int]] = []
    within_reach: list[list[int]] = []
    for shape in sorted(range(len(edges)), key=lambda shape: edges[shape][2]):
        top, bottom, left, _ = edges[shape]
        within_reach = [chain for chain in within_reach if left <= _reach(edges[chain[-1]])]
        for chain in within_reach:
            last_top, last_bottom, _, _ = edges[chain[-1]]
            low, high = sorted((bottom - top, last_bottom - last_top))
            level = min(abs(top - last_top), abs(bottom - last_bottom)) <= 1 + high // 25
            if level and high <= 1.7 * low:
                chain.append(shape)
                break
        else:
            chains.append([shape])
            within_reach.append(chains[-1])
    return chains


def _reach(box: list[int]) -> float:
    """Return the furthest column at which the next letter after this shape could begin."""
    top, bottom, _, right = box
    return right + 1.5 * (bottom - top)


def _are_capitals(edges: list[list[int]], ink: Bools, everything: Bools) -> bool:
    """Whether the shapes are capitals or digits that stand apart.

    Those have one top and one bottom, whatever their font.
    """
    if len(edges) < _FEWEST_LETTERS:
        return False
    extents = Counter((top, bottom) for top, bottom, _, _ in edges)
    (top, bottom), alike = extents.most_common(1)[0]
    height = bottom - top
    if height <= _LOWEST or alike < max(_FEWEST_LETTERS, 36 / height, 0.6 * len(edges)):
        return False
    bars = _count_runs(ink.T)
    alone = np.count_nonzero(everything) <= 1.3 * np.count_nonzero(ink)
    return bool(alone and np.mean(bars[bars > 0] >= 2) >= 0.15)


def count_letters(mask: Bools, seeds: Bools) -> int:
    """Count the shapes that hold several seeds and have a hollow or a fork, however they lie."""
    labels, count = ndimage.label(mask, _TOUCHING)
    seeds_held = np.bincount(labels[seeds & mask], minlength=count + 1)
    extents = ndimage.find_objects(labels)
    letters = 0
    for number in np.flatnonzero(seeds_held >= 2 * _LOWEST):
        shape = labels[extents[number - 1]] == number
        split_rows = np.count_nonzero(_count_runs(shape) > 1)
        split_columns = np.count_nonzero(_count_runs(shape.T) > 1)
        if split_rows + split_columns >= 3:
            letters += 1
    return letters


def _strokes_of_writing(ink: Bools, everything: Bools) -> float:
    """Return how many strokes a row of pixels crosses, or 0 if the shapes are not writing."""
    strokes = _count_runs(ink)
    band = np.flatnonzero(strokes >= max(strokes.max() * 0.4, 2))
    if len(band) < _LOWEST or band[-1] - band[0] >= len(band):
        return 0
    top = band[0]
    bottom = band[-1] + 1
    usual = float(strokes[band].mean())
    # Specks fall into a low band by chance, so it needs more strokes.
    if usual < max(_FEWEST_STROKES, 32 / len(band)) or strokes[band].std() > usual / 3:
        return 0
    cover = np.pad(everything.mean(axis=1), 2)
    beside = min(cover[top : top + 2].mean(), cover[bottom + 2 : bottom + 4].mean())
    if beside > 0.2 * cover[top + 2 : bottom + 2].mean():
        return 0
    return usual if _are_letters(ink[top:bottom], usual) and _are_level(ink, top, bottom) else 0


def _are_letters(band: Bools, strokes: float) -> bool:
    """Whether the shapes in a band are built as letters are.

    Letters are about as wide as tall, and have up to three bars, one above another.
    """
    bars = _count_runs(band.T)
    width = np.ptp(np.flatnonzero(bars)) + 1
    bars = bars[bars > 0]
    sides = np.diff(band, axis=1, prepend=False) & band
    return bool(
        0.6 < strokes * len(band) / width < 3.2
        and np.mean(bars >= 2) >= 0.08
        and np.mean(bars > 3) < 0.06
        and np.count_nonzero(sides[1:] & sides[:-1]) > 0.25 * np.count_nonzero(sides)
    )


def _are_level(ink: Bools, top: int, bottom: int) -> bool:
    """Whether the ink fills the band all along the line, and mostly ends at one of its edges."""
    height = bottom - top
    used = ink[top:bottom].any(axis=0)
    slack = 1 + height // 16

    def share(rows: Bools) -> float:
        """Return how much of the line is within half a letter of ink in these rows."""
        return float(ndimage.maximum_filter1d(rows.any(axis=0), height | 1)[used].mean())

    touching = share(ink[top : top + slack]), share(ink[bottom - slack : bottom])
    passing = share(ink[: max(top - slack, 0)]), share(ink[bottom + slack :])
    return min(touching) >= 0.85 and max(np.subtract(touching, passing)) >= 0.75


def _count_runs(mask: Bools) -> Ints:
    """Count the runs of set pixels in each row."""
    return np.asarray((mask[:, 1:] > mask[:, :-1]).sum(axis=1) + mask[:, 0])
