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

_AIR, _LUNG, _HAZE, _FAT, _TISSUE, _BONE, _METAL = -1000, -860, -560, -90, 35, 650, 3000
_SHARE_WITH = (0.2, 0.28, 0.22, 0.15, 0.09, 0.06)  # 0 to 5 nodules
_COMPOSITIONS: dict[Composition, float] = {"solid": 0.6, "part_solid": 0.2, "ground_glass": 0.2}
_ARTEFACTS: dict[int, Unusable] = {12: "motion", 37: "metal"}  # by place in each 50
_TWO_LOBED = 1.6  # a nodule that is this many times as long as wide has a waist


@dataclass(frozen=True)
class Planted:
    """`angle` is the long axis's in the axial plane, in radians from the patient's x towards y."""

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
    series: Series
    nodules: tuple[Planted, ...]
    artefact: Unusable | None


@dataclass(frozen=True)
class _Scanner:
    acquisition: Acquisition
    slices: int
    gap: float
    noise: float


def _scanner(name: str, slices: int, gap: float, noise: float, **own: Any) -> _Scanner:
    # An import drops a model that shares a word with the patient's id, as "synthetic" would.
    named = {"manufacturer": "", "model": f"Simulated {name}", "kernel": "LUNG", "kvp": 120}
    plain = {"padding": None, "chest": True, "contrast": False, "derived": False, "lossy": False}
    return _Scanner(Acquisition.model_validate(named | plain | own), slices, gap, noise)


_SUPINE, _PRONE = (1, 0, 0, 0, 1, 0), (-1, 0, 0, 0, -1, 0)
SCANNERS = (
    _scanner(
        *("Alder", 76, 2.5, 22), rows=176, columns=232, pixel_spacing=(1.25, 1.25), thickness=2.5,
        orientation=_SUPINE, patient_position="HFS", signed=True,
    ),
    _scanner(
        *("Birch", 86, 2.0, 16), rows=192, columns=196, pixel_spacing=(1.1, 1.45), thickness=3,
        orientation=_SUPINE, patient_position="FFS", signed=False,
    ),
    _scanner(
        *("Cedar", 80, 2.25, 36), rows=160, columns=240, pixel_spacing=(1.35, 1.2), thickness=1.5,
        orientation=_PRONE, patient_position="HFP", signed=True,
    ),
)  # fmt: skip


def phantoms(count: int, *, seed: int) -> Iterator[Phantom]:
    """The scanners take turns. A phantom depends on the seed and its place, not on `count`."""
    for n in range(count):
        rng = np.random.default_rng([seed, n])
        yield _phantom(SCANNERS[n % len(SCANNERS)], _ARTEFACTS.get(n % 50), rng)


def _phantom(scanner: _Scanner, artefact: Unusable | None, rng: np.random.Generator) -> Phantom:
    middle = rng.uniform((-25, -170, -320), (25, -20, -60)).round(1)
    grid = _grid(scanner, middle)
    canvas = Canvas(grid, _AIR)
    chest = _Chest(middle, scanner.slices * scanner.gap, rng.uniform(0.92, 1))
    chest.paint(canvas, rng)
    nodules: list[Planted] = []
    for _ in range(rng.choice(len(_SHARE_WITH), p=_SHARE_WITH)):
        nodules.append(_nodule(chest, nodules, rng))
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


def _grid(scanner: _Scanner, middle: Floats) -> Grid:
    own = scanner.acquisition
    sides = np.multiply((own.columns - 1, own.rows - 1), own.pixel_spacing[::-1])
    x, y, z = middle - sides @ np.reshape(own.orientation, (2, 3)) / 2
    heights = z + (np.arange(scanner.slices) - (scanner.slices - 1) / 2) * scanner.gap
    intercept = 0 if own.signed else -1024
    places = ((round(x, 3), round(y, 3), round(height, 3)) for height in heights)
    planes = (Slice(position=at, slope=1, intercept=intercept, tube_current=80) for at in places)
    return Grid(own, tuple(planes))


