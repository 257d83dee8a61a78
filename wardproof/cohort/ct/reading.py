"""Read one DICOM file. This is the only code that sees its attributes.

It works by allow-list: what goes on is the pixels, some numbers, and the scanner's names. So no
private tag, overlay, nested sequence, comment in compressed data or preamble can be passed on.
"""

import io
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import uid
from pydicom.multival import MultiValue
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.utils import pixel_array

from wardproof.cohort.ct.reasons import Reason, Skipped
from wardproof.schemas.base import Model
from wardproof.schemas.ct import Acquisition, PatientPosition, Slice

MAX_FILE_BYTES = 64 * 2**20
_MULTI_FRAME = (uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage)
_HEAD = {"HEAD", "BRAIN", "SKULL", "FACE", "HEADNECK", "SINUS", "ORBIT", "JAW", "WHOLEBODY"}
_TILT_DEGREES = 0.1
_MAKERS = (
    *("GE MEDICAL SYSTEMS", "GE HEALTHCARE", "SIEMENS", "Philips", "TOSHIBA", "Canon"),
    *("Hitachi", "FUJIFILM", "UIH", "Neusoft"),
)
# A scanner's model or kernel is dropped if it shares a word with one of these.
_PERSONAL = (
    *("PatientName", "PatientID", "OtherPatientIDs", "OtherPatientNames", "PatientBirthName"),
    *("AccessionNumber", "ReferringPhysicianName", "PerformingPhysicianName", "OperatorsName"),
    "DeviceSerialNumber",
)


class Identity(Model):
    """Whose series it is. This goes into the encrypted link, and nowhere else."""

    patient: str
    issuer: str
    accession: str
    study_uid: str
    series_uid: str


class Header(Model):
    """`number` helps to choose among a study's series. An excluded image has only a `reason`."""

    reason: Reason | None = None
    acquisition: Acquisition | None = None
    slice: Slice | None = None
    number: float = 0


@dataclass(frozen=True)
class Image:
    identity: Identity
    header: Header
    pixels: NDArray[Any] | None = None


def read_image(data: bytes) -> Image | Skipped:
    """Nothing is raised or printed, because pydicom's messages quote the values."""
    if data[128:132] != b"DICM":
        return Skipped.NOT_DICOM
    if uid.DeflatedExplicitVRLittleEndian.encode() in data[132:1024]:
        return Skipped.DEFLATED  # it would be inflated with no limit
    with warnings.catch_warnings(action="ignore"):
        try:
            dataset, whole = _parsed(data)
            if dataset.file_meta.get("MediaStorageSOPClassUID") == uid.MediaStorageDirectoryStorage:
                return Skipped.NO_SERIES
            identity = _identity(dataset)
        except Exception:  # a damaged file can raise nearly anything
            return Skipped.UNREADABLE
        if not identity.series_uid:
            return Skipped.UNREADABLE
        fault = Reason.DAMAGED
        try:
            if reason := _unwanted(dataset) or (None if whole else Reason.DAMAGED):
                return Image(identity, Header(reason=reason))
            fault = Reason.NO_GEOMETRY if "PixelData" in dataset else Reason.DAMAGED
            header, fault = _header(dataset), Reason.DAMAGED
            return Image(identity, header, _pixels(dataset))
        except Exception:
            return Image(identity, Header(reason=fault))


def _parsed(data: bytes) -> tuple[pydicom.Dataset, bool]:
    """A file that is damaged only in its pixels can still say which series it spoils."""
    try:
        if "PixelData" in (dataset := pydicom.dcmread(io.BytesIO(data))):
            return dataset, True
    except Exception:
        pass
    return pydicom.dcmread(io.BytesIO(data), stop_before_pixels=True), False


def _identity(dataset: pydicom.Dataset) -> Identity:
    keywords = (
        "PatientID",
        "IssuerOfPatientID",
        "AccessionNumber",
        "StudyInstanceUID",
        "SeriesInstanceUID",
    )
    return Identity(
        **dict(zip(Identity.model_fields, (_text(dataset, x) for x in keywords), strict=True))
    )


def _unwanted(dataset: pydicom.Dataset) -> Reason | None:
    kind, syntax = dataset.get("SOPClassUID"), dataset.file_meta.TransferSyntaxUID
    if kind != uid.CTImageStorage:
        return Reason.MULTI_FRAME if kind in _MULTI_FRAME else Reason.NOT_CT
    tests = {
        Reason.SCOUT: "LOCALIZER" in _text(dataset, "ImageType").upper(),
        Reason.BURNED_IN: _text(dataset, "BurnedInAnnotation").upper() == "YES",
        Reason.HEAD: _text(dataset, "BodyPartExamined").upper() in _HEAD
        or _text(dataset, "RecognizableVisualFeatures").upper() == "YES",
        Reason.NO_DECODER: not _can_decode(syntax),
        Reason.TILT: abs(_number(dataset, "GantryDetectorTilt", 360) or 0) > _TILT_DEGREES,
    }
    return next((reason for reason, met in tests.items() if met), None)


