import pytest

from tests.support import skip_or_fail
from tests.viewer.harness import Viewer, chromium, chromium_path


@pytest.fixture(scope="module")
def browser():
    if not chromium_path():
        skip_or_fail("No Chromium. Install Debian's package chromium.")
    with chromium() as launched:
        yield launched


@pytest.fixture
def viewer(ward):
    with Viewer() as served:
        yield served
