"""Generated requests find no fault of the server's, and no answer outside the schema."""

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from evenhand.analyses import KINDS
from evenhand.samples import SAMPLES
from evenhand_service.app import create_app
from tests.support import specs
from tests.support.deployment import KEY, deploy

pytestmark = pytest.mark.slow

PATHS = create_app().openapi()["paths"]
ROUTES = [(method, path) for path in PATHS for method in PATHS[path]]
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    with deploy("embedded", tmp_path_factory.mktemp("fuzz")) as running:
        yield running


@pytest.fixture(scope="module")
def api_schema(deployment):
    return schemathesis.openapi.from_url(f"{deployment.server.url}/openapi.json")


@pytest.fixture(scope="module")
def real_ids(deployment):
    """Without these, nearly every request would end at a 404."""
    dataset = deployment.api.upload(SAMPLES["hiring"](300))
    job = deployment.api.run(specs.repair(dataset))
    return {"datasets": dataset, "jobs": job["id"], "plans": job["result"]["plan"]}


def call(case):
    headers = {"Authorization": f"Bearer {KEY}"}
    return case.call_and_validate(headers=headers, checks=CHECKS, timeout=300)


@pytest.mark.parametrize("route", ROUTES, ids=" ".join)
def test_generated_requests(api_schema, real_ids, route):
    method, path = route
    strategies = [
        api_schema[path][method].as_strategy(generation_mode=mode) for mode in GenerationMode
    ]

    repeated = set()

    @settings(max_examples=15, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(st.one_of(strategies))
    def check(case):
        if isinstance(case.query, dict):
            case.query.pop("wait", None)
        call(case)
        if method != "delete" and path.startswith("/v1/"):
            real = real_ids.get(path.split("/")[2], "none")
            case.path_parameters = dict.fromkeys(case.path_parameters or (), real)
            if isinstance(case.body, dict) and "dataset" in case.body:
                case.body["dataset"] = real_ids["datasets"]
            if (request := repr((case.query, case.body))) not in repeated:
                repeated.add(request)
                call(case)

    check()


@pytest.mark.parametrize("kind", KINDS)
def test_each_kinds_example_answers_within_the_schema(deployment, api_schema, kind):
    api = deployment.api
    job = api.run(specs.example(kind, api.upload(SAMPLES[KINDS[kind].sample]().write_csv())))
    for path in ("/v1/jobs/{id}", "/v1/jobs/{id}/report", "/v1/jobs/{id}/tables"):
        case = api_schema[path]["GET"].Case(path_parameters={"id": job["id"]})
        assert call(case).status_code == 200
