import os
import re
from pathlib import Path

import pytest

# Test processes run side by side, and subprocesses must round as they do.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# A test is slow if it is marked so, uses one of these fixtures, or is named by SLOW_TESTS.
SLOW_FIXTURES = {"head_run", "driver", "readers_files", "real_data"}
SLOW_TESTS = (
    "apps/test_pages",
    "anatomy/test_heads",
    "docs/test_site",
    "preprocess/version1/",
    "preprocess/test_pipeline.py::test_a_plain_script",
    "runs/test_folder",
    "synthetic/test_(brain|cohort)",
    "test_api",
    "workflows/(?!test_inspect|test_predict|test_train)",
    "workflows/test_train.py::.*(demo|shuffled|default)",
)


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        is_named = any(re.match(f"tests/{pattern}", item.nodeid) for pattern in SLOW_TESTS)
        if is_named or SLOW_FIXTURES & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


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


@pytest.fixture(scope="session")
def quick_config(tmp_path_factory):
    from tests.cohorts import write_quick_config

    return write_quick_config(tmp_path_factory.mktemp("config"))


@pytest.fixture(scope="session")
def small_cohort(tmp_path_factory):
    """40 synthetic people with 4 pictures each, and a labels.csv. Copy it before changing it."""
    from tests.cohorts import write_pictures

    folder = tmp_path_factory.mktemp("cohort") / "scans"
    write_pictures(folder)
    return folder


@pytest.fixture(scope="session")
def small_run(tmp_path_factory, small_cohort, quick_config):
    """The folder of a finished run on `small_cohort`. Copy it before writing to it."""
    import adpu

    out = tmp_path_factory.mktemp("run") / "run"
    return adpu.train(small_cohort, out=out, config=quick_config).path


@pytest.fixture(scope="session")
def head_run(tmp_path_factory, quick_config):
    """A run on 12 synthetic whole heads in the coronal view. Copy it before writing to it."""
    import adpu
    from adpu.synthetic.cohort import make_cohort

    folder = tmp_path_factory.mktemp("heads")
    make_cohort(folder, people=12, prevalence=0.6, diagnosed_share=0.6, effect=2.5)
    return adpu.train(
        folder / "scans", out=folder / "run", view="coronal", config=quick_config
    ).path
