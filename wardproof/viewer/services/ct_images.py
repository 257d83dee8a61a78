"""A cohort's scans as a browser shows them. Only their grids are held in memory."""

import threading
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from wardproof.annotation.ct.sides import Midline, find_midline
from wardproof.catalog.cohorts import stored_cohort
from wardproof.catalog.ct_cohorts import load_scans
from wardproof.catalog.session import Session
from wardproof.schemas.ct.series import Grid, Series

_AIR = -1000
_PADDED = -2000  # many scanners pad with -2048 or -3024, and name another value or none
_LOADING = threading.Lock()


class CohortImages:
    """The scans of one cohort, by case id."""

    def __init__(self, session: Session, name: str) -> None:
        self.cohort = load_scans(session, stored_cohort(session, name))
        self.index_of = self.cohort.scans.index_by_id
        self._midlines: dict[str, Midline] = {}

    def grid(self, case_id: str) -> Grid:
        return self.cohort.scans.grids[self.index_of[case_id]]

    def series(self, case_id: str) -> Series:
        """Read a scan with its pixels."""
        return self.cohort.scans.series(self.index_of[case_id])

    def midline(self, case_id: str) -> Midline:
        """Return where the patient's left meets their right. It is worked out once for a scan."""
        if case_id not in self._midlines:
            self._midlines[case_id] = find_midline(self.series(case_id))
        return self._midlines[case_id]

    def scan(self, case_id: str) -> dict[str, Any]:
        """Return what `ScanView` in the viewer's scan.js takes."""
        grid = self.grid(case_id)
        acquisition = grid.acquisition
        columns, rows, slices = grid.size
        slice_centres = grid.to_patient(
            [((columns - 1) / 2, (rows - 1) / 2, index) for index in range(slices)]
        )
        facts = [
            f"{slices:,} slices of {acquisition.thickness:g} mm",
            acquisition.kernel,
            "contrast" if acquisition.contrast else "",
        ]
        return {
            "url": f"/api/scans/{self.cohort.name}/{case_id}",
            "size": list(grid.size),
            "steps": grid.steps[:2, :2].tolist(),
            "gap": float(np.linalg.norm(grid.steps[2])),
            "heights": slice_centres[:, 2].round(2).tolist(),
            "patient": ", ".join(filter(None, facts)),
            "synthetic": self.cohort.synthetic,
        }


_cached_images = lru_cache(maxsize=4)(CohortImages)


def images_of(session: Session, cohort: str) -> CohortImages:
    """Return a cohort's scans from the cache. Readers who arrive together wait for one load."""
    with _LOADING:
        return _cached_images(session, cohort)


def hounsfield_slices(series: Series) -> Iterator[bytes]:
    """Yield each slice as little-endian int16, with air outside the field of view."""
    for stored, header in zip(series.pixels, series.slices, strict=True):
        values = np.rint(stored * header.slope + header.intercept).clip(-(2**15), 2**15 - 1)
        values[values <= _PADDED] = _AIR
        if series.acquisition.padding is not None:
            values[stored == series.acquisition.padding] = _AIR
        yield values.astype("<i2").tobytes()
