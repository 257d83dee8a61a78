"""A CT series once de-identified. It holds numbers, and three short names of equipment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from wardproof.schemas.base import Bools, Floats, Model, Texts

Millimetres = Annotated[float, Field(gt=0, lt=1000)]
Cosine = Annotated[float, Field(ge=-1.001, le=1.001)]
PatientPosition = Literal["HFS", "HFP", "HFDR", "HFDL", "FFS", "FFP", "FFDR", "FFDL", ""]
MOST_PIXELS_ACROSS = 2048
MOST_SLICES = 3000
SHORT_MM = 150  # no adult's chest fits in less
PIXELS_CHECKED = "pixels_checked"  # in a cohort's details, if its import looked for burned-in text
IMAGE_UIDS = "image_uids"  # in a case's link, by slice, to place what was marked on the originals


class Acquisition(Model):
    """What all slices of a series share. An empty name is one that was not given, or not kept."""

    rows: int = Field(ge=1, le=MOST_PIXELS_ACROSS)
    columns: int = Field(ge=1, le=MOST_PIXELS_ACROSS)
    pixel_spacing: tuple[Millimetres, Millimetres] = Field(
        description="Between rows, then columns."
    )
    orientation: tuple[Cosine, Cosine, Cosine, Cosine, Cosine, Cosine]
    thickness: Millimetres
    signed: bool
    padding: int | None = Field(description="The stored value outside the field of view.")
    patient_position: PatientPosition
    manufacturer: str
    model: str
    kernel: str
    kvp: float | None
    chest: bool = Field(description="Whether the source named the chest as the body part.")
    contrast: bool
    derived: bool
    lossy: bool

    @property
    def normal(self) -> Floats:
        """The direction at right angles to the slices."""
        return np.cross(self.orientation[:3], self.orientation[3:]).astype(np.float64)

    @property
    def scanner(self) -> str:
        """The scanner's manufacturer and model, or "unknown"."""
        return f"{self.manufacturer} {self.model}".strip() or "unknown"


class Slice(Model):
    """Where one slice lies, and how its values are scaled.

    A Hounsfield value is `slope` times the stored one, plus `intercept`.
    """

    position: tuple[float, float, float] = Field(description="Of the first pixel's centre, in LPS.")
    slope: float
    intercept: float
    tube_current: int | None


@dataclass(frozen=True)
class Grid:
    """Where a series' voxels lie in the patient. Slices run from the feet to the head.

    A voxel's position is its column, row and slice. Whole numbers are centres, and the first is 0.
    A point is x, y and z in millimetres of DICOM's patient coordinates (LPS).
    """

    acquisition: Acquisition
    slices: tuple[Slice, ...]

    @property
    def size(self) -> tuple[int, int, int]:
        """The numbers of columns, rows and slices."""
        return self.acquisition.columns, self.acquisition.rows, len(self.slices)

    @cached_property
    def steps(self) -> Floats:
        """The way from a voxel to the next column, row and slice. The last is their mean."""
        directions = np.reshape(self.acquisition.orientation, (2, 3))
        in_plane = directions * np.array(self.acquisition.pixel_spacing)[::-1, None]
        first, *_, last = self._corners
        return np.vstack([in_plane, (last - first) / (len(self.slices) - 1)])

    def to_patient(self, voxels: ArrayLike) -> Floats:
        """Convert voxel positions to points in the patient."""
        points: Floats = self._corners[0] + np.asarray(voxels, np.float64) @ self.steps
        return points + self._drift(np.asarray(voxels)[..., 2])

    def to_voxels(self, points: ArrayLike) -> Floats:
        """Convert points in the patient to voxel positions, which need not be whole."""
        inverse = np.linalg.inv(self.steps)
        voxels: Floats = (np.asarray(points, np.float64) - self._corners[0]) @ inverse
        heights = ((self._corners - self._corners[0]) @ inverse)[:, 2]
        slices = voxels[..., 2] + np.interp(
            voxels[..., 2], heights, np.arange(len(heights)) - heights
        )
        return voxels - self._drift(slices) @ inverse

    def contains(self, points: ArrayLike) -> Bools:
        """Say which points lie in the scan. A voxel reaches half a step beyond its centre."""
        from_middle = np.abs(self.to_voxels(points) + 0.5 - np.divide(self.size, 2))
        return np.asarray((from_middle <= np.divide(self.size, 2) + 1e-6).all(axis=-1))

    @cached_property
    def _corners(self) -> Floats:
        """The centre of each slice's first pixel."""
        return np.array([image.position for image in self.slices])

    def _drift(self, slices: Floats) -> Floats:
        """Return how far these slices lie from where even gaps would put them.

        Gaps may differ a little, which over a whole series can add up to millimetres.
        """
        numbers = np.arange(len(self.slices))
        drifts = self._corners - self._corners[0] - np.outer(numbers, self.steps[2])
        return np.stack(
            [np.interp(slices, numbers, along_axis) for along_axis in drifts.T], axis=-1
        )


@dataclass(frozen=True)
class Series(Grid):
    """A grid with its pixels, which are as stored, by slice, row and column."""

    pixels: NDArray[Any]


@dataclass(frozen=True)
class Scans:
    """A cohort's series. Pixels are read when they are asked for, so memory holds only those."""

    case_ids: Texts
    patient_ids: Texts
    grids: Sequence[Grid]
    pixels: Callable[[int], NDArray[Any]]

    def __len__(self) -> int:
        return len(self.case_ids)

    @cached_property
    def index_by_id(self) -> dict[str, int]:
        """Each scan's index, by its case id."""
        return {case_id: index for index, case_id in enumerate(self.case_ids.tolist())}

    def series(self, scan: int) -> Series:
        """Read the series at this index, pixels and all."""
        return Series(self.grids[scan].acquisition, self.grids[scan].slices, self.pixels(scan))
