"""The library gives what the service gives, with no server."""

import gc
import html
import json
import pickle
import subprocess
import sys

import pandas as pd
import polars as pl
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import evenhand
from evenhand.analyses import KINDS
from evenhand.analyses.threads import one_blas_thread
from evenhand.client import Client
from evenhand.client.frames import to_pandas
from evenhand.errors import Conflict, InvalidInput
from evenhand.samples import SAMPLES, hiring
from tests.support.deployment import KEY
from tests.support.docs import examples
from tests.support.specs import comparable

HIRED = {"column": "hired", "favorable": "yes"}


@pytest.fixture(scope="module")
def client(embedded):
    with Client(embedded.server.url, KEY) as client:
        yield client


@pytest.fixture(scope="module")
def plans(client):
    """One plan as the library and as the service learn it."""
    spec = {"kind": "repair", **KINDS["repair"].example, "name": "library"}
    return evenhand.run(spec, hiring(600)).plan, client.run(spec, hiring(600)).plan


def close(value):
    if isinstance(value, dict):
        return {key: close(each) for key, each in value.items()}
    if isinstance(value, list):
        return [*map(close, value)]
    return pytest.approx(value, rel=1e-6, abs=1e-9) if isinstance(value, float) else value


@pytest.mark.parametrize("kind", KINDS)
def test_each_kinds_example_gives_the_services_result(kind, client, plans, tmp_path):
    fields, frame = KINDS[kind].example, SAMPLES[KINDS[kind].sample]()
    here, there = ({"plan": plans[0]}, {"plan": plans[1].id}) if "plan" in fields else ({}, {})
    local = getattr(evenhand, kind)(frame, **{**fields, **here})
    served = client.run({"kind": kind, **fields, **there}, frame)

    assert type(local.result) is KINDS[kind].result
    assert comparable(local.result.model_dump()) == close(comparable(served.result.model_dump()))
    assert local.record().dataset_sha256 == served.dataset_sha256
    assert local.tables().keys() == served.tables().keys()
    if getattr(local.result, KINDS[kind].made_dataset or "", None):
        assert local.data.to_dicts() == close(served.data.to_dicts())
    if hasattr(local.result, "plan"):
        assert local.plan.transform(frame, seed=1).to_dicts() == close(
            served.plan.transform(frame, seed=1).to_dicts()
        )
    for job in (local, served):
        job.save_report(tmp_path / "report.html")
        assert html.escape((tmp_path / "report.html").read_text()) in job._repr_html_()
        printed, found = " ".join(str(job).split()), job.finding
        assert printed.startswith(" ".join(local.headline.split()))
        assert all(" ".join(text.split()) in printed for text in (*found.paragraphs, *found.notes))


def test_a_path_a_pandas_frame_and_a_polars_frame_agree(tmp_path):
    frame = hiring(500)
    text = "Hiring, 2026\n\n" + frame.write_csv(separator=";", decimal_comma=True, null_value="-9")
    (tmp_path / "hiring.csv").write_text(text)
    fields = {
        "sensitive": ["sex"],
        "outcome": HIRED,
        "score": {"column": "test_score", "favorable": "high"},
    }
    read = evenhand.audit(tmp_path / "hiring.csv", missing=["-9"], **fields)
    assert read.result == evenhand.audit(frame, **fields).result
    assert read.result == evenhand.audit(to_pandas(frame), **fields).result
    assert any("comma" in note for note in read.reading_notes)


@pytest.mark.parametrize("where", [{}, {"degree": "yes"}])
@pytest.mark.parametrize("name", [None, "applicant"])
def test_made_rows_keep_their_pandas_index(client, where, name):
    people = to_pandas(hiring(400)).sample(frac=1, random_state=0).rename_axis(name)
    spec = {"kind": "rebalance", **KINDS["rebalance"].example, "where": where}
    wanted = people[people["degree"] == "yes"] if where else people
    for job in (evenhand.run(spec, people), client.wait(client.submit(spec, people))):
        pd.testing.assert_series_equal(job.data["id"], wanted["id"], check_dtype=False)


def test_a_plan_goes_to_a_file_and_into_a_transform_job(plans, tmp_path):
    batch = hiring(300, seed=4)
    plans[0].export(tmp_path / "plan.json")
    job = evenhand.transform(batch, plan=tmp_path / "plan.json", seed=3)
    assert job.data.equals(evenhand.load_plan(tmp_path / "plan.json").transform(batch, seed=3))
    job.save_data(tmp_path / "rows.parquet")
    assert pl.read_parquet(tmp_path / "rows.parquet").equals(job.data)
    assert not job.data.equals(batch)


