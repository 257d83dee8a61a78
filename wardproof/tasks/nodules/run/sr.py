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
from wardproof.tasks.nodules.run.dicom import Given
from wardproof.tasks.nodules.run.sr_codes import key
from wardproof.tasks.nodules.run.sr_shapes import Frame, Shape, centre_of, size_of

Item = Any  # one of highdicom's content items
_CLASSES = (uid.EnhancedSRStorage, uid.ComprehensiveSRStorage, uid.Comprehensive3DSRStorage)
_MAX_BYTES = 4 * 2**20  # a report is about one scan
_META = slice(128, 1024)
_UNDEFINED_LENGTH = 0xFFFFFFFF
_QUIET = threading.Lock()  # warning filters are shared by all threads


def is_other_object(data: bytes) -> bool:
    """Whether it is DICOM of another kind, such as a segmentation or a picture for a viewer."""
    meta = data[_META]
    named = meta.startswith(b"DICM") and b"1.2.840.10008.5.1.4.1.1." in meta
    return named and not any(x.encode() in meta for x in _CLASSES)


def sr_marks(
    data: bytes, path: str, mapping: NoduleMapping, given: Given
) -> list[tuple[int | None, Answer]]:
    """Nothing is raised or printed but a cause, because the libraries' messages quote values."""
    with _QUIET, warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        scan = None
        try:
            report = _report(data)
            names = [report.StudyInstanceUID, *(x for _, x in report.get_evidence_series())]
            if (scan := given.named(" ".join([path, *names]))) is None:
                return [(None, [])]
            frame = Frame(given, scan)
            marks = (_mark(group, mapping, frame) for group in _groups(report.content[0]))
            return [(scan, [x for x in marks if x])]
        except Exception as error:  # a damaged file can raise nearly anything
            cause = error.cause if isinstance(error, VendorFault) else Cause.MALFORMED_OUTPUT
            return [(given.named(path) if scan is None else scan, cause)]


def _report(data: bytes) -> Any:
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


def _groups(root: Item) -> list[Item]:
    """Without its container of measurements, a report has not said that there is no nodule."""
    if not (containers := _named(root, codes.MEASUREMENTS)):
        raise VendorFault(Cause.MALFORMED_OUTPUT)
    groups = [x for own in containers for x in _children(own, "CONTAINER")]
    if any(key(x.name) != codes.GROUP for x in groups):
        raise VendorFault(Cause.MALFORMED_OUTPUT)
    return groups


def _mark(group: Item, mapping: NoduleMapping, frame: Frame) -> DetectedMark | None:
    """Return None for another kind of finding, and for a group that is about the whole scan."""
    findings = {codes.meaning(x.value, mapping.words) for x in _named(group, codes.FINDING)}
    if "not_nodule" in findings:
        return None
    measured = [
        x for x in _children(group, "NUM") if "not_nodule" not in _meanings(x, mapping.words)
    ]
    regions = _coordinates(group) or [x for own in measured for x in _coordinates(own)]
    is_nodule = findings & codes.NODULES
    sized = any(key(x.name) in codes.LENGTHS for x in measured)
    if not (regions or is_nodule or sized or _named(group, *codes.SEGMENTS)):
        return None
    if findings and not is_nodule:
        raise VendorFault(Cause.UNKNOWN_FINDING)
    if not regions:
        raise VendorFault(Cause.BAD_MARK)
    shapes = [_shape(x, frame) for x in regions]
    x, y, z = centre_of(shapes).tolist()
    diameter = _stated_size(measured)
    meanings = _meanings(group, mapping.words)
    return DetectedMark(
        *(x, y, z),
        size_of(shapes) if diameter is None else diameter,
        _score(group, mapping.score) if mapping.score else None,
        *(" ".join(sorted(meanings & kind)) for kind in (codes.COMPOSITIONS, codes.LOBES)),
    )


def _shape(item: Item, frame: Frame) -> Shape:
    if item.ValueType == "SCOORD3D":
        return frame.in_space(item.GraphicType, item.value, item.frame_of_reference_uid)
    (image,) = _children(item, "IMAGE")
    return frame.on_image(item.GraphicType, item.value, image.referenced_sop_instance_uid)


def _stated_size(measured: list[Item]) -> float | None:
    """Return the mean of the long and short axes, or else the nearest thing that is stated."""
    lengths: dict[str, list[float]] = {x: [] for x in codes.LENGTHS.values()}
    for item in measured:
        if role := codes.LENGTHS.get(key(item.name)):
            millimetres = item.value * codes.MILLIMETRES.get(item.unit.value, math.nan)
            lengths[role].append(millimetres if millimetres >= 0 else math.nan)
    long, short = lengths["long"], lengths["short"]
    if len(long) > 1 or len(short) > 1:
        return math.nan  # nothing says which is the whole nodule's
    doubled = [2 * x for x in lengths["radius"]]
    choices = (long and short and long + short, lengths["diameter"], doubled, long, short)
    return next((sum(x) / len(x) for x in choices if x), None)


def _score(group: Item, code: str) -> float:
    found = [x for x in _below(group) if x.ValueType == "NUM" and codes.is_named(x.name, code)]
    return float(found[0].value) if len(found) == 1 else math.nan


def _meanings(parent: Item, words: Mapping[str, str]) -> set[str]:
    """Return what an item's codes say. A lobe may be coded with its side beneath it."""
    return {
        codes.meaning(x.value, words, [side.value for side in _named(x, codes.LATERALITY)])
        for x in _children(parent, "CODE")
    }


def _coordinates(parent: Item) -> list[Item]:
    return _children(parent, "SCOORD", "SCOORD3D")


def _children(parent: Item, *kinds: str) -> list[Item]:
    return [x for x in parent.get("ContentSequence", ()) if x.ValueType in kinds]


def _named(parent: Item, *names: str) -> list[Item]:
    return [x for x in parent.get("ContentSequence", ()) if key(x.name) in names]


def _below(parent: Item) -> Iterator[Item]:
    for child in parent.get("ContentSequence", ()):
        yield child
        yield from _below(child)
