import json

import pytest

from evenhand.client import Client
from evenhand.samples import hiring
from tests.support.deployment import KEY, deploy
from tests.support.specs import example, repair


@pytest.fixture(scope="package")
def client(embedded):
    with Client(embedded.server.url, KEY) as client:
        yield client


@pytest.fixture(scope="package")
def dataset(client):
    return client.upload(hiring(600))


@pytest.fixture(scope="package")
def stored(client, dataset):
    """A repair with no `id_column`, so that its draws follow the seed."""
    spec = repair(dataset.id, name="client", features=["experience", "test_score", "department"])
    return client.plan(client.run(spec).result.plan)


@pytest.fixture(scope="package")
def exported(stored, tmp_path_factory):
    path = tmp_path_factory.mktemp("plan") / "plan.json"
    stored.export(path)
    return path


@pytest.fixture(scope="package")
def own_service(tmp_path_factory):
    """One that may be restarted, and whose direct transform route takes almost nothing."""
    with deploy("embedded", tmp_path_factory.mktemp("own"), max_transform_bytes=1_000) as service:
        yield service


@pytest.fixture
def folder(tmp_path):
    hiring(600).write_csv(tmp_path / "hiring.csv")
    audit = example("audit", None)
    del audit["dataset"]
    (tmp_path / "audit.json").write_text(json.dumps(audit))
    return tmp_path
