"""De-identifying the two LIDC series, against a plain pydicom read and write of the same files."""

import os
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pydicom
from common import WARDPROOF, cost_of, report, timed

from wardproof.catalog.cohort_kinds import export_cohort
from wardproof.catalog.ct_import import import_scans
from wardproof.catalog.session import Session
from wardproof.cohort.ct.reading import read_image
from wardproof.cohort.ct.writing import write_series
from wardproof.schemas.ct.series import Series

REPEATS = 7


def plain(files: list[Path], out: Path) -> None:
    out.mkdir()
    for n, path in enumerate(files):
        pydicom.dcmread(path).save_as(out / f"{n}.dcm")


def ours(files: list[Path], out: Path) -> None:
    out.mkdir()
    images = [read_image(path.read_bytes()) for path in files]
    slices, pixels = tuple(x.header.slice for x in images), [x.pixels for x in images]
    for name, data in write_series(Series(images[0].header.acquisition, slices, pixels), "c", "p"):
        (out / name).write_bytes(data)


def main() -> None:
    data = Path(os.environ.get("WARDPROOF_TEST_DATA", "../shared/data")) / "lidc"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ.update(
            WARDPROOF_WORKSPACE=f"{folder}/workspace", WARDPROOF_KEYS=f"{folder}/keys"
        )
        for archive in data.glob("*.tar.xz"):
            with tarfile.open(archive) as tar:
                tar.extractall(folder / "in", filter="data")
        files, session = sorted(folder.rglob("*.dcm")), Session()
        steps = {
            "plain": lambda n: plain(files, folder / f"plain{n}"),
            "De-identifying each file": lambda n: ours(files, folder / f"ours{n}"),
            "cohort import": lambda n: import_scans(session, [folder / "in"], f"c{n}", None),
            "cohort export": lambda n: export_cohort(session, f"c{n}", folder / f"out{n}"),
        }
        runs = [[timed(lambda n=n, x=x: x(n))[1] for x in steps.values()] for n in range(REPEATS)]
        theirs, *times = np.median(runs, axis=0)
        print(f"{len(files)} files. A plain read and write: {theirs:.2f} CPU s")
        for name, took in zip(list(steps)[1:], times, strict=True):
            report(
                name, f"{took:.2f} CPU s, {took / theirs:.1f} times", "2 times", took <= 2 * theirs
            )
        for copies in range(1, 11):
            for n, path in enumerate(files):
                image = pydicom.dcmread(path)
                image.StudyInstanceUID = image.SeriesInstanceUID = (
                    f"1.{copies}.{image.PatientID[-1]}"
                )
                (folder / "many" / str(copies)).mkdir(parents=True, exist_ok=True)
                image.save_as(folder / "many" / str(copies) / f"{n}.dcm")
        few, many = (
            cost_of(
                WARDPROOF, "cohort", "import", folder / x, "--format", "dicom", "--name", x
            ).gigabytes
            for x in ("in", "many")
        )
        report(
            "Memory for 20 series",
            f"{many:.2f} GB against {few:.2f} for 2",
            "one series more at most",
            many < few + 0.075,
        )


if __name__ == "__main__":
    main()
