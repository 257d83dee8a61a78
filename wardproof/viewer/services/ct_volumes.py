"""A scan's voxels, for those who read it and those who may see its cohort's results."""

from collections.abc import Iterator
from math import prod

from wardproof.catalog.cohorts import stored_cohort
from wardproof.catalog.ct_cohorts import ScanCohort
from wardproof.schemas.errors import NotAllowed
from wardproof.viewer.services import reading
from wardproof.viewer.services.auth import UserContext
from wardproof.viewer.services.ct_images import hounsfield, images_of


def download(visit: UserContext, cohort: str, case_id: str) -> tuple[int, Iterator[bytes]]:
    """Log it, and return the number of bytes and the slices, from the feet to the head."""
    queues = (x for x in reading.queues(visit) if x.round.cohort == cohort)
    if not any(case_id in x.cases for x in queues):
        visit.check_cohort(cohort)
    is_scans = stored_cohort(visit.session, cohort).details["task"] == ScanCohort.default_task
    if not is_scans or case_id not in (images := images_of(visit.shared, cohort)).places:
        raise NotAllowed("There is no such scan among those that you may see.")
    series = images.cohort.scans.series(images.places[case_id])
    visit.session.workspace.audit.append("scan.load", cohort=cohort, case=case_id)
    return 2 * prod(series.size), hounsfield(series)
