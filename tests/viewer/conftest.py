import pytest

from tests.support import lacking
from tests.viewer.harness import Viewer, chromium, chromium_path


@pytest.fixture(scope="module")
def browser():
    if not chromium_path():
        lacking("No Chromium. Install Debian's package chromium.")
    with chromium() as launched:
        yield launched


@pytest.fixture
def viewer(ward):
    with Viewer() as served:
        yield served
