"""Read one DICOM file. This is the only code that sees its attributes.

It works by allow-list: what goes on is the pixels, some numbers, and the scanner's names. So no
private tag, overlay, nested sequence, comment in compressed data or preamble can be passed on.
"""

import re
import struct
import warnings
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, Literal, get_args

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import uid
from pydicom.dataelem import RawDataElement, convert_raw_data_element
from pydicom.encaps import get_frame
from pydicom.multival import MultiValue
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.utils import _get_jpg_parameters, pixel_array
from pydicom.tag import BaseTag, Tag

from wardproof.cohort.ct import jpeg_lossless
from wardproof.cohort.ct.reasons import Reason, Skipped
from wardproof.files import dicom
from wardproof.schemas.base import Model
from wardproof.schemas.ct.series import Acquisition, PatientPosition, Slice

MAX_FILE_BYTES = 64 * 2**20
_MAX_VALUE_BYTES, _UNDEFINED_LENGTH = 2**20, 0xFFFFFFFF
_IDENTITY_GROUP, _IMAGE_GROUP = 0x20, 0x28  # the last that each is read from
_MULTI_FRAME = (uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage)
_CHEST = "CHEST|THORA|LUNG"
_LOSSY = (uid.JPEGExtended12Bit, uid.JPEGLSNearLossless, uid.JPEG2000, uid.HTJ2K)
_TILT_DEGREES = 0.1
_tag = cache(Tag)
_MAKERS = (
    *("GE MEDICAL SYSTEMS", "GE HEALTHCARE", "SIEMENS", "Philips", "TOSHIBA", "Canon"),
    *("Hitachi", "FUJIFILM", "UIH", "Neusoft"),
)
# A scanner's model or kernel is dropped if it holds a word of one of these.
_PERSONAL = (
    *("PatientName", "OtherPatientNames", "PatientBirthName", "PatientMotherBirthName"),
    *("ReferringPhysicianName", "PerformingPhysicianName", "RequestingPhysician", "OperatorsName"),
    *("NameOfPhysiciansReadingStudy", "PhysiciansOfRecord", "InstitutionName"),
    *("PatientID", "OtherPatientIDs", "AccessionNumber", "DeviceSerialNumber"),
)


class Identity(Model):
    """Whose image it is. This goes into the encrypted link, and nowhere else."""

    patient: str
    issuer: str
    accession: str
    study_uid: str
    series_uid: str
    study_date: str
    frame_uid: str
    image_uid: str


class Header(Model):
    """`number` helps to choose among a study's series. An excluded image has only a `reason`."""

    format: Literal[1] = 1  # received images can wait across an upgrade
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
        return Skipped.NOT_DICOM if data.strip(b"\0") else Skipped.UNREADABLE
    with warnings.catch_warnings(action="ignore"):
        try:
            if dicom.is_deflated(data):
                return Skipped.DEFLATED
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
            if reason := _unwanted(dataset, whole):
                return Image(identity, Header(reason=reason))
            fault = Reason.NO_GEOMETRY
            header, fault = _header(dataset), Reason.DAMAGED
            return Image(identity, header, _pixels(dataset, header))
        except Exception:
            return Image(identity, Header(reason=fault))


def _parsed(data: bytes) -> tuple[pydicom.Dataset, bool]:
    """A file that is damaged only after its identity can still say which series it spoils."""
    try:
        if "PixelData" in (dataset := dicom.parse(data, _too_long)):
            return dataset, True
    except Exception:
        pass
    return dicom.parse(data, lambda x, *y: x.group > _IDENTITY_GROUP or _too_long(x, *y)), False


def _too_long(tag: BaseTag, vr: str | None, length: int) -> bool:
    """A value that could be read is converted whole, at many times its size."""
    is_long = _MAX_VALUE_BYTES < length < _UNDEFINED_LENGTH
    return is_long and tag.group <= _IMAGE_GROUP and not tag.is_private


def _identity(dataset: pydicom.Dataset) -> Identity:
    keywords = (
        *("PatientID", "IssuerOfPatientID", "AccessionNumber", "StudyInstanceUID"),
        *("SeriesInstanceUID", "StudyDate", "FrameOfReferenceUID", "SOPInstanceUID"),
    )
    return Identity(
        **dict(zip(Identity.model_fields, (_text(dataset, x) for x in keywords), strict=True))
    )


