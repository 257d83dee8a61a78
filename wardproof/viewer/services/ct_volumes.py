"""A scan's voxels, for those who read it and those who may see its cohort's results."""

from collections.abc import Iterator
from math import prod

from wardproof.catalog.cohorts import stored_cohort
from wardproof.catalog.ct_cohorts import ScanCohort
from wardproof.schemas.errors import NotAllowed
from wardproof.viewer.services.assignments import assignments
from wardproof.viewer.services.auth import UserContext
from wardproof.viewer.services.ct_images import hounsfield_slices, images_of


def download(user: UserContext, cohort: str, case_id: str) -> tuple[int, Iterator[bytes]]:
    """Log that a scan was loaded. Return its size in bytes, and its slices from feet to head."""
    is_assigned = any(
        assignment.round.cohort == cohort and case_id in assignment.cases
        for assignment in assignments(user)
    )
    if not is_assigned:
        user.check_cohort(cohort)
    has_scans = stored_cohort(user.session, cohort).details["task"] == ScanCohort.default_task
    images = images_of(user.server_session, cohort) if has_scans else None
    if images is None or case_id not in images.index_of:
        raise NotAllowed("There is no such scan among those that you may see.")
    series = images.series(case_id)
    user.session.workspace.audit.append("scan.load", cohort=cohort, case=case_id)
    return 2 * prod(series.size), hounsfield_slices(series)
