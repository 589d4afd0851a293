"""The console as a person uses it. Every test also fails on an error in the browser's console."""

import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

import polars as pl
import pytest
from playwright.sync_api import expect

from evenhand.analyses import KINDS
from evenhand.resources import Dataset
from evenhand.samples import SAMPLES, hiring
from evenhand_service.console.forms.form import job_form
from tests.console.visiting import choose_file, delete, download, field, follow, last_id, press

pytestmark = pytest.mark.slow

HOSTILE = ["<script>", "$x^2$", "=1+1", '"><img src=x>', "a, `b`"]


def report(page, title="Report"):
    return page.frame_locator(f"iframe[title={title}]")


def test_upload_audit_repair_apply_and_download(page, api):
    choose_file(page, "research.csv", hiring(1_500).write_csv().encode())
    press(page, "Upload")
    expect(page.get_by_text("1,500 rows and 14 columns")).to_be_visible()
    dataset_page = page.url

    follow(page, "Audit")
    field(page, "Sensitive").get_by_label("Column", exact=True).select_option("race")
    field(page, "Sensitive").get_by_label("Reference").select_option("White")
    field(page, "Sensitive").get_by_label("Add column").select_option("age")
    field(page, "Sensitive").get_by_label("Cuts").fill("30, 45")
    field(page, "Prediction").get_by_label("Column").select_option("shortlisted")
    field(field(page, "Prediction"), "Favorable").get_by_label("yes").check()
    press(page, "Run")
    expect(report(page).locator("#finding")).to_contain_text("Black")
    spec = api.job(last_id(page))["spec"]
    assert [(a["column"], a["reference"], a["cuts"]) for a in spec["sensitive"]] == [
        ("race", "White", None),
        ("age", None, [30, 45]),
    ]
    assert (spec["prediction"]["favorable"], spec["outcome"]) == ("yes", None)
    assert b"Black" in download(page, "Save the report")
    assert "Summary" in pl.read_excel(download(page, "Tables as XLSX"), sheet_id=0)

    page.goto(dataset_page)
    follow(page, "Repair")
    field(page, "Sensitive").get_by_label("Column").select_option("sex")
    for feature in ("experience", "hours"):
        field(page, "Features").get_by_label(feature).check()
    field(page, "Name").get_by_role("textbox").fill("hiring")
    press(page, "Run")
    follow(page, "Apply it to a file")

    archive = hiring(1_500, seed=1)
    choose_file(page, "archive.csv", archive.write_csv(null_value="NA").encode())
    press(page, "Apply")
    expect(page.get_by_text("read 'NA' as missing")).to_be_visible()
    repaired = pl.read_csv(
        download(page, "Download CSV"), schema_overrides={"id": pl.String}, null_values="NA"
    )
    assert repaired.drop("experience", "hours").equals(archive.drop("experience", "hours"))

    def gap(frame):
        means = frame.group_by("sex").agg(pl.col("hours").mean())["hours"]
        return means.max() - means.min()

    assert gap(repaired) < gap(archive) / 2
    assert pl.read_excel(download(page, "Download XLSX"))["id"].equals(archive["id"])

    follow(page, "hiring@1")
    exported = download(page, "Export")
    follow(page, "Plans")
    choose_file(page, "plan.json", exported)
    page.get_by_label("add it again").check()
    press(page, "Import")
    expect(page.get_by_role("heading", name="hiring@2")).to_be_visible()
    delete(page, "plan")
    expect(page.get_by_role("rowheader")).to_have_text(["hiring@1"])


def test_hostile_names_show_as_they_are_and_fit_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    names, column = [*HOSTILE, "long" * 30], "<i>group\nname</i>"
    frame = pl.DataFrame({column: names * 20, "hired": ["yes"] * 70 + ["no"] * 50})

    def fits():
        return page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    choose_file(page, "<b>people.csv", frame.write_csv().encode())
    press(page, "Upload")
    expect(page.get_by_role("heading", level=1)).to_have_text("<b>people.csv")
    assert set(names) <= set(page.locator(".values bdi").all_inner_texts())
    assert fits()
    assert set(pl.read_excel(download(page, "Download XLSX"))[column]) == set(names)

    follow(page, "Audit")
    field(page, "Sensitive").get_by_label("Column").select_option(column)
    field(page, "Sensitive").get_by_label("Reference").select_option("<script>")
    field(page, "Outcome").get_by_label("Column").select_option("hired")
    field(page, "Favorable").get_by_label("yes").check()
    page.get_by_text("More options").click()
    field(page, "Where").get_by_label("Column").select_option(column)
    for name in HOSTILE:
        field(page, "Where").get_by_label(name).check()
    assert fits()
    press(page, "Run")
    expect(report(page).locator("#reproduce")).to_be_attached()
    shown = " ".join(report(page).get_by_role("rowheader").all_inner_texts())
    assert all(name in shown for name in HOSTILE)
    assert "longlong" not in shown
    assert fits()