def _unwanted(dataset: pydicom.Dataset, whole: bool) -> Reason | None:
    kind, syntax = _value(dataset, "SOPClassUID"), dataset.file_meta.TransferSyntaxUID
    if kind != uid.CTImageStorage:
        return Reason.MULTI_FRAME if kind in _MULTI_FRAME else Reason.NOT_CT
    if not whole:
        return Reason.DAMAGED
    kinds, part = (_text(dataset, x).upper() for x in ("ImageType", "BodyPartExamined"))
    tests = {
        Reason.SCOUT: "LOCALIZER" in kinds,
        Reason.BURNED_IN: _text(dataset, "BurnedInAnnotation").upper() == "YES",
        Reason.FACE: re.search("HEAD|NECK|WHOLE", part)
        or _text(dataset, "RecognizableVisualFeatures").upper() == "YES",
        Reason.NOT_CHEST: part and not re.search(_CHEST, part),
        Reason.PROJECTION: re.search(r"(?<![A-Z])MI(NI)?P(?![A-Z])", kinds),
        Reason.NOT_HOUNSFIELD: not _in_hounsfield_units(dataset, kinds),
        Reason.NO_DECODER: not _can_decode(syntax),
        Reason.TILT: abs(_number(dataset, "GantryDetectorTilt", 360) or 0) > _TILT_DEGREES,
    }
    return next((reason for reason, met in tests.items() if met), None)


def _in_hounsfield_units(dataset: pydicom.Dataset, kinds: str) -> bool:
    """Some scanners call an ordinary image's units unspecified. A derived one's may be anything."""
    units = ("", "HU", *["US"] * kinds.startswith("ORIGINAL"))
    layout = (
        dataset.SamplesPerPixel,
        dataset.BitsAllocated,
        dataset.BitsStored - _value(dataset, "HighBit"),
    )
    return (
        layout == (1, 16, 1)
        and dataset.PhotometricInterpretation == "MONOCHROME2"
        and _text(dataset, "RescaleType").upper() in units
        and _number(dataset, "RescaleSlope", 1e6) != 0
    )


def _can_decode(syntax: uid.UID) -> bool:
    """Pillow offers to decode extended JPEG, but not at the 12 bits that CT has."""
    if syntax in jpeg_lossless.SYNTAXES:
        return jpeg_lossless.is_available()
    try:
        plugins = set(get_decoder(syntax).available_plugins)
    except NotImplementedError:
        return False
    useless = {"pillow"} if syntax == uid.JPEGExtended12Bit else set()
    return not syntax.is_compressed or bool(plugins - useless)


def _header(dataset: pydicom.Dataset) -> Header:
    signed, maker = dataset.PixelRepresentation == 1, _text(dataset, "Manufacturer").upper()
    personal = _words(" ".join(_text(dataset, x) for x in _PERSONAL))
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
        "pixel_spacing": _numbers(_value(dataset, "PixelSpacing")),
        "orientation": _numbers(_value(dataset, "ImageOrientationPatient")),
        "thickness": float(_value(dataset, "SliceThickness")),
        "signed": signed,
        "padding": padding,
        "patient_position": position if position in get_args(PatientPosition) else "",
        "manufacturer": next((x for x in _MAKERS if maker.startswith(x.upper())), ""),
        "model": _equipment(_text(dataset, "ManufacturerModelName"), personal, 40),
        "kernel": _equipment(_text(dataset, "ConvolutionKernel").partition("\\")[0], personal, 16),
        "kvp": _number(dataset, "KVP", 1000),
        "chest": bool(re.search(_CHEST, _text(dataset, "BodyPartExamined").upper())),
        "contrast": _text(dataset, "ContrastBolusAgent").upper() not in ("", "NONE", "NO"),
        "derived": _text(dataset, "ImageType").upper().startswith("DERIVED"),
        "lossy": _text(dataset, "LossyImageCompression") == "01"
        or (
            dataset.file_meta.TransferSyntaxUID in _LOSSY
            and _text(dataset, "LossyImageCompression") != "00"
        ),
    }
    slope, intercept = _numbers(
        [_value(dataset, "RescaleSlope"), _value(dataset, "RescaleIntercept")]
    )
    current = _number(dataset, "XRayTubeCurrent", 10_000)
    own = {
        "position": _numbers(_value(dataset, "ImagePositionPatient")),
        "slope": slope,
        "intercept": intercept,
    }
    return Header(
        acquisition=Acquisition.model_validate(acquisition),
        slice=Slice.model_validate(own | {"tube_current": current and round(current)}),
        number=_number(dataset, "SeriesNumber", 100_000) or 0,
    )


