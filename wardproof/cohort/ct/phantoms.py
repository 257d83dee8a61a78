"""Synthetic chests with nodules planted in them. They are no model of any patient or disease."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from wardproof.cohort.ct.painting import Canvas, Ellipsoid
from wardproof.schemas.base import Floats
from wardproof.schemas.ct.annotations import Point, Unusable
from wardproof.schemas.ct.findings import Composition, Lobe
from wardproof.schemas.ct.series import Acquisition, Grid, Series, Slice

# Hounsfield values.
_AIR = -1000
_LUNG = -860
_HAZE = -560
_FAT = -90
_TISSUE = 35
_BONE = 650
_METAL = 3000
_NODULE_COUNT_SHARES = (0.2, 0.28, 0.22, 0.15, 0.09, 0.06)  # 0 to 5 nodules
_COMPOSITIONS: dict[Composition, float] = {"solid": 0.6, "part_solid": 0.2, "ground_glass": 0.2}
_ARTEFACTS: dict[int, Unusable] = {12: "motion", 37: "metal"}  # by a phantom's index, modulo 50
_TWO_LOBED = 1.6  # a nodule that is this many times as long as wide has a waist


@dataclass(frozen=True)
class PlantedNodule:
    """A nodule that was painted into a phantom.

    `angle` is the long axis's in the axial plane, in radians from the patient's x towards y.
    """

    centre: Point
    long_mm: float
    short_mm: float
    angle: float
    solid_mm: float  # 0 unless it is part-solid
    composition: Composition
    lobe: Lobe
    spiculated: bool
    calcified: bool


@dataclass(frozen=True)
class Phantom:
    """A synthetic scan, with its nodules and the artefact that spoils it, if any."""

    series: Series
    nodules: tuple[PlantedNodule, ...]
    artefact: Unusable | None


@dataclass(frozen=True)
class _Scanner:
    acquisition: Acquisition
    slices: int
    gap: float
    noise: float


def _scanner(name: str, *, slices: int, gap: float, noise: float, **geometry: Any) -> _Scanner:
    # An import drops a model that shares a word with the patient's id, as "synthetic" would.
    named = {"manufacturer": "", "model": f"Simulated {name}", "kernel": "LUNG", "kvp": 120}
    plain = {"padding": None, "chest": True, "contrast": False, "derived": False, "lossy": False}
    return _Scanner(Acquisition.model_validate(named | plain | geometry), slices, gap, noise)


_SUPINE = (1, 0, 0, 0, 1, 0)
_PRONE = (-1, 0, 0, 0, -1, 0)
SCANNERS = (
    _scanner(
        "Alder",
        slices=76,
        gap=2.5,
        noise=22,
        rows=176,
        columns=232,
        pixel_spacing=(1.25, 1.25),
        thickness=2.5,
        orientation=_SUPINE,
        patient_position="HFS",
        signed=True,
    ),
    _scanner(
        "Birch",
        slices=86,
        gap=2.0,
        noise=16,
        rows=192,
        columns=196,
        pixel_spacing=(1.1, 1.45),
        thickness=3,
        orientation=_SUPINE,
        patient_position="FFS",
        signed=False,
    ),
    _scanner(
        "Cedar",
        slices=80,
        gap=2.25,
        noise=36,
        rows=160,
        columns=240,
        pixel_spacing=(1.35, 1.2),
        thickness=1.5,
        orientation=_PRONE,
        patient_position="HFP",
        signed=True,
    ),
)


def phantoms(count: int, *, seed: int) -> Iterator[Phantom]:
    """Yield `count` synthetic chests, from each scanner in turn.

    A phantom depends on the seed and its index, not on `count`.
    """
    for index in range(count):
        rng = np.random.default_rng([seed, index])
        yield _make_phantom(SCANNERS[index % len(SCANNERS)], _ARTEFACTS.get(index % 50), rng)


def _make_phantom(
    scanner: _Scanner, artefact: Unusable | None, rng: np.random.Generator
) -> Phantom:
    middle = rng.uniform((-25, -170, -320), (25, -20, -60)).round(1)
    grid = _make_grid(scanner, middle)
    canvas = Canvas(grid, _AIR)
    chest = _Chest(middle, scanner.slices * scanner.gap, rng.uniform(0.92, 1))
    chest.paint(canvas, rng)
    nodules: list[PlantedNodule] = []
    for _ in range(rng.choice(len(_NODULE_COUNT_SHARES), p=_NODULE_COUNT_SHARES)):
        nodules.append(_random_nodule(chest, nodules, rng))
        _paint_nodule(canvas, nodules[-1], rng)
    if artefact == "motion":
        canvas.shake(rng)
    elif artefact == "metal":
        implant = chest.part((45, -76, 20), (12, 6, 30))
        canvas.streak(implant, rng)
        canvas.ellipsoid(implant, _METAL)
    values = canvas.values + scanner.noise * rng.standard_normal(canvas.values.shape, np.float32)
    stored = values.clip(-1024, 3071).round() - grid.slices[0].intercept
    pixels = stored.astype("<i2" if grid.acquisition.signed else "<u2")
    return Phantom(Series(grid.acquisition, grid.slices, pixels), tuple(nodules), artefact)


def _make_grid(scanner: _Scanner, middle: Floats) -> Grid:
    """Return the scanner's grid of voxels, centred on `middle`."""
    acquisition = scanner.acquisition
    sides = np.multiply(
        (acquisition.columns - 1, acquisition.rows - 1), acquisition.pixel_spacing[::-1]
    )
    x, y, z = middle - sides @ np.reshape(acquisition.orientation, (2, 3)) / 2
    heights = z + (np.arange(scanner.slices) - (scanner.slices - 1) / 2) * scanner.gap
    intercept = 0 if acquisition.signed else -1024
    positions = ((round(x, 3), round(y, 3), round(height, 3)) for height in heights)
    planes = (
        Slice(position=position, slope=1, intercept=intercept, tube_current=80)
        for position in positions
    )
    return Grid(acquisition, tuple(planes))


