"""Burned-in text and cut lungs: what the import finds in the two LIDC series, and what it costs.

Any folders of other CT series that are named after the command are searched for text too.
"""

import os
import sys
import tarfile
import time
from collections import defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pydicom
from matplotlib.figure import Figure
from pydicom.misc import is_dicom

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.lettering import FONTS, WORDS, burned, lettering, sharpened, with_metal
from wardproof.cohort.ct.burned_text import has_text, slice_has_text
from wardproof.cohort.ct.lungs import find_lungs
from wardproof.cohort.ct.phantoms import phantoms
from wardproof.cohort.ct.reading import read_image
from wardproof.schemas.ct.series import Series
from wardproof.tasks.nodules.demo import SCANS, SEED

DRAWINGS = 10  # of each style, size and contrast
STYLES = ("in the padding", "one value", "smoothed", "added")
SIZES = (8, 10, 16, 48)
CONTRASTS_HU = (10, 30, 100, 300, 1000)
POSITIONS = ((50, 170), (250, 100), (385, 170))  # in the air, the lung and the back
LUNG_SLICES = {133: (25, 126), 140: (10, 122)}  # where they start and stop, by number of slices


def real_series() -> list[Series]:
    """Return the LIDC series of the test data, with their slices in order."""
    data = Path(os.environ.get("WARDPROOF_TEST_DATA", "../shared/data")) / "lidc"
    series = []
    for archive in sorted(data.glob("*.tar.xz")):
        with tarfile.open(archive) as tar:
            images = [
                read_image(tar.extractfile(member).read())
                for member in tar
                if member.name.endswith(".dcm")
            ]
        images.sort(key=lambda image: image.header.slice.position[2])
        slices = tuple(image.header.slice for image in images)
        pixels = np.stack([image.pixels for image in images])
        series.append(Series(images[0].header.acquisition, slices, pixels))
    return series


def series_in(folder: Path) -> list[np.ndarray]:
    """Return the stored pixels of each axial CT series in a folder."""
    by_series = defaultdict(list)
    for path in sorted(path for path in folder.rglob("*") if path.is_file() and is_dicom(path)):
        image = pydicom.dcmread(path)
        if image.get("Modality") == "CT" and "AXIAL" in image.ImageType:
            by_series[image.SeriesInstanceUID].append(image)
    volumes = []
    for images in by_series.values():
        images.sort(key=lambda image: image.ImagePositionPatient[2])
        volumes.append(np.stack([image.pixel_array for image in images]))
    return volumes


def draw_text(plane: np.ndarray, style: str, size: int, contrast: int, rng: np.random.Generator):
    """Return the slice with text on it, and the box around the text.

    Contrast is between the ink and the median of what lay under it, and is as often dark as bright.
    """
    smooth = style == "smoothed" or (style != "one value" and rng.random() < 0.5)
    cover = lettering(rng.choice(WORDS), rng.choice(FONTS), size, smooth)
    top, left = (4, 4) if style == "in the padding" else POSITIONS[rng.integers(len(POSITIONS))]
    box = np.s_[top : top + len(cover), left : left + cover.shape[1]]
    ink = contrast * rng.choice([1, -1]) + (0 if style == "added" else np.median(plane[box]))
    return burned(plane.astype(np.int32), cover, (top, left), round(ink), style == "added"), box


def measure_drawn_text(planes: np.ndarray, rng: np.random.Generator) -> None:
    """Print what is found by style, size and contrast, and picture what is missed."""
    missed = []
    print(f"Found of {DRAWINGS}, at {CONTRASTS_HU} HU")
    for style, size in product(STYLES, SIZES):
        detected = dict.fromkeys(CONTRASTS_HU, 0)
        for contrast, _ in product(CONTRASTS_HU, range(DRAWINGS)):
            plane, box = draw_text(rng.choice(planes), style, size, contrast, rng)
            if slice_has_text(plane):
                detected[contrast] += 1
            else:
                missed.append((contrast, f"{style}, {size} px, {contrast} HU", plane[box].copy()))
        print(f"| {style} | {size} | {' | '.join(map(str, detected.values()))} |", flush=True)
    figure = Figure((16, 12), layout="tight")
    strongest = sorted(missed, key=lambda miss: -miss[0])[:84]
    for panel, (contrast, title, patch) in enumerate(strongest, 1):
        axes = figure.add_subplot(14, 6, panel)
        level = np.median(patch)
        axes.imshow(patch, "gray", vmin=level - contrast, vmax=level + contrast)
        axes.set_axis_off()
        axes.set_title(title, fontsize=8)
    Path("out").mkdir(exist_ok=True)
    figure.savefig("out/missed_text.png")


