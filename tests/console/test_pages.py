"""What the pages do with files and jobs that go wrong, and with long lists."""

import re

import pytest

from evenhand.errors import EvenhandError, InvalidInput, TooLarge
from evenhand.resources import Job, Problem
from evenhand.samples import hiring
from evenhand_service.console.failures import may_retry, needs_change
from evenhand_service.console.pages import PAGE_SIZE
from tests.console.visiting import alert


def items(api, what):
    return api.get(f"/v1/{what}").json()["items"]


def test_a_refused_upload_keeps_its_options_and_the_right_one_mends_it(visitor, api):
    files = {"file": ("towns.csv", "Köln;1\nGenève;-\n".encode("cp1252"))}
    options = {"columns": "town, size", "missing": "-"}
    refused = visitor.post("/", files=files, data=options)
    assert "“Encoding”" in alert(refused, 422)
    assert '<details class="more" open>' in visitor.post("/", files=files).text
    assert 'value="town, size"' in refused.text
    assert items(api, "datasets") == []

    stored = visitor.post("/", files=files, data=options | {"encoding": "cp1252"})
    profile = visitor.get(stored.headers["location"]).text
    assert "Genève" in profile
    dataset = api.get("/v1" + stored.headers["location"]).json()
    assert [(c["name"], c["missing"]) for c in dataset["columns"]] == [("town", 0), ("size", 1)]
    assert "How the file was read" in profile


@pytest.mark.parametrize("path", ["/", "/plans"])
@pytest.mark.parametrize(
    "request_", [{}, {"data": {"file": "text"}}, {"files": {"file": ("empty.csv", b"")}}]
)
def test_a_form_without_a_usable_file_says_so(visitor, path, request_):
    assert alert(visitor.post(path, **request_), 422)


def test_a_file_that_does_not_suit_the_plan_leaves_nothing_behind(visitor, api):
    dataset = api.upload(hiring(50))
    plan = api.run({"kind": "impute", "dataset": dataset, "features": ["salary"]})["result"]["plan"]
    response = visitor.post(f"/plans/{plan}", files={"file": ("new.csv", b"age,hours\n30,40\n")})
    assert "no column 'salary'" in alert(response, 422)
    assert [entry["id"] for entry in items(api, "datasets")] == [dataset]
    assert len(items(api, "jobs")) == 1


def test_each_file_gets_draws_of_its_own(visitor, api):
    spec = {"kind": "impute", "dataset": api.upload(hiring(50)), "features": ["salary"]}
    plan = api.run(spec)["result"]["plan"]

    def seed(content):
        sent = visitor.post(f"/plans/{plan}", files={"file": ("new.csv", content)})
        return api.get(f"/v1{sent.headers['location']}").json()["spec"]["seed"]

    assert seed(b"salary\n30000\n") == seed(b"salary\n30000\n") != seed(b"salary\n31000\n")


def test_a_failed_job_shows_its_cause_and_outlives_its_dataset(visitor, api):
    dataset = api.upload(b"sex,hired,weight\nf,yes,1\nm,no,1\nm,maybe,2\nf,no,3\n")
    entries = {
        "sensitive.0.column": "sex",
        "outcome.column": "hired",
        "outcome.favorable": "yes",
        "where.0.column": "weight",
        "where.0.value": ["1", "2"],
    }
    path = visitor.post(f"/datasets/{dataset}/new/audit", data=entries).headers["location"]
    assert api.get(f"/v1{path}", params={"wait": 300}).json()["status"] == "failed"
    assert "'maybe'" in alert(visitor.get(path), 200)
    job = Job.model_validate(api.get(f"/v1{path}").json())
    for error, offered in [
        (InvalidInput(), (True, False)),
        (TooLarge(), (True, True)),
        (EvenhandError(), (False, True)),
    ]:
        failed = job.model_copy(update={"error": Problem(**error.problem())})
        assert (needs_change(failed), may_retry(failed)) == offered
        assert not may_retry(failed.model_copy(update={"version": "0.1.0"}))
    assert "no result" in alert(visitor.get(f"{path}/report"), 409)

    visitor.post(f"/datasets/{dataset}/delete")
    assert "a deleted dataset" in visitor.get(path).text
    assert "a deleted dataset" in visitor.get("/jobs").text


def test_a_long_list_goes_on_over_pages(visitor, api):
    uploaded = [api.upload(b"a,b\n1,2\n") for _ in range(PAGE_SIZE + 1)]
    first = visitor.get("/").text
    second = visitor.get("/" + re.search(r'href="(\?cursor=[^"]+)"', first)[1]).text
    assert re.findall(r'href="/datasets/(\w+)"', first + second) == uploaded[::-1]
