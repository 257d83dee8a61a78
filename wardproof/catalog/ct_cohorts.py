"""Load and export stored cohorts of chest CT."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wardproof.catalog.cohorts import AnyCohort, CohortKind, cases_hash_of
from wardproof.catalog.session import Session
from wardproof.files.atomic import staged_directory
from wardproof.files.tables.delimited import csv_bytes, escape_formula
from wardproof.schemas.base import Texts
from wardproof.schemas.comparison import Drift
from wardproof.schemas.ct.series import PIXELS_CHECKED, Acquisition, Grid, Scans, Slice
from wardproof.schemas.errors import InputError
from wardproof.store.files import Artefacts
from wardproof.store.workspace import Record

_PROTOCOL_SETTINGS = ("scanner", "kernel", "thickness")  # those that are watched for drift


@dataclass(frozen=True)
class ScanCohort(AnyCohort):
    """A cohort of chest CT scans."""

    scans: Scans
    record: Record

    default_task = "nodules"

    @property
    def same_cases(self) -> str:
        return str(self.record.details["export_hash"])

    @property
    def case_ids(self) -> Texts:
        return self.scans.case_ids

    @cached_property
    def releasable_scans(self) -> Scans:
        """The scans for an export or a vendor, where no burned-in text may go.

        If the import did not look at the pixels, they are all looked at now, before any leaves.
        """
        if self.record.details.get(PIXELS_CHECKED):
            return self.scans
        from wardproof.cohort.ct.burned_text import has_text  # scipy is slow to import

        with_text = [
            case_id
            for index, case_id in enumerate(self.case_ids.tolist())
            if has_text(self.scans.series(index))
        ]
        if with_text:
            raise InputError(
                f"Cohort {self.name} has scans with burned-in text in their pixels: "
                f"{', '.join(with_text)}. It was imported before wardproof looked for that, so it "
                "cannot be exported or sent to a vendor. Import the images again under another "
                "name, which leaves those scans out."
            )
        return self.scans


def load_scans(session: Session, record: Record) -> ScanCohort:
    """Read a stored cohort of CT. A scan's pixels are read only when they are asked for."""
    artefacts = session.workspace.artefacts
    cases = artefacts.get(record.artefacts["cases"])
    slices = artefacts.get(record.artefacts["slices"])
    volume_names = cases["pixels"].tolist()
    case_starts = np.flatnonzero(np.diff(slices["case"])) + 1
    slices_by_case = np.split(slices["slice"], case_starts)
    grids = [
        Grid(
            Acquisition.model_validate_json(acquisition),
            tuple(map(Slice.model_validate_json, case_slices)),
        )
        for acquisition, case_slices in zip(cases["acquisition"], slices_by_case, strict=True)
    ]

    def pixels(scan: int) -> NDArray[Any]:
        data = artefacts.get_file(volume_names[scan], ".npy")
        return np.asarray(np.load(io.BytesIO(data), allow_pickle=False))

    return ScanCohort(
        name=record.name,
        hash=record.hash,
        cases_hash=cases_hash_of(record),
        synthetic=record.details["synthetic"],
        scans=Scans(cases["case_id"], cases["patient_id"], grids, pixels),
        record=record,
    )


def export_scans(session: Session, record: Record, folder: Path) -> None:
    """Write a folder of DICOM for each case, and a list that `score-nodules --scans` reads."""
    scans = load_scans(session, record).releasable_scans
    with staged_directory(folder) as staged:
        _write_scans(scans, staged)


def _write_scans(scans: Scans, folder: Path) -> None:
    from wardproof.cohort.ct.writing import uid_of, write_series  # pydicom is slow to import

    rows = []
    for index, case_id in enumerate(scans.case_ids.tolist()):
        patient_id = str(scans.patient_ids[index])
        grid = scans.grids[index]
        (folder / case_id).mkdir()
        for name, data in write_series(scans.series(index), case_id, patient_id):
            (folder / case_id / name).write_bytes(data)
        rows.append(
            [
                uid_of(case_id, "series"),
                patient_id,
                case_id,
                escape_formula(grid.acquisition.scanner),
                escape_formula(grid.acquisition.kernel),
                grid.acquisition.thickness,
                len(grid.slices),
            ]
        )
    header = ["seriesuid", "patient_id", "case_id", "scanner", "kernel", "thickness_mm", "slices"]
    (folder / "scans.csv").write_bytes(csv_bytes(header, rows))


class _CtScans(CohortKind[ScanCohort]):
    cohort_class = ScanCohort

    def load(self, session: Session, record: Record) -> ScanCohort:
        return load_scans(session, record)

    def export(self, session: Session, record: Record, folder: Path) -> None:
        export_scans(session, record, folder)

    def drift(self, cohorts: Sequence[ScanCohort], inputs: Sequence[str]) -> dict[str, list[Drift]]:
        from wardproof.metrics import drift  # scipy is slow to import

        def settings(scans: Scans, name: str) -> Texts:
            return np.array([str(getattr(grid.acquisition, name)) for grid in scans.grids])

        first, *later = (cohort.scans for cohort in cohorts)
        return {
            name: [
                drift.categorical_drift(
                    settings(first, name),
                    settings(scans, name),
                    (first.patient_ids, scans.patient_ids),
                )
                for scans in later
            ]
            for name in _PROTOCOL_SETTINGS
        }

    def nested_artefacts(self, files: Artefacts, cases_table: str) -> Iterable[str]:
        return map(str, files.get(cases_table)["pixels"])


CT_SCANS = _CtScans()
