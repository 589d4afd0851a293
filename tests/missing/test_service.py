import polars as pl

from evenhand.samples import hiring
from tests.support.deployment import expect, problem


def test_holes_are_made_audited_and_filled_through_http(embedded):
    api, frame = embedded.api, hiring(600)
    spec = {"sensitive": [{"column": "sex", "reference": "male"}], "dataset": api.upload(frame)}
    holes = {"kind": "ampute", "columns": ["experience", "department"], "mechanism": "mar"}
    made = api.run(spec | holes)["result"]
    spec["dataset"] = made["dataset"]

    features = ["experience", "department", "age", "hours"]
    audit = api.run(spec | {"kind": "missingness_audit", "features": features})["result"]
    assert audit["incomplete"]["rate"] == made["rate"]
    assert audit["incomplete"]["groups"][0]["significant"] and audit["little"]["rejected"]

    fit = {"kind": "impute", "name": "donors", "method": "knn", "features": features}
    plan = api.run(spec | fit)["result"]["plan"]
    job = api.run({"kind": "transform", "dataset": made["dataset"], "plan": "donors"})
    filled = api.download(job["result"]["dataset"])
    assert filled.select(features).null_count().row(0) == (0, 0, 0, 0)
    assert filled.drop(features).equals(frame.drop(features))

    exported = api.get(f"/v1/plans/{plan}/export").json()
    imported = expect(api.post("/v1/plans", json=exported), 201)["id"]
    holed = api.download(made["dataset"]).with_row_index().filter(pl.col("experience").is_null())
    row = holed.row(0, named=True)
    for name in (plan, imported):
        (back,) = expect(api.post(f"/v1/plans/{name}/transform", json=[row]), 200)
        assert back["experience"] == filled["experience"][row["index"]]

    assert problem(api.delete(f"/v1/datasets/{made['dataset']}"), 409)
    expect(api.delete(f"/v1/plans/{plan}"), 204)
    expect(api.delete(f"/v1/datasets/{made['dataset']}"), 204)


def test_copies_are_pooled_or_refused_also_after_a_download_and_an_upload(embedded):
    api = embedded.api
    spec = {"sensitive": ["sex"], "outcome": {"column": "hired", "favorable": "yes"}}
    draw = {"kind": "impute", "method": "multiple", "features": ["salary", "age"], "imputations": 3}
    made = api.run(spec | draw | {"dataset": api.upload(hiring(600).write_csv())})["result"]
    again = api.upload(api.download(made["dataset"]).write_csv())

    audit = spec | {"kind": "audit", "score": {"column": "salary", "favorable": "high"}}
    first, second = (api.run(audit | {"dataset": d})["result"] for d in (made["dataset"], again))
    assert first == second
    assert (first["imputations"], first["rows"]["total"]) == (3, 600)
    refused = api.post("/v1/jobs", json=spec | {"kind": "missingness_audit", "dataset": again})
    assert "3 completed copies" in str(problem(refused, 422))


def test_a_transform_job_moves_fills_and_adds_flags(embedded):
    api, frame = embedded.api, hiring(600)
    spec = {"dataset": api.upload(frame), "sensitive": ["sex"], "features": ["salary", "age"]}
    for fields, added in (({"method": "knn", "fairness": 1}, 0), ({"method": "indicator"}, 1)):
        plan = api.run(spec | fields | {"kind": "impute"})["result"]["plan"]
        job = api.run({"kind": "transform", "dataset": spec["dataset"], "plan": plan})
        filled = api.download(job["result"]["dataset"])
        assert (filled["salary"].null_count(), filled.width) == (0, frame.width + added)
        assert api.get(f"/v1/jobs/{job['id']}/report").status_code == 200
