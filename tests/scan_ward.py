"""A cohort of invented scans, which show one and the same object however each is stored."""

import numpy as np

from tests import ct
from tests.ward import open_round
from wardproof.catalog.ct_cohorts import load_scans
from wardproof.catalog.ct_import import import_scans

# In patient coordinates: an ellipsoid behind and to the left, and a rod in front and to the right.
# The rod is above the ellipsoid, so that no slice shows both.
CENTRE = np.array([21.0, -3.0, -84.0])
RADII = np.array([9.0, 6.0, 5.0])
ROD = np.array([-8.0, -28.0])
MIDDLE = np.array([10.0, -12.0])
LUNG = -850
NODULE = -100
BONE = 900
SHAPE = (80, 128)
SPACING = (0.9, 0.6)
HEIGHTS = np.arange(24) * 2.0 - 100
STORED = {
    "plain": ("HFS", [1, 0, 0, 0, 1, 0]),
    "feet first": ("FFS", [-1, 0, 0, 0, 1, 0]),
    "prone": ("HFP", [-1, 0, 0, 0, -1, 0]),
    "on the side": ("HFDL", [0, 1, 0, -1, 0, 0]),
    "turned": ("FFP", [0.8, 0.6, 0, 0.6, -0.8, 0]),
}
ANSWERS = {
    "composition": "solid",
    "lobe": "left_lower",
    "laterality": "left",
    "spiculation": "no",
    "calcification": "none",
}


def _series(number, position, orientation):
    images = ct.series(
        number,
        HEIGHTS,
        PatientID=f"synthetic-{number}",
        PatientPosition=position,
        ImageOrientationPatient=orientation,
        PixelSpacing=list(SPACING),
        Rows=SHAPE[0],
        Columns=SHAPE[1],
    )
    across, down = np.reshape(orientation, (2, 3))[:, :2]
    rows, columns = np.indices(SHAPE)[..., None]
    points = rows * down * SPACING[0] + columns * across * SPACING[1]
    points += MIDDLE - points.mean(axis=(0, 1))
    for image, z in zip(images, HEIGHTS, strict=True):
        inside = (((points - CENTRE[:2]) / RADII[:2]) ** 2).sum(axis=-1)
        values = np.where(inside + ((z - CENTRE[2]) / RADII[2]) ** 2 <= 1, NODULE, LUNG)
        values[(np.linalg.norm(points - ROD, axis=-1) < 3) & (z > -66)] = BONE
        image.ImagePositionPatient = [*points[0, 0].round(4), z]
        image.PixelData = (values - int(image.RescaleIntercept)).astype("<u2").tobytes()
    return images


def scan_round(session, folder, ways=("plain",), **fields):
    """Import the cohort `ct`, and return its round `one` and each way's case."""
    images = [
        image for number, way in enumerate(ways, 1) for image in _series(number, *STORED[way])
    ]
    scans = load_scans(
        session, import_scans(session, [ct.write(folder / "in", *images)], "ct", None)
    ).scans
    cases = {
        scans.grids[index].acquisition.patient_position: case
        for case, index in scans.index_by_id.items()
    }
    stored = open_round(session, None, cohort="ct", arbiters=[], **fields)
    return stored, {way: cases[STORED[way][0]] for way in ways}


def drawn(long=((60, 40), (80, 40)), short=((70, 35), (70, 45)), at=8):
    return {"slice": at, "long": long, "short": short}


def mark(whole=None, solid=None, **answers):
    given = {question: answer for question, answer in (ANSWERS | answers).items() if answer}
    return {"whole": whole or drawn(), "solid": solid, "attributes": given}


def scan_form(case, *marks, **fields):
    return {"cohort": "ct", "round": "one", "case_id": case, "marks": marks} | fields
