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
PLACES = ((50, 170), (250, 100), (385, 170))  # in the air, the lung and the back
LUNG_SLICES = {133: (25, 126), 140: (10, 122)}  # where they start and stop, by number of slices


def real_series() -> list[Series]:
    data, found = Path(os.environ.get("WARDPROOF_TEST_DATA", "../shared/data")) / "lidc", []
    for archive in sorted(data.glob("*.tar.xz")):
        with tarfile.open(archive) as tar:
            images = [read_image(tar.extractfile(x).read()) for x in tar if x.name.endswith(".dcm")]
        images.sort(key=lambda x: x.header.slice.position[2])
        slices, pixels = tuple(x.header.slice for x in images), np.stack([x.pixels for x in images])
        found.append(Series(images[0].header.acquisition, slices, pixels))
    return found


def series_in(folder: Path) -> list[np.ndarray]:
    """Return the stored pixels of each axial CT series in a folder."""
    found = defaultdict(list)
    for path in sorted(x for x in folder.rglob("*") if x.is_file() and is_dicom(x)):
        image = pydicom.dcmread(path)
        if image.get("Modality") == "CT" and "AXIAL" in image.ImageType:
            found[image.SeriesInstanceUID].append(image)
    ordered = (sorted(x, key=lambda x: x.ImagePositionPatient[2]) for x in found.values())
    return [np.stack([x.pixel_array for x in images]) for images in ordered]


def drawing(plane: np.ndarray, style: str, size: int, contrast: int, rng: np.random.Generator):
    """Return the slice with text on it, and the box around the text.

    Contrast is between the ink and the median of what lay under it, and is as often dark as bright.
    """
    smooth = style == "smoothed" or (style != "one value" and rng.random() < 0.5)
    cover = lettering(rng.choice(WORDS), rng.choice(FONTS), size, smooth)
    top, left = (4, 4) if style == "in the padding" else PLACES[rng.integers(len(PLACES))]
    box = np.s_[top : top + len(cover), left : left + cover.shape[1]]
    ink = contrast * rng.choice([1, -1]) + (0 if style == "added" else np.median(plane[box]))
    return burned(plane.astype(np.int32), cover, (top, left), round(ink), style == "added"), box


def drawn_text(planes: np.ndarray, rng: np.random.Generator) -> None:
    """Print what is found by style, size and contrast, and picture what is missed."""
    missed = []
    print(f"Found of {DRAWINGS}, at {CONTRASTS_HU} HU")
    for style, size in product(STYLES, SIZES):
        found = dict.fromkeys(CONTRASTS_HU, 0)
        for contrast, _ in product(CONTRASTS_HU, range(DRAWINGS)):
            plane, box = drawing(rng.choice(planes), style, size, contrast, rng)
            if slice_has_text(plane):
                found[contrast] += 1
            else:
                missed.append((contrast, f"{style}, {size} px, {contrast} HU", plane[box].copy()))
        print(f"| {style} | {size} | {' | '.join(map(str, found.values()))} |", flush=True)
    figure = Figure((16, 12), layout="tight")
    for n, (contrast, title, patch) in enumerate(sorted(missed, key=lambda x: -x[0])[:84], 1):
        axes, level = figure.add_subplot(14, 6, n), np.median(patch)
        axes.imshow(patch, "gray", vmin=level - contrast, vmax=level + contrast)
        axes.set_axis_off()
        axes.set_title(title, fontsize=8)
    Path("out").mkdir(exist_ok=True)
    figure.savefig("out/missed_text.png")


def repeated_text(whole: Series, rng: np.random.Generator) -> None:
    """Add the same faint text to each of 32 slices."""
    for contrast in (10, 30):
        found = 0
        for _ in range(DRAWINGS):
            cover = lettering(rng.choice(WORDS), rng.choice(FONTS), rng.choice(SIZES[:-1]))
            place, first = PLACES[rng.integers(len(PLACES))], rng.integers(len(whole.slices) - 32)
            planes = [
                burned(x, cover, place, contrast, add=True) for x in whole.pixels[first:][:32]
            ]
            found += has_text(replace(whole, slices=whole.slices[:32], pixels=np.stack(planes)))
        print(f"Found, added to every slice at {contrast} HU: {found} of {DRAWINGS}")


def false_alarms(planes: np.ndarray, rng: np.random.Generator) -> None:
    changes = {
        "a sharp kernel": lambda x: sharpened(x, rng, 20),
        "a sharp kernel and noise of 150 HU": lambda x: sharpened(x, rng, 150),
        "a row of metal beads and loops": lambda x: with_metal(x, rng),
    }
    for name, change in changes.items():
        count = sum(slice_has_text(change(x)) for x in planes)
        print(f"Slices taken for text, with {name}: {count} of {len(planes)}")
    series = (x.series for x in phantoms(SCANS, seed=SEED))
    count = sum(has_text(x) or any(find_lungs(x)[1:]) for x in series)
    print(f"Phantoms excluded: {count} of {SCANS}")


def cut_ends(whole: Series) -> None:
    """Cut more and more from each end, and say how much lung each cut loses."""
    litres, gap = find_lungs(whole).litres, whole.steps[2, 2]
    base, top = LUNG_SLICES[len(whole.slices)]
    for end, keep in {
        "top": lambda n: np.s_[: top - n],
        "base": lambda n: np.s_[base + n :],
    }.items():
        for n in (0, 2, 4, 6, 12, 40):
            part = replace(whole, slices=whole.slices[keep(n)], pixels=whole.pixels[keep(n)])
            lungs = find_lungs(part)
            lost, excluded = 1000 * (litres - lungs.litres), any(lungs[1:])
            print(f"{end} less {n * gap:.0f} mm: {lost:.0f} mL lost, excluded: {excluded}")


def main() -> None:
    real, rng = real_series(), np.random.default_rng(2026)
    for series in real:
        for check in (has_text, find_lungs):
            start, result = time.process_time(), check(series)
            each = (time.process_time() - start) / len(series.slices)
            print(f"{check.__name__}: {result}, at {1000 * each:.1f} CPU ms a slice")
    planes = np.concatenate([x.pixels for x in real])
    drawn_text(planes, rng)
    repeated_text(real[0], rng)
    false_alarms(planes, rng)
    for folder in sys.argv[1:]:
        volumes = series_in(Path(folder))
        count = sum(has_text(replace(real[0], pixels=x)) for x in volumes)
        print(f"Series taken for text, in {folder}: {count} of {len(volumes)}")
    for series in real:
        cut_ends(series)


if __name__ == "__main__":
    main()
