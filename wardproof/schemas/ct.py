"""A CT series once de-identified. It holds numbers, and three short names of equipment."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from wardproof.schemas.base import Floats, Model

Millimetres = Annotated[float, Field(gt=0, lt=1000)]
Cosine = Annotated[float, Field(ge=-1.001, le=1.001)]
PatientPosition = Literal["HFS", "HFP", "HFDR", "HFDL", "FFS", "FFP", "FFDR", "FFDL", ""]
MOST_PIXELS_ACROSS, MOST_SLICES = 2048, 3000
SHORT_MM = 150  # no adult's chest fits in less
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
        return np.cross(self.orientation[:3], self.orientation[3:]).astype(np.float64)

    @property
    def scanner(self) -> str:
        return f"{self.manufacturer} {self.model}".strip() or "unknown"


class Slice(Model):
    """A Hounsfield value is `slope` times the stored one, plus `intercept`."""

    position: tuple[float, float, float] = Field(description="Of the first pixel's centre, in LPS.")
    slope: float
    intercept: float
    tube_current: int | None


@dataclass(frozen=True)
class Series:
    """Slices run from the feet to the head. `pixels` are as stored, by slice, row and column."""

    acquisition: Acquisition
    slices: tuple[Slice, ...]
    pixels: NDArray[Any]
