"""Paint shapes into an axial volume of Hounsfield values, in patient coordinates."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wardproof.schemas.base import Floats
from wardproof.schemas.ct.series import Grid

Array = NDArray[Any]
_BROADCAST_SHAPES = ((-1,), (-1, 1), (-1, 1, 1))  # for x, y and z in a volume indexed [z, y, x]


@dataclass(frozen=True)
class Ellipsoid:
    """An ellipsoid in patient coordinates, which may be turned in the axial plane."""

    centre: Floats
    radii: Floats
    angle: float = 0  # of the first radius, from x towards y

    def holds(self, point: Floats, margin: float) -> bool:
        """Whether the point is inside once each radius has grown by `margin`, ignoring `angle`."""
        return bool(np.linalg.norm((point - self.centre) / (self.radii + margin)) < 1)


class Canvas:
    """A volume of Hounsfield values that shapes are painted into.

    An edge is blurred over a pixel, and over a slice's thickness, as a scanner blurs it.
    """

    def __init__(self, grid: Grid, value: float) -> None:
        self.values = np.full(grid.size[::-1], value, np.float32)
        corner = grid.slices[0].position
        steps = np.diag(grid.steps)
        self._axes = [corner[axis] + steps[axis] * np.arange(grid.size[axis]) for axis in range(3)]
        self._blur = [*np.abs(steps[:2]).tolist(), grid.acquisition.thickness]

    def column(self, shape: Ellipsoid, value: float) -> None:
        """Paint the shape's widest section on every slice."""
        box, (x, y, _) = self._box_around(shape.centre, shape.radii * (1, 1, np.inf))
        a, b, _ = shape.radii.tolist()
        self._blend(box, (1 - np.hypot(x / a, y / b)) * min(a, b) / self._blur[0], value)

    def ellipsoid(self, shape: Ellipsoid, value: float, *, over: bool = False) -> None:
        """Paint an ellipsoid. With `over`, whatever is denser shows through."""
        a, b, c = shape.radii.tolist()
        cos = np.cos(shape.angle)
        sin = np.sin(shape.angle)
        reach = np.array([np.hypot(a * cos, b * sin), np.hypot(a * sin, b * cos), c])
        box, (x, y, z) = self._box_around(shape.centre, reach)
        u, v = (x * float(cos) + y * float(sin)) / a, (y * float(cos) - x * float(sin)) / b
        # The distance from the centre is 1 on the surface, and `slope` is how fast it grows.
        distance = np.sqrt(u * u + v * v + (z / c) ** 2) + 1e-6
        across = ((u / a) ** 2 + (v / b) ** 2) * self._blur[0] ** 2
        slope = np.sqrt(across + (z / c / c * self._blur[2]) ** 2) + 1e-9
        self._blend(box, (1 - distance) * distance / slope, value, over=over)

    def tube(self, start: Floats, end: Floats, radius: float, value: float) -> None:
        """Paint a straight tube with round ends. Whatever is denser shows through."""
        half = (end - start) / 2
        box, (x, y, z) = self._box_around(start + half, np.abs(half) + radius)
        a, b, c = half.tolist()
        along = ((x * a + y * b + z * c) / float(half @ half)).clip(-1, 1)
        away = np.sqrt((x - along * a) ** 2 + (y - along * b) ** 2 + (z - along * c) ** 2)
        self._blend(box, (radius - away) / max(self._blur), value, over=True)

    def shake(self, rng: np.random.Generator) -> None:
        """Double every edge, by an amount that differs from slice to slice, as breathing does."""
        for plane, shift in zip(self.values, rng.integers(3, 8, len(self.values)), strict=True):
            plane[:] = (np.roll(plane, shift, axis=0) + np.roll(plane, -shift // 2, axis=1)) / 2

    def streak(self, source: Ellipsoid, rng: np.random.Generator) -> None:
        """Cast bright and dark rays across the slices that the source lies in."""
        box, (x, y, _) = self._box_around(source.centre, source.radii * (np.inf, np.inf, 1))
        rays = sum(
            np.sin(frequency * np.arctan2(y, x) + rng.uniform(0, 7)) for frequency in (14, 26, 38)
        )
        self.values[box] += rays * 16_000 / (np.hypot(x, y) + 40)

    def _box_around(self, centre: Floats, reach: Floats) -> tuple[tuple[slice, ...], list[Array]]:
        """Return a box of voxels, and their x, y and z from the centre, ready to broadcast."""
        box = []
        offsets = []
        for dimension, axis in enumerate(self._axes):
            near = np.flatnonzero(
                np.abs(axis - centre[dimension]) <= reach[dimension] + self._blur[dimension]
            )
            box.append(slice(near[0], near[-1] + 1))
            offset = (axis[near] - centre[dimension]).astype(np.float32)
            offsets.append(offset.reshape(_BROADCAST_SHAPES[dimension]))
        return tuple(box[::-1]), offsets

    def _blend(
        self, box: tuple[slice, ...], depth: Array, value: float, *, over: bool = False
    ) -> None:
        """Blend a value into a box of voxels.

        `depth` is how far inside the shape each voxel is, in widths of the blur.
        """
        change = (value - self.values[box]) * (depth + 0.5).clip(0, 1)
        self.values[box] += np.maximum(change, 0) if over else change
