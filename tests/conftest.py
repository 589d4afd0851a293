import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from evenhand.analyses.outputs import Outputs
from tests.support.deployment import MODES, deploy
from tests.support.servers import MissingProgram

# A process that holds thousands of tests would spend a tenth of its time scanning them.
gc.set_threshold(100_000)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

_SHARED = {"webhook_hosts": "127.0.0.1"}


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("EVENHAND_PUBLIC_DATA")
    if not folder:
        pytest.skip("EVENHAND_PUBLIC_DATA is unset")
    return Path(folder).resolve()


@pytest.fixture
def outputs(tmp_path):
    return Outputs(tmp_path)


@pytest.fixture(scope="session")
def embedded(tmp_path_factory):
    """One service for all tests that only need a service. Leave its processes alone."""
    with deploy("embedded", tmp_path_factory.mktemp("embedded"), **_SHARED) as deployment:
        yield deployment


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with deploy("cluster", tmp_path_factory.mktemp("cluster"), slots=2, **_SHARED) as deployment:
        yield deployment


@pytest.fixture(params=MODES)
def deployment(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def api(deployment):
    """The test runs in both modes. For one, use `embedded.api`."""
    return deployment.api


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A cluster takes long to start, so whatever needs one is in the slow tier."""
    for item in items:
        parameters = getattr(getattr(item, "callspec", None), "params", {}).values()
        if "cluster" in (*item.fixturenames, *(p for p in parameters if isinstance(p, str))):
            item.add_marker(pytest.mark.slow)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    if call.excinfo and call.excinfo.errisinstance(MissingProgram):
        skip = pytest.skip.Exception(str(call.excinfo.value))
        call.excinfo = pytest.ExceptionInfo.from_exc_info((type(skip), skip, call.excinfo.tb))
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
    return report


def pytest_configure():
    """For xdist's processes, whose numerical threads would spin while they wait for a core."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")
