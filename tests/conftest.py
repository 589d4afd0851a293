import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from evenhand.analyses.outputs import Outputs

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("EVENHAND_PUBLIC_DATA")
    if not folder:
        pytest.skip("EVENHAND_PUBLIC_DATA is unset")
    return Path(folder).resolve()


@pytest.fixture
def outputs(tmp_path):
    return Outputs(tmp_path)
