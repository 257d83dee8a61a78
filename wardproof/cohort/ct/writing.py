"""Write a series as new DICOM files, which meet the PS3.15 Basic Profile."""

import io
import uuid
from collections.abc import Iterator
from typing import Any

from pydicom import Dataset, FileMetaDataset, dcmread, dcmwrite, uid

from wardproof.schemas.ct.series import Acquisition, Series

_NAMESPACE = uuid.UUID("0d1f6a3c-5f0b-4c57-9d52-6b1a7c9e2e41")
# A CT image must have these, and the profile lets them be empty.
_EMPTY_KEYWORDS = (
    "PatientName",
    "PatientBirthDate",
    "PatientSex",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "ReferringPhysicianName",
    "AccessionNumber",
    "PositionReferenceIndicator",
    "AcquisitionNumber",
)
_LUNG_WINDOW = {"WindowCenter": "-600", "WindowWidth": "1500"}


def uid_of(case_id: str, part: str) -> str:
    """Return a UID that follows from a case's random code alone, in every version."""
    return f"2.25.{uuid.uuid5(_NAMESPACE, f'{case_id} {part}').int}"


def write_series(series: Series, case_id: str, patient_id: str) -> Iterator[tuple[str, bytes]]:
    """Yield each file's name and content, from the feet up."""
    # Once read back, the shared attributes stay encoded, and are only copied for each file.
    shared = _shared_attributes(series.acquisition, case_id, patient_id)
    dataset = dcmread(io.BytesIO(_encode(shared)))
    for number, (header, plane) in enumerate(zip(series.slices, series.pixels, strict=True), 1):
        dataset.SOPInstanceUID = uid_of(case_id, f"image {number}")
        dataset.InstanceNumber = number
        dataset.ImagePositionPatient = _decimals(*header.position)
        (dataset.SliceLocation,) = _decimals(header.position[2])
        dataset.RescaleSlope, dataset.RescaleIntercept = _decimals(header.slope, header.intercept)
        dataset.XRayTubeCurrent = header.tube_current
        dataset.add_new("PixelData", "OW", plane.tobytes())
        yield f"{number:04d}.dcm", _encode(dataset)


def _encode(dataset: Dataset) -> bytes:
    file = io.BytesIO()
    dcmwrite(file, dataset, enforce_file_format=True)
    return file.getvalue()


def _shared_attributes(acquisition: Acquisition, case_id: str, patient_id: str) -> Dataset:
    """Return the attributes that every file of a series has in common."""
    profile = Dataset()
    profile.CodeValue = "113100"
    profile.CodingSchemeDesignator = "DCM"
    profile.CodeMeaning = "Basic Application Confidentiality Profile"
    attributes: dict[str, Any] = {
        **dict.fromkeys(_EMPTY_KEYWORDS),
        **_LUNG_WINDOW,
        "SOPClassUID": uid.CTImageStorage,
        "SOPInstanceUID": uid_of(case_id, "image"),
        "Modality": "CT",
        "ImageType": ["DERIVED" if acquisition.derived else "ORIGINAL", "PRIMARY", "AXIAL"],
        "PatientID": patient_id,
        "PatientIdentityRemoved": "YES",
        "DeidentificationMethodCodeSequence": [profile],
        "LongitudinalTemporalInformationModified": "REMOVED",
        "StudyInstanceUID": uid_of(case_id, "study"),
        "SeriesInstanceUID": uid_of(case_id, "series"),
        "FrameOfReferenceUID": uid_of(case_id, "frame"),
        "SeriesNumber": 1,
        "PatientPosition": acquisition.patient_position,
        "Manufacturer": acquisition.manufacturer,
        "ManufacturerModelName": acquisition.model,
        "ConvolutionKernel": acquisition.kernel,
        "KVP": None if acquisition.kvp is None else _decimals(acquisition.kvp),
        "SliceThickness": _decimals(acquisition.thickness),
        "ImageOrientationPatient": _decimals(*acquisition.orientation),
        "PixelSpacing": _decimals(*acquisition.pixel_spacing),
        "Rows": acquisition.rows,
        "Columns": acquisition.columns,
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": int(acquisition.signed),
    }
    if acquisition.chest:
        attributes["BodyPartExamined"] = "CHEST"
    else:
        attributes["Laterality"] = None
    if acquisition.contrast:
        attributes["ContrastBolusAgent"] = "CONTRAST"
    if acquisition.lossy:
        attributes["LossyImageCompression"] = "01"
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    if acquisition.padding is not None:
        dataset.add_new(
            "PixelPaddingValue", "SS" if acquisition.signed else "US", acquisition.padding
        )
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def _decimals(*numbers: float) -> list[str]:
    """Return numbers as DICOM decimal strings, which may have at most 16 characters."""
    return [f"{number:.10g}" for number in numbers]
