"""Run one vendor on a cohort of scans."""

from collections.abc import Callable
from dataclasses import fields, replace
from importlib.util import find_spec

import numpy as np

from wardproof.schemas.base import digest
from wardproof.schemas.ct.findings import Detections
from wardproof.schemas.ct.series import Scans
from wardproof.schemas.errors import SetupError
from wardproof.schemas.faults import Cause
from wardproof.schemas.runs import Run
from wardproof.schemas.vendor import Manifest, Vendor
from wardproof.tasks.nodules.run.dicom import DicomWriter, ScanShard
from wardproof.tasks.nodules.run.faults import SCAN_EXPLANATIONS
from wardproof.tasks.nodules.run.files import run_scans
from wardproof.vendor_adapters.runner import Backend, Checkpoints, assemble_run, run_shards
from wardproof.vendor_adapters.shard_outputs import ShardResult
from wardproof.vendor_adapters.shards import assign_shards, fresh_ids

SHARD_SIZE = 16


def check_readable(vendor: Vendor, scans: Scans) -> None:
    """Raise SetupError if this machine lacks the library that reads the vendor's output."""
    manifest = vendor.manifest
    if manifest.output and manifest.output.format == "sr" and not find_spec("highdicom"):
        raise SetupError(
            f"{manifest.name} writes structured reports, and reading them needs highdicom. "
            "Install wardproof[imaging]."
        )


def run_on_scans(
    vendor: Vendor,
    scans: Scans,
    backend: Backend,
    checkpoints: Checkpoints,
    *,
    dicom: DicomWriter,
    jobs: int,
    progress: Callable[[int, int], None],
) -> Run[Detections]:
    """Run a detector on every scan.

    Its marks are returned by scan, then by x, y and z, whatever order it gave them in.
    """
    layout = _Layout(vendor.manifest, scans, dicom, np.random.default_rng(checkpoints.seed()))
    results = run_shards(layout, run_scans, backend, checkpoints, jobs, progress)
    causes = np.full(len(scans), Cause.GIVEN_UP.value, dtype="U32")
    for number, result in results.items():
        causes[layout.shards[number]] = result["causes"]
    columns = {
        field.name: np.concatenate([result[field.name] for result in results.values()])
        for field in fields(Detections)
    }
    # A shard numbers its scans from 0, so these are turned back into indices of the cohort.
    indices = np.concatenate(
        [layout.shards[number][result["scans"]] for number, result in results.items()]
    )
    marks = replace(Detections(**columns), scans=indices).take(np.argsort(indices, kind="stable"))
    return assemble_run(
        vendor, backend, results, marks, causes, SCAN_EXPLANATIONS, look_ahead="not_checked"
    )


class _Layout:
    """Divides the scans into shards at random, and gives each scan a fresh id for this run."""

    def __init__(
        self, manifest: Manifest, scans: Scans, dicom: DicomWriter, rng: np.random.Generator
    ) -> None:
        self._manifest = manifest
        self._scans = scans
        self._dicom = dicom
        shard_rng, id_rng = rng.spawn(2)
        self.shards = assign_shards(scans.patient_ids, shard_rng, SHARD_SIZE)
        self._ids = fresh_ids(len(scans), id_rng)[np.argsort(np.concatenate(self.shards))]

    def key(self, number: int) -> str:
        return digest(self.shards[number])[:16]

    def answered(self, result: ShardResult) -> bool:
        return bool((result["causes"] == "").any())

    def job(self, number: int) -> ScanShard:
        cohort = self._scans
        indices = self.shards[number].tolist()
        ids = self._ids[indices]
        grids = [cohort.grids[index] for index in indices]
        scans = Scans(ids, ids, grids, lambda scan: cohort.pixels(indices[scan]))
        return ScanShard(self._manifest, scans, self._dicom)
