"""How radiologists read CT scans for lung nodules."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from wardproof.annotation.consensus import CaseConsensus, settle_scan
from wardproof.catalog.ct_cohorts import ScanCohort
from wardproof.catalog.session import Session
from wardproof.schemas.ct.annotations import ScanAnnotation
from wardproof.schemas.reads import Read, Round
from wardproof.tasks.base_review import Review
from wardproof.tasks.nodules.labels import export_scan_labels
from wardproof.tasks.nodules.review.consensus import build_consensus
from wardproof.tasks.nodules.review.reads import COLUMNS, export_rows, read_file, round_settings


class ScanReview(Review[ScanCohort, ScanAnnotation]):
    """Each reader marks and measures the nodules on a scan, and their votes settle each one."""

    answer = ScanAnnotation
    instruction = (
        "Mark every lung nodule of about 3 mm or more, calcified ones too. Measure each in "
        "the lung window, on the slice where it is largest."
    )
    columns = COLUMNS
    extra_export_options = ("scans", "excluded")
    unblinding = ("studies.open", "studies.list")

    round_settings = staticmethod(round_settings)
    read_file = staticmethod(read_file)
    rows = staticmethod(export_rows)
    consensus = staticmethod(build_consensus)

    def settle(
        self, reads: Sequence[Read[ScanAnnotation]], plan: Round, absent: int
    ) -> CaseConsensus:
        """Decide whether a scan has had all the reads that it needs."""
        return settle_scan(reads, readers=plan.readers_per_case, absent=absent)

    def export_labels(
        self,
        session: Session,
        cohort: ScanCohort,
        name: str,
        path: Path,
        beside: Mapping[str, Path],
    ) -> int:
        """Write the nodules, and beside them any list of scans or of excluded findings."""
        return export_scan_labels(
            session, cohort, name, path, beside.get("scans"), beside.get("excluded")
        )
