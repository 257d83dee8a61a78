"""A small convolutional network that scores each place in a slice for looking like writing.

`benchmarks/train_text_network.py` makes its weights.
"""

from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Array = NDArray[Any]
Weights = list[tuple[Array, Array]]

WEIGHTS_FILE = "text_network.npz"
LAYERS = ((6, 4, 32), (3, 2, 32), (3, 1, 32), (1, 1, 2))  # width, stride, channels
STRIDE = 8  # pixels from one score to the next
FIELD = 32  # pixels a side that one score sees
MARGIN = 6  # pixels that `features` takes from each side
LINE = 5  # scores along a line of text that are averaged
_STRIP = 96  # rows whose features are made at once, which fit in the processor's cache
_BLOCK = 4  # pixels a side that share one estimate of the noise


@cache
def load_weights() -> Weights:
    """Return the kernel and bias of each layer, as they ship with the package."""
    with files(__package__).joinpath(WEIGHTS_FILE).open("rb") as file, np.load(file) as saved:
        return [(saved[f"kernel{layer}"], saved[f"bias{layer}"]) for layer in range(len(LAYERS))]


def text_scores(plane: Array, weights: Weights | None = None) -> tuple[Array, Array]:
    """Return the log odds of a line of text at each place: across the image, and down it."""
    least = FIELD + (LINE - 1) * STRIDE
    reach = MARGIN + STRIDE  # so that text at the very edge is in the middle of some field
    edges = [(reach, reach + max(least - side, -side % STRIDE)) for side in plane.shape]
    padded = np.pad(plane, edges, mode="edge")[None]
    _, rows, columns = padded.shape
    values = np.empty((1, rows - 2 * MARGIN, columns - 2 * MARGIN, 3), np.float32)
    for row in range(0, values.shape[1], _STRIP):
        strip = padded[:, row : row + _STRIP + 2 * MARGIN]
        values[:, row : row + _STRIP] = features(strip.astype(np.float32))
    for layer, (kernel, bias) in enumerate(weights or load_weights()):
        width, stride, _ = LAYERS[layer]
        values = convolve(values, width, stride, kernel)
        values += bias
        if layer < len(LAYERS) - 1:
            np.maximum(values, 0, out=values)
    across, down = values[0, ..., 0], values[0, ..., 1]
    return _running_sums(across, LINE, -1) / LINE, _running_sums(down, LINE, -2) / LINE


def features(planes: Array) -> Array:
    """Return three views of each plane that do not depend on its window or its units.

    They are its strokes and its corners, each against the noise nearby, and where a value repeats
    exactly. A reconstruction has few sharp corners and few repeats, and drawn text has many.
    """
    count, rows, columns = planes.shape
    result = np.empty((count, rows - 2 * MARGIN, columns - 2 * MARGIN, 3), np.float32)
    strokes = planes[:, 2:-2, 2:-2] - _square_sums(planes, 5) / 25
    corners = np.diff(np.diff(planes[:, 1:-1, 1:-1], 2, axis=1), 2, axis=2)
    result[..., 0] = _against_noise(strokes)
    result[..., 1] = _against_noise(corners)
    inner = np.s_[MARGIN:-MARGIN]
    onward = np.s_[MARGIN + 1 : 1 - MARGIN]
    as_below = planes[:, inner, inner] == planes[:, onward, inner]
    as_beside = planes[:, inner, inner] == planes[:, inner, onward]
    result[..., 2] = as_below.view(np.uint8) + as_beside.view(np.uint8)
    return result


def windows(values: Array, width: int, stride: int) -> Array:
    """Return the square of inputs that each output of a convolution is made from."""
    view = sliding_window_view(values, (width, width), axis=(1, 2))[:, ::stride, ::stride]
    return np.moveaxis(view, 3, -1)


def convolve(values: Array, width: int, stride: int, kernel: Array) -> Array:
    """Convolve one image, a few rows at a time so that they stay in the processor's cache."""
    (squares,) = windows(values, width, stride)
    result = np.empty((*squares.shape[:2], kernel.shape[1]), np.float32)
    for row in range(0, len(squares), 8):
        rows = np.s_[row : row + 8]
        np.matmul(
            squares[rows].reshape(-1, len(kernel)),
            kernel,
            out=result[rows].reshape(-1, kernel.shape[1]),
        )
    return result[None]


def _against_noise(values: Array) -> Array:
    """Scale by the usual size nearby. A mean of square roots heeds a bone's edge little."""
    blocks = _square_sums(np.sqrt(np.abs(values)), _BLOCK, step=_BLOCK)
    usual = (_square_sums(blocks, 3) / (3 * _BLOCK) ** 2) ** 2
    gain = (0.3 / (usual + 0.3)).repeat(_BLOCK, axis=2).repeat(_BLOCK, axis=1)
    gain *= values[:, _BLOCK:-_BLOCK, _BLOCK:-_BLOCK]
    return np.asarray(np.tanh(gain, out=gain))


def _square_sums(values: Array, side: int, step: int = 1) -> Array:
    """Add up each square of values, for squares that begin `step` apart."""
    return _running_sums(_running_sums(values, side, -2, step), side, -1, step)


def _running_sums(values: Array, count: int, axis: int, step: int = 1) -> Array:
    """Add up each run of `count` values, down the columns (axis -2) or along the rows (-1)."""
    runs = (
        np.s_[offset : offset + values.shape[axis] - count + 1 : step] for offset in range(count)
    )
    first, second, *others = (
        values[..., run] if axis == -1 else values[..., run, :] for run in runs
    )
    total: Array = first + second
    for other in others:
        total += other
    return total
