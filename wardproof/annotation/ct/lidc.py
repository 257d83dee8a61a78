"""Radiologists' marks from the XML of the Lung Image Database Consortium.

Source: Armato et al., Med Phys 2011;38:915-931.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np
from lxml import etree

from wardproof.files.xml import read_xml
from wardproof.schemas.base import Floats
from wardproof.schemas.ct.annotations import (
    CALCIFICATION,
    COMPOSITION,
    DIFFUSE,
    MOST_MARKS,
    PART_SOLID,
    Axes,
    Mark,
    ScanAnnotation,
)
from wardproof.schemas.ct.series import Grid
from wardproof.schemas.errors import InputError

READER = "lidc reading "  # then its number in the file, which is another person in each
_MOST_READINGS = 20
_MOST_POINTS = 5000
_SAME_SLICE_MM = 0.1
# Each rating's question, and the answer that each of its numbers stands for, from 1.
_RATINGS = {
    "texture": (COMPOSITION, ("ground_glass", "ground_glass", PART_SOLID, "solid", "solid")),
    "spiculation": ("spiculation", ("no", "no", "yes", "yes", "yes")),
    "calcification": (CALCIFICATION, ("partial", "partial", DIFFUSE, "partial", "partial", "none")),
}


@dataclass(frozen=True)
class LidcFile:
    """One parsed file, which holds the readings of one series. `name` is what errors call it."""

    root: etree._Element
    name: str

    @classmethod
    def of(cls, data: bytes, name: str) -> "LidcFile | None":
        """Parse a file. Return None for other XML, such as the consortium's on radiographs."""
        root = read_xml(data, name)
        return cls(root, name) if etree.QName(root).localname == "LidcReadMessage" else None

    @property
    def series_uid(self) -> str:
        """The UID of the series that was read."""
        return _text(self.root, "ResponseHeader/{*}SeriesInstanceUid")

    def answers(self, grid: Grid, image_uids: Sequence[str]) -> dict[str, ScanAnnotation]:
        """Return each reading's nodules. What a reader called a non-nodule is no mark."""
        slices = {uid: index for index, uid in enumerate(image_uids)}
        readings = self.root.findall("{*}readingSession")
        if not 0 < len(readings) <= _MOST_READINGS:
            raise self._fault(self.root, f"it must have 1 to {_MOST_READINGS} of readingSession")
        by_reader = {}
        for number, reading in enumerate(readings, 1):
            nodules = reading.findall("{*}unblindedReadNodule")
            if len(nodules) > MOST_MARKS:
                raise self._fault(reading, f"this reading has over {MOST_MARKS} nodules")
            marks = tuple(self._mark(nodule, grid, slices) for nodule in nodules)
            by_reader[f"{READER}{number}"] = ScanAnnotation(marks=marks)
        return by_reader

    def _mark(self, nodule: etree._Element, grid: Grid, slices: dict[str, int]) -> Mark:
        """Return the mark that a nodule's outlines make.

        Its centre is the mean of all their points, and its axes are those of the longest outline.
        An outline of one point is a nodule under 3 mm, which has no axes.
        """
        rois = nodule.findall("{*}roi")
        outlines = [self._outline(roi, grid, slices) for roi in rois]
        if not outlines:
            raise self._fault(nodule, "this nodule has no roi")
        centre = np.concatenate(outlines).mean(axis=0)
        measurements = [
            _measure(outline)
            for outline, roi in zip(outlines, rois, strict=True)
            if _text(roi, "inclusion").upper() != "FALSE" and len(outline) > 1
        ]
        whole = None
        if measurements:
            _, whole = max(measurements, key=itemgetter(0))
        return Mark(centre=centre.round(3).tolist(), whole=whole, attributes=_attributes(nodule))

    def _outline(self, roi: etree._Element, grid: Grid, slices: dict[str, int]) -> Floats:
        """Return a roi's points in patient coordinates.

        Some published files name images that their series lacks, so the height can stand in.
        """
        try:
            points = [
                [float(_text(point, "xCoord")), float(_text(point, "yCoord"))]
                for point in roi.iterfind("{*}edgeMap")
            ]
            slice_index = slices.get(_text(roi, "imageSOP_UID"))
            if slice_index is None:
                heights = np.array([image.position[2] for image in grid.slices])
                near = np.abs(heights - float(_text(roi, "imageZposition"))) < _SAME_SLICE_MM
                slice_index = int(near.argmax()) if near.any() else None
        except ValueError:
            raise self._fault(
                roi, "this roi lacks a coordinate, or has one that is no number"
            ) from None
        if slice_index is None:
            raise self._fault(roi, "this roi is on an image that the series does not have")
        if not 0 < len(points) <= _MOST_POINTS:
            raise self._fault(roi, f"a roi must have 1 to {_MOST_POINTS:,} of edgeMap")
        voxels = np.column_stack([points, np.full(len(points), slice_index)])
        if not np.isfinite(voxels).all() or not grid.contains(grid.to_patient(voxels)).all():
            raise self._fault(roi, "this roi lies outside the volume")
        return grid.to_patient(voxels)

    def _fault(self, element: etree._Element, what: str) -> InputError:
        return InputError(
            f"{self.name}, line {element.sourceline}: {what}. Get a whole copy of it, and check "
            "that the whole series was imported."
        )


def _text(element: etree._Element, path: str) -> str:
    return (element.findtext("{*}" + path) or "").strip()


def _attributes(nodule: etree._Element) -> dict[str, str]:
    """Translate a nodule's ratings into answers to the form."""
    attributes = {}
    for rating, (question, answers) in _RATINGS.items():
        by_number = {str(number): answer for number, answer in enumerate(answers, 1)}
        given = _text(nodule, f"characteristics/{{*}}{rating}")
        if given in by_number:
            attributes[question] = by_number[given]
    return attributes


def _measure(outline: Floats) -> tuple[float, Axes]:
    """Return an outline's length and its axes.

    The long axis joins its farthest points. The short one is its width across that.
    """
    from scipy.spatial.distance import cdist  # slow to import

    distances = cdist(outline, outline)
    start, end = outline[list(np.unravel_index(distances.argmax(), distances.shape))]
    along = (end - start) / (distances.max() or 1)
    offsets = outline - start - np.outer((outline - start) @ along, along)  # from the long axis
    farthest = offsets[np.linalg.norm(offsets, axis=1).argmax()]
    across = offsets @ farthest
    long = np.array([start, end])
    short = (start + end) / 2 + offsets[[across.argmin(), across.argmax()]]
    return float(distances.max()), Axes(long=long.round(3).tolist(), short=short.round(3).tolist())