class _Chest:
    """The anatomy of one phantom.

    Positions are in millimetres from the middle of the chest, before it is scaled to its size.
    """

    def __init__(self, middle: Floats, length: float, size: float) -> None:
        self._middle = middle
        self._scale = np.array([size, size, length / 190])
        self.lungs = [self.part((side * 62, 4, 0), (52, 70, 88)) for side in (-1, 1)]
        self.heart = self.part((14, -26, -30), (40, 38, 44))

    def part(self, centre: Point, radii: Point) -> Ellipsoid:
        """Return an ellipsoid of the standard chest, moved and scaled to this one."""
        return Ellipsoid(self._middle + self._scale * centre, self._scale * radii)

    def paint(self, canvas: Canvas, rng: np.random.Generator) -> None:
        """Paint the body, the lungs and their vessels, the heart, the bones and the trachea."""
        canvas.column(self.part((0, 0, 0), (136, 100, 1)), _FAT)
        canvas.column(self.part((0, 2, 0), (128, 92, 1)), _TISSUE)
        for side, lung in zip((-1, 1), self.lungs, strict=True):
            canvas.ellipsoid(lung, _LUNG)
            for rise in (-1.1, -0.3, 0.4, 1.2):
                direction = np.array([side, rng.uniform(-0.9, 0.9), rise])
                hilum = lung.centre - (side * 0.85 * lung.radii[0], 0, 0)
                _paint_vessel(canvas, lung, hilum, direction, 2.7, rng)
        canvas.ellipsoid(self.heart, _TISSUE)
        canvas.column(self.part((0, 60, 0), (16, 15, 1)), _BONE)  # the spine
        canvas.column(self.part((0, 60, 0), (13, 12, 1)), _BONE / 3)  # its marrow
        canvas.column(self.part((0, 84, 0), (4, 9, 1)), _BONE)  # the spinous processes
        canvas.column(self.part((0, -82, 0), (13, 4, 1)), _BONE)  # the sternum
        canvas.ellipsoid(self.part((0, 0, 75), (7, 7, 55)), _AIR)  # the trachea

    def has_room(self, centre: Floats, radius: float) -> bool:
        """Whether a ball fits inside a lung, 3 mm clear of its edge and of the heart."""
        inside = any(lung.holds(centre, -radius - 3) for lung in self.lungs)
        return inside and not self.heart.holds(centre, radius + 3)

    def lobe(self, centre: Floats) -> Lobe:
        """Return the lobe that a point lies in."""
        x, y, z = (centre - self._middle) / self._scale
        if z < 0.9 * y - 15:  # behind the oblique fissure
            return "right_lower" if x < 0 else "left_lower"
        if z < -5:
            return "right_middle" if x < 0 else "lingula"
        return "right_upper" if x < 0 else "left_upper"


