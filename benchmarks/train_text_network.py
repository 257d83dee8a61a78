"""Train the network that finds burned-in text, and write its weights into the package.

    python benchmarks/train_text_network.py path/to/dcm_qa_ct

Random letters are drawn on the two LIDC series, on phantoms and on the CT series in that folder
(github.com/neurolabusc/dcm_qa_ct), which are first changed to look like other scanners' images.
It goes on from the package's weights, if there are any, and takes about six minutes of one core.
"""

import io
import string
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

sys.path.insert(0, str(Path(__file__).parents[1]))

from ct_pixels import real_series, series_in

from tests.lettering import lettering, sharpened, with_metal
from wardproof.cohort.ct import text_network as network
from wardproof.cohort.ct.burned_text import shrink, slab_averages
from wardproof.cohort.ct.phantoms import phantoms
from wardproof.cohort.ct.text_network import FIELD, LAYERS, LINE, MARGIN, STRIDE

FONTS = (
    "DejaVuSans",
    "DejaVuSans-Bold",
    "DejaVuSansMono",
    "DejaVuSansMono-Bold",
    "DejaVuSerif",
    "DejaVuSans-Oblique",
    "STIXGeneralBol",
    "cmr10",
    "cmss10",
    "Pillow",
    "bitmap",
)
SIZES = (7, 8, 8, 9, 9, 10, 10, 11, 12, 13, 14, 16, 18, 20, 24, 28)
HEIGHT = FIELD + 2 * MARGIN
WIDTH = HEIGHT + (LINE - 1) * STRIDE
STEPS = 13_000
BATCH = 64
RATE = 0.003
BACKGROUNDS = 900  # slices with no text
COVERS = 5000  # patches of text, as the share of each pixel that the ink covers
WEIGHTS = Path(network.__file__).with_name(network.WEIGHTS_FILE)


def random_cover(rng):
    """Return a patch with a line of random letters or digits through its middle."""
    alphabets = string.ascii_uppercase, string.ascii_lowercase, string.digits
    words = [
        "".join(rng.choice(list(alphabets[rng.integers(3)]), rng.integers(2, 9)))
        for _ in range(rng.integers(2, 4))
    ]
    text = rng.choice([" ", "-", ", ", "^", "", ""]).join(words)[: rng.integers(5, 24)]
    if rng.random() < 0.1:
        text = "\n".join([text[::-1], text, text.swapcase()])
    cover = lettering(text, rng.choice(FONTS), rng.choice(SIZES), rng.random() < 0.65)
    if rng.random() < 0.1:
        cover = ndimage.zoom(np.pad(cover, 1), rng.uniform(0.9, 1.4, 2), order=1)
    if rng.random() < 0.05:
        cover = ndimage.rotate(cover, rng.uniform(-45, 45), order=rng.integers(2))
    if rng.random() < 0.05:
        cover = cover[::-1, ::-1]
    spare = max(cover.shape[1] - 56, 8) // 2
    cover = np.pad(cover, ((HEIGHT, HEIGHT), (WIDTH, WIDTH)))
    top = (len(cover) - HEIGHT) // 2 + rng.integers(-4, 5)
    left = (cover.shape[1] - WIDTH) // 2 + rng.integers(-spare, spare + 1)
    return cover[top : top + HEIGHT, left : left + WIDTH].astype(np.float32)


def with_equipment(plane, rng):
    """Add bars, and rows of holes and ribs, as tables and tubes have."""
    shapes = np.zeros(plane.shape, np.float32)
    for _ in range(8):
        top, left = rng.integers(0, plane.shape)
        height, width, gap = rng.integers(1, 12, 3)
        for bar in range(rng.integers(1, 25)):
            start = left + bar * (width + gap)
            shapes[top : top + height, start : start + width] = 1
        shapes[top : top + rng.integers(3), left : start + width] = 1
    return plane + ndimage.gaussian_filter(shapes, rng.uniform(0.5, 1.3)) * rng.uniform(50, 1500)


def compressed(plane, ratio):
    """Return the slice after lossy JPEG 2000."""
    file = io.BytesIO()
    stored = (plane + 3000).clip(0, 60_000).astype(np.uint16)
    Image.fromarray(stored).save(file, "JPEG2000", quality_layers=[ratio], irreversible=True)
    return np.asarray(Image.open(file), np.float32) - 3000


