"""A DICOM structured report of measurements (TID 1500). Each measurement group is one finding."""

import io
import math
import threading
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import highdicom
import numpy as np
from pydicom import uid
from pydicom.dataelem import RawDataElement
from pydicom.filereader import dcmread

from wardproof.files import dicom
from wardproof.schemas.ct.output_mapping import NoduleMapping
from wardproof.schemas.faults import Cause, VendorFault
from wardproof.tasks.nodules.run import sr_codes as codes
from wardproof.tasks.nodules.run.detections import Answer, DetectedMark
from wardproof.tasks.nodules.run.dicom import ScanBatch
from wardproof.tasks.nodules.run.sr_codes import code_of
from wardproof.tasks.nodules.run.sr_shapes import Frame, Shape, centre_of, size_of

Item = Any  # one of highdicom's content items
_SR_CLASSES = (uid.EnhancedSRStorage, uid.ComprehensiveSRStorage, uid.Comprehensive3DSRStorage)
_MAX_BYTES = 4 * 2**20  # a report is about one scan
_META = slice(128, 1024)
_UNDEFINED_LENGTH = 0xFFFFFFFF
_WARNINGS_LOCK = threading.Lock()  # warning filters are shared by all threads


def is_other_object(data: bytes) -> bool:
    """Return whether a file is DICOM of another kind, such as a segmentation or a picture."""
    meta = data[_META]
    names_a_class = meta.startswith(b"DICM") and b"1.2.840.10008.5.1.4.1.1." in meta
    return names_a_class and not any(sr_class.encode() in meta for sr_class in _SR_CLASSES)


def sr_marks(
    data: bytes, path: str, mapping: NoduleMapping, batch: ScanBatch
) -> list[tuple[int | None, Answer]]:
    """Return the scan that a report is about, or None for an unknown one, with its answer.

    Nothing is raised or printed, because the libraries' messages quote values. A failure is
    returned as a cause.
    """
    with _WARNINGS_LOCK, warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        scan = None
        try:
            report = _parse_report(data)
            series_uids = [series for _, series in report.get_evidence_series()]
            scan = batch.scan_named_in(" ".join([path, report.StudyInstanceUID, *series_uids]))
            if scan is None:
                return [(None, [])]
            frame = Frame(batch, scan)
            marks = (
                _mark(group, mapping, frame) for group in _measurement_groups(report.content[0])
            )
            return [(scan, [mark for mark in marks if mark])]
        except Exception as error:  # a damaged file can raise nearly anything
            cause = error.cause if isinstance(error, VendorFault) else Cause.MALFORMED_OUTPUT
            return [(batch.scan_named_in(path) if scan is None else scan, cause)]


def _parse_report(data: bytes) -> Any:
    """Parse a structured report. One that is too large, deflated or cut short is refused."""
    if len(data) > _MAX_BYTES:
        raise VendorFault(Cause.OUTPUT_FLOOD)
    if dicom.is_deflated(data):
        raise ValueError
    content = dcmread(io.BytesIO(data)).get_item("ContentSequence")
    if isinstance(content, RawDataElement) and content.length not in (
        len(content.value or b""),
        _UNDEFINED_LENGTH,
    ):
        raise ValueError  # pydicom would read a file that is cut short as one with fewer findings
    return highdicom.sr.srread(io.BytesIO(data))


def _measurement_groups(root: Item) -> list[Item]:
    """Return a report's measurement groups.

    A report with no container of measurements is refused: it has not said that there is no nodule.
    """
    containers = _children_named(root, codes.MEASUREMENTS)
    if not containers:
        raise VendorFault(Cause.MALFORMED_OUTPUT)
    groups = [group for container in containers for group in _children(container, "CONTAINER")]
    if any(code_of(group.name) != codes.GROUP for group in groups):
        raise VendorFault(Cause.MALFORMED_OUTPUT)
    return groups


