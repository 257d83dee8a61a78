"""A stored cohort of chest CT, and its export."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wardproof.pipeline.cohorts import AnyCohort, cases_hash_of
from wardproof.pipeline.session import Session
from wardproof.schemas.base import Texts
from wardproof.schemas.ct import Acquisition, Grid, Scans, Slice
from wardproof.store.workspace import Record
from wardproof.tables.delimited import as_text, csv_bytes
from wardproof.tables.whole import filling


@dataclass(frozen=True)
class ScanCohort(AnyCohort):
    scans: Scans
    record: Record

    task = "nodules"

    @property
    def same_cases(self) -> str:
        return str(self.record.details["export_hash"])

    @property
    def case_ids(self) -> Texts:
        return self.scans.case_ids


def load_scans(session: Session, record: Record) -> ScanCohort:
    files = session.workspace.artefacts
    cases, slices = (files.get(record.artefacts[x]) for x in ("cases", "slices"))
    volumes, by_case = cases["pixels"].tolist(), np.flatnonzero(np.diff(slices["case"])) + 1
    grids = [
        Grid(Acquisition.model_validate_json(own), tuple(map(Slice.model_validate_json, planes)))
        for own, planes in zip(
            cases["acquisition"], np.split(slices["slice"], by_case), strict=True
        )
    ]

    def pixels(scan: int) -> NDArray[Any]:
        data = files.get_file(volumes[scan], ".npy")
        return np.asarray(np.load(io.BytesIO(data), allow_pickle=False))

    scans = Scans(cases["case_id"], cases["patient_id"], grids, pixels)
    synthetic = record.details["synthetic"]
    return ScanCohort(record.name, record.hash, cases_hash_of(record), synthetic, scans, record)


def export_scans(session: Session, record: Record, folder: Path) -> None:
    """Write a folder of DICOM for each case, and a list that `score-nodules --scans` reads."""
    with filling(folder) as staged:
        _write(load_scans(session, record).scans, staged)


def _write(scans: Scans, folder: Path) -> None:
    from wardproof.cohort.ct.writing import uid_of, write_series  # pydicom is slow to import

    rows = []
    for case, n in scans.places.items():
        patient, own = str(scans.patient_ids[n]), scans.grids[n].acquisition
        (folder / case).mkdir()
        for name, data in write_series(scans.series(n), case, patient):
            (folder / case / name).write_bytes(data)
        protocol = as_text(own.scanner), as_text(own.kernel), own.thickness
        rows.append([uid_of(case, "series"), patient, case, *protocol, len(scans.grids[n].slices)])
    header = ["seriesuid", "patient_id", "case_id", "scanner", "kernel", "thickness_mm", "slices"]
    (folder / "scans.csv").write_bytes(csv_bytes(header, rows))
