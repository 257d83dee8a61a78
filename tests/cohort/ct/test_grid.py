import numpy as np
import pytest

from tests import ct
from wardproof.catalog.ct_cohorts import load_scans
from wardproof.catalog.ct_import import import_scans

TURNED = [0.8, 0.6, 0, -0.6, 0.8, 0]


@pytest.mark.parametrize("orientation", [[1, 0, 0, 0, 1, 0], [-1, 0, 0, 0, 1, 0], TURNED])
def test_each_voxel_lies_where_its_source_file_says(session, tmp_path, orientation):
    z = np.cumsum([2.0] * 20 + [2.09] * 20) - 300  # within what counts as even
    images = ct.series(z=z, ImageOrientationPatient=orientation)
    record = import_scans(session, [ct.write(tmp_path / "in", *images)], "chest", None)
    series = load_scans(session, record).scans.series(0)
    voxels = np.indices(series.size).reshape(3, -1).T
    points = series.to_patient(voxels)
    intercepts = np.array([header.intercept for header in series.slices])
    values = series.pixels[tuple(voxels.T[::-1])] + intercepts[voxels[:, 2]]
    by_position = dict(zip(map(tuple, points.round(4).tolist()), values.tolist(), strict=True))
    assert by_position == ct.in_space(images)
    assert series.to_voxels(points) == pytest.approx(voxels, abs=1e-9)
    far = np.subtract(series.size, 0.5)
    assert series.contains(series.to_patient([[-0.5] * 3, far])).all()
    beyond = np.vstack([-0.5 - np.eye(3) / 100, far + np.eye(3) / 100])
    assert not series.contains(series.to_patient(beyond)).any()