def measure_repeated_text(series: Series, rng: np.random.Generator) -> None:
    """Add the same faint text to each of 32 slices, and print how often it is detected."""
    for contrast in (10, 30):
        detected = 0
        for _ in range(DRAWINGS):
            cover = lettering(rng.choice(WORDS), rng.choice(FONTS), rng.choice(SIZES[:-1]))
            position = POSITIONS[rng.integers(len(POSITIONS))]
            first = rng.integers(len(series.slices) - 32)
            planes = [
                burned(plane, cover, position, contrast, add=True)
                for plane in series.pixels[first:][:32]
            ]
            detected += has_text(
                replace(series, slices=series.slices[:32], pixels=np.stack(planes))
            )
        print(f"Found, added to every slice at {contrast} HU: {detected} of {DRAWINGS}")


def measure_false_alarms(planes: np.ndarray, rng: np.random.Generator) -> None:
    """Print how many slices and phantoms without text are flagged all the same."""
    changes = {
        "a sharp kernel": lambda plane: sharpened(plane, rng, 20),
        "a sharp kernel and noise of 150 HU": lambda plane: sharpened(plane, rng, 150),
        "a row of metal beads and loops": lambda plane: with_metal(plane, rng),
    }
    for name, change in changes.items():
        count = sum(slice_has_text(change(plane)) for plane in planes)
        print(f"Slices taken for text, with {name}: {count} of {len(planes)}")
    demo_series = (phantom.series for phantom in phantoms(SCANS, seed=SEED))
    count = sum(has_text(series) or any(find_lungs(series)[1:]) for series in demo_series)
    print(f"Phantoms excluded: {count} of {SCANS}")


def measure_cut_ends(whole: Series) -> None:
    """Cut more and more from each end, and say how much lung each cut loses."""
    litres = find_lungs(whole).litres
    gap = whole.steps[2, 2]
    base, top = LUNG_SLICES[len(whole.slices)]
    kept_slices = {"top": lambda cut: np.s_[: top - cut], "base": lambda cut: np.s_[base + cut :]}
    for end, keep in kept_slices.items():
        for cut in (0, 2, 4, 6, 12, 40):
            part = replace(whole, slices=whole.slices[keep(cut)], pixels=whole.pixels[keep(cut)])
            lungs = find_lungs(part)
            lost = 1000 * (litres - lungs.litres)
            excluded = any(lungs[1:])
            print(f"{end} less {cut * gap:.0f} mm: {lost:.0f} mL lost, excluded: {excluded}")


def main() -> None:
    """Time the two checks, and then measure what each detects."""
    real = real_series()
    rng = np.random.default_rng(2026)
    for series in real:
        for check in (has_text, find_lungs):
            start = time.process_time()
            result = check(series)
            seconds_per_slice = (time.process_time() - start) / len(series.slices)
            print(f"{check.__name__}: {result}, at {1000 * seconds_per_slice:.1f} CPU ms a slice")
    planes = np.concatenate([series.pixels for series in real])
    measure_drawn_text(planes, rng)
    measure_repeated_text(real[0], rng)
    measure_false_alarms(planes, rng)
    for folder in sys.argv[1:]:
        volumes = series_in(Path(folder))
        count = sum(has_text(replace(real[0], pixels=volume)) for volume in volumes)
        print(f"Series taken for text, in {folder}: {count} of {len(volumes)}")
    for series in real:
        measure_cut_ends(series)


if __name__ == "__main__":
    main()
