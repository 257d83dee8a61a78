"""Small scans of awkward geometry, with bright voxels for a detector to find."""

import io

import numpy as np
import pydicom
from highdicom.spatial import PixelToReferenceTransformer

from wardproof.cohort.ct.writing import uid_of, write_series
from wardproof.schemas.ct.findings import Detections
from wardproof.schemas.ct.series import Acquisition, Grid, Scans, Slice
from wardproof.schemas.faults import Cause
from wardproof.schemas.vendor import Manifest
from wardproof.tasks.nodules.run.dicom import DicomWriter, ScanBatch, ScanShard
from wardproof.tasks.nodules.run.files import record_output
from wardproof.vendor_adapters.sandbox.process import FileOutput

DICOM = DicomWriter(write_series, uid_of)
BAD_ROWS = 13
POSES = [
    ("HFS", (1, 0, 0, 0, 1, 0)),
    ("FFS", (-1, 0, 0, 0, 1, 0)),
    ("HFP", (-1, 0, 0, 0, -1, 0)),
    ("FFDL", (0, 1, 0, -1, 0, 0)),
]
BRIGHT = {(5, 7, 1): 3000, (20, 3, 4): 2000}  # by column, row and slice


def grid_of(pose, rows=16):
    position, orientation = POSES[pose % len(POSES)]
    acquisition = Acquisition(
        **{"rows": rows, "columns": 24, "pixel_spacing": (0.75, 1.25), "thickness": 1},
        **{"orientation": orientation, "patient_position": position, "signed": True},
        **dict.fromkeys(("manufacturer", "model", "kernel"), ""),
        **dict.fromkeys(("chest", "contrast", "derived", "lossy"), False),
        **dict.fromkeys(("padding", "kvp")),
    )
    positions = [(-40 - 100 * pose, -150, -300 + 2.5 * index) for index in range(6)]
    planes = (
        Slice(position=corner, slope=1, intercept=0, tube_current=None) for corner in positions
    )
    return Grid(acquisition, tuple(planes))


def scans_of(count, bad=(), empty=(), patients=None):
    grids = [grid_of(scan, BAD_ROWS if scan in bad else 16) for scan in range(count)]

    def pixels(scan):
        volume = np.zeros(grids[scan].size[::-1], "<i2")
        for voxel, value in ({} if scan in empty else BRIGHT).items():
            volume[voxel[::-1]] = value
        return volume

    ids = np.array([f"p{0xABCDEF000000 + scan:x}" for scan in range(count)])
    return Scans(ids, ids if patients is None else np.array(patients), grids, pixels)


def images_of(scans, scan):
    name = str(scans.case_ids[scan])
    return [
        pydicom.dcmread(io.BytesIO(data))
        for _, data in write_series(scans.series(scan), name, name)
    ]


def placed(image, column, row):
    """Return a pixel's centre in the patient, by highdicom's geometry and not ours."""
    return PixelToReferenceTransformer.for_image(image)(np.array([[column, row]]))[0].tolist()


def bright_points(scans, scan):
    images = images_of(scans, scan)
    return sorted(placed(images[z], x, y) for x, y, z in BRIGHT)


def detector(**fields):
    named = {"name": "acme", "version": "1", "image": "acme", "contract": "batch"}
    return named | {"task": "nodules"} | fields


def entered(scans, files, **manifest):
    """Return the marks, each scan's cause and all causes seen, after one container's output."""
    shard = ScanShard(Manifest(**detector(**manifest)), scans, DICOM)
    output = FileOutput(
        files={
            name: data.encode() if isinstance(data, str) else data for name, data in files.items()
        }
    )
    collector = shard.new_outputs()
    cause = record_output(output, ScanBatch(shard, np.arange(len(scans))), collector)
    result = dict(collector.close(cause or Cause.GIVEN_UP))
    causes, seen = (result.pop(column).tolist() for column in ("causes", "seen"))
    marks = Detections(**result)
    return marks.take(np.argsort(marks.scans, kind="stable")), causes, seen
