import secrets

import pytest

from evenhand.samples import hiring
from tests.support import specs


@pytest.fixture
def dataset(api):
    return api.upload(hiring(400).write_csv())


@pytest.fixture
def name():
    """A plan name that no other test has used."""
    return f"p{secrets.token_hex(4)}"


@pytest.fixture
def plan(api, dataset, name):
    return api.run(specs.repair(dataset, name=name))["result"]["plan"]
