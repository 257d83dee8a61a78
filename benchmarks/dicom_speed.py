"""De-identifying the two LIDC series, against a plain pydicom read and write of the same files."""

import os
import tarfile
import tempfile
from functools import partial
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


def copy_with_pydicom(files: list[Path], out: Path) -> None:
    """Read and write each file, changing nothing."""
    out.mkdir()
    for number, path in enumerate(files):
        pydicom.dcmread(path).save_as(out / f"{number}.dcm")


def deidentify(files: list[Path], out: Path) -> None:
    """Read the files as the import does, and write them as a de-identified series."""
    out.mkdir()
    images = [read_image(path.read_bytes()) for path in files]
    slices = tuple(image.header.slice for image in images)
    pixels = [image.pixels for image in images]
    for name, data in write_series(Series(images[0].header.acquisition, slices, pixels), "c", "p"):
        (out / name).write_bytes(data)


def main() -> None:
    """Time each step on two series, and then compare the import's memory on 2 and on 20."""
    data = Path(os.environ.get("WARDPROOF_TEST_DATA", "../shared/data")) / "lidc"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ.update(
            WARDPROOF_WORKSPACE=f"{folder}/workspace", WARDPROOF_KEYS=f"{folder}/keys"
        )
        for archive in data.glob("*.tar.xz"):
            with tarfile.open(archive) as tar:
                tar.extractall(folder / "in", filter="data")
        files = sorted(folder.rglob("*.dcm"))
        session = Session()
        steps = {
            "plain": lambda repeat: copy_with_pydicom(files, folder / f"plain{repeat}"),
            "De-identifying each file": lambda repeat: deidentify(files, folder / f"ours{repeat}"),
            "cohort import": lambda repeat: import_scans(
                session, [folder / "in"], f"c{repeat}", None
            ),
            "cohort export": lambda repeat: export_cohort(
                session, f"c{repeat}", folder / f"out{repeat}"
            ),
        }
        runs = [
            [timed(partial(step, repeat))[1] for step in steps.values()]
            for repeat in range(REPEATS)
        ]
        plain_seconds, *times = np.median(runs, axis=0)
        print(f"{len(files)} files. A plain read and write: {plain_seconds:.2f} CPU s")
        for name, seconds in zip(list(steps)[1:], times, strict=True):
            report(
                name,
                f"{seconds:.2f} CPU s, {seconds / plain_seconds:.1f} times",
                "2 times",
                seconds <= 2 * plain_seconds,
            )
        for copy in range(1, 11):
            for number, path in enumerate(files):
                image = pydicom.dcmread(path)
                image.StudyInstanceUID = image.SeriesInstanceUID = f"1.{copy}.{image.PatientID[-1]}"
                (folder / "many" / str(copy)).mkdir(parents=True, exist_ok=True)
                image.save_as(folder / "many" / str(copy) / f"{number}.dcm")
        few_gigabytes, many_gigabytes = (
            cost_of(
                WARDPROOF,
                "cohort",
                "import",
                folder / source,
                "--format",
                "dicom",
                "--name",
                source,
            ).gigabytes
            for source in ("in", "many")
        )
        report(
            "Memory for 20 series",
            f"{many_gigabytes:.2f} GB against {few_gigabytes:.2f} for 2",
            "one series more at most",
            many_gigabytes < few_gigabytes + 0.075,
        )


if __name__ == "__main__":
    main()
