"""The graphics of a structured report (PS3.3 C.18.6 and C.18.9), in patient coordinates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wardproof.schemas.base import Floats
from wardproof.schemas.faults import Cause, VendorFault
from wardproof.tasks.nodules.run.dicom import ScanBatch

_POINT_COUNTS = {"POINT": 1, "CIRCLE": 2, "ELLIPSE": 4, "ELLIPSOID": 6}
_ANGLES = np.radians(np.arange(180))
_DIRECTIONS = np.array([np.cos(_ANGLES), np.sin(_ANGLES), np.zeros(180)])


class Shape(NamedTuple):
    """A DICOM graphic type, such as CIRCLE, and its points in patient coordinates."""

    kind: str
    points: Floats


class Frame:
    """One scan's frame of reference and images, by which a report places its graphics."""

    def __init__(self, batch: ScanBatch, scan: int) -> None:
        self._grid = batch.grid(scan)
        self._uid = batch.uid(scan, "frame")
        n_slices = self._grid.size[2]
        self._slices = {batch.uid(scan, f"image {index + 1}"): index for index in range(n_slices)}

    def in_space(self, kind: str, points: Floats, frame_uid: str) -> Shape:
        """Return a shape that is given in patient coordinates already."""
        if frame_uid != self._uid:
            raise VendorFault(Cause.UNKNOWN_IMAGE)
        return _checked_shape(kind, points)

    def on_image(self, kind: str, pixels: Floats, image_uid: str) -> Shape:
        """Return a shape that is given in the pixels of one image.

        Columns and rows count from the image's corner, so the first pixel's centre is at 0.5.
        """
        if image_uid not in self._slices:
            raise VendorFault(Cause.UNKNOWN_IMAGE)
        slices = np.full(len(pixels), self._slices[image_uid])
        return _checked_shape(kind, self._grid.to_patient(np.column_stack([pixels - 0.5, slices])))


def centre_of(shapes: Sequence[Shape]) -> Floats:
    """Return the one point that is given, or else the middle of the box around all the shapes."""
    point_shapes = [shape for shape in shapes if shape.kind == "POINT"]
    chosen = point_shapes if len(point_shapes) == 1 else shapes
    points = np.concatenate(
        [shape.points[:1] if shape.kind == "CIRCLE" else shape.points for shape in chosen]
    )
    return np.asarray((points.min(axis=0) + points.max(axis=0)) / 2)


def size_of(shapes: Sequence[Shape]) -> float:
    """Return the mean of the widest outline's axes, or of straight lines, which are axes."""
    lines = [shape for shape in shapes if shape.kind == "POLYLINE" and len(shape.points) == 2]
    if len(lines) == len(shapes):
        return float(np.mean([_axis_lengths(shape.points) for shape in lines]))
    return max(map(_size, shapes))


def _checked_shape(kind: str, points: Floats) -> Shape:
    if not np.isfinite(points).all() or len(points) != _POINT_COUNTS.get(kind, len(points) or 1):
        raise VendorFault(Cause.BAD_MARK)
    return Shape(kind, points)


def _size(shape: Shape) -> float:
    """Return a shape's diameter. An outline's is the mean of its widest span and the one across."""
    kind, points = shape
    if kind == "CIRCLE":
        return 2 * float(_axis_lengths(points)[0])
    if kind in ("ELLIPSE", "ELLIPSOID"):  # the two axes that lie most nearly in an axial plane
        steepness = np.abs(points[1::2, 2] - points[::2, 2]) / _axis_lengths(points)
        return float(_axis_lengths(points)[np.argsort(steepness)[:2]].mean())
    if kind == "MULTIPOINT":
        return 0
    widths = np.ptp(points @ _DIRECTIONS, axis=0)
    return float(widths.max() + widths[(widths.argmax() + 90) % 180]) / 2


def _axis_lengths(ends: Floats) -> Floats:
    return np.asarray(np.linalg.norm(ends[1::2] - ends[::2], axis=1))
