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
_MAX_VALUE_BYTES = 2**20
_UNDEFINED_LENGTH = 0xFFFFFFFF
# The last groups of tags that an image's identity, and its header, are read from.
_IDENTITY_GROUP = 0x20
_IMAGE_GROUP = 0x28
_MULTI_FRAME = (uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage)
_CHEST = "CHEST|THORA|LUNG"
_LOSSY_SYNTAXES = (uid.JPEGExtended12Bit, uid.JPEGLSNearLossless, uid.JPEG2000, uid.HTJ2K)
_TILT_DEGREES = 0.1
_tag = cache(Tag)
_MAKERS = (
    "GE MEDICAL SYSTEMS",
    "GE HEALTHCARE",
    "SIEMENS",
    "Philips",
    "TOSHIBA",
    "Canon",
    "Hitachi",
    "FUJIFILM",
    "UIH",
    "Neusoft",
)
# A scanner's model or kernel is dropped if it holds a word of one of these.
_PERSONAL_KEYWORDS = (
    "PatientName",
    "OtherPatientNames",
    "PatientBirthName",
    "PatientMotherBirthName",
    "ReferringPhysicianName",
    "PerformingPhysicianName",
    "RequestingPhysician",
    "OperatorsName",
    "NameOfPhysiciansReadingStudy",
    "PhysiciansOfRecord",
    "InstitutionName",
    "PatientID",
    "OtherPatientIDs",
    "AccessionNumber",
    "DeviceSerialNumber",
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
    """What is kept of an image's attributes, none of which identifies a patient.

    `number` helps to choose among a study's series. An excluded image has only a `reason`.
    """

    format: Literal[1] = 1  # received images can wait across an upgrade
    reason: Reason | None = None
    acquisition: Acquisition | None = None
    slice: Slice | None = None
    number: float = 0


@dataclass(frozen=True)
class Image:
    """One DICOM image, as it was read. An excluded one has no pixels."""

    identity: Identity
    header: Header
    pixels: NDArray[Any] | None = None


def read_image(data: bytes) -> Image | Skipped:
    """Read one DICOM file, or return why it belongs to no series.

    Nothing is raised or printed, because pydicom's messages quote the values.
    """
    if data[128:132] != b"DICM":
        return Skipped.NOT_DICOM if data.strip(b"\0") else Skipped.UNREADABLE
    with warnings.catch_warnings(action="ignore"):
        try:
            if dicom.is_deflated(data):
                return Skipped.DEFLATED
            dataset, whole = _parse(data)
            if dataset.file_meta.get("MediaStorageSOPClassUID") == uid.MediaStorageDirectoryStorage:
                return Skipped.NO_SERIES
            identity = _identity(dataset)
        except Exception:  # a damaged file can raise nearly anything
            return Skipped.UNREADABLE
        if not identity.series_uid:
            return Skipped.UNREADABLE
        fault = Reason.DAMAGED  # what an error in the next step would mean
        try:
            reason = _reason_to_exclude(dataset, whole)
            if reason:
                return Image(identity, Header(reason=reason))
            fault = Reason.NO_GEOMETRY
            header = _header(dataset)
            fault = Reason.DAMAGED
            return Image(identity, header, _pixels(dataset, header))
        except Exception:
            return Image(identity, Header(reason=fault))


def _parse(data: bytes) -> tuple[pydicom.Dataset, bool]:
    """Return a file's attributes, and whether they are whole.

    A file that is damaged only after its identity can still say which series it spoils.
    """
    try:
        dataset = dicom.parse(data, _too_long)
        if "PixelData" in dataset:
            return dataset, True
    except Exception:
        pass
    return dicom.parse(data, _past_identity), False


def _past_identity(tag: BaseTag, vr: str | None, length: int) -> bool:
    """Whether to stop at this element, when only the identity is wanted."""
    return tag.group > _IDENTITY_GROUP or _too_long(tag, vr, length)


def _too_long(tag: BaseTag, vr: str | None, length: int) -> bool:
    """Whether to stop at this element, because converting it could take too much memory.

    A value that is read is converted whole, at many times its size.
    """
    is_long = _MAX_VALUE_BYTES < length < _UNDEFINED_LENGTH
    return is_long and tag.group <= _IMAGE_GROUP and not tag.is_private


def _identity(dataset: pydicom.Dataset) -> Identity:
    return Identity(
        patient=_text(dataset, "PatientID"),
        issuer=_text(dataset, "IssuerOfPatientID"),
        accession=_text(dataset, "AccessionNumber"),
        study_uid=_text(dataset, "StudyInstanceUID"),
        series_uid=_text(dataset, "SeriesInstanceUID"),
        study_date=_text(dataset, "StudyDate"),
        frame_uid=_text(dataset, "FrameOfReferenceUID"),
        image_uid=_text(dataset, "SOPInstanceUID"),
    )


def _reason_to_exclude(dataset: pydicom.Dataset, whole: bool) -> Reason | None:
    """Return the first reason that the attributes give for excluding an image, if any."""
    sop_class = _value(dataset, "SOPClassUID")
    syntax = dataset.file_meta.TransferSyntaxUID
    if sop_class != uid.CTImageStorage:
        return Reason.MULTI_FRAME if sop_class in _MULTI_FRAME else Reason.NOT_CT
    if not whole:
        return Reason.DAMAGED
    image_type = _text(dataset, "ImageType").upper()
    body_part = _text(dataset, "BodyPartExamined").upper()
    tests = {
        Reason.SCOUT: "LOCALIZER" in image_type,
        Reason.BURNED_IN: _text(dataset, "BurnedInAnnotation").upper() == "YES",
        Reason.FACE: re.search("HEAD|NECK|WHOLE", body_part)
        or _text(dataset, "RecognizableVisualFeatures").upper() == "YES",
        Reason.NOT_CHEST: body_part and not re.search(_CHEST, body_part),
        Reason.PROJECTION: re.search(r"(?<![A-Z])MI(NI)?P(?![A-Z])", image_type),
        Reason.NOT_HOUNSFIELD: not _in_hounsfield_units(dataset, image_type),
        Reason.NO_DECODER: not _can_decode(syntax),
        Reason.TILT: abs(_number(dataset, "GantryDetectorTilt", 360) or 0) > _TILT_DEGREES,
    }
    return next((reason for reason, met in tests.items() if met), None)


def _in_hounsfield_units(dataset: pydicom.Dataset, image_type: str) -> bool:
    """Whether the pixels are 16-bit grey values that rescale to Hounsfield units.

    Some scanners call an ordinary image's units unspecified. A derived one's may be anything.
    """
    units = ["", "HU"]
    if image_type.startswith("ORIGINAL"):
        units.append("US")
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
    """Whether a decoder for this transfer syntax is installed.

    Pillow offers to decode extended JPEG, but not at the 12 bits that CT has.
    """
    if syntax in jpeg_lossless.SYNTAXES:
        return jpeg_lossless.is_available()
    try:
        plugins = set(get_decoder(syntax).available_plugins)
    except NotImplementedError:
        return False
    useless = {"pillow"} if syntax == uid.JPEGExtended12Bit else set()
    return not syntax.is_compressed or bool(plugins - useless)


def _header(dataset: pydicom.Dataset) -> Header:
    """Return the allowed attributes, or raise if one that is needed is missing or invalid."""
    return Header(
        acquisition=_acquisition(dataset),
        slice=_slice(dataset),
        number=_number(dataset, "SeriesNumber", 100_000) or 0,
    )


def _acquisition(dataset: pydicom.Dataset) -> Acquisition:
    signed = dataset.PixelRepresentation == 1
    maker = _text(dataset, "Manufacturer").upper()
    personal = _words(" ".join(_text(dataset, keyword) for keyword in _PERSONAL_KEYWORDS))
    position = _text(dataset, "PatientPosition")
    kernel = _text(dataset, "ConvolutionKernel").partition("\\")[0]
    fields = {
        "rows": dataset.Rows,
        "columns": dataset.Columns,
        "pixel_spacing": _numbers(_value(dataset, "PixelSpacing")),
        "orientation": _numbers(_value(dataset, "ImageOrientationPatient")),
        "thickness": float(_value(dataset, "SliceThickness")),
        "signed": signed,
        "padding": _padding_value(dataset, signed),
        "patient_position": position if position in get_args(PatientPosition) else "",
        "manufacturer": next((name for name in _MAKERS if maker.startswith(name.upper())), ""),
        "model": _safe_equipment_name(_text(dataset, "ManufacturerModelName"), personal, 40),
        "kernel": _safe_equipment_name(kernel, personal, 16),
        "kvp": _number(dataset, "KVP", 1000),
        "chest": bool(re.search(_CHEST, _text(dataset, "BodyPartExamined").upper())),
        "contrast": _text(dataset, "ContrastBolusAgent").upper() not in ("", "NONE", "NO"),
        "derived": _text(dataset, "ImageType").upper().startswith("DERIVED"),
        "lossy": _is_lossy(dataset),
    }
    return Acquisition.model_validate(fields)


def _slice(dataset: pydicom.Dataset) -> Slice:
    rescale = [_value(dataset, "RescaleSlope"), _value(dataset, "RescaleIntercept")]
    slope, intercept = _numbers(rescale)
    current = _number(dataset, "XRayTubeCurrent", 10_000)
    fields = {
        "position": _numbers(_value(dataset, "ImagePositionPatient")),
        "slope": slope,
        "intercept": intercept,
        "tube_current": current and round(current),
    }
    return Slice.model_validate(fields)


def _padding_value(dataset: pydicom.Dataset, signed: bool) -> int | None:
    """Return the stored value that pads the image. Some scanners write a signed one as unsigned."""
    padding = _number(dataset, "PixelPaddingValue", 2**16)
    if padding is None:
        return None
    bits = np.array(int(padding) % 2**16, np.uint16)
    return int(bits.view(np.int16 if signed else np.uint16))


def _is_lossy(dataset: pydicom.Dataset) -> bool:
    """Whether the image says that it lost detail, or could have and does not deny it."""
    stated = _text(dataset, "LossyImageCompression")
    if stated == "01":
        return True
    return dataset.file_meta.TransferSyntaxUID in _LOSSY_SYNTAXES and stated != "00"


def _pixels(dataset: pydicom.Dataset, header: Header) -> NDArray[Any]:
    """Decode the stored values, or raise if they do not fit the header.

    Bits above those stored are cleared, because an old kind of overlay lives in them.

    Padding often has such bits, and would turn into tissue, so it is kept as it is.
    """
    assert header.acquisition
    acquisition = header.acquisition
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax.is_compressed:
        _check_compressed(dataset, acquisition)
    elif len(dataset.PixelData) != 2 * acquisition.rows * acquisition.columns:
        raise ValueError
    if syntax in jpeg_lossless.SYNTAXES:
        decoded = jpeg_lossless.decode(get_frame(dataset.PixelData, 0, number_of_frames=1))
    else:
        as_written = not syntax.is_compressed or syntax == uid.RLELossless
        decoded = pixel_array(
            dataset, correct_unused_bits=not as_written, allow_excess_frames=False
        )
    dtype = "<i2" if acquisition.signed else "<u2"
    all_bits = decoded.reshape(acquisition.rows, acquisition.columns).astype(dtype, copy=False)
    unused_bits = 16 - dataset.BitsStored
    if not unused_bits:
        return all_bits
    pixels: NDArray[Any] = all_bits << unused_bits >> unused_bits
    if acquisition.padding is not None:
        pixels[all_bits == acquisition.padding] = acquisition.padding
    return pixels


def _check_compressed(dataset: pydicom.Dataset, acquisition: Acquisition) -> None:
    """Raise ValueError unless the compressed data is one frame of the header's size.

    A decoder makes room for the size that the stream states, whatever the header says.
    """
    syntax = dataset.file_meta.TransferSyntaxUID
    size = (acquisition.columns, acquisition.rows, 1)
    frames = dataset.get("NumberOfFrames") or 1
    longest = 4 * acquisition.rows * acquisition.columns + 2**16
    if frames != 1 or len(dataset.PixelData) > longest:
        raise ValueError
    frame = get_frame(dataset.PixelData, 0, number_of_frames=1)
    stated = size
    if syntax in uid.JPEG2000TransferSyntaxes:  # ISO 15444-1, A.5.1
        stated = struct.unpack_from(">8x2I24xH", frame, frame.index(b"\xff\x4f\xff\x51"))
    elif syntax != uid.RLELossless:
        parameters = _get_jpg_parameters(frame)
        stated = (parameters["width"], parameters["height"], parameters["components"])
    if stated != size:
        raise ValueError


def _value(dataset: pydicom.Dataset, keyword: str) -> Any:
    """Return an attribute's value, or None if it is absent. Conversions are cached.

    Slices share nearly all their values, and converting one costs more than reading it.
    """
    element = dataset.get_item(_tag(keyword))
    if not isinstance(element, RawDataElement) or keyword == "PixelPaddingValue":  # whose VR varies
        return None if element is None else dataset[element.tag].value
    codecs = dataset.original_character_set
    if isinstance(codecs, str):
        codecs = [codecs]
    # Its offset in the file is dropped, so that equal elements share an entry in the cache.
    return _converted(element._replace(value_tell=0), *codecs)


@lru_cache(maxsize=128)
def _converted(element: RawDataElement, *codecs: str) -> Any:
    return convert_raw_data_element(element, encoding=list(codecs)).value


def _text(dataset: pydicom.Dataset, keyword: str) -> str:
    """Return an attribute as text, with a backslash between its values, or "" if it is absent."""
    value = _value(dataset, keyword) or ""
    return ("\\".join(map(str, value)) if isinstance(value, MultiValue) else str(value)).strip()


def _numbers(values: Any) -> tuple[float, ...]:
    """Return the values as rounded floats, or raise ValueError if one is too large.

    A number that is too large for a position or a rescaling could be a record number.
    """
    numbers = tuple(round(float(value), 8) + 0.0 for value in values)  # adding 0 turns -0 into 0
    if not all(abs(number) < 100_000 for number in numbers):
        raise ValueError
    return numbers


def _number(dataset: pydicom.Dataset, keyword: str, largest: float) -> float | None:
    """Return an optional number, or None if it is absent, malformed or too large to be true."""
    try:
        value = float(_value(dataset, keyword))
    except (TypeError, ValueError):
        return None
    return round(value, 3) if abs(value) < largest else None


def _safe_equipment_name(name: str, personal: set[str], longest: int) -> str:
    """Return a model's or kernel's name, or "" if it could hold a date or a personal word."""
    plain = re.fullmatch(rf"[A-Za-z0-9 ._+/-]{{1,{longest}}}", name)
    dated = re.search(r"(\d[ ._/-]?){6}|(19|20)\d\d", name)
    named = personal & _words(name) or any(
        len(word) > 3 and word in name.lower() for word in personal
    )
    return name if plain and not (dated or named) else ""


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]{2,}", text.casefold()))