def _pixels(dataset: pydicom.Dataset, header: Header) -> NDArray[Any]:
    """Bits above those stored are cleared, for an old kind of overlay lives in them.

    Padding often has such bits, and would turn into tissue, so it is kept as it is.
    """
    assert header.acquisition
    own, syntax = header.acquisition, dataset.file_meta.TransferSyntaxUID
    if syntax.is_compressed:
        _check_compressed(dataset, own)
    elif len(dataset.PixelData) != 2 * own.rows * own.columns:
        raise ValueError
    if syntax in jpeg_lossless.SYNTAXES:
        decoded = jpeg_lossless.decode(get_frame(dataset.PixelData, 0, number_of_frames=1))
    else:
        as_written = not syntax.is_compressed or syntax == uid.RLELossless
        decoded = pixel_array(
            dataset, correct_unused_bits=not as_written, allow_excess_frames=False
        )
    whole = decoded.reshape(own.rows, own.columns).astype(
        "<i2" if own.signed else "<u2", copy=False
    )
    if not (unused := 16 - dataset.BitsStored):
        return whole
    pixels: NDArray[Any] = whole << unused >> unused
    if own.padding is not None:
        pixels[whole == own.padding] = own.padding
    return pixels


def _check_compressed(dataset: pydicom.Dataset, own: Acquisition) -> None:
    """A decoder makes room for the size that the stream states, whatever the header says."""
    syntax, size = dataset.file_meta.TransferSyntaxUID, (own.columns, own.rows, 1)
    frames, longest = dataset.get("NumberOfFrames") or 1, 4 * own.rows * own.columns + 2**16
    if frames != 1 or len(dataset.PixelData) > longest:
        raise ValueError
    frame, stated = get_frame(dataset.PixelData, 0, number_of_frames=1), size
    if syntax in uid.JPEG2000TransferSyntaxes:  # ISO 15444-1, A.5.1
        stated = struct.unpack_from(">8x2I24xH", frame, frame.index(b"\xff\x4f\xff\x51"))
    elif syntax != uid.RLELossless:
        found = _get_jpg_parameters(frame)
        stated = (found["width"], found["height"], found["components"])
    if stated != size:
        raise ValueError


def _value(dataset: pydicom.Dataset, keyword: str) -> Any:
    """Slices share nearly all their values, and converting one costs more than reading it."""
    element = dataset.get_item(_tag(keyword))
    if not isinstance(element, RawDataElement) or keyword == "PixelPaddingValue":  # whose VR varies
        return None if element is None else dataset[element.tag].value
    codecs = dataset.original_character_set
    return _converted(
        element._replace(value_tell=0), *([codecs] if isinstance(codecs, str) else codecs)
    )


@lru_cache(maxsize=128)
def _converted(element: RawDataElement, *codecs: str) -> Any:
    return convert_raw_data_element(element, encoding=list(codecs)).value


def _text(dataset: pydicom.Dataset, keyword: str) -> str:
    value = _value(dataset, keyword) or ""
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
        value = float(_value(dataset, keyword))
    except (TypeError, ValueError):
        return None
    return round(value, 3) if abs(value) < largest else None


def _equipment(name: str, personal: set[str], longest: int) -> str:
    plain = re.fullmatch(rf"[A-Za-z0-9 ._+/-]{{1,{longest}}}", name)
    dated = re.search(r"(\d[ ._/-]?){6}|(19|20)\d\d", name)
    named = personal & _words(name) or any(len(x) > 3 and x in name.lower() for x in personal)
    return name if plain and not (dated or named) else ""


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]{2,}", text.casefold()))