def test_a_refused_spec_comes_back_as_it_was_typed(page, api, complaints):
    page.goto(f"/datasets/{api.upload(hiring(200))}/new/audit")
    field(page, "Sensitive").get_by_label("Column").select_option("age")
    field(page, "Sensitive").get_by_label("Cuts").fill("30")
    field(page, "Sensitive").get_by_label("Reference").fill("<=30")
    field(page, "Outcome").get_by_label("Column").select_option("hired")
    field(page, "Favorable").get_by_label("yes").check()
    page.get_by_text("More options").click()
    field(page, "Features").get_by_label("hours").check()
    field(page, "Confidence").get_by_role("textbox").fill("95")
    typed = entered(page)

    press(page, "Run")
    expect(page.get_by_role("alert")).to_contain_text("Confidence: ")
    assert entered(page) == typed
    assert "422" in complaints.pop()

    field(page, "Confidence").get_by_role("textbox").fill("0.9")
    press(page, "Run")
    follow(page, "Change and run again")
    expect(field(page, "Confidence")).to_be_visible()
    assert entered(page).items() >= (typed | {"confidence": ["0.9"]}).items()


def entered(page):
    return parse_qs(page.evaluate("String(new URLSearchParams(new FormData(document.forms[1])))"))


def test_each_kind_has_its_example_filled_in_on_the_made_up_data(page, api):
    datasets = {}
    for sample in SAMPLES:
        page.goto("/")
        press(page, sample.capitalize())
        page.wait_for_url("**/datasets/*")
        datasets[sample] = Dataset(**api.get(f"/v1/datasets/{last_id(page)}").json())

    for name, kind in KINDS.items():
        if "plan" in kind.example:
            continue
        dataset = datasets[kind.sample]
        page.goto(f"/datasets/{dataset.id}/new/{name}")
        sent = job_form(kind, dataset.columns, []).holding(entered(page)).read()
        assert unordered(kind, sent) == unordered(kind, kind.example), name


def unordered(kind, fields):
    spec = kind.parse({"kind": kind.name, "dataset": "any", **fields}).model_dump()
    return {k: sorted(v, key=str) if isinstance(v, list) else v for k, v in spec.items()}


def test_a_study_shows_progress_and_a_preview_and_can_be_cancelled_and_retried(page, api):
    spec = {**KINDS["postprocess_study"].example, "repetitions": 1_000, "train_sizes": [0.5]}
    job = api.submit({**spec, "dataset": api.upload(hiring())})["id"]
    try:
        page.goto(f"/jobs/{job}")
        expect(page.get_by_role("status")).to_contain_text("left")
        press(page, "Cancel")
        expect(page.get_by_text("A retry keeps those")).to_be_visible()
        expect(report(page, "Preview").locator("#finding")).to_be_visible()
        press(page, "Retry")
        expect(page.get_by_role("progressbar")).to_be_visible()
    finally:
        api.post(f"/v1/jobs/{job}/cancel")
    delete(page, "job")  # The page has noticed the end by itself.
    expect(page.get_by_text("no jobs yet")).to_be_visible()


def test_a_page_on_another_port_cannot_send_a_form(page, api, embedded, complaints, tmp_path):
    """The browser does send the cookie here: to it, ports of one host are one site."""
    dataset = api.upload(hiring(20))
    action = f"{embedded.server.url}/datasets/{dataset}/delete"
    form = f'<link rel=icon href="data:,"><form method=post action="{action}"><button>Go</button>'
    (tmp_path / "index.html").write_text(form)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        other.shutdown()
    press(page, "Go")
    expect(page.get_by_role("alert")).to_contain_text("not sent from the console's own pages")
    assert api.get(f"/v1/datasets/{dataset}").status_code == 200
    complaints.clear()


def test_the_reference_loads_offline_with_an_example_of_each_kind(blank_page):
    blank_page.goto("/docs")
    operation = blank_page.locator("#operations-jobs-submit_job")
    operation.locator(".opblock-summary-control").click()
    examples = operation.locator(".examples-select select")
    expect(examples.locator("option")).to_contain_text([f"{name}: " for name in KINDS])
    examples.select_option("repair")
    shown = operation.locator(".body-param__example")
    expect(shown).to_contain_text('"kind": "repair"')
    assert json.loads(shown.inner_text()).items() >= KINDS["repair"].example.items()
