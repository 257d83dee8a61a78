"""Put a series' images in order, or say why they make no volume that can be trusted."""

from collections.abc import Sequence

import numpy as np

from wardproof.cohort.ct.reading import Header
from wardproof.cohort.ct.reasons import Reason
from wardproof.schemas.base import Floats, Ints
from wardproof.schemas.ct.series import MOST_SLICES, Acquisition

THICKEST_MM, FEWEST_SLICES = 3, 3
_EVEN_MM = 0.1  # scanners round positions, so gaps may differ by this much
_ROUNDING = 1e-3
_UPRIGHT = np.cos(np.radians(0.5))
_SHEAR = np.tan(np.radians(0.1))


def order_of(headers: Sequence[Header]) -> Ints | Reason:
    """Return the images' order by position, from the feet up, whatever their numbers say."""
    if found := {x.reason for x in headers if x.reason}:
        return next(reason for reason in Reason if reason in found)
    acquisitions = [x.acquisition for x in headers if x.acquisition]
    first, normal = acquisitions[0], acquisitions[0].normal
    if np.ptp([_geometry(x) for x in acquisitions], axis=0).max() > _ROUNDING:
        return Reason.MIXED
    axes = np.reshape(first.orientation, (2, 3))
    if not np.allclose(axes @ axes.T, np.eye(2), atol=10 * _ROUNDING):
        return Reason.NO_GEOMETRY
    positions = np.array([x.slice.position for x in headers if x.slice])
    normal = normal / np.linalg.norm(normal) * (-1 if normal[2] < 0 else 1)
    order = np.argsort(positions @ normal)
    offsets = positions[order] - positions[order[0]]
    along = offsets @ normal
    if np.linalg.norm(offsets - np.outer(along, normal), axis=1).max() > max(
        _EVEN_MM, _SHEAR * along[-1]
    ):
        return Reason.TILT
    if normal[2] < _UPRIGHT:
        return Reason.NOT_AXIAL
    return _spacing_fault(np.diff(along), first.thickness) or order


def _geometry(x: Acquisition) -> list[float]:
    return [x.rows, x.columns, x.signed, x.thickness, *x.pixel_spacing, *x.orientation]


def _spacing_fault(gaps: Floats, thickness: float) -> Reason | None:
    usual = float(np.median(gaps)) if len(gaps) else 0.0
    if thickness > THICKEST_MM + _ROUNDING or usual > THICKEST_MM + _EVEN_MM / 2:
        return Reason.THICK
    if not FEWEST_SLICES <= len(gaps) + 1 <= MOST_SLICES:
        return Reason.FEW if len(gaps) < FEWEST_SLICES else Reason.MANY
    if gaps.min() < 10 * _ROUNDING:
        return Reason.REPEATED
    if gaps.max() > 1.75 * usual:
        return Reason.MISSING
    return Reason.UNEVEN if np.ptp(gaps) > _EVEN_MM + _ROUNDING else None
