"""Titles, findings, search and filters, on both databases."""

import secrets

import pytest

from evenhand.samples import hiring
from tests.support.deployment import MODES, expect, problem

AUDIT = {
    "kind": "audit",
    "sensitive": ["sex"],
    "prediction": {"column": "shortlisted", "favorable": "yes"},
}
TITLES = ["Spring hiring", "a_b", "axb", "c%d", "ÉCOLE Straße", "back\\slash", "hiring, spring"]
MONITOR = {"sensitive": ["sex"], "id_column": "id", "time_column": "decided"}


class Stock:
    def __init__(self, api):
        self.api = api
        self.first = api.upload(hiring(400), name="Bewerbungen_Köln.csv")
        self.second = api.upload(hiring(200), name="100% OTHER.csv")
        self.audits = [api.run(AUDIT | {"dataset": self.first, "title": t}) for t in TITLES]
        impute = {"kind": "impute", "features": ["salary"], "name": "Fill_up", "title": "Löcher"}
        self.impute = api.run(impute | {"dataset": self.second})
        self.plan = self.impute["result"]["plan"]
        self.applied = api.run({"kind": "transform", "dataset": self.second, "plan": self.plan})

    def found(self, things, field="id", **query):
        page = expect(self.api.get(f"/v1/{things}", params=query), 200)
        return [item[field] for item in page["items"]]


@pytest.fixture(scope="module", params=MODES)
def stock(request):
    with request.getfixturevalue(request.param).caller(secrets.token_hex(4)) as api:
        yield Stock(api)


def test_a_job_shows_its_title_headline_and_verdict(stock):
    listed = {job["id"]: job for job in stock.api.get("/v1/jobs").json()["items"]}
    for job in (stock.audits[0], stock.impute, stock.applied):
        finding = stock.api.get(f"/v1/jobs/{job['id']}/finding").json()
        shown = job["spec"]["title"], finding["headline"], job["result"].get("verdict")
        for state in (job, listed[job["id"]]):
            assert (state["title"], state["headline"], state["verdict"]) == shown
    assert stock.audits[0]["verdict"]
    assert stock.audits[0]["result"] == stock.audits[1]["result"]


@pytest.mark.parametrize(
    ("q", "titles"),
    [
        ("SPRING hiring", ["hiring, spring", "Spring hiring"]),
        ('"spring  hiring"', ["Spring hiring"]),
        ("a_b", ["a_b"]),
        ("c%d", ["c%d"]),
        ("a%b", []),
        ("\\", ["back\\slash"]),
        ("école STRASSE", ["ÉCOLE Straße"]),
        ("e\u0301cole", ["ÉCOLE Straße"]),
        ("KÖLN axb", ["axb"]),
        ("' OR 1=1 --", []),
        ("\0", []),
    ],
)
def test_a_search_is_text_in_any_letter_case(stock, q, titles):
    assert stock.found("jobs", "title", q=q) == titles


def test_jobs_are_found_by_what_they_found_and_by_filters(stock):
    audits, audit = [job["id"] for job in stock.audits][::-1], stock.audits[0]
    assert stock.found("jobs", q=audit["headline"].upper()) == audits
    assert stock.found("jobs", q=audit["id"]) == [audit["id"]]
    assert stock.found("jobs", kind="audit") == stock.found("jobs", dataset=stock.first) == audits
    assert stock.found("jobs", verdict=audit["verdict"]) == audits
    assert stock.found("jobs", kind="audit", dataset=stock.second) == []
    assert stock.found("jobs", plan="Fill_up@1") == [stock.applied["id"]]
    assert stock.found("jobs", dataset="\0") == []
    assert "audit" in problem(stock.api.get("/v1/jobs?kind=audi"), 422)

    first = stock.api.get("/v1/jobs", params={"q": "spring", "limit": 1}).json()
    assert stock.found("jobs", "title", q="spring", cursor=first["next"]) == ["Spring hiring"]


def test_a_job_with_no_title_is_known_by_its_topic(stock):
    where = {"age": {"min": 25, "blank": True}, "department": ["sales", "support"]}
    spec = {"kind": "missingness_audit", "sensitive": ["sex", "race"], "where": where}
    job = stock.api.run(spec | {"dataset": stock.second})
    assert job["topic"] == (
        "by sex and race, where age is at least 25 or blank and department is sales or support"
    )
    assert stock.found("jobs", q="missingness audit SALES") == [job["id"]]
    assert stock.audits[0]["topic"] == "shortlisted by sex"


def test_a_dataset_says_what_made_it(stock):
    made = stock.applied["result"]["dataset"]
    assert stock.found("datasets", q="_KÖLN") == stock.found("datasets", q="_") == [stock.first]
    assert stock.found("datasets", q="%", origin="uploaded") == [stock.second]
    assert stock.found("datasets", job=stock.applied["id"]) == [made]
    assert stock.found("datasets", origin="made") == stock.found("datasets", source=stock.second)
    assert stock.found("datasets", "source", q=made) == [stock.second]


def test_a_plan_keeps_what_its_job_found(stock):
    spec = {"kind": "impute", "features": ["salary"], "name": "kept", "title": "Größe"}
    job = stock.api.run(spec | {"dataset": stock.second})
    finding = stock.api.get(f"/v1/jobs/{job['id']}/finding").json()
    expect(stock.api.delete(f"/v1/jobs/{job['id']}"), 204)
    [plan] = stock.api.get("/v1/plans", params={"q": "GRÖSSE"}).json()["items"]
    assert (plan["headline"], plan["warnings"]) == (finding["headline"], finding["notes"])
    assert stock.found("plans", job=stock.impute["id"], q="l_U") == [stock.plan]
    assert stock.found("plans", type="repair") == stock.found("plans", dataset=stock.first) == []


def test_an_import_takes_a_name_and_can_recognise_a_repeat(stock):
    document = stock.api.get(f"/v1/plans/{stock.plan}/export").json() | {"version": 3}

    def imported(status, **query):
        return expect(stock.api.post("/v1/plans", json=document, params=query), status)

    plan = imported(201, name="copy", once=True)
    assert (plan["name"], plan["version"], plan["imported_as"]) == ("copy", 1, "Fill_up@3")
    assert imported(200, name="copy", once=True) == plan
    assert imported(201, name="copy")["version"] == 2
    assert "name" in imported(422, name="a b")["detail"]


def test_monitors_are_searched_and_paged(stock):
    spec = MONITOR | {"prediction": AUDIT["prediction"], "baseline": stock.first}
    for name in ("Night_shift", "day-shift", "other"):
        expect(stock.api.post("/v1/monitors", json=spec | {"name": name}), 201)
    assert stock.found("monitors", "name", q="T_s") == ["Night_shift"]
    first = stock.api.get("/v1/monitors", params={"q": "shift", "limit": 1}).json()
    assert stock.found("monitors", "name", q="shift", cursor=first["next"]) == ["Night_shift"]
    assert len(stock.found("monitors", status=first["items"][0]["status"])) == 3
    assert stock.found("monitors", status="alerting") == []
    assert stock.found("monitors", baseline=stock.second) == []
