import pytest

from tests.webhooks.receiver import Receiver


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running


@pytest.fixture
def other_receiver():
    with Receiver() as running:
        yield running


@pytest.fixture(autouse=True)
def no_webhook_is_left(request):
    """On a shared service, it would post other tests' events to a port that is no longer ours."""
    names = {"deployment", "embedded", "cluster"} & set(request.fixturenames)
    apis = [request.getfixturevalue(name).api for name in names]
    yield
    for api in apis:
        for webhook in api.get("/v1/webhooks").json()["items"]:
            api.delete(f"/v1/webhooks/{webhook['id']}")
