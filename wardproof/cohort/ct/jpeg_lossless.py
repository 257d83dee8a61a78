"""Decode JPEG Lossless (process 14, with any predictor) with libjpeg-turbo, from imagecodecs."""

from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import uid

SYNTAXES = (uid.JPEGLossless, uid.JPEGLosslessSV1)
_END = b"\xff\xd9"
_JUNK = bytes(range(0x95, 0xE5, 5))


def is_available() -> bool:
    """Return whether the optional decoder is installed."""
    return find_spec("imagecodecs") is not None


def decode(frame: bytes) -> NDArray[Any]:
    """Return the pixels, or raise ValueError unless the stream ends just where they do.

    libjpeg invents what a stream lacks, and passes over what is left of it, without an error.
    So junk after a whole stream must change no pixel, and junk in its last bytes must change some.
    """
    from imagecodecs import jpeg8_decode

    stream = frame[: frame.rindex(_END)].rstrip(b"\xff")  # any marker may be padded with these
    pixels: NDArray[Any] = jpeg8_decode(stream + _END)
    extended = jpeg8_decode(stream + _JUNK + _END)
    spoiled = jpeg8_decode(stream[: -len(_JUNK)] + _JUNK + _END)
    if not np.array_equal(pixels, extended) or np.array_equal(pixels, spoiled):
        raise ValueError
    return pixels