def _mark(group: Item, mapping: NoduleMapping, frame: Frame) -> DetectedMark | None:
    """Return the mark that a measurement group describes.

    Return None for another kind of finding, and for a group that is about the whole scan.
    """
    findings = {
        codes.meaning(item.value, mapping.words) for item in _children_named(group, codes.FINDING)
    }
    if "not_nodule" in findings:
        return None
    measurements = [
        item
        for item in _children(group, "NUM")
        if "not_nodule" not in _meanings(item, mapping.words)
    ]
    regions = _coordinates(group)
    if not regions:
        regions = [region for item in measurements for region in _coordinates(item)]
    is_nodule = bool(findings & codes.NODULES)
    has_length = any(code_of(item.name) in codes.LENGTHS for item in measurements)
    if not (regions or is_nodule or has_length or _children_named(group, *codes.SEGMENTS)):
        return None
    if findings and not is_nodule:
        raise VendorFault(Cause.UNKNOWN_FINDING)
    if not regions:
        raise VendorFault(Cause.BAD_MARK)

    shapes = [_shape(region, frame) for region in regions]
    x, y, z = centre_of(shapes).tolist()
    diameter = _stated_size(measurements)
    meanings = _meanings(group, mapping.words)
    if diameter is None:
        diameter = size_of(shapes)
    score = _score(group, mapping.score) if mapping.score else None
    # Two compositions or lobes join into a word that is not known, which the collector refuses.
    composition = " ".join(sorted(meanings & codes.COMPOSITIONS))
    lobe = " ".join(sorted(meanings & codes.LOBES))
    return DetectedMark(x, y, z, diameter, score, composition, lobe)


def _shape(item: Item, frame: Frame) -> Shape:
    if item.ValueType == "SCOORD3D":
        return frame.in_space(item.GraphicType, item.value, item.frame_of_reference_uid)
    (image,) = _children(item, "IMAGE")
    return frame.on_image(item.GraphicType, item.value, image.referenced_sop_instance_uid)


def _stated_size(measurements: list[Item]) -> float | None:
    """Return the mean of the long and short axes, or else the nearest thing that is stated."""
    lengths: dict[str, list[float]] = {role: [] for role in codes.LENGTHS.values()}
    for item in measurements:
        role = codes.LENGTHS.get(code_of(item.name))
        if role:
            millimetres = item.value * codes.MILLIMETRES.get(item.unit.value, math.nan)
            lengths[role].append(millimetres if millimetres >= 0 else math.nan)
    long = lengths["long"]
    short = lengths["short"]
    if len(long) > 1 or len(short) > 1:
        return math.nan  # nothing says which is the whole nodule's
    both_axes = long + short if long and short else []
    doubled_radii = [2 * radius for radius in lengths["radius"]]
    sizes = both_axes or lengths["diameter"] or doubled_radii or long or short
    return sum(sizes) / len(sizes) if sizes else None


def _score(group: Item, code: str) -> float:
    """Return the number under this code, or NaN unless the group has exactly one."""
    scores = [
        item
        for item in _descendants(group)
        if item.ValueType == "NUM" and codes.is_named(item.name, code)
    ]
    return float(scores[0].value) if len(scores) == 1 else math.nan


def _meanings(parent: Item, words: Mapping[str, str]) -> set[str]:
    """Return what an item's codes say. A lobe may be coded with its side beneath it."""
    return {
        codes.meaning(
            item.value, words, [side.value for side in _children_named(item, codes.LATERALITY)]
        )
        for item in _children(parent, "CODE")
    }


def _coordinates(parent: Item) -> list[Item]:
    return _children(parent, "SCOORD", "SCOORD3D")


def _children(parent: Item, *kinds: str) -> list[Item]:
    return [child for child in parent.get("ContentSequence", ()) if child.ValueType in kinds]


def _children_named(parent: Item, *names: str) -> list[Item]:
    return [child for child in parent.get("ContentSequence", ()) if code_of(child.name) in names]


def _descendants(parent: Item) -> Iterator[Item]:
    for child in parent.get("ContentSequence", ()):
        yield child
        yield from _descendants(child)