def _paint_vessel(
    canvas: Canvas,
    lung: Ellipsoid,
    start: Floats,
    direction: Floats,
    radius: float,
    rng: np.random.Generator,
) -> None:
    """Paint a vessel and its branches. Some forks bulge, and look much like small nodules."""
    direction = direction / np.linalg.norm(direction)
    end = start + direction * rng.uniform(7, 11) * radius
    if radius < 0.6 or not lung.holds(end, -2):
        return
    canvas.tube(start, end, radius, _TISSUE)
    if rng.random() < 0.02:
        canvas.ellipsoid(Ellipsoid(end, np.full(3, radius + rng.uniform(0.5, 1.5))), _TISSUE)
    aside = np.cross(direction, rng.normal(size=3))
    for turn in (-0.65, 0.65):
        bent = direction + turn * aside / np.linalg.norm(aside)
        _paint_vessel(canvas, lung, end, bent, radius * rng.uniform(0.64, 0.8), rng)


def _random_nodule(
    chest: _Chest, others: list[PlantedNodule], rng: np.random.Generator
) -> PlantedNodule:
    """Draw a nodule's kind, size and position. Changing the order of draws changes every scan."""
    composition = list(_COMPOSITIONS)[rng.choice(3, p=list(_COMPOSITIONS.values()))]
    solid = composition == "solid"
    long = float(np.exp(rng.uniform(np.log(3.4 if solid else 7), np.log(25))))
    two_lobed = solid and long > 10 and rng.random() < 0.3
    short = long / (rng.uniform(1.65, 1.85) if two_lobed else rng.uniform(1, 1.3))
    centre = _free_position(chest, others, long, rng)
    calcified = solid and not two_lobed and long < 14 and rng.random() < 0.15
    x, y, z = centre.round(2).tolist()
    return PlantedNodule(
        centre=(x, y, z),
        long_mm=round(long, 1),
        short_mm=round(short, 1),
        angle=round(rng.uniform(0, np.pi), 3),
        solid_mm=round(short * rng.uniform(0.4, 0.6), 1) if composition == "part_solid" else 0,
        composition=composition,
        lobe=chest.lobe(centre),
        spiculated=solid and not calcified and long > 8 and rng.random() < 0.35,
        calcified=calcified,
    )


def _free_position(
    chest: _Chest, others: list[PlantedNodule], long_mm: float, rng: np.random.Generator
) -> Floats:
    """Draw a centre at which a nodule fits in a lung, at least 2 mm from any other.

    One time in five, the first try is just beside the last nodule.
    """
    beside = others[-1] if others and rng.random() < 0.2 else None
    while True:
        lung = chest.lungs[rng.integers(2)]
        direction = rng.normal(size=3) * (1, 1, 0.3)
        centre = lung.centre + lung.radii * rng.uniform(-1, 1, 3)
        if beside:
            apart = (beside.long_mm + long_mm) / 2 + rng.uniform(2, 4)
            centre = beside.centre + direction / np.linalg.norm(direction) * apart
            beside = None
        gaps = (
            np.linalg.norm(centre - other.centre) - (other.long_mm + long_mm) / 2
            for other in others
        )
        if chest.has_room(centre, long_mm / 2) and min(gaps, default=2) >= 2:
            return centre


def _paint_nodule(canvas: Canvas, nodule: PlantedNodule, rng: np.random.Generator) -> None:
    centre = np.array(nodule.centre)
    long = nodule.long_mm / 2
    short = nodule.short_mm / 2
    if nodule.calcified:
        value = _BONE
    elif nodule.composition == "solid":
        value = _TISSUE
    else:
        value = _HAZE
    if long > _TWO_LOBED * short:
        along = (long - short) * np.array([np.cos(nodule.angle), np.sin(nodule.angle), 0])
        parts = [Ellipsoid(centre + side * along, np.full(3, short)) for side in (-1, 1)]
    else:
        parts = [Ellipsoid(centre, np.array([long, short, (long + short) / 2]), nodule.angle)]
    for part in parts:
        canvas.ellipsoid(part, value, over=True)
    if nodule.solid_mm:
        canvas.ellipsoid(Ellipsoid(centre, np.full(3, nodule.solid_mm / 2)), _TISSUE)
    if nodule.spiculated:
        for direction in rng.normal(size=(12, 3)) * (1, 1, 0.3):
            tip = centre + direction / np.linalg.norm(direction) * (long + 3)
            canvas.tube(centre, tip, 0.55, _TISSUE)
