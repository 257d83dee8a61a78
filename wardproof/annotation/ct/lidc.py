"""Radiologists' marks from the XML of the Lung Image Database Consortium.

Source: Armato et al., Med Phys 2011;38:915-931.
"""

from collections.abc import Sequence
from dataclasses import dataclass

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

READER = "lidc reading "  # then its place in the file, which is another person in each
_MOST_READINGS, _MOST_POINTS = 20, 5000
_SAME_SLICE_MM = 0.1
# Each rating's question, and the answer that each of its numbers stands for, from 1.
_RATINGS = {
    "texture": (COMPOSITION, ("ground_glass", "ground_glass", PART_SOLID, "solid", "solid")),
    "spiculation": ("spiculation", ("no", "no", "yes", "yes", "yes")),
    "calcification": (CALCIFICATION, ("partial", "partial", DIFFUSE, "partial", "partial", "none")),
}


@dataclass(frozen=True)
class LidcFile:
    """`name` is what errors call it."""

    root: etree._Element
    name: str

    @classmethod
    def of(cls, data: bytes, name: str) -> "LidcFile | None":
        """Return None for other XML, such as the consortium's on chest radiographs."""
        root = read_xml(data, name)
        return cls(root, name) if etree.QName(root).localname == "LidcReadMessage" else None

    @property
    def series_uid(self) -> str:
        return _text(self.root, "ResponseHeader/{*}SeriesInstanceUid")

    def answers(self, grid: Grid, image_uids: Sequence[str]) -> dict[str, ScanAnnotation]:
        """Return each reading's nodules. What a reader called a non-nodule is no mark."""
        slices = {uid: n for n, uid in enumerate(image_uids)}
        readings = self.root.findall("{*}readingSession")
        if not 0 < len(readings) <= _MOST_READINGS:
            raise self._fault(self.root, f"it must have 1 to {_MOST_READINGS} of readingSession")
        found = {}
        for n, reading in enumerate(readings, 1):
            if len(nodules := reading.findall("{*}unblindedReadNodule")) > MOST_MARKS:
                raise self._fault(reading, f"this reading has over {MOST_MARKS} nodules")
            marks = tuple(self._mark(x, grid, slices) for x in nodules)
            found[f"{READER}{n}"] = ScanAnnotation(marks=marks)
        return found

    def _mark(self, nodule: etree._Element, grid: Grid, slices: dict[str, int]) -> Mark:
        """Its centre is the mean of all its outlines' points. One point is a nodule under 3 mm."""
        rois = nodule.findall("{*}roi")
        outlines = [self._outline(x, grid, slices) for x in rois]
        if not outlines:
            raise self._fault(nodule, "this nodule has no roi")
        centre = np.concatenate(outlines).mean(axis=0)
        outer = (
            x
            for x, roi in zip(outlines, rois, strict=True)
            if _text(roi, "inclusion").upper() != "FALSE" and len(x) > 1
        )
        whole = max(map(_axes, outer), key=lambda x: x[0], default=(0, None))[1]
        attributes = {}
        for rating, (question, answers) in _RATINGS.items():
            given = _text(nodule, f"characteristics/{{*}}{rating}")
            if answer := {str(n): x for n, x in enumerate(answers, 1)}.get(given):
                attributes[question] = answer
        return Mark(centre=centre.round(3).tolist(), whole=whole, attributes=attributes)

    def _outline(self, roi: etree._Element, grid: Grid, slices: dict[str, int]) -> Floats:
        """Some published files name images that their series lacks, so the height can stand in."""
        try:
            points = [
                [float(_text(x, "xCoord")), float(_text(x, "yCoord"))]
                for x in roi.iterfind("{*}edgeMap")
            ]
            if (number := slices.get(_text(roi, "imageSOP_UID"))) is None:
                heights = np.array([x.position[2] for x in grid.slices])
                near = np.abs(heights - float(_text(roi, "imageZposition"))) < _SAME_SLICE_MM
                number = int(near.argmax()) if near.any() else None
        except ValueError:
            raise self._fault(
                roi, "this roi lacks a coordinate, or has one that is no number"
            ) from None
        if number is None:
            raise self._fault(roi, "this roi is on an image that the series does not have")
        if not 0 < len(points) <= _MOST_POINTS:
            raise self._fault(roi, f"a roi must have 1 to {_MOST_POINTS:,} of edgeMap")
        voxels = np.column_stack([points, np.full(len(points), number)])
        if not np.isfinite(voxels).all() or not grid.holds(grid.to_patient(voxels)).all():
            raise self._fault(roi, "this roi lies outside the volume")
        return grid.to_patient(voxels)

    def _fault(self, element: etree._Element, what: str) -> InputError:
        return InputError(
            f"{self.name}, line {element.sourceline}: {what}. Get a whole copy of it, and check "
            "that the whole series was imported."
        )


def _text(element: etree._Element, path: str) -> str:
    return (element.findtext("{*}" + path) or "").strip()


def _axes(outline: Floats) -> tuple[float, Axes]:
    """The long axis joins its farthest points. The short one is its width across that."""
    from scipy.spatial.distance import cdist  # slow to import

    apart = cdist(outline, outline)
    start, end = outline[list(np.unravel_index(apart.argmax(), apart.shape))]
    along = (end - start) / (apart.max() or 1)
    aside = outline - start - np.outer((outline - start) @ along, along)
    farthest = aside[np.linalg.norm(aside, axis=1).argmax()]
    across = aside @ farthest
    long, short = (
        np.array([start, end]),
        (start + end) / 2 + aside[[across.argmin(), across.argmax()]],
    )
    return float(apart.max()), Axes(long=long.round(3).tolist(), short=short.round(3).tolist())
