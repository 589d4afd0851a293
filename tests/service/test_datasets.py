import csv
import hashlib
import io
import socket
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from evenhand.samples import hiring
from tests.support import specs
from tests.support.deployment import KEY, as_parquet, expect, problem
from tests.support.servers import wait_until

AWKWARD = [
    ["00123", "9223372036854775807", "NA", "2024-02-29", "two\nlines", " padded ", "1.50"],
    ["00007", "9923372036854775801", "n/a", "2024-03-01", 'a "quote", too', "=1+1", "2.0"],
]


def rows_of(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def test_an_upload_is_profiled_listed_and_deleted(api):
    body = hiring(50).write_csv().encode()
    made = expect(api.post("/v1/datasets", files={"file": ("people.csv", body)}), 201)
    assert (made["name"], made["rows"]) == ("people.csv", 50)
    assert made["sha256"] == hashlib.sha256(body).hexdigest()
    types = {column["name"]: column["type"] for column in made["columns"]}
    assert (types["sex"], types["age"], types["score"]) == ("text", "integer", "number")

    path = f"/v1/datasets/{made['id']}"
    assert expect(api.get(path), 200) == made
    for headers in ({}, {"Range": "bytes=9-"}):
        assert api.get(f"{path}/content", headers=headers).content == body
    assert expect(api.get("/v1/datasets"), 200)["items"][0]["id"] == made["id"]
    expect(api.delete(path), 204)
    assert made["id"] in problem(api.get(path), 404)


@pytest.mark.parametrize("format", ["csv", "parquet", "json", "xlsx"])
def test_each_download_uploads_to_the_same_columns(api, dataset, format):
    content = api.get(f"/v1/datasets/{dataset}/content", params={"format": format}).content
    again = expect(api.post("/v1/datasets", content=content), 201)
    assert again["columns"] == expect(api.get(f"/v1/datasets/{dataset}"), 200)["columns"]


def test_pages_cover_a_list_once(api):
    made = [api.upload(f"a,b\n{number},1\n") for number in range(5)]
    seen, query = [], {"limit": 2}
    while len(seen) < 5:
        page = expect(api.get("/v1/datasets", params=query), 200)
        seen += [item["id"] for item in page["items"]]
        query["cursor"] = page["next"]
    assert seen[:5] == made[::-1]
    assert "cursor" in problem(api.get("/v1/datasets?cursor=nonsense"), 422)


def test_every_cell_outside_the_features_comes_back_as_it_went_in(api, plan):
    header = ["zip", "card", "note", "day", "text", "odd", "price", "sex", "experience", "hours"]
    sent = [header, [*AWKWARD[0], "male", "20", "45"], [*AWKWARD[1], "Female", "4", "30"]]
    csv.writer(text := io.StringIO()).writerows(sent)

    direct = api.post(
        f"/v1/plans/{plan}/transform", content=text.getvalue(), headers={"Content-Type": "text/csv"}
    )
    job = api.run({"kind": "transform", "dataset": api.upload(text.getvalue()), "plan": plan})
    stored = api.get(f"/v1/datasets/{job['result']['dataset']}/content")
    for response in (direct, stored):
        back = rows_of(response.text)
        assert [row[:-2] for row in back] == [row[:-2] for row in sent]
        assert back != sent


@pytest.mark.parametrize("body", [b"", b"\n\n", b"a,b\n"])
def test_an_empty_file_is_refused_and_leaves_nothing(api, deployment, body):
    before = api.get("/v1/datasets").json()
    detail = problem(api.post("/v1/datasets", content=body), 422)
    assert "empty" in detail or "no rows" in detail
    assert api.get("/v1/datasets").json() == before
    assert not list((deployment.server.data_dir / "scratch").iterdir())


def test_a_broken_upload_leaves_nothing(api, deployment):
    before, scratch = api.get("/v1/datasets").json(), deployment.server.data_dir / "scratch"
    with socket.create_connection(("127.0.0.1", api.base_url.port)) as connection:
        connection.sendall(
            f"POST /v1/datasets HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {KEY}\r\n"
            "Content-Length: 1000000\r\n\r\na,b\n1,2\n".encode()
        )
        wait_until(lambda: list(scratch.glob("*/upload")), what="the upload to begin")
    wait_until(lambda: not list(scratch.iterdir()), what="the partial file to go")
    assert api.get("/v1/datasets").json() == before


def test_deleting_a_dataset_removes_its_bytes_from_every_machine(api, deployment):
    dataset = api.upload(hiring(300, seed=81))
    api.run(specs.example("audit", dataset))
    stored = api.get(f"/v1/datasets/{dataset}/content?format=parquet").content
    piece = stored[len(stored) // 2 :][:24]

    def holders():
        folders = [process.data_dir for process in (deployment.server, *deployment.workers)]
        files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
        return [path for path in files if path.exists() and piece in path.read_bytes()]

    assert len(holders()) > len(deployment.workers)
    expect(api.delete(f"/v1/datasets/{dataset}"), 204)
    wait_until(lambda: not holders(), seconds=30, what="the caches to drop the dataset")


def test_a_dataset_deleted_during_its_download_comes_whole_or_not_at_all(api, deployment):
    dataset, scratch = api.upload(hiring(200_000)), deployment.server.data_dir / "scratch"
    with ThreadPoolExecutor() as pool:
        download = pool.submit(api.get, f"/v1/datasets/{dataset}/content")
        wait_until(lambda: download.done() or list(scratch.glob("*/download")))
        expect(api.delete(f"/v1/datasets/{dataset}"), 204)
    response = download.result()
    assert response.status_code == 404 or response.text.count("\n") == 200_001


def test_a_users_file_name_stays_text_in_a_header(api):
    dataset = api.upload(as_parquet(pl.DataFrame({"a": [1]})), name='ü"\r\nX-Evil: 1.csv')
    response = api.get(f"/v1/datasets/{dataset}/content")
    assert response.text == "a\n1\n" and "x-evil" not in response.headers
