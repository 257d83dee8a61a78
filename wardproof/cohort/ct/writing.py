"""Write a series as new DICOM files, which meet the PS3.15 Basic Profile."""

import io
import uuid
from collections.abc import Iterator
from typing import Any

from pydicom import Dataset, FileMetaDataset, dcmread, dcmwrite, uid

from wardproof.schemas.ct.series import Acquisition, Series

_NAMESPACE = uuid.UUID("0d1f6a3c-5f0b-4c57-9d52-6b1a7c9e2e41")
# A CT image must have these, and the profile lets them be empty.
_EMPTY = (
    *("PatientName", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime", "StudyID"),
    *(
        "ReferringPhysicianName",
        "AccessionNumber",
        "PositionReferenceIndicator",
        "AcquisitionNumber",
    ),
)
_LUNG_WINDOW = {"WindowCenter": "-600", "WindowWidth": "1500"}


def uid_of(case_id: str, part: str) -> str:
    """Return a UID that follows from a case's random code alone, in every version."""
    return f"2.25.{uuid.uuid5(_NAMESPACE, f'{case_id} {part}').int}"


def write_series(series: Series, case_id: str, patient_id: str) -> Iterator[tuple[str, bytes]]:
    """Yield each file's name and content, from the feet up."""
    # Once read back, the shared attributes stay encoded, and are only copied for each file.
    dataset = dcmread(io.BytesIO(_encoded(_shared(series.acquisition, case_id, patient_id))))
    for number, (own, plane) in enumerate(zip(series.slices, series.pixels, strict=True), 1):
        dataset.SOPInstanceUID = uid_of(case_id, f"image {number}")
        dataset.InstanceNumber = number
        dataset.ImagePositionPatient = _decimals(*own.position)
        (dataset.SliceLocation,) = _decimals(own.position[2])
        dataset.RescaleSlope, dataset.RescaleIntercept = _decimals(own.slope, own.intercept)
        dataset.XRayTubeCurrent = own.tube_current
        dataset.add_new("PixelData", "OW", plane.tobytes())
        yield f"{number:04d}.dcm", _encoded(dataset)


def _encoded(dataset: Dataset) -> bytes:
    dcmwrite(file := io.BytesIO(), dataset, enforce_file_format=True)
    return file.getvalue()


def _shared(own: Acquisition, case_id: str, patient_id: str) -> Dataset:
    profile = Dataset()
    profile.CodeValue, profile.CodingSchemeDesignator = "113100", "DCM"
    profile.CodeMeaning = "Basic Application Confidentiality Profile"
    attributes: dict[str, Any] = {
        **dict.fromkeys(_EMPTY),
        **_LUNG_WINDOW,
        "SOPClassUID": uid.CTImageStorage,
        "SOPInstanceUID": uid_of(case_id, "image"),
        "Modality": "CT",
        "ImageType": ["DERIVED" if own.derived else "ORIGINAL", "PRIMARY", "AXIAL"],
        "PatientID": patient_id,
        "PatientIdentityRemoved": "YES",
        "DeidentificationMethodCodeSequence": [profile],
        "LongitudinalTemporalInformationModified": "REMOVED",
        "StudyInstanceUID": uid_of(case_id, "study"),
        "SeriesInstanceUID": uid_of(case_id, "series"),
        "FrameOfReferenceUID": uid_of(case_id, "frame"),
        "SeriesNumber": 1,
        "PatientPosition": own.patient_position,
        "Manufacturer": own.manufacturer,
        "ManufacturerModelName": own.model,
        "ConvolutionKernel": own.kernel,
        "KVP": None if own.kvp is None else _decimals(own.kvp),
        "SliceThickness": _decimals(own.thickness),
        "ImageOrientationPatient": _decimals(*own.orientation),
        "PixelSpacing": _decimals(*own.pixel_spacing),
        "Rows": own.rows,
        "Columns": own.columns,
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": int(own.signed),
    }
    attributes |= {"BodyPartExamined": "CHEST"} if own.chest else {"Laterality": None}
    attributes |= {"ContrastBolusAgent": "CONTRAST"} if own.contrast else {}
    attributes |= {"LossyImageCompression": "01"} if own.lossy else {}
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    if own.padding is not None:
        dataset.add_new("PixelPaddingValue", "SS" if own.signed else "US", own.padding)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def _decimals(*numbers: float) -> list[str]:
    """DICOM allows 16 characters."""
    return [f"{x:.10g}" for x in numbers]
