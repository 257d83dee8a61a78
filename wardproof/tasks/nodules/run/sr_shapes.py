"""The graphics of a structured report (PS3.3 C.18.6 and C.18.9), in patient coordinates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wardproof.schemas.base import Floats
from wardproof.schemas.faults import Cause, VendorFault
from wardproof.tasks.nodules.run.dicom import Given

_POINTS = {"POINT": 1, "CIRCLE": 2, "ELLIPSE": 4, "ELLIPSOID": 6}
_ANGLES = np.radians(np.arange(180))
_WAYS = np.array([np.cos(_ANGLES), np.sin(_ANGLES), np.zeros(180)])


class Shape(NamedTuple):
    kind: str
    points: Floats


class Frame:
    """What a report on one scan can refer to."""

    def __init__(self, given: Given, scan: int) -> None:
        self._grid, self._uid = given.grid(scan), given.uid(scan, "frame")
        self._slices = {given.uid(scan, f"image {n + 1}"): n for n in range(self._grid.size[2])}

    def in_space(self, kind: str, points: Floats, frame_uid: str) -> Shape:
        if frame_uid != self._uid:
            raise VendorFault(Cause.UNKNOWN_IMAGE)
        return _checked(kind, points)

    def on_image(self, kind: str, pixels: Floats, image_uid: str) -> Shape:
        """Columns and rows count from the image's corner, so the first pixel's centre is at 0.5."""
        if image_uid not in self._slices:
            raise VendorFault(Cause.UNKNOWN_IMAGE)
        slices = np.full(len(pixels), self._slices[image_uid])
        return _checked(kind, self._grid.to_patient(np.column_stack([pixels - 0.5, slices])))


def centre_of(shapes: Sequence[Shape]) -> Floats:
    """Return the one point that is given, or else the middle of the box around all the shapes."""
    points = [x for x in shapes if x.kind == "POINT"]
    own = points if len(points) == 1 else shapes
    every = np.concatenate([x.points[:1] if x.kind == "CIRCLE" else x.points for x in own])
    return np.asarray((every.min(axis=0) + every.max(axis=0)) / 2)


def size_of(shapes: Sequence[Shape]) -> float:
    """Return the mean of the widest outline's axes, or of straight lines, which are axes."""
    lines = [x for x in shapes if x.kind == "POLYLINE" and len(x.points) == 2]
    if len(lines) == len(shapes):
        return float(np.mean([_axes(x.points) for x in lines]))
    return max(map(_size, shapes))


def _checked(kind: str, points: Floats) -> Shape:
    if not np.isfinite(points).all() or len(points) != _POINTS.get(kind, len(points) or 1):
        raise VendorFault(Cause.BAD_MARK)
    return Shape(kind, points)


def _size(shape: Shape) -> float:
    kind, points = shape
    if kind == "CIRCLE":
        return 2 * float(_axes(points)[0])
    if kind in ("ELLIPSE", "ELLIPSOID"):  # the two axes that lie most nearly in an axial plane
        steepness = np.abs(points[1::2, 2] - points[::2, 2]) / _axes(points)
        return float(_axes(points)[np.argsort(steepness)[:2]].mean())
    if kind == "MULTIPOINT":
        return 0
    widths = np.ptp(points @ _WAYS, axis=0)
    return float(widths.max() + widths[(widths.argmax() + 90) % 180]) / 2


def _axes(ends: Floats) -> Floats:
    return np.asarray(np.linalg.norm(ends[1::2] - ends[::2], axis=1))