def test_no_file_outlives_its_job(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    audit = evenhand.audit(hiring(200), sensitive=["sex"], outcome=HIRED)
    with pytest.raises(InvalidInput, match="no column 'gender'"):
        evenhand.audit(hiring(200), sensitive=["gender"], outcome=HIRED)
    assert not [*tmp_path.iterdir()]
    job = evenhand.rebalance(hiring(200), **KINDS["rebalance"].example)
    assert job.data.height == 200
    del job
    gc.collect()
    assert not [*tmp_path.iterdir()]
    for part in ("plan", "data"):
        with pytest.raises(Conflict, match="audit"):
            getattr(audit, part)


@pytest.mark.parametrize(
    ("spec", "data", "fault"),
    [
        ({"kind": "audti"}, hiring(9), "must be one of 'audit'"),
        ({"kind": "alternatives"}, hiring(9), "rule: Field required, as one of 'demographic_par"),
        ({"kind": "audit", "score": {"column": "age"}}, hiring(9), "as one of 'high', 'low'"),
        (["audit"], hiring(9), "A spec is a dictionary"),
        ({"kind": "audit", "sensitiv": ["sex"]}, "absent.csv", "sensitiv: there is no such field"),
        ({"kind": "audit", "sensitive": ["sex"], "outcome": HIRED}, "absent.csv", "no file"),
        ({"kind": "audit", "sensitive": ["sex"], "outcome": HIRED}, [1, 2], "not list"),
        ({"kind": "audit", "sensitive": ["sex"], "outcome": HIRED}, hiring(9)[:0], "no rows"),
        ({"kind": "transform", "plan": "hiring"}, hiring(9), "path of an exported one"),
    ],
)
def test_bad_input_gets_a_clear_error(spec, data, fault):
    with pytest.raises(evenhand.EvenhandError, match=fault):
        evenhand.run(spec, data)


def test_a_study_shows_its_progress(capsys):
    fields = {**KINDS["missingness_study"].example, "repetitions": 2}
    evenhand.missingness_study(hiring(300), **fields)
    assert not capsys.readouterr().err
    evenhand.missingness_study(hiring(300), progress=True, **fields)
    assert "100%" in capsys.readouterr().err


def test_a_clients_job_is_still_the_apis_json_and_can_be_pickled(client, embedded):
    job = client.run({"kind": "repair", **KINDS["repair"].example}, hiring(300))
    assert json.loads(job.model_dump_json()) == embedded.api.job(job.id)
    assert pickle.loads(pickle.dumps(job)) == job


def test_importing_loads_no_numerics_and_running_no_server():
    script = (
        "import sys, evenhand; assert not {'numpy', 'polars', 'pydantic'} & set(sys.modules);"
        "from evenhand.samples import hiring;"
        f"evenhand.audit(hiring(200), sensitive=['sex'], outcome={HIRED});"
        "assert not {'sqlalchemy', 'fastapi', 'celery'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert set(KINDS) < set(evenhand.__all__)


def test_the_librarys_page(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(examples("docs/library.md", "python")), {})
    assert capsys.readouterr().out.startswith("Adverse impact found\nThe decision is")
    assert "<html" in (tmp_path / "audit.html").read_text()


def test_a_report_says_how_its_file_was_read_after_the_dataset_is_gone(client, tmp_path):
    path = tmp_path / "hiring.csv"
    path.write_text("Hiring\n\n" + hiring(200).write_csv(separator=";", decimal_comma=True))
    spec = {"kind": "audit", "sensitive": ["sex"], "outcome": HIRED}
    served = client.run(spec, path)
    client.delete_dataset(served.dataset)
    for job in (evenhand.run(spec, path), client.job(served)):
        job.save_report(tmp_path / "report.html")
        assert "comma as the decimal mark" in (tmp_path / "report.html").read_text()


def test_a_fill_has_its_columns_decimals(tmp_path):
    (path := tmp_path / "pay.csv").write_text("id;pay\n1;10,25\n2;\n3;11,50\n4;11,01\n5;12,02\n")
    evenhand.impute(path, features=["pay"], method="mean").plan.transform_file(
        path, tmp_path / "out.csv"
    )
    assert (tmp_path / "out.csv").read_text().splitlines()[2] in ("2;11,2", "2;11,20")


def test_a_job_that_learns_a_plan_says_how_to_get_the_rows(tmp_path):
    job = evenhand.impute(hiring(50), features=["salary"])
    with pytest.raises(Conflict, match="transform_file"):
        job.save_data(tmp_path / "rows.csv")
    with pytest.raises(InvalidInput, match="transform_file"):
        job.plan.transform("rows.csv")


def test_a_report_calls_a_blank_a_blank():
    frame = hiring(300).with_columns(pl.col("hired").replace("no", None))
    job = evenhand.audit(frame, sensitive=["sex"], outcome={"column": "hired", "favorable": [None]})
    assert "hired is blank" in job.tables()["Summary"]["Text"][0]


def test_jobs_that_overlap_give_the_callers_threads_back():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    first, second = one_blas_thread("first"), one_blas_thread("second")
    with threadpool_limits(2, user_api="blas"):
        before = threads()  # SCS brings a BLAS that has one thread only.
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert threads() == {1}
        assert threads() == before >= {2}
