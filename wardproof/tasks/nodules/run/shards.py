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
from wardproof.tasks.nodules.run.dicom import Dicom, ScanShard
from wardproof.tasks.nodules.run.faults import SCAN_EXPLANATIONS
from wardproof.tasks.nodules.run.files import run_scans
from wardproof.vendor_adapters.runner import Backend, Checkpoints, finished_run, run_shards
from wardproof.vendor_adapters.shard_outputs import ShardResult
from wardproof.vendor_adapters.shards import assign_shards, fresh_ids

SHARD_SIZE = 16


def check_readable(vendor: Vendor, scans: Scans) -> None:
    manifest = vendor.manifest
    if manifest.output and manifest.output.format == "sr" and not find_spec("highdicom"):
        raise SetupError(
            f"{manifest.name} writes structured reports, and reading them needs highdicom. "
            "Install wardproof[imaging]."
        )


def run_on_scans(
    vendor: Vendor,
    scans: Scans,
    sandbox: Backend,
    checkpoints: Checkpoints,
    *,
    dicom: Dicom,
    jobs: int,
    progress: Callable[[int, int], None],
) -> Run[Detections]:
    """Return the vendor's marks by scan, then by x, y and z, whatever order it gave them in."""
    layout = _Layout(vendor.manifest, scans, dicom, np.random.default_rng(checkpoints.seed()))
    results = run_shards(layout, run_scans, sandbox, checkpoints, jobs, progress)
    causes = np.full(len(scans), Cause.GIVEN_UP.value, dtype="U32")
    for number, result in results.items():
        causes[layout.shards[number]] = result["causes"]
    marks = Detections(
        *(np.concatenate([x[field.name] for x in results.values()]) for field in fields(Detections))
    )
    places = np.concatenate([layout.shards[n][x["scans"]] for n, x in results.items()])
    marks = replace(marks, scans=places).take(np.argsort(places, kind="stable"))
    return finished_run(
        vendor, sandbox, results, marks, causes, SCAN_EXPLANATIONS, look_ahead="not_checked"
    )


class _Layout:
    def __init__(
        self, manifest: Manifest, scans: Scans, dicom: Dicom, rng: np.random.Generator
    ) -> None:
        self._manifest, self._scans, self._dicom = manifest, scans, dicom
        deal_rng, id_rng = rng.spawn(2)
        self.shards = assign_shards(scans.patient_ids, deal_rng, SHARD_SIZE)
        self._ids = fresh_ids(len(scans), id_rng)[np.argsort(np.concatenate(self.shards))]

    def key(self, number: int) -> str:
        return digest(self.shards[number])[:16]

    def answered(self, result: ShardResult) -> bool:
        return bool((result["causes"] == "").any())

    def job(self, number: int) -> ScanShard:
        cohort, own = self._scans, self.shards[number].tolist()
        ids, grids = self._ids[own], [cohort.grids[n] for n in own]
        scans = Scans(ids, ids, grids, lambda n: cohort.pixels(own[n]))
        return ScanShard(self._manifest, scans, self._dicom)
