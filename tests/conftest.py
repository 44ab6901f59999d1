import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real scans and tables, which is not part of the repository."""
    folder = os.environ.get("ADPU_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("ADPU_TEST_DATA does not name the folder of real data")
    return Path(folder)


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ADPU_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield
