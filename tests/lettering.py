"""Draw invented names into slices, and make slices harsher, as other scanners and patients do."""

from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

_FOLDER = Path(matplotlib.get_data_path(), "fonts", "ttf")
FONTS = (
    *("DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono", "DejaVuSerif", "DejaVuSans-Oblique"),
    *("STIXGeneral", "cmtt10", "cmss10", "Pillow", "bitmap"),
)
WORDS = ("ZZYZX^QUORRA", "Quorra Zzyzx", "MRN 88417766", "1947-08-23", "DOE, JANE", "4471902")


def lettering(words, font="DejaVuSans", size=14, smooth=True):
    """Return how much of each pixel the letters cover, from 0 to 1."""
    if font == "bitmap":
        face = ImageFont.load_default_imagefont()
    elif font == "Pillow":
        face = ImageFont.load_default(size)
    else:
        face = ImageFont.truetype(_FOLDER / f"{font}.ttf", size)
    image = Image.new("L", (1200, 240))
    draw = ImageDraw.Draw(image)
    draw.fontmode = "L" if smooth else "1"
    draw.text((10, 10), words, fill=255, font=face)
    cover = np.asarray(image.crop(image.getbbox())) / 255
    scale = max(size // 11, 1) if font == "bitmap" else 1
    return np.kron(cover, np.ones((scale, scale)))


def burned(plane, cover, at, ink, add=False):
    """Return a copy with the letters at this row and column: in `ink`, or raised by it."""
    result = plane.astype(float)
    under = result[at[0] : at[0] + cover.shape[0], at[1] : at[1] + cover.shape[1]]
    under += cover[: under.shape[0], : under.shape[1]] * (ink if add else ink - under)
    return result.round().astype(plane.dtype)


def sharpened(plane, rng, noise):
    """Imitate a lung kernel at a low dose, in 12 bits. Values are Hounsfield units plus 1,024."""
    inside = plane > -1000
    values = plane.clip(0).astype(np.float32)
    values += 2 * (values - ndimage.gaussian_filter(values, 1))
    grain = ndimage.gaussian_filter(rng.standard_normal(plane.shape, np.float32), 0.5)
    values += noise * grain / grain.std() * np.where(values > 100, 1, 0.5)
    return (values.clip(0, 4095) * inside).round().astype(plane.dtype)


def with_metal(plane, rng):
    """Add a row of beads, wires and loops that saturate 12 bits, with streaks from the first."""
    metal, (y, x) = np.zeros(plane.shape, np.float32), np.indices(plane.shape)
    row, column = (rng.uniform(0.3, 0.6, 2) * plane.shape).round()
    rays = np.sin(rng.integers(10, 40) * np.arctan2(y - row, x - column))
    streaks = rays * 12_000 / (np.hypot(y - row, x - column) + 10)
    for _ in range(rng.integers(1, 7)):
        away = np.hypot(y - row - rng.normal(0, 1), (x - column) / rng.uniform(0.6, 1.6))
        metal[np.abs(away - rng.choice([0, 0, 4, 7])) < rng.uniform(1, 3)] = rng.uniform(2e3, 12e3)
        column += rng.uniform(8, 24)
    values = plane + streaks + ndimage.gaussian_filter(metal, 0.8)
    return np.where(plane > -1000, values.clip(0, 4095), plane).round().astype(plane.dtype)