def random_background(volumes, rng):
    """Return a slice with no text, of a random thickness, scale, kernel, dose and padding."""
    volume = volumes[rng.integers(2) if rng.random() < 0.45 else rng.integers(len(volumes))]
    first = rng.integers(len(volume))
    depth = rng.choice([1, 1, 1, 1, 1, 2, 8, 40, 140])
    plane = volume[max(first - depth + 1, 0) : first + depth].mean(axis=0, dtype=np.float32)
    if depth > 2 and rng.random() < 0.5:
        plane *= np.sqrt(depth)
    elif rng.random() < 0.7:
        plane = plane.clip(0)
        if rng.random() < 0.6:
            angle = rng.choice([0, rng.uniform(0, 7)])
            scale = rng.uniform(0.55, 2)
            turn = scale * np.array(
                [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
            )
            middle = np.divide(plane.shape, 2)
            plane = ndimage.affine_transform(plane, turn, middle - turn @ middle, mode="mirror")
        if rng.random() < 0.25:
            plane = with_equipment(plane, rng)
        if rng.random() < 0.3:
            plane = with_metal(plane, rng)
        if rng.random() < 0.4:
            plane = sharpened(plane, rng, rng.choice([0, 5, 20, 60, 150]))
        elif rng.random() < 0.4:
            grain = ndimage.gaussian_filter(rng.normal(size=plane.shape), rng.uniform(0, 1.2, 2))
            plane = plane + grain / grain.std() * rng.uniform(1, 30)
        elif rng.random() < 0.5:
            plane = ndimage.gaussian_filter(plane, rng.uniform(0.4, 1.2)) * rng.uniform(0.2, 1)
        plane = plane.clip(
            rng.choice([-1000, 0, 0, 15, 24, 40, 200]), rng.choice([4095, 4095, 1500])
        )
        if rng.random() < 0.6:
            y, x = np.indices(plane.shape) - np.reshape(plane.shape, (2, 1, 1)) / 2
            outside = np.hypot(y, x) > len(plane) * rng.uniform(0.35, 0.52)
            plane[outside] = rng.choice([-2000, -500, 0, 24])
    if rng.random() < 0.08:
        plane = compressed(plane, rng.uniform(4, 60))
    if rng.random() < 0.3:
        plane = plane[::2, ::2] if rng.random() < 0.15 else shrink(plane)
    plane = np.rot90(plane, rng.choice([0, 0, 1, 2, 3]))[:, :: rng.choice([1, -1])]
    return np.pad(plane.round().astype(np.float32), MARGIN + STRIDE, mode="edge")


def plain_backgrounds(volume):
    """Return some of what the search itself sees of a series."""
    means = list(slab_averages(volume))
    planes = [*means, *map(shrink, [*means, *volume[::4]])]
    return [np.pad(plane.astype(np.float32), MARGIN + STRIDE, mode="edge") for plane in planes]


def random_patch(backgrounds, rng):
    """Return a patch of the network's size, from anywhere in any background."""
    plane = backgrounds[rng.integers(len(backgrounds))]
    top, left = rng.integers(len(plane) - HEIGHT), rng.integers(plane.shape[1] - WIDTH)
    return plane[top : top + HEIGHT, left : left + WIDTH]


def with_text(patches, covers, rng):
    """Draw the covers, mostly at a few times the noise, in one ink or added to the patch."""
    middle = patches[:, 14:-14:2, ::2]
    count = len(patches)
    level = np.median(middle, axis=(1, 2))
    noise = np.median(np.abs(np.diff(middle, axis=1)), axis=(1, 2)) + 1
    times_noise = 2.8 * np.exp(rng.exponential(1.1, count))
    added = rng.random(count) < 0.25
    exact = ~added & (np.mean(covers == 1, axis=(1, 2)) > 0.03) & (noise > 3)
    times_noise[exact & (rng.random(count) < 0.25)] *= 0.1
    contrast = (noise * times_noise * rng.choice([1, 1, -1], count)).clip(-30_000, 30_000).round()
    contrast, level, added = (array[:, None, None] for array in (contrast, level.round(), added))
    return (patches + covers * np.where(added, contrast, level + contrast - patches)).round()


def most_like_text(backgrounds, weights):
    """Return the patches that look most like text, of each background and direction."""
    patches = []
    for plane in backgrounds:
        reach = MARGIN + STRIDE
        across, down = network.text_scores(plane[reach:-reach, reach:-reach], weights)
        for scores, turned in ((across, plane), (down.T, plane.T)):
            for index in np.argsort(scores, axis=None)[-5:]:
                top, left = np.multiply(np.unravel_index(index, scores.shape), STRIDE)
                patches.append(turned[top : top + HEIGHT, left : left + WIDTH].copy())
    return [patch for patch in patches if patch.shape == (HEIGHT, WIDTH)]


def gradients(weights, patches, is_text, down):
    """Return the loss, and its slope for each kernel and bias. A false alarm weighs more."""
    values = network.features(patches)
    inputs = []
    for layer, ((width, stride, _), (kernel, bias)) in enumerate(zip(LAYERS, weights, strict=True)):
        squares = network.windows(values, width, stride)
        inputs.append((values, squares.reshape(-1, len(kernel))))
        values = (inputs[-1][1] @ kernel + bias).reshape(*squares.shape[:3], -1)
        if layer < len(LAYERS) - 1:
            values = np.maximum(values, 0)
    odds = values[..., int(down)].mean(axis=(1, 2))
    error = (0.5 + 0.5 * np.tanh(odds / 2) - is_text) * np.where(is_text, 1, 3)
    slope = np.zeros_like(values)
    slopes = []
    slope[..., int(down)] = error[:, None, None] / len(patches) / LINE
    for layer in reversed(range(len(LAYERS))):
        width, stride, channels = LAYERS[layer]
        before, flat = inputs[layer]
        rows, columns = slope.shape[1:3]
        slope = slope.reshape(-1, channels)
        slopes[:0] = flat.T @ slope, np.ones(len(slope), np.float32) @ slope
        if layer:
            parts = weights[layer][0].reshape(width, width, -1, channels)
            back = np.zeros_like(before)
            for y, x in np.ndindex(width, width):
                part = (slope @ parts[y, x].T).reshape(len(patches), rows, columns, -1)
                back[:, y : y + stride * rows : stride, x : x + stride * columns : stride] += part
            slope = back * (before > 0)
    return np.logaddexp(0, np.where(is_text, -odds, odds)).mean(), slopes


def initial_weights(rng):
    """Return the package's weights if it has any, or else random ones."""
    if WEIGHTS.exists():
        return network.load_weights()
    weights = []
    input_channels = 3
    for width, _, channels in LAYERS:
        inputs = width * width * input_channels
        kernel = rng.normal(0, np.sqrt(2 / inputs), (inputs, channels))
        weights.append((kernel.astype(np.float32), np.zeros(channels, np.float32)))
        input_channels = channels
    return weights


def save(weights):
    """Write the weights into the package."""
    named = {}
    for layer, (kernel, bias) in enumerate(weights):
        named |= {f"kernel{layer}": kernel, f"bias{layer}": bias}
    np.savez(WEIGHTS, **named)


def train(backgrounds, covers, weights, rng):
    """Train with Adam, and save the weights.

    A third of each batch has text, a third is random patches, and a third is patches that were
    taken for text.
    """
    arrays = [array for layer in weights for array in layer]
    means = [np.zeros_like(array) for array in arrays]
    squares = [np.zeros_like(array) for array in arrays]
    third = BATCH // 3
    losses = []
    is_text = np.arange(BATCH) < third
    hard = [random_patch(backgrounds, rng) for _ in range(500)]
    for step in range(1, STEPS + 1):
        patches = [random_patch(backgrounds, rng) for _ in range(BATCH - third)]
        patches = np.stack(patches + [hard[index] for index in rng.integers(len(hard), size=third)])
        patches[0] = 0  # padding
        patches[:third] = with_text(patches[:third], covers[rng.integers(COVERS, size=third)], rng)
        down = step % 5 == 0  # every fifth batch has text that runs down the slice
        if down:
            patches = np.ascontiguousarray(patches.swapaxes(1, 2)[:, :: rng.choice([1, -1])])
            patches = patches[:, :, :: rng.choice([1, -1])]
        loss, slopes = gradients(weights, patches, is_text, down)
        losses.append(loss)
        rate = RATE * min(step / 200, 1 - step / STEPS)
        for array, slope, mean, square in zip(arrays, slopes, means, squares, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            array -= rate * (mean / (np.sqrt(square) + 1e-7) + 0.02 * array)
        if step % 400 == 1:
            some = [backgrounds[index] for index in rng.integers(len(backgrounds), size=100)]
            hard = hard[-8000:] + most_like_text(some, weights)
            print(f"Step {step}: loss {np.mean(losses[-400:]):.3f}", flush=True)
    save(weights)


def main():
    """Make the backgrounds and the text, and train on them."""
    rng = np.random.default_rng(1)
    volumes = [series.pixels for series in real_series()]
    volumes += [
        volume.astype(np.int16) - volume[volume > -1400].min()
        for volume in series_in(Path(sys.argv[1]))
    ]
    for phantom in phantoms(3, seed=100):
        volumes.append(phantom.series.pixels + (phantom.series.slices[0].intercept + 1024))
    backgrounds = [random_background(volumes, rng) for _ in range(BACKGROUNDS)]
    backgrounds += [plane for volume in volumes for plane in plain_backgrounds(volume)]
    covers = np.stack([random_cover(rng) for _ in range(COVERS)])
    train(backgrounds, covers, initial_weights(rng), rng)


if __name__ == "__main__":
    main()
