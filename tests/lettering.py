"""Draw invented names into slices, and make slices harsher, as other scanners and patients do."""

from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

_FOLDER = Path(matplotlib.get_data_path(), "fonts", "ttf")
FONTS = (
    *("DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono", "DejaVuSerif", "DejaVuSans-Oblique"),
    *("STIXGeneral", "cmtt10", "cmss10", "Pillow", "bitmap", "5x7"),
)
WORDS = ("ZZYZX^QUORRA", "Quorra Zzyzx", "MRN 88417766", "1947-08-23", "DOE, JANE", "4471902")
# The columns of a 5 by 7 dot matrix font, with the top dot in the lowest bit.
_DOTS = {
    "0": "3e5149453e", "1": "00427f4000", "2": "4261514946", "3": "2141454b31", "4": "1814127f10",
    "6": "3c4a494930", "7": "0171090503", "8": "3649494936", "9": "064949291e", "A": "7e1111117e",
    "D": "7f4141221c", "E": "7f49494941", "J": "2040413f01", "M": "7f020c027f", "N": "7f0408107f",
    "O": "3e4141413e", "Q": "3e4151215e", "R": "7f09192946", "U": "3f4040403f", "X": "6314081463",
    "Y": "0708700807", "Z": "6151494543", "^": "0402010204", "-": "0808080808", ",": "0050300000",
    " ": "0000000000",
}  # fmt: skip


@cache
def _face(font, size):
    if font == "bitmap":
        return ImageFont.load_default_imagefont()
    if font == "Pillow":
        return ImageFont.load_default(size)
    return ImageFont.truetype(_FOLDER / f"{font}.ttf", size)


def lettering(words, font="DejaVuSans", size=14, smooth=True):
    """Return how much of each pixel the letters cover, from 0 to 1."""
    if font == "5x7":
        digits = "00".join(_DOTS[letter] for letter in words.upper())
        columns = np.frombuffer(bytes.fromhex(digits), np.uint8)
        dots = np.unpackbits(columns[None], 0, 7, "little")
        scale = max(size // 8, 1)
        return np.kron(dots, np.ones((scale, scale)))
    image = Image.new("L", (1200, 240))
    draw = ImageDraw.Draw(image)
    draw.fontmode = "L" if smooth else "1"
    draw.text((10, 10), words, fill=255, font=_face(font, size))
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
    metal = np.zeros(plane.shape, np.float32)
    (y, x) = np.indices(plane.shape)
    row, column = (rng.uniform(0.3, 0.6, 2) * plane.shape).round()
    rays = np.sin(rng.integers(10, 40) * np.arctan2(y - row, x - column))
    streaks = rays * 12_000 / (np.hypot(y - row, x - column) + 10)
    for _ in range(rng.integers(1, 7)):
        away = np.hypot(y - row - rng.normal(0, 1), (x - column) / rng.uniform(0.6, 1.6))
        metal[np.abs(away - rng.choice([0, 0, 4, 7])) < rng.uniform(1, 3)] = rng.uniform(2e3, 12e3)
        column += rng.uniform(8, 24)
    values = plane + streaks + ndimage.gaussian_filter(metal, 0.8)
    return np.where(plane > -1000, values.clip(0, 4095), plane).round().astype(plane.dtype)