def _can_decode(syntax: uid.UID) -> bool:
    try:
        return get_decoder(syntax).is_available
    except NotImplementedError:
        return False


def _header(dataset: pydicom.Dataset) -> Header:
    if dataset.get("PhotometricInterpretation") != "MONOCHROME2" or dataset.BitsAllocated != 16:
        raise ValueError
    if dataset.SamplesPerPixel != 1 or int(dataset.get("NumberOfFrames") or 1) != 1:
        raise ValueError
    signed, maker = dataset.PixelRepresentation == 1, _text(dataset, "Manufacturer").upper()
    personal = {word for x in _PERSONAL for word in _words(_text(dataset, x))}
    position, padding = (
        _text(dataset, "PatientPosition"),
        _number(dataset, "PixelPaddingValue", 2**16),
    )
    if padding is not None:  # some scanners write a signed one as unsigned
        padding = int(
            np.array(int(padding) % 2**16, np.uint16).view(np.int16 if signed else np.uint16)
        )
    acquisition = {
        "rows": dataset.Rows,
        "columns": dataset.Columns,
        "pixel_spacing": _numbers(dataset.PixelSpacing),
        "orientation": _numbers(dataset.ImageOrientationPatient),
        "thickness": float(dataset.SliceThickness),
        "signed": signed,
        "padding": padding,
        "patient_position": position if position in get_args(PatientPosition) else "",
        "manufacturer": next((x for x in _MAKERS if maker.startswith(x.upper())), ""),
        "model": _equipment(_text(dataset, "ManufacturerModelName"), personal, 40),
        "kernel": _equipment(_text(dataset, "ConvolutionKernel").partition("\\")[0], personal, 16),
        "kvp": _number(dataset, "KVP", 1000),
        "chest": bool(re.search("CHEST|THORAX|LUNG", _text(dataset, "BodyPartExamined").upper())),
        "contrast": _text(dataset, "ContrastBolusAgent").upper() not in ("", "NONE", "NO"),
        "derived": _text(dataset, "ImageType").upper().startswith("DERIVED"),
        "lossy": _text(dataset, "LossyImageCompression") == "01",
    }
    slope, intercept = _numbers([dataset.RescaleSlope, dataset.RescaleIntercept])
    current = _number(dataset, "XRayTubeCurrent", 10_000)
    own = {
        "position": _numbers(dataset.ImagePositionPatient),
        "slope": slope,
        "intercept": intercept,
    }
    return Header(
        acquisition=Acquisition.model_validate(acquisition),
        slice=Slice.model_validate(own | {"tube_current": current and round(current)}),
        number=_number(dataset, "SeriesNumber", 100_000) or 0,
    )


def _pixels(dataset: pydicom.Dataset) -> NDArray[Any]:
    """Bits above those stored are cleared, for an old kind of overlay lives in them."""
    pixels = pixel_array(dataset, correct_unused_bits=True, allow_excess_frames=False)
    return pixels.reshape(dataset.Rows, dataset.Columns).astype(
        "<i2" if dataset.PixelRepresentation else "<u2", copy=False
    )


def _text(dataset: pydicom.Dataset, keyword: str) -> str:
    value = dataset.get(keyword) or ""
    return ("\\".join(map(str, value)) if isinstance(value, MultiValue) else str(value)).strip()


def _numbers(values: Any) -> tuple[float, ...]:
    """A number that is too large for a position or a rescaling could be a record number."""
    numbers = tuple(round(float(x), 8) + 0.0 for x in values)
    if not all(abs(x) < 100_000 for x in numbers):
        raise ValueError
    return numbers


def _number(dataset: pydicom.Dataset, keyword: str, largest: float) -> float | None:
    """Return an optional number, or None if it is absent, malformed or too large to be true."""
    try:
        value = float(dataset.get(keyword))
    except (TypeError, ValueError):
        return None
    return round(value, 3) if abs(value) < largest else None


def _equipment(name: str, personal: set[str], longest: int) -> str:
    plain = re.fullmatch(rf"[A-Za-z0-9 ._+/-]{{1,{longest}}}", name)
    if not plain or re.search(r"(\d[ ._/-]?){6}", name) or personal.intersection(_words(name)):
        return ""
    return name


def _words(text: str) -> Iterator[str]:
    return (x for x in re.findall(r"[^\W_]+", text.casefold()) if len(x) > 2)
