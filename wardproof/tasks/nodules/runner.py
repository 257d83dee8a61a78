"""How nodule detectors are run and checked."""

from collections.abc import Callable

from wardproof.catalog.ct_cohorts import CT_SCANS, ScanCohort
from wardproof.schemas.ct.findings import Detections
from wardproof.schemas.ct.series import Scans
from wardproof.schemas.runs import Run
from wardproof.schemas.vendor import Vendor
from wardproof.tasks.base_runner import Runner
from wardproof.tasks.nodules.conformance import conformance_suite
from wardproof.tasks.nodules.run.dicom import DicomWriter
from wardproof.tasks.nodules.run.results import MARKS_CODEC
from wardproof.tasks.nodules.run.shards import check_readable, run_on_scans
from wardproof.vendor_adapters.runner import Backend, Checkpoints


class NoduleRunner(Runner[ScanCohort, Scans, Detections]):
    """Gives a detector folders of DICOM, and reads its marks."""

    cohorts = CT_SCANS
    outputs = MARKS_CODEC

    check = staticmethod(check_readable)
    conformance = staticmethod(conformance_suite)

    def cases(self, cohort: ScanCohort) -> Scans:
        """Return the cohort's de-identified scans, without their labels."""
        return cohort.releasable_scans

    def run(
        self,
        vendor: Vendor,
        cases: Scans,
        backend: Backend,
        checkpoints: Checkpoints,
        *,
        jobs: int,
        progress: Callable[[int, int], None],
    ) -> Run[Detections]:
        """Run the detector on every scan, and return its marks."""
        from wardproof.cohort.ct.writing import uid_of, write_series  # pydicom is slow to import

        dicom = DicomWriter(write_series, uid_of)
        return run_on_scans(
            vendor, cases, backend, checkpoints, dicom=dicom, jobs=jobs, progress=progress
        )
