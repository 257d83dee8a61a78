"""Small invented CT series, written with pydicom alone."""

import io
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset, FileMetaDataset, uid

from tests.support import skip_or_fail

ROOT_UID = "1.2.826.0.1.3680043.8.498.77123"
SHAPE = (36, 40)


def series(number=1, z=None, **attributes):
    """Return its images in the order of `z`. A pixel's value says where it is."""
    images = []
    for index, height in enumerate(np.arange(12) * 2.0 - 100 if z is None else z):
        image = Dataset()
        defaults = {
            "SOPClassUID": uid.CTImageStorage,
            "SOPInstanceUID": f"{ROOT_UID}.{number}.2.{index}",
            "StudyInstanceUID": f"{ROOT_UID}.{number}",
            "SeriesInstanceUID": f"{ROOT_UID}.{number}.1",
            "PatientName": "Zzyzx^Quorra",
            "PatientID": f"MRN8841{number}",
            "AccessionNumber": f"ACC5521{number}",
            "Modality": "CT",
            "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
            "Manufacturer": "Siemens Healthineers",
            "ManufacturerModelName": "SOMATOM Force",
            "ConvolutionKernel": ["Br59d", "3"],
            "PatientPosition": "HFS",
            "InstanceNumber": index * 7 % 12,
            "ImagePositionPatient": [-20.5, -30.25, round(float(height), 4)],
            "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
            "PixelSpacing": [0.7, 0.55],
            "SliceThickness": 2.5,
            "RescaleSlope": 1,
            "RescaleIntercept": -1024 + index % 2,
            "Rows": SHAPE[0],
            "Columns": SHAPE[1],
            "SamplesPerPixel": 1,
            "PhotometricInterpretation": "MONOCHROME2",
            "BitsAllocated": 16,
            "BitsStored": 12,
            "HighBit": 11,
            "PixelRepresentation": 0,
        }
        for keyword, value in (defaults | attributes).items():
            setattr(image, keyword, value)
        plane = np.arange(np.prod(SHAPE)) + round(abs(height) * 10) + number
        image.add_new("PixelData", "OW", plane.astype("<u2").tobytes())
        image.file_meta = FileMetaDataset()
        image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        images.append(image)
    return images


def series_of(volume, number=1, spacing=1.25, gap=2.5, **attributes):
    """Return a series with these Hounsfield values, by slice from the feet up."""
    count, rows, columns = volume.shape
    defaults = {"Rows": rows, "Columns": columns, "PixelSpacing": [spacing, spacing]}
    defaults |= {"BitsStored": 16, "HighBit": 15, "PixelRepresentation": 1, "RescaleIntercept": 0}
    images = series(number, np.arange(count) * gap, **defaults | attributes)
    for image, plane in zip(images, volume, strict=True):
        image.PixelData = plane.astype("<i2").tobytes()
    return images


def encoded(image):
    file = io.BytesIO()
    pydicom.dcmwrite(file, image, enforce_file_format=True)
    return file.getvalue()


def write(folder, *images):
    """Write them under names that hold a patient's, in no useful order."""
    folder = folder / "Zzyzx Quorra"
    folder.mkdir(parents=True, exist_ok=True)
    start = len(list(folder.iterdir()))
    for index, image in enumerate(images, start):
        (folder / f"{index * 37 % 1009}-Zzyzx").write_bytes(
            image if isinstance(image, bytes) else encoded(image)
        )
    return folder.parent


def in_space(images):
    """Return each pixel's Hounsfield value by its place in the patient, whatever the order."""
    by_position = {}
    for image in images:
        across, down = np.reshape(np.array(image.ImageOrientationPatient, float), (2, 3))
        rows, columns = np.indices(image.pixel_array.shape).reshape(2, -1, 1)
        positions = np.array(image.ImagePositionPatient, float) + rows * down * float(
            image.PixelSpacing[0]
        )
        positions += columns * across * float(image.PixelSpacing[1])
        values = image.pixel_array.ravel() * float(image.RescaleSlope) + float(
            image.RescaleIntercept
        )
        by_position |= dict(
            zip(map(tuple, positions.round(4).tolist()), values.tolist(), strict=True)
        )
    return by_position


def read_folder(folder):
    return [pydicom.dcmread(path) for path in sorted(folder.rglob("*.dcm"))]


def tool(name):
    """pynetdicom puts programs with DCMTK's names beside Python, so that folder is passed over."""
    folders = (
        folder for folder in os.get_exec_path() if Path(folder) != Path(sys.executable).parent
    )
    return shutil.which(name, path=os.pathsep.join(folders)) or skip_or_fail(
        f"No {name}. Install Debian's dcmtk and dicom3tools."
    )
