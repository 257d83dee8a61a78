"""Burned-in text and cut lungs: what the import finds in the two LIDC series, and what it costs."""

import os
import sys
import tarfile
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.lettering import FONTS, WORDS, burned, lettering, sharpened, with_metal
from wardproof.cohort.ct.burned_text import has_text, slice_has_text
from wardproof.cohort.ct.lungs import find_lungs
from wardproof.cohort.ct.phantoms import phantoms
from wardproof.cohort.ct.reading import read_image
from wardproof.schemas.ct.series import Series
from wardproof.tasks.nodules.demo import SCANS, SEED

DRAWINGS = 1200
SIZES = (8, 10, 12, 16, 24, 48)
PLACES = {"padding": (4, 4), "air": (50, 170), "lung": (250, 100), "body": (385, 170)}
INKS_HU = (-3000, -1024, -700, 40, 400, 1000, 3071, 30_000)
LUNG_SLICES = {133: (25, 126), 140: (10, 122)}  # where they start and stop, by number of slices
CONTRASTS_HU = (100, 300, 1000)


def real_series() -> list[Series]:
    data, found = Path(os.environ.get("WARDPROOF_TEST_DATA", "../shared/data")) / "lidc", []
    for archive in sorted(data.glob("*.tar.xz")):
        with tarfile.open(archive) as tar:
            images = [read_image(tar.extractfile(x).read()) for x in tar if x.name.endswith(".dcm")]
        images.sort(key=lambda x: x.header.slice.position[2])
        slices, pixels = tuple(x.header.slice for x in images), np.stack([x.pixels for x in images])
        found.append(Series(images[0].header.acquisition, slices, pixels))
    return found


def drawn_text(planes: np.ndarray, rng: np.random.Generator) -> None:
    """Contrast is between the ink and what lay under it, at the median pixel."""
    found = defaultdict(list)
    for _ in range(DRAWINGS):
        plane, font, size = planes[rng.integers(len(planes))], rng.choice(FONTS), rng.choice(SIZES)
        place, ink, smooth = (
            rng.choice(list(PLACES)),
            rng.choice(INKS_HU) + 1024,
            rng.random() < 0.5,
        )
        drawn = burned(plane, lettering(rng.choice(WORDS), font, size, smooth), PLACES[place], ink)
        contrast = np.median(np.abs(ink - plane[drawn != plane].astype(int)))
        hit, band = slice_has_text(drawn), np.searchsorted(CONTRASTS_HU, contrast, "right")
        found[f"contrast from {(0, *CONTRASTS_HU)[band]:4} HU"].append(hit)
        if contrast >= 300:
            for kind in (f"size {size:2}", f"place {place}", f"font {font}", f"smooth {smooth}"):
                found[f"from 300 HU, {kind}"].append(hit)
    for kind, hits in sorted(found.items()):
        print(f"Text found, {kind}: {sum(hits)} of {len(hits)}")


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
    false_alarms(planes, rng)
    for series in real:
        cut_ends(series)


if __name__ == "__main__":
    main()
