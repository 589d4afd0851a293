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
