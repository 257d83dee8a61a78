"""JPEG Lossless, as DCMTK writes it."""

import subprocess

import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate, get_frame

from tests import ct
from tests.cohort.ct.test_privacy import receiver
from tests.support import wardproof
from wardproof.catalog.cohort_kinds import export_cohort
from wardproof.cohort.ct.reading import read_image
from wardproof.cohort.ct.reasons import Reason

NOISE = np.random.default_rng(0).integers(-2000, 2000, (3, 36, 40))


def compressed(image, path, *options):
    path.write_bytes(ct.encoded(image))
    subprocess.run([ct.tool("dcmcjpeg"), *options, path, path], check=True)
    return path


@pytest.mark.parametrize(
    "options", [["+e1"], *(["+el", "+sv", str(predictor)] for predictor in range(1, 8))]
)
@pytest.mark.parametrize(("bits", "signed"), [(16, 1), (12, 1), (16, 0), (12, 0)])
def test_the_pixels_equal_the_uncompressed_ones(options, bits, signed, tmp_path):
    layout = {"BitsStored": bits, "HighBit": bits - 1, "PixelRepresentation": signed}
    image = ct.series_of(NOISE, **layout)[0]  # if unsigned, with bits above the twelfth
    path = compressed(image, tmp_path / "a", *options, "+fs", "1")
    assert pydicom.dcmread(path).file_meta.TransferSyntaxUID.is_compressed
    result = read_image(path.read_bytes())
    assert np.array_equal(result.pixels, image.pixel_array)
    assert not result.header.acquisition.lossy


def test_a_damaged_stream_never_raises_and_one_that_lost_bytes_gives_no_pixels(tmp_path):
    image = pydicom.dcmread(compressed(ct.series_of(NOISE)[0], tmp_path / "a"))
    frame = get_frame(image.PixelData, 0, number_of_frames=1)
    rng = np.random.default_rng(1)

    def reason(stream):
        image.PixelData = encapsulate([stream])
        return read_image(ct.encoded(image)).header.reason

    assert reason(frame) is reason(frame + bytes(8)) is None
    for at in rng.integers(2, len(frame) - 200, 40):
        cut = frame[:at]
        gap = frame[:at] + frame[at + 99 :]
        twice = frame[: at + 99] + frame[at:]
        assert {reason(stream) for stream in (cut, cut + b"\xff\xd9", gap)} == {Reason.DAMAGED}
        assert at < 100 or reason(twice) == Reason.DAMAGED
    outcomes = set()
    for _ in range(300):
        garbled = np.frombuffer(frame, np.uint8).copy()
        garbled[rng.integers(0, 120, 2)] = rng.integers(256, size=2)
        outcomes.add(reason(garbled.tobytes()))
    assert outcomes == {None, Reason.DAMAGED}


def test_the_receiver_accepts_it(session, tmp_path):
    images = ct.series_of(NOISE)
    files = [compressed(image, tmp_path / str(index), "+e1") for index, image in enumerate(images)]
    assert pydicom.dcmread(files[0]).file_meta.TransferSyntaxUID == uid.JPEGLosslessSV1
    compressed(images[2], files[2], "+el")
    with receiver("PACS@127.0.0.1") as listening:
        titles = ["-aet", "PACS", "-aec", "WARDPROOF", "--decompress-never"]
        command = [ct.tool("dcmsend"), *titles, "127.0.0.1", listening.port, *files]
        subprocess.run(command, check=True, timeout=60)
    wardproof("cohort", "receive", "--name", "ct", "--finish")
    export_cohort(session, "ct", tmp_path / "out")
    assert np.array_equal([image.pixel_array for image in ct.read_folder(tmp_path / "out")], NOISE)