class _Chest:
    """Places are in millimetres from the middle of the chest, before it is scaled to its size."""

    def __init__(self, middle: Floats, length: float, size: float) -> None:
        self._middle, self._scale = middle, np.array([size, size, length / 190])
        self.lungs = [self.part((side * 62, 4, 0), (52, 70, 88)) for side in (-1, 1)]
        self.heart = self.part((14, -26, -30), (40, 38, 44))

    def part(self, centre: Point, radii: Point) -> Ellipsoid:
        return Ellipsoid(self._middle + self._scale * centre, self._scale * radii)

    def paint(self, canvas: Canvas, rng: np.random.Generator) -> None:
        canvas.column(self.part((0, 0, 0), (136, 100, 1)), _FAT)
        canvas.column(self.part((0, 2, 0), (128, 92, 1)), _TISSUE)
        for side, lung in zip((-1, 1), self.lungs, strict=True):
            canvas.ellipsoid(lung, _LUNG)
            for rise in (-1.1, -0.3, 0.4, 1.2):
                way = np.array([side, rng.uniform(-0.9, 0.9), rise])
                hilum = lung.centre - (side * 0.85 * lung.radii[0], 0, 0)
                _branch(canvas, lung, hilum, way, 2.7, rng)
        canvas.ellipsoid(self.heart, _TISSUE)
        canvas.column(self.part((0, 60, 0), (16, 15, 1)), _BONE)
        canvas.column(self.part((0, 60, 0), (13, 12, 1)), _BONE / 3)
        canvas.column(self.part((0, 84, 0), (4, 9, 1)), _BONE)
        canvas.column(self.part((0, -82, 0), (13, 4, 1)), _BONE)
        canvas.ellipsoid(self.part((0, 0, 75), (7, 7, 55)), _AIR)

    def has_room(self, centre: Floats, radius: float) -> bool:
        inside = any(lung.holds(centre, -radius - 3) for lung in self.lungs)
        return inside and not self.heart.holds(centre, radius + 3)

    def lobe(self, centre: Floats) -> Lobe:
        x, y, z = (centre - self._middle) / self._scale
        if z < 0.9 * y - 15:  # behind the oblique fissure
            return "right_lower" if x < 0 else "left_lower"
        if z < -5:
            return "right_middle" if x < 0 else "lingula"
        return "right_upper" if x < 0 else "left_upper"


def _branch(
    canvas: Canvas,
    lung: Ellipsoid,
    start: Floats,
    way: Floats,
    radius: float,
    rng: np.random.Generator,
) -> None:
    """Paint a vessel and its branches. Some forks bulge, and look much like small nodules."""
    way = way / np.linalg.norm(way)
    end = start + way * rng.uniform(7, 11) * radius
    if radius < 0.6 or not lung.holds(end, -2):
        return
    canvas.tube(start, end, radius, _TISSUE)
    if rng.random() < 0.02:
        canvas.ellipsoid(Ellipsoid(end, np.full(3, radius + rng.uniform(0.5, 1.5))), _TISSUE)
    aside = np.cross(way, rng.normal(size=3))
    for turn in (-0.65, 0.65):
        bent = way + turn * aside / np.linalg.norm(aside)
        _branch(canvas, lung, end, bent, radius * rng.uniform(0.64, 0.8), rng)


def _nodule(chest: _Chest, others: list[Planted], rng: np.random.Generator) -> Planted:
    composition = list(_COMPOSITIONS)[rng.choice(3, p=list(_COMPOSITIONS.values()))]
    solid = composition == "solid"
    long = float(np.exp(rng.uniform(np.log(3.4 if solid else 7), np.log(25))))
    ratio = rng.uniform(1.65, 1.85) if solid and long > 10 and rng.random() < 0.3 else None
    short = long / (ratio or rng.uniform(1, 1.3))
    beside = others[-1] if others and rng.random() < 0.2 else None
    while True:
        lung, way = chest.lungs[rng.integers(2)], rng.normal(size=3) * (1, 1, 0.3)
        centre = lung.centre + lung.radii * rng.uniform(-1, 1, 3)
        if beside:
            apart = (beside.long_mm + long) / 2 + rng.uniform(2, 4)
            centre, beside = beside.centre + way / np.linalg.norm(way) * apart, None
        gaps = (np.linalg.norm(centre - x.centre) - (x.long_mm + long) / 2 for x in others)
        if chest.has_room(centre, long / 2) and min(gaps, default=2) >= 2:
            break
    calcified = solid and not ratio and long < 14 and rng.random() < 0.15
    x, y, z = centre.round(2).tolist()
    return Planted(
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


def _paint_nodule(canvas: Canvas, nodule: Planted, rng: np.random.Generator) -> None:
    centre, long, short = np.array(nodule.centre), nodule.long_mm / 2, nodule.short_mm / 2
    value = _BONE if nodule.calcified else _TISSUE if nodule.composition == "solid" else _HAZE
    if long > _TWO_LOBED * short:
        along = (long - short) * np.array([np.cos(nodule.angle), np.sin(nodule.angle), 0])
        parts = [Ellipsoid(centre + side * along, np.full(3, short)) for side in (-1, 1)]
    else:
        parts = [Ellipsoid(centre, np.array([long, short, (long + short) / 2]), nodule.angle)]
    for part in parts:
        canvas.ellipsoid(part, value, over=True)
    if nodule.solid_mm:
        canvas.ellipsoid(Ellipsoid(centre, np.full(3, nodule.solid_mm / 2)), _TISSUE)
    for way in rng.normal(size=(12 * nodule.spiculated, 3)) * (1, 1, 0.3):
        canvas.tube(centre, centre + way / np.linalg.norm(way) * (long + 3), 0.55, _TISSUE)
